"""Layers' facts and single files, kept on this host under their digests. What cannot be read back is a miss."""

import contextlib
import functools
import hashlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from imgkit.image import retention
from imgkit.image.layer_index import Layer
from imgkit.util import limits
from imgkit.util.files import GUEST, replacing, state_folder, trim


def layer(digest: str) -> Layer | None:
    with contextlib.suppress(ValueError):
        if file := _open(_name(digest)):
            return Layer(digest, file)
    return None


def keep_layer(made: Layer) -> None:
    _keep(_name(made.digest), made.file)


def file(sha256: str) -> IO[bytes] | None:
    if found := _open(sha256):
        hasher = hashlib.sha256()
        while block := found.read(limits.MIB):
            hasher.update(block)
        if hasher.hexdigest() == sha256:
            found.seek(0)
            return found
        found.close()
    return None


def keep_file(sha256: str, content: IO[bytes]) -> bool:
    return _keep(sha256, content)


def result(digest: str, key: str) -> bytes:
    """What another reader made of a layer, or nothing. `key` stands for that reader's code and arguments."""
    with _open(f"{digest.removeprefix('sha256:')}-{key}") or io.BytesIO() as found:
        return found.read()


def keep_result(digest: str, key: str, data: bytes) -> None:
    _keep(f"{digest.removeprefix('sha256:')}-{key}", io.BytesIO(data))


@contextlib.contextmanager
def growing() -> Iterator[None]:
    """Afterwards it is cut back to its bound, and rid of the drafts of runs that were killed."""
    try:
        yield
    finally:
        trim(_folder(), limits.REMEMBERED_LAYERS_BYTES)


def _folder() -> Path:
    return state_folder() / "layers"


def _name(digest: str) -> str:
    return f"{digest.removeprefix('sha256:')}-{_code()}"


@functools.cache
def _code() -> str:
    """Another imgkit may make something else of the same layer."""
    readers = ("elf.py", "files.py", "gpu_code.py", "read/extensions.py")
    own = ("entries.py", "retention.py", "layer_index.py", "scan.py", "tar.py")
    paths = [*(GUEST / "probe" / name for name in readers), *map(Path(__file__).with_name, own)]
    paths += sorted(GUEST.glob("probe/gpu_vendors/*.py"))
    return hashlib.sha256(repr(([path.read_bytes() for path in paths], retention.banners())).encode()).hexdigest()[:12]


def _open(name: str) -> IO[bytes] | None:
    with contextlib.suppress(OSError):
        os.utime(_folder() / name)
    with contextlib.suppress(OSError):
        return (_folder() / name).open("rb")
    return None


def _keep(name: str, content: IO[bytes]) -> bool:
    """Only its owner may read it, as it holds a part of the image. A full or read-only disk only costs the next run."""
    if content.seek(0, os.SEEK_END) > limits.REMEMBERED_LAYERS_BYTES // 2:
        return False
    with contextlib.suppress(OSError):
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        with replacing(_folder() / name) as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy, limits.MIB)
        return True
    return False
