"""Where imgkit's own files are, and how it writes them."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from imgkit.util.errors import UsageError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds these folders under data/; in a checkout they stand beside src/.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent

BUILTIN_RECIPES = _DATA / "recipes"
BUILTIN_PLATFORMS = _DATA / "platforms"
TEMPLATES = _DATA / "templates"
GUEST = _PACKAGE / "guest"


def state_folder() -> Path:
    """Logs, caches and the reports of past verifications."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "imgkit"


def log_folder(target: str) -> Path:
    return state_folder() / "logs" / target.replace(":", "@")


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def docker_home() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def says_full(message: str) -> bool:
    """Whether another program's message reports a full disk."""
    return "no space left on device" in message.lower()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft, which becomes `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # a file system without locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.close(os.dup(file.fileno()))  # NFS tells of a full disk only at a close, and the lock must stay
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Those that killed runs have left of the file `name`."""
    for draft in folder.glob(f".{name}." + "[0-9a-f]" * 8):
        with contextlib.suppress(OSError), draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # fails while its writer lives
            draft.unlink()


def write_whole(path: Path, content: str | bytes) -> None:
    """Write `path` so that a reader, a crash or a full disk finds the old file or the new one."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # /dev/stdout and pipes cannot be replaced
            path.write_bytes(data)
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with replacing(real) as draft:
            draft.write(data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def unnamed(data: bytes = b"", is_large: bool = False) -> Iterator[IO[bytes]]:
    """A temporary file, which not even a kill leaves behind. A large one avoids /tmp, which may be memory."""
    import tempfile

    folder = "/var/tmp" if is_large and not os.environ.get("TMPDIR") and os.access("/var/tmp", os.W_OK) else None
    try:
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    except OSError as error:
        raise no_temporary_file(error.strerror) from None
    try:
        yield fill(file, [data])
    finally:
        with contextlib.suppress(OSError):  # it tries again to write what did not fit
            file.close()


def fill(file: IO[bytes], chunks: Iterable[bytes]) -> IO[bytes]:
    """Gives an `unnamed` file this content, to be read from its start."""
    try:
        file.seek(0)
        file.truncate()
        file.writelines(chunks)
        file.seek(0)
    except OSError as error:
        raise no_temporary_file(error.strerror) from None
    return file


def append(file: IO[bytes], data: bytes) -> None:
    """To an `unnamed` file."""
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        raise no_temporary_file(error.strerror) from None


def no_temporary_file(cause: str | None) -> UsageError:
    return UsageError(f"cannot write a temporary file: {cause}", advice="Free space in $TMPDIR, or set it elsewhere.")
