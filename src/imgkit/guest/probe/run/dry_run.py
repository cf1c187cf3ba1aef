"""Starts a dry run of the application, and keeps the failures that neither its input nor its cluster can explain."""

from __future__ import annotations

import ast
import contextlib
import glob
import itertools
import json
import os
import re
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from .. import process
from ..dry_run.attempts import BEGUN, ENDED
from ..dry_run.coverage import REACHED, work_in
from ..dry_run.deployment import REFUSED
from ..dry_run.report import CALLED, MARK
from ..dry_run.written import NEVER_MOUNTED
from ..live import Live
from ..read.data_files import MODEL_SUFFIX
from ..worker import FOLDER

_START = (
    f"import sys; sys.path.append({FOLDER!r}); from {__name__.rsplit('.', 2)[0]}.dry_run import driver; driver.main()"
)
_MOST_REFUSALS = 4
_METRICS = "PROMETHEUS_MULTIPROC_DIR"
_OUTPUT_BYTES, _MOST_FAILURES, _MOST_FILES, _SAMPLING_SECONDS = 16 << 20, 2000, 400, 8
_INSTALLS = re.compile(r"(?:pip3?|apt-get|apt|conda|uv)\W{1,5}(?:install|add|sync)|locale-gen")
_FETCHES = re.compile(r"(?i)download|urlretrieve|extractall|unpack_archive|\b(?:clone|wget|curl|gsutil|s3)\b")
_MAKES_TABLES = re.compile(r"(?i)create.(table|all)|executescript|migrat|alembic|to_sql|django")
_SAVES_A_MODEL = re.compile(r"\.(dump|save\w*|export\w*)\(|['\"]wb['\"]|write_bytes|shutil\.(copy|move)")
_OF_DATA = re.compile(r"FileNotFoundError|NLTK Downloader|\[E050\]")
_OF_THE_DRY_RUN = re.compile(r"(?m)^(?:Name|UnboundLocal)Error|partially initialized|\.probe\.dry_run\.")
# What a deployment commonly mounts into an application's folder, or what is made at run time.
_OF_A_DEPLOYMENT = re.compile(r"(?i)conf|settings|secret|credential|token\b|\.(?:env|pem|key|crt)$")
_COMES_LATER = re.compile(_OF_A_DEPLOYMENT.pattern + r"|^/(?:var/)?tmp/|/\.?(?:data|inputs?|outputs?|uploads?|cache)/")


class Failure(NamedTuple):
    """`path` is the file that the error names, and `filled` are the folders above it that are the image's own.

    With `is_sure`, all that the call got was imgkit's or the image's, so the error needs no known wording.
    An absent file that `may_come_later` counts only if it lies elsewhere. `given` is what the request chose.
    """

    function: str
    place: str
    traceback: str
    path: str = ""
    filled: tuple[str, ...] = ()
    is_sure: bool = False
    may_come_later: bool = False
    given: str = ""


class Statement(NamedTuple):
    path: str
    line: int
    function: str
    is_reached: bool


class Findings(NamedTuple):
    """`called` are the names of the handlers. With none, only the entry ran."""

    failures: tuple[Failure, ...]
    called: tuple[str, ...]
    statements: tuple[Statement, ...]


class Plan(NamedTuple):
    """`files` are the application's own. `path` comes first on Python's. `command` and `scripts` lead to it."""

    kind: str
    subject: str
    files: tuple[str, ...]
    path: tuple[str, ...]
    folder: str
    command: str
    scripts: tuple[str, ...]
    has_started: bool = False


def gather(fields: Sequence[Any], timeout: float) -> Findings | None:
    """None where the application installs software as it starts."""
    plan, files = Plan(*fields), Live().files
    # The shell scripts that come before the application do not run here, and may make what it needs.
    before = "\n".join([plan.command, *map(files.text, plan.scripts)])
    text = "\n".join([before, *map(files.text, plan.files)])
    if _INSTALLS.search(before) or re.search(r"""["']pip["']|pip install["' ]*[{+]|os\.system\(.*install""", text):
        return None
    read, plan = set(plan.files), plan._replace(files=_with_their_packages(plan.files))
    text = "\n".join([text, *(files.text(each) for each in plan.files if each not in read)])
    assumed: list[str] = []
    output = first = last = _sampled(plan, timeout, assumed)
    while (refused := re.search(f"{REFUSED}(.*)\n", last)) and len(assumed) < _MOST_REFUSALS:
        if refused[1] in assumed or (assumed and not refused[1].isupper()):  # an option may be a switch
            break
        assumed.append(refused[1])
        output += (last := _sampled(plan, timeout, assumed))
    found: dict[object, Failure] = {}
    for line in re.finditer(f"{MARK}(.*)\n", output):
        function, place, said, path, is_written, is_sure, given = json.loads(line[1])
        if line.start() > len(first) and _OF_DATA.search(said) and "_execute_child" not in said:
            if not path.startswith(_packages(plan)):
                continue  # it was only assumed to be there
            is_sure = None if _OF_A_DEPLOYMENT.search(path) or re.search(MODEL_SUFFIX, path) else is_sure
        if "Missing staticfiles manifest" in said and "collectstatic" in text:
            continue
        is_of_no_file = is_sure and not path and not _OF_DATA.search(said.rpartition("\nTraceback")[2])
        is_open = is_sure is None or (not is_of_no_file and _may_come_later(said, path, is_written, text, plan))
        is_told = not is_open or (not is_written and _may_be_misplaced(path, text, plan))
        is_undefined = is_sure and "\nNameError" in said
        if is_told and (is_undefined or not _is_of_the_dry_run(said, text, plan.files)):
            named = path or "".join(re.findall(r"(?<![\w:/])/[\w./-]+", said.strip().rpartition("\n")[2])[-1:])
            failure = Failure(function, place, said[-20_000:], path, _filled(named), bool(is_sure), is_open, given)
            found.setdefault((place, said[-200:], is_sure), failure)
    called = dict.fromkeys(re.findall(f"{CALLED}(.*)\n", output))
    statements = _statements(sorted(read), set(re.findall(f"{REACHED}(.*)\n", output)), files.text)
    return Findings(tuple(found.values())[:_MOST_FAILURES], tuple(called), tuple(statements))


def _statements(paths: Sequence[str], reached: set[str], read: Callable[[str], str]) -> Iterator[Statement]:
    for path in (each for each in paths if "_pb2" not in each):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            work = work_in(ast.parse(read(path)))
            yield from (Statement(path, line, function, f"{line} {path}" in reached) for line, function in work)


def _with_their_packages(files: Sequence[str]) -> tuple[str, ...]:
    """A module that is imported by its name is the application's too."""
    folders = {os.path.dirname(each) for each in files if each.endswith("/__init__.py")}
    tops = sorted(each for each in folders if os.path.dirname(each) not in folders)
    more = (path for top in tops for path in glob.iglob(glob.escape(top) + "/**/*.py", recursive=True))
    wanted = (each for each in more if not re.search(r"/(tests?|migrations)/|/test_", each.rpartition("-packages")[2]))
    return tuple(dict.fromkeys([*files, *itertools.islice(wanted, _MOST_FILES)]))


def _sampled(plan: Plan, timeout: float, assumed: Sequence[str]) -> str:
    """If a sample ends it early, it is made again with none. `assumed` is what earlier runs were refused for."""
    output = ""
    for sampling in (_SAMPLING_SECONDS, 0):
        asked = json.dumps({**plan._asdict(), "sampling": sampling, "assumed": assumed}).encode()
        argv = [sys.executable, "-B", "-c", _START]
        output += process.run(argv, dict(os.environ), timeout, _OUTPUT_BYTES, asked, plan.folder).stdout
        if output.count(BEGUN) == output.count(ENDED):
            break
    return output


def _is_of_the_dry_run(said: str, text: str, files: Sequence[str]) -> bool:
    """Whether a name may be missing only because the statement that sets it was passed over."""
    lacked = re.search(r"has no attribute '(\w+)'", said)
    is_set = lacked and re.search(rf"\.{lacked[1]}\s*=[^=]|global .*\b{lacked[1]}\b|setattr\(", text)
    return bool(is_set or _OF_THE_DRY_RUN.search(said) or any(f"' ({each})" in said for each in files))


def _may_come_later(said: str, path: str, is_written: bool, text: str, plan: Plan) -> bool:
    """Whether what is absent may be made by code that did not run, or be mounted."""
    if "_execute_child" in said or "No usable temporary directory" in said or not _OF_DATA.search(said):
        return False
    if path.startswith(NEVER_MOUNTED) and not is_written:
        return False
    if _FETCHES.search(text):
        return True
    if not path:
        return "FileNotFoundError" in said
    if os.path.dirname(path) == os.environ.get(_METRICS, "").rstrip("/"):
        return bool(re.search(f"mkdir|makedirs|{_METRICS}", text))
    if _has_another_model_beside(path) and not is_written:
        return bool(_SAVES_A_MODEL.search(text))
    if is_written and re.search(r"^/var/(log|cache|tmp)/|\.log$", path) and not _is_for_a_deployment(path, "/"):
        return bool(re.search("mkdir|makedirs", text))
    if os.path.islink(path):
        return os.path.isabs(os.readlink(path))
    if path.startswith(_packages(plan)) and not is_written and not _OF_A_DEPLOYMENT.search(os.path.basename(path)):
        return os.path.basename(path) in text and not _is_named_once(path, text)
    return is_written or _is_for_a_deployment(path, plan.folder) or not _is_named_once(path, text)


def _packages(plan: Plan) -> tuple[str, ...]:
    return tuple(each[: -len("__init__.py")] for each in plan.files if each.endswith("/__init__.py"))


def _has_another_model_beside(path: str) -> bool:
    """Then its folder was filled by the build, and is no place for a mount."""
    suffix = os.path.splitext(path)[1]
    others = glob.glob(f"{glob.escape(os.path.dirname(path))}/*{suffix}") if re.match(MODEL_SUFFIX, suffix) else []
    return any(map(os.path.getsize, filter(os.path.isfile, others)))


def _is_for_a_deployment(path: str, folder: str) -> bool:
    inside = re.sub(rf"^(?:.*-packages|{re.escape(folder.rstrip('/'))})/", "./" * (folder != "/") or "/", path)
    return bool(_COMES_LATER.search(inside + "/" * ("." not in os.path.basename(path))))


def _may_be_misplaced(path: str, text: str, plan: Plan) -> bool:
    """A model, or what lies among the application's code and is not made as that runs."""
    is_fetched = _FETCHES.search(text) and not re.search(r"\.(sql|html|j2|jinja2?|sh)$", path)
    if is_fetched or (re.search(r"\.(db|sqlite3?)$", path) and _MAKES_TABLES.search(text)):
        return False
    is_among_code = path.startswith(
        tuple({each.rstrip("/") + "/" for each in (plan.folder, *map(os.path.dirname, plan.files))} - {"/"})
    )
    return bool(re.search(MODEL_SUFFIX, path)) or (is_among_code and not _is_for_a_deployment(path, plan.folder))


def _is_named_once(path: str, text: str) -> bool:
    """Any code that made the file would name it too, or use the variable that does."""
    lines = [each for each in text.splitlines() if os.path.basename(path) in each]
    variable = re.match(r"\s*(?:self\.)?(\w+)\s*(?::[^=]+)?=(?!.*(?:load|read|open))", lines[0]) if lines else None
    return len(lines) == 1 and (not variable or len(re.findall(rf"\b{variable[1]}\b", text)) <= 2)


def _filled(path: str) -> tuple[str, ...]:
    folders = [path[: each.start()] for each in re.finditer("/", path) if each.start()]
    filled = [each for each in folders if os.access(each, os.R_OK) and os.path.isdir(each) and os.listdir(each)]
    home = os.path.expanduser("~").rstrip("/")
    return (*filled, *[os.path.dirname(path)] * (path == home or path.startswith(home + "/.")))
