"""What the rewritten code calls when a statement fails: it decides whether that counts."""

from __future__ import annotations

import contextlib
import dis
import os
import re
import sys
import threading
import traceback
from types import FrameType, TracebackType
from typing import Any, Callable, Iterator

from .. import absent_parts
from . import absences, choices, files, mismatches, own_code, report, watchdog, written
from .placeholder import UNKNOWN, WORD, Undecided, is_unknown, own

_DELIBERATE = {"SystemExit", "HTTPException", "Abort", "Exit", "ClickException"}
_MOST_FAILURES = 2000
_MISCALLED = re.compile(r"[\w.<>]+\(\) (missing \d+ required|takes .* positional arguments? but)")
_TURNS_OFF = re.compile(r"Unavailable|NotImplemented|Unsupported|Disabled|Optional|Extra|Feature|\b(40[34]|50[13])\b")
OF_A_DEVICE = re.compile(r"(?i)cuda|gpu|nvidia|tensorrt|device|(?<![a-z])(npu|hip)")
# A scalar may be of another type for other data, as may a pool for another database, and an application
# adds its own names to a framework's objects.
_TAKES_ANY_NAME = re.compile(
    r"'(numpy\.generic|(flask|starlette|aiohttp|werkzeug|celery|sqlalchemy\.(pool|dialects))\.)"
)
_OF_THE_NETWORK = re.compile(
    r"Connect(ion)?(Error|Timeout)'|gaierror|\.URLError|NoBrokersAvailable|ServerSelectionTimeout|MaxRetryError"
    r"|(psycopg2?|pymysql\.err|kombu\.exceptions)\.OperationalError|NoCredentialsError|DefaultCredentialsError"
)
_OF_THE_PLACEHOLDER = re.compile(r"'Unknown'|(not|got) Unknown|Unknown found")
_OF_THE_SYSTEM = re.compile(r"/(proc|sys|dev|etc|run|root|var/run)/")
_NO_EXTRA = re.compile(r"\.|^(imp|distutils|imghdr|sndhdr|cgi|audioop|crypt|pipes|telnetlib|asyncore|lib2to3)$")
_READS_A_REVISION = re.compile(r"(getenv|environ).*(SHA|COMMIT|REV|VERSION)")
_STDERR_BYTES = 2000
errors = -1
# Whether the code that runs may be for an optional package.
is_optional = False
# In a second dry run, after the application has refused to start, all that it missed may be there.
is_assumed = has_missed = False
_modes = threading.local()
_answered: list[Callable[[], Any]] = []
_failures = 0


def missed(value: Any) -> Any:
    """`value` is what the application gets for a variable, an option or a file that is not there."""
    global has_missed
    has_missed = True
    return UNKNOWN if is_assumed else value


@contextlib.contextmanager
def mode(name: str) -> Iterator[None]:
    """While `recovering`, the application is off its usual path."""
    before = is_in(name)
    setattr(_modes, name, True)
    try:
        yield
    finally:
        setattr(_modes, name, before)


def is_in(name: str) -> bool:
    return getattr(_modes, name, False)


@contextlib.contextmanager
def catching(kinds: Callable[[], Any]) -> Iterator[None]:
    """While the application handles those kinds of error itself."""
    before = getattr(_modes, "caught", ())
    _modes.caught = (*before, kinds)
    try:
        yield
    finally:
        _modes.caught = before


def turns_off(kinds: Callable[[], Any]) -> Callable[[Any], Any]:
    """A decorator for what the application registers to answer an error with "not available"."""
    _answered.append(kinds)
    return lambda function: function


def is_caught(error: BaseException) -> bool:
    try:
        return any(isinstance(error, each()) for each in (*getattr(_modes, "caught", ()), *_answered))
    except (Exception, Undecided):  # the kind is of a module that was not imported
        return True


def errors_count(error: BaseException) -> bool:
    return not is_caught(error) and not is_in("recovering")


def failed(prepares: bool, methods: tuple[str, ...] = (), has_stars: bool = True) -> None:
    """Called while a statement's error is handled. Raises that again, unless the code is to go on.

    `methods` are those that the statement calls. With `has_stars`, some of its arguments come from a list or a dict.
    """
    global _failures
    _, error, trace = sys.exc_info()
    assert error
    assert trace
    if not _is_deliberate(error, trace):
        mismatches.doubt()
    is_absent = isinstance(error, FileNotFoundError) and not is_absent_program(error) and not is_in("sampling")
    if is_absent and not _is_deliberate(error, trace) and missed(None) is UNKNOWN:
        if errors_count(error):
            _note(error, *_first_own(trace))
        return
    if is_of_the_network(error) and not is_in("sampling") and not _is_deliberate(error, trace):
        return
    if (
        isinstance(error, TypeError)
        and _OF_THE_PLACEHOLDER.search(said_by(error))
        and not prepares
        and not is_in("sampling")
    ):
        return
    if is_in("sampling") or (is_in("recovering") and "_imgkit_caught" in vars(error)):
        raise error
    if not isinstance(error, Undecided) and is_caught(error):
        _is_deliberate(error, trace)
        vars(error)["_imgkit_caught"] = True
        raise error
    if not isinstance(error, Undecided) and _is_deliberate(error, trace):
        given_up()
        raise error
    if any(map(_is_of_the_input, sys.path)):  # what follows would look in the wrong place
        os._exit(0)
    if not isinstance(error, Undecided) and not is_in("recovering"):
        with contextlib.suppress(Exception, Undecided):
            is_called = isinstance(error, AttributeError) and getattr(error, "name", "") in methods
            is_written = written.is_defined_nowhere(error, is_called) or written.is_refused(said_by(error))
            if is_written or (is_called and lacks_method(error)) or (not has_stars and _is_miscalled(error)):
                mark_sure(error)
            _note(absences.cause_of(error, said_by(error), False) or error, *_first_own(trace))
    _failures += 1
    if prepares or has_torn_an_import(error) or _failures > _MOST_FAILURES:
        os._exit(0)


def _is_of_the_input(path: Any) -> bool:
    return is_unknown(path) or WORD in os.path.abspath(str(path))


def _first_own(trace: TracebackType) -> tuple[FrameType, int]:
    return next((frame, line) for frame, line in traceback.walk_tb(trace) if frame.f_code.co_filename in own)


def is_of_the_network(error: BaseException) -> bool:
    """A cluster has the service, so the application would not have to cope with such an error."""
    return any(_OF_THE_NETWORK.search(str(type(each).__mro__)) for each in (error, error.__cause__))


def given_up() -> None:
    """Called while an error is handled that ends the work. It counts if it comes of absent software.

    An application that expects a package to be absent, and has an answer for that, has turned a feature off.
    """
    error: Any = sys.exc_info()[1]
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    with contextlib.suppress(Exception, Undecided):
        root, said = chain[-1], said_by(chain[-1])
        if (path := written.refused_for(said)) and not re.search(r"\b4\d\d\b", str(vars(error))):
            tell_if_elsewhere(path)
        is_expected = isinstance(root, ImportError) or vars(root).get("_imgkit_deliberate")
        has_status = any(hasattr(error, each) for each in ("status_code", "status", "description"))
        is_offered = not (is_optional or choices.described() or (has_status and root is error and "500" not in said))
        is_off = _TURNS_OFF.search(f"{type(error).__name__} {vars(error)}") or (is_expected and not is_offered)
        if is_expected and any(each in said for each in absences.sought[-1:]):
            mark_sure(root)
        cause = absences.cause_of(root, said, bool(is_expected))
        if cause or written.refuses_a_variable(said) or (is_expected and mismatches.is_told_in(said)):
            mark_sure(root := cause or root)
            is_off = is_off and (choices.described() or re.search(r"\b(40[34]|501)\b", str(vars(error))))
        is_told = "_imgkit_sure" in vars(root) or absent_parts.is_told_in(said) or is_absent_program(root)
        if (
            is_told
            and not OF_A_DEVICE.search(said)
            and not is_off
            and errors_count(error)
            and getattr(error, "code", 1) not in (0, None)
        ):
            frames = (each for one in reversed(chain) for each in traceback.walk_tb(one.__traceback__))
            _note(root, *next(each for each in frames if each[0].f_code.co_filename in own))


def is_absent_program(error: BaseException | None) -> bool:
    """Or one that cannot be run."""
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, OSError) else []
    return any(each.name == "_execute_child" for each in frames[-1:]) and WORD not in str(error)


def said_by(error: BaseException) -> str:
    if type(error).__name__ == "CalledProcessError":
        return errors_of(error) or "nothing"
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def failed_within(error: Exception, place: FrameType) -> None:
    """Of a call with a placeholder, which is made again with samples unless this raises the error."""
    assert error.__traceback__
    is_handled = is_caught(error) and (absent_parts.is_told_in(said_by(error)) or is_absent_program(error))
    is_left = is_handled or _is_deliberate(error, error.__traceback__) or _is_miscalled(error)
    if is_left or has_torn_an_import(error):
        raise error
    if errors_count(error):
        with contextlib.suppress(Exception, Undecided):
            if written.is_refused(said_by(error)):
                mark_sure(error)
            _note(error, place, place.f_lineno)


def has_torn_an_import(error: BaseException) -> bool:
    """A library whose import broke off would give errors of another kind the next time."""
    codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(each.co_name == "<module>" and each.co_filename not in {*own, "<string>"} for each in codes)


def lacks_method(error: BaseException) -> bool:
    """Whether an installed library's class has no such name."""
    kind, name = type(getattr(error, "obj", None)), getattr(error, "name", "")
    path = own_code.file_of(kind)
    is_installed = path not in own and ("-packages/" in path or not path.startswith(os.path.dirname(os.__file__)))
    return is_installed and not hasattr(kind, name) and not _TAKES_ANY_NAME.search(str(kind.__mro__))


def _is_miscalled(error: BaseException) -> bool:
    """Whether the application's own line gives a function too few or too many arguments."""
    frames = [each.filename for each in traceback.extract_tb(error.__traceback__)]
    last = next((each for each in reversed(frames) if not each.startswith(os.path.dirname(__file__))), None)
    return isinstance(error, TypeError) and last in (None, *own) and bool(_MISCALLED.match(str(error)))


def mark_sure(error: BaseException, is_of_a_file: bool = False) -> None:
    vars(error)["_imgkit_sure"] = is_of_a_file or vars(error).get("_imgkit_sure", False)


def gone_on() -> None:
    """Called while an error is only logged. It counts if a file that came with the image did not load."""
    error: Any = sys.exc_info()[1]
    path = error.filename if isinstance(error, PermissionError) else None
    is_unread = files.came_with_the_image(path) and not (
        os.access(str(path), os.R_OK) or _OF_THE_SYSTEM.match(str(path))
    )
    if is_unread or vars(error).get("_imgkit_sure"):
        mark_sure(error)
        given_up()


def tell_of(error: BaseException, place: FrameType) -> None:
    """Of an error that is the image's, unless its wording shows otherwise."""
    if errors_count(error):
        mark_sure(error)
        _note(error, place, place.f_lineno)
    if has_torn_an_import(error):
        os._exit(0)


def _is_deliberate(error: BaseException, trace: TracebackType) -> bool:
    while trace.tb_next and trace.tb_next.tb_frame.f_code.co_filename != __file__:
        trace = trace.tb_next
    code = trace.tb_frame.f_code
    is_raised = code.co_filename in own and dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    is_raised |= bool(getattr(error, "_imgkit_deliberate", False))
    vars(error)["_imgkit_deliberate"] = is_raised
    return is_raised or any(each.__name__ in _DELIBERATE for each in type(error).__mro__)


def _note(error: BaseException, frame: FrameType, line: int) -> None:
    callers = (each.f_code for each, _ in traceback.walk_stack(sys._getframe()) if each.f_code.co_filename in own)
    code = next((each for each in callers if each.co_name != "<lambda>"), frame.f_code)
    path = getattr(error, "filename", None) if isinstance(error, OSError) else None
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    lines = [each for each in lines if not re.match(r".*, in <lambda>\n", each)]  # most are imgkit's
    lines[:0] = [report.HEADING] * (report.HEADING not in lines)
    if f'File "{code.co_filename}"' not in "".join(lines):
        place = traceback.format_list([(code.co_filename, line, code.co_name, None)])
        lines.insert(len(lines) - lines[::-1].index(report.HEADING), *place)
    if files.databases and re.search("unable to open database|no such table", lines[-1]):
        tell_if_elsewhere(re.sub(r".*\bfile:|\?.*", "", files.databases[-1]))
    if files.databases and re.search("unable to open database|readonly database", lines[-1]):
        path = files.databases[-1]
        if not os.access(folder := os.path.dirname(path), os.W_OK) and os.path.isdir(folder):
            lines[-1] = f"{lines[-1].splitlines()[0]}: Permission denied: {path!r}"
    lines[-1] = f"{lines[-1].rstrip()}{written.subject_of(lines[-1])}\n"
    if type(error).__name__ == "CalledProcessError":
        lines.append(errors_of(error) + "\n")
        if "not a git repository" in lines[-1] and _asks_for_its_revision(str(vars(error)["cmd"])):
            mark_sure(error)
    elif not path and (absent := written.absent_file(lines[-1])):
        path, lines[-1] = absent, _absence_of(absent)
    path = os.fsdecode(path) if isinstance(path, (str, bytes, os.PathLike)) else ""
    is_relative = not os.path.isabs(path) and ("/" in path or not is_absent_program(error))
    if WORD in os.getcwd() and is_relative and (path or type(error).__name__ == "CalledProcessError"):
        return
    path = path and os.path.abspath(path)
    is_sure = "_imgkit_sure" in vars(error)
    if is_optional and _is_absent_package(error):
        return
    if is_sure or WORD not in lines[-1]:  # a sample may have been kept in some object
        report.tell(code, line, "".join(lines), path, is_sure)


def _asks_for_its_revision(command: str) -> bool:
    """In the folder of its own code, which no checkout is mounted over."""
    is_there = os.getcwd() != "/" and any(each.startswith(os.getcwd() + "/") for each in own)
    is_told = "chdir" in written.used or any(_READS_A_REVISION.search(each[2]) for each in own_code.lines())
    return is_there and bool(re.search(r"git\W+(rev-parse|describe)", command)) and not is_told


def _is_absent_package(error: BaseException) -> bool:
    """One that the application's own line imports, and that is no part of the application or of an older Python."""
    frames = [each.filename for each in traceback.extract_tb(error.__traceback__) if "importlib" not in each.filename]
    is_a_package = isinstance(error, ModuleNotFoundError) and not _NO_EXTRA.search(str(error.name))
    return is_a_package and frames[-1] in own


def errors_of(failure: BaseException) -> str:
    """What the program of a CalledProcessError printed."""
    said = getattr(failure, "stderr", None) or os.pread(errors, _STDERR_BYTES, 0)
    lines = os.fsdecode(said[-_STDERR_BYTES:]).strip().splitlines()
    # In a pipeline, one program may refuse the sample while another is absent.
    absent = [each for each in lines if WORD not in each and re.match(r"\S*sh: .*: (command )?not found$", each)]
    return "\n".join(absent or lines)


def tell_if_elsewhere(path: str) -> None:
    """Of a file or a folder that is absent, which is a fault only if the image was meant to have it."""
    frames = (each for each in traceback.walk_stack(sys._getframe()) if each[0].f_code.co_filename in own)
    for frame, line in [each for each in frames if each[0].f_code.co_name != "<lambda>"][:1]:
        if not files.came_with_the_image(path) and errors_count(FileNotFoundError()):
            said = report.in_words(frame.f_code, line, _absence_of(path))
            report.tell(frame.f_code, line, said, os.path.abspath(path), is_sure=None)


def _absence_of(path: str) -> str:
    return f"FileNotFoundError: No such file or directory: {path!r}\n"


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    """No server starts, and no file goes that a later handler may want."""
    if event in ("socket.bind", "socket.connect", "socket.getaddrinfo") and is_in("sampling"):
        raise Undecided  # a client would wait, and try again
    if event == "socket.bind" and isinstance(arguments[1], tuple) and arguments[1][1]:
        raise OSError("no port is opened in a dry run")
    if event == "subprocess.Popen":  # so that what is there after it has failed is its own
        os.ftruncate(errors, 0)
        os.lseek(errors, 0, os.SEEK_SET)
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)) and not watchdog.is_on_its_thread():
        files.note_opened(arguments[0], arguments[2])
        mismatches.note_opened(os.fsdecode(arguments[0]))
    elif event == "sqlite3.connect" and isinstance(arguments[0], (str, os.PathLike)) and arguments[0] != ":memory:":
        files.databases.append(os.path.abspath(arguments[0]))
    elif event in ("os.remove", "shutil.rmtree") and any(
        frame.f_code.co_filename in own for frame in (sys._getframe(1), sys._getframe(2))
    ):
        raise Undecided
