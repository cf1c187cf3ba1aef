"""Where imgkit's own files are, and how it writes them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from imgkit.base.errors import UsageError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds these folders under data/; in a checkout they stand beside src/.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent

BUILTIN_RECIPES = _DATA / "recipes"
BUILTIN_PLATFORMS = _DATA / "platforms"
TEMPLATES = _DATA / "templates"
GUEST = _PACKAGE / "guest"


def state_folder() -> Path:
    """Logs and the reports of past verifications."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "imgkit"


def log_folder(target: str) -> Path:
    return state_folder() / "logs" / target.replace(":", "@")


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def docker_home() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def trim(folder: Path, room: int) -> None:
    """Removes the files that were used longest ago, down to `room` bytes. Another run may be doing the same."""
    kept = []
    for path in folder.glob("*"):
        with contextlib.suppress(OSError):
            kept.append(((found := path.stat()).st_mtime, max(found.st_size, found.st_blksize), path))
    for _, size, path in sorted(kept, reverse=True):
        if (room := room - size) < 0:
            with contextlib.suppress(OSError):
                path.unlink()


def write_whole(path: Path, content: str | bytes) -> None:
    """Write `path` so that a reader, a crash or a full disk finds the old file or the new one."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # /dev/stdout and pipes cannot be replaced
            path.write_bytes(data)
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".{real.name}.{os.urandom(4).hex()}")
        try:
            draft.write_bytes(data)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def unnamed(data: bytes) -> Iterator[IO[bytes]]:
    """A file for another program to read, which not even a kill leaves behind."""
    import tempfile

    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.TemporaryFile())
            file.write(data)
            file.seek(0)
        except OSError as error:
            raise UsageError(f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}") from None
        yield file
