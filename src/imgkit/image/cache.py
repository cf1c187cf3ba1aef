"""Layers' facts and single files, cached under their digests."""

import contextlib
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from imgkit.image import retention
from imgkit.image.layer_index import Layer
from imgkit.util import limits
from imgkit.util.cache import Cache
from imgkit.util.files import GUEST

_CACHE = Cache("layers", limits.LAYER_CACHE_BYTES)


def layer(digest: str) -> Layer | None:
    with contextlib.suppress(ValueError):
        if file := _CACHE.open(_name(digest)):
            return Layer(digest, file)
    return None


def keep_layer(made: Layer) -> None:
    _CACHE.add(_name(made.digest), made.file)


def file(sha256: str) -> IO[bytes] | None:
    if found := _CACHE.open(sha256):
        hasher = hashlib.sha256()
        while block := found.read(limits.MIB):
            hasher.update(block)
        if hasher.hexdigest() == sha256:
            found.seek(0)
            return found
        found.close()
    return None


def keep_file(sha256: str, content: IO[bytes]) -> bool:
    return _CACHE.add(sha256, content)


def result(digest: str, key: str) -> bytes:
    """What another reader made of a layer, or nothing. `key` stands for that reader's code and arguments."""
    return _CACHE.read(f"{digest.removeprefix('sha256:')}-{key}")


def keep_result(digest: str, key: str, data: bytes) -> None:
    _CACHE.add(f"{digest.removeprefix('sha256:')}-{key}", data)


@contextlib.contextmanager
def growing() -> Iterator[None]:
    """Lets the cache pass its bound until the block ends."""
    try:
        yield
    finally:
        _CACHE.trim()


def _name(digest: str) -> str:
    return f"{digest.removeprefix('sha256:')}-{_code()}"


@functools.cache
def _code() -> str:
    """Another imgkit may make something else of the same layer."""
    readers = ("elf.py", "files.py", "gpu_code.py", "read/extensions.py")
    own = ("bytecode.py", "entries.py", "retention.py", "layer_index.py", "scan.py", "tar.py")
    paths = [*(GUEST / "probe" / name for name in readers), *map(Path(__file__).with_name, own)]
    paths += sorted(GUEST.glob("probe/gpu_vendors/*.py"))
    return hashlib.sha256(repr(([path.read_bytes() for path in paths], retention.banners())).encode()).hexdigest()[:12]
