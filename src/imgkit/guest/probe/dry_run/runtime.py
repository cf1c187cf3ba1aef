"""What the rewritten code calls: the placeholder, and the record of failures."""

from __future__ import annotations

import contextlib
import dis
import inspect
import itertools
import json
import os
import re
import sys
import threading
import traceback
from types import CodeType, TracebackType
from typing import Any, Callable, Iterator, NoReturn

MARK = "\x1eimgkit-failure "
_DISRUPTIVE = re.compile(r"(?i)shut|stop|quit|exit|kill|crash|restart|reload|reset|error|fail|debug|delete|clear")
_DELIBERATE = {"SystemExit", "HTTPException", "Abort", "Exit", "ClickException"}
_MOST_FAILURES = 2000
_MOST_ITEMS = 100
_STDERR_BYTES = 2000
_FRAME = "import pandas; pandas.DataFrame({'a': [1]})"
# Methods that load a back end only once they have real input. Where the module is in use, the code stands in for them.
STAND_INS = {
    "to_parquet": ("pandas", f"{_FRAME}.to_parquet('/tmp/a.parquet')"),
    "to_feather": ("pandas", f"{_FRAME}.to_feather('/tmp/a.feather')"),
    "to_excel": ("pandas", f"{_FRAME}.to_excel('/tmp/a.xlsx')"),
    "to_markdown": ("pandas", f"{_FRAME}.to_markdown()"),
    "to_netcdf": ("xarray", "import xarray; xarray.Dataset().to_netcdf('/tmp/a.nc')"),
    "apply_chat_template": ("transformers", "import jinja2"),
    "hash": ("passlib.handlers.bcrypt", "import passlib.hash; passlib.hash.bcrypt.get_backend()"),
    "verify": ("passlib.handlers.bcrypt", "import passlib.hash; passlib.hash.bcrypt.get_backend()"),
}
_WITH_SUCH_METHODS = {"polars", "datasets", "pyspark", "dask"}

own: set[str] = set()
handlers: list[tuple[str, Callable[..., Any]]] = []
channel = errors = -1
_modes = threading.local()
_written: set[str] = set()
_databases: list[str] = []
_entered: set[object] = set()
_failures = 0


class Undecided(BaseException):
    """The placeholder's value was needed. No `except Exception` takes this for an error."""


def is_own_caller() -> bool:
    return sys._getframe(2).f_code.co_filename in own


def _undecided(*_: object) -> NoReturn:
    raise Undecided


class _Unknown:
    """It never becomes text or a truth value, so no error can be about it. Libraries cannot take it for a duck."""

    __bool__ = __len__ = __iter__ = __contains__ = __str__ = __format__ = __fspath__ = __index__ = _undecided
    __eq__ = __ne__ = __repr__ = __hash__ = _undecided

    def __getattr__(self, name: str) -> _Unknown:
        if not is_own_caller():
            raise Undecided
        return self

    def __call__(self, *_: object, **__: object) -> _Unknown:
        return self

    __getitem__ = __enter__ = __aenter__ = __call__

    def __exit__(self, *_: object) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        yield from ()
        return self  # type: ignore[return-value]


UNKNOWN: Any = _Unknown()


def stand_in(method: str) -> None:
    module, code = STAND_INS[method]
    if module in sys.modules and not _WITH_SUCH_METHODS & sys.modules.keys():
        try:
            exec(code, {})
        except Exception:
            if errors_count():
                frame = sys._getframe(1)
                tell(frame.f_code, frame.f_lineno, traceback.format_exc(), is_sure=True)


def items(iterable: Any, is_listing: bool) -> Iterator[Any]:
    """A listing that is empty may be of a folder that a cluster would fill."""
    is_empty = True
    for each in () if iterable is UNKNOWN else itertools.islice(iterable, _MOST_ITEMS):
        is_empty = False
        yield each
    if iterable is UNKNOWN or (is_listing and is_empty):
        yield UNKNOWN


def is_own(function: object) -> bool:
    if function is UNKNOWN or not callable(function):
        return False
    return inspect.isfunction(plain := inspect.unwrap(function)) and plain.__code__.co_filename in own


def enter(function: Any) -> None:
    """Calls a function of the application's whose arguments could not be worked out."""
    if is_own(function) and function not in _entered:
        _entered.add(function)
        with contextlib.suppress(TypeError, ValueError):  # a decorator may take other arguments than it shows
            listed = inspect.signature(function).parameters.values()
            function(
                **{each.name: UNKNOWN for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
            )


def is_unknown(value: object) -> bool:
    return value is UNKNOWN


def came_with_the_image(path: object) -> bool:
    """An empty file, or a folder with only a note in it, may hold the place for a mount."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(path, (str, os.PathLike)) and os.path.abspath(path) not in _written:
            if os.path.isdir(path):
                return any(not name.lower().startswith((".", "readme")) for name in os.listdir(path))
            return os.path.getsize(path) > 0
    return False


def known(value: object) -> object:
    return _undecided() if value is UNKNOWN else value


def handler(marks: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`marks` is the text of its own decorators."""

    def note(function: Callable[..., Any]) -> Callable[..., Any]:
        if not _DISRUPTIVE.search(" ".join([function.__name__, *re.findall(r"'/[^']*|'delete'", marks)])):
            handlers.append((marks, function))
        return function

    return note


@contextlib.contextmanager
def mode(name: str) -> Iterator[None]:
    """While `catching`, the application handles errors itself. While `recovering`, it is off its usual path."""
    before = is_in(name)
    setattr(_modes, name, True)
    try:
        yield
    finally:
        setattr(_modes, name, before)


def is_in(name: str) -> bool:
    return getattr(_modes, name, False)


def errors_count() -> bool:
    return not is_in("catching") and not is_in("recovering")


def failed(prepares: bool) -> None:
    """Called while a statement's error is handled. Raises that again, unless the code is to go on."""
    global _failures
    _, error, trace = sys.exc_info()
    assert error
    assert trace
    if not isinstance(error, Undecided) and (is_in("catching") or _is_deliberate(error, trace)):
        raise error
    if any(map(is_unknown, sys.path)):  # what follows would look in the wrong place
        os._exit(0)
    if not isinstance(error, Undecided) and not is_in("recovering"):
        with contextlib.suppress(Exception, Undecided):
            _note(error, trace)
    _failures += 1
    # A library whose import broke off would give errors of another kind the next time.
    codes = (frame.f_code for frame, _ in traceback.walk_tb(trace))
    is_torn = any(each.co_name == "<module>" and each.co_filename not in {*own, "<string>"} for each in codes)
    if prepares or is_torn or _failures > _MOST_FAILURES:
        os._exit(0)


def _is_deliberate(error: BaseException, trace: TracebackType) -> bool:
    while trace.tb_next and trace.tb_next.tb_frame.f_code.co_filename != __file__:
        trace = trace.tb_next
    code = trace.tb_frame.f_code
    is_raised = code.co_filename in own and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    is_raised |= bool(getattr(error, "_imgkit_deliberate", False))
    vars(error)["_imgkit_deliberate"] = is_raised
    return is_raised or any(each.__name__ in _DELIBERATE for each in type(error).__mro__)


def _note(error: BaseException, trace: TracebackType) -> None:
    path = getattr(error, "filename", None) if isinstance(error, OSError) else None
    lines = traceback.format_exception(type(error), error, trace)
    if _databases and re.search("unable to open database|readonly database", lines[-1]):
        path = _databases[-1]
        if not os.access(folder := os.path.dirname(path), os.W_OK) and os.path.isdir(folder):
            lines[-1] = f"{lines[-1].rstrip()}: Permission denied: {path!r}"
    if type(error).__name__ == "CalledProcessError":
        said = getattr(error, "stderr", None) or os.pread(errors, _STDERR_BYTES, 0)
        lines.append(os.fsdecode(said[-_STDERR_BYTES:]).strip() + "\n")
    path = os.path.abspath(os.fsdecode(path)) if isinstance(path, (str, bytes, os.PathLike)) else ""
    tell(trace.tb_frame.f_code, trace.tb_lineno, "".join(lines), path)


def tell(code: CodeType, line: int, said: str, path: str = "", is_sure: bool = False) -> None:
    fields = [code.co_name, f"{code.co_filename}, line {line}", said, path, path in _written, is_sure]
    os.write(channel, (MARK + json.dumps(fields) + "\n").encode())


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    """No server starts, and no file goes that a later handler may want."""
    if event == "socket.bind" and isinstance(arguments[1], tuple) and arguments[1][1]:
        raise OSError("no port is opened in a dry run")
    if event == "subprocess.Popen":  # so that what is there after it has failed is its own
        os.ftruncate(errors, 0)
        os.lseek(errors, 0, os.SEEK_SET)
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        _written.add(os.path.abspath(arguments[0]))
    elif event == "sqlite3.connect" and isinstance(arguments[0], (str, os.PathLike)):
        _databases.append(os.path.abspath(arguments[0]))
    elif event in ("os.remove", "shutil.rmtree") and any(
        frame.f_code.co_filename in own for frame in (sys._getframe(1), sys._getframe(2))
    ):
        raise Undecided
