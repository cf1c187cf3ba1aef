"""What the Python code that a command starts would import and run, and which of that the image lacks."""

from __future__ import annotations

import ast
import contextlib
import posixpath
import re
import sys
import zipfile
from typing import Callable, Iterator, NamedTuple, Sequence

from .. import distributions, import_time, loader, module_source, mounted_code
from ..accounts import EXECUTE, READ, Account
from ..import_graph import Graph, is_installed
from ..module_source import ALWAYS, CALLED, GUARDED, MAYBE
from ..view import View

# In more code than this, as in a framework's checkout, a function that lacks its import is an optional feature.
_SMALL_APPLICATION = 200
_LISTS_FILES = re.compile(r"(?m)^\s*for .*\b(r?glob|listdir|iterdir|scandir|walk)\(")
_LOADS_BY_NAME = re.compile(
    r"importlib|__import__|pickle|joblib|\.load(_model)?\(|subprocess|entry_points|from_pretrained"
)
_NAMED_MODULE = re.compile(
    r"""(?:ROOT_URLCONF *=|\binclude\(|DJANGO_SETTINGS_MODULE["'],|uvicorn\.run\(\s*(?:app=)?) *["']([\w.]+)"""
)
_NAMED_TASKS = re.compile(r"(?:\b(?:include|imports) *= *|(autodiscover_tasks)\()[\[(]([^\])]*)")
_TURNS_OFF = re.compile(r"(?i)\w*(DISABLE|SKIP)\w*=(1|true|yes|on)|\w*=(0|false|no|off|none|disabled)")
_OF_A_TOOL = re.compile(r"PIP_|PYTHON|UV_|HF_|TOKENIZERS_|CUDA_|.*(DEBUG|VERBOSE|LOG|RELOAD)")
# Where a package lists the names that it has dropped.
_DROPPED = {"numpy": "package:numpy/_expired_attrs_2_0.py"}


class Entry(NamedTuple):
    """`kind` is script, code, module, or app for a server's MODULE:NAME. `when` says how surely it is run."""

    kind: str
    subject: str
    when: int = ALWAYS


class Problem(NamedTuple):
    """`kind` is module, name, program, library, syntax or permission, and `wanted` the one that is missing.

    `place` is the file, `through` the application's own import that leads there, and `error` what Python would say.
    """

    kind: str
    wanted: str
    error: str
    when: int
    place: str = ""
    through: str = ""


class Imported(NamedTuple):
    """An import of an installed package's module, by the application's own code."""

    module: str
    names: tuple[str, ...]
    when: int


class Application(NamedTuple):
    """`extensions` are the compiled modules that its imports reach. `files` are its own sources, if it is small."""

    problems: tuple[Problem, ...] = ()
    imports: tuple[Imported, ...] = ()
    extensions: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    has_feature_off: bool = False
    lists_files: bool = False
    loads_by_name: bool = False


def of_toolkit(view: View, modules: Sequence[str]) -> dict[str, Problem | None]:
    """For each of a toolkit's modules that is on Python's path, the first thing that stops its import, if any."""
    found: dict[str, Problem | None] = {}
    for name in modules:
        module = view.find_module(name)
        if module and module.origin and module.folders:
            beside = (posixpath.dirname(module.folders[0]) + "/",)
            problems = gather(view, Entry("app", name), Account(), False, beside).problems
            found[name] = next((each for each in problems if each.when == ALWAYS), None)
    return found


def gather(view: View, entry: Entry, user: Account, deep: bool, own_folders: tuple[str, ...] = ()) -> Application:
    """With `deep`, imports are followed through installed packages too, which takes seconds for a large one."""
    own_tops, vendored = own_folders or _installed_from_folder(view, entry), _installed_elsewhere(view)

    def is_own(path: str) -> bool:
        return not (is_installed(path) or path.startswith(vendored)) or path.startswith(own_tops)

    graph = Graph(view, lambda path: deep or is_own(path), is_own)
    _start(view, graph, entry)
    _follow_texts(view, graph, is_own, entry.kind == "app" and ":" not in entry.subject)
    own = [name for name in graph.sources if is_own(graph.reached[name].path)]
    problems = [*_gaps(graph, own), *_in_sources(view, graph, own), *_denied(view, graph, user)]
    empty = [each for each in view.env.get("PYTHONPATH", "").split(":") if not view.files.names(each)]
    if any(map(mounted_code.is_folder, empty)):
        problems = [each for each in problems if each.kind != "module" or not mounted_code.is_module(each.wanted)]
    latest = MAYBE if len(own) <= _SMALL_APPLICATION else ALWAYS
    imports = (
        Imported(each.module, each.names, max(each.when, graph.reached[name].when))
        for name in own
        for each in graph.sources[name].imports
        if each.when != GUARDED and each.module in graph.reached and not is_own(graph.reached[each.module].path)
    )
    paths = dict.fromkeys(graph.reached[name].path for name in own if latest == MAYBE)
    files = tuple(each for each in paths if each.startswith("/") and not each.endswith((".so", ".pyc")))
    texts = list(map(view.files.text, files))
    return Application(
        tuple(sorted(dict.fromkeys(each for each in problems if each.when <= latest), key=lambda each: each.when)),
        tuple(dict.fromkeys(each for each in imports if each.when <= latest)),
        tuple(each.path for each in graph.reached.values() if each.path.endswith(".so") and each.when <= CALLED),
        files,
        _has_feature_off(view, texts),
        any(map(_LISTS_FILES.search, texts)),
        any(map(_LOADS_BY_NAME.search, texts)),
    )


def _has_feature_off(view: View, texts: list[str]) -> bool:
    """By a variable of the image's that its own code names, perhaps without a prefix."""
    off = (each for each in view.env if _TURNS_OFF.fullmatch(f"{each}={view.env[each]}") and not _OF_A_TOOL.match(each))
    return any("_".join(each.split("_")[-2:]) in text.upper() for each in off for text in texts)


def _installed_elsewhere(view: View) -> tuple[str, ...]:
    """The packages that `pip install --target` has put into a folder of PYTHONPATH."""
    folders = (each for each in view.env.get("PYTHONPATH", "").split(":") if each.startswith("/"))
    found = set()
    for folder in (posixpath.normpath(each) for each in folders if not is_installed(each + "/")):
        for record in view.files.glob("*.dist-info/RECORD", folder):
            if '"dir_info"' not in view.files.text(record.replace("/RECORD", "/direct_url.json")):
                found |= {f"{folder}/{top}/" for top in re.findall(r"(?m)^(\w+)/", view.files.text(record))}
    return tuple(found)


def _installed_from_folder(view: View, entry: Entry) -> tuple[str, ...]:
    """The folders of the entry's package, if pip installed that from a folder or a wheel of the user's."""
    text = view.files.text(entry.subject) if entry.kind == "script" else f"from {entry.subject}"
    found = []
    for top in set(re.findall(r"(?m)^from (\w+)", text)):
        module = view.find_module(top)
        if (
            module
            and is_installed(module.origin or "")
            and any(_is_users(view, each, top) for each in _owners(view, top))
        ):
            found += [folder + "/" for folder in module.folders] or [module.origin or "?"]
    return tuple(found)


def _owners(view: View, top: str) -> list[distributions.Distribution]:
    return distributions.installed(view, top) or distributions.installed(view)


def _is_users(view: View, package: distributions.Distribution, top: str) -> bool:
    """A published package says where it is from."""
    if not re.search(rf"(?m)^{top}(/|\.py,)", view.files.text(package.folder + "/RECORD")):
        return False
    is_published = re.search(r"(?m)^(Project-URL|Home-page): ", distributions.metadata(view, package.folder))
    return not is_published or '"dir_info"' in view.files.text(package.folder + "/direct_url.json")


def _start(view: View, graph: Graph, entry: Entry) -> None:
    kind, subject, when = entry
    if kind == "code":
        with contextlib.suppress(SyntaxError, ValueError):
            graph.add_source("-c", module_source.of_tree(ast.parse(subject), subject, "__main__", False, True))
    elif kind == "script":
        with contextlib.suppress(OSError), view.files.open(subject) as file:
            if not (subject.endswith(".pyc") or zipfile.is_zipfile(file)):
                graph.add_source(subject, module_source.read(view, subject, "__main__", True), when)
    else:
        name, _, wanted = subject.partition(":")
        found = view.find_module(name)
        name += ".__main__" * bool(kind == "module" and found and found.folders)
        graph.add_module(name, (wanted,) if wanted else (), when)
        path = graph.reached[name].path if name in graph.sources else ""
        if kind == "module" and path.endswith(".py") and not is_installed(path):
            graph.add_source(path, module_source.read(view, path, "__main__", True), when)


def _follow_texts(view: View, graph: Graph, is_own: Callable[[str], bool], is_worker: bool) -> None:
    """Django's settings and URLs are named by texts, and so may uvicorn's application and a worker's tasks be."""
    named = [view.env.get("DJANGO_SETTINGS_MODULE", "")] * ("django" in graph.reached)
    for _ in range(4) if graph.reached.keys() & {"django", "uvicorn", "celery"} else ():
        texts = [view.files.text(each.path) for each in graph.reached.values() if is_own(each.path)]
        listed = (each for text in texts if is_worker for each in _NAMED_TASKS.findall(text))
        named += (name + ".tasks" * bool(key) for key, names in listed for name in re.findall(r"[\w.]+", names))
        named += (name for text in texts for name in _NAMED_MODULE.findall(text))
        before = len(graph.reached)
        for name in (each for each in named if each and each not in graph.reached and view.find_module(each)):
            graph.add_module(name, (), CALLED)
        if len(graph.reached) == before:
            return


def _gaps(graph: Graph, own: list[str]) -> Iterator[Problem]:
    compiles = "pyximport" in graph.reached  # its modules are made when they are imported
    for gap in (each for each in graph.gaps() if each.is_sure and (each.name or not compiles)):
        through = next((name for name in gap.chain if name not in own), "")
        place = f"{gap.importer}, line {gap.line}" if gap.importer else ""
        if not gap.name:
            error = f"No module named {gap.module}" + f", which {gap.importer} imports" * bool(place)
        elif place:
            error = f"ImportError: cannot import name '{gap.name}' from {gap.module}, as {gap.importer} does"
        else:
            error = f"AttributeError: {graph.reached[gap.module].path} defines no '{gap.name}' when it is imported"
        yield Problem("name" if gap.name else "module", gap.wanted, error, gap.when, place, through)


def _in_sources(view: View, graph: Graph, own: list[str]) -> Iterator[Problem]:
    # Another Python's grammar may allow what this one's does not.
    is_same_python = view.python.minor == f"{sys.version_info[0]}.{sys.version_info[1]}"
    for name, source in graph.sources.items():
        path, when, chain = graph.reached[name]
        through = next((each for each in chain if each not in own), "")
        if source.error and is_same_python:
            yield Problem("syntax", path, f"SyntaxError in {path}, {source.error}", when, path, through)
        for use in (each for each in source.programs if not view.which(each.name)):
            error = f"FileNotFoundError: {use.name} is not on the PATH, and {path} runs it"
            yield Problem("program", use.name, error, max(use.when, when), f"{path}, line {use.line}")
        for use in source.attributes:
            holder, _, attribute = use.name.rpartition(".")
            if holder in _DROPPED and attribute in view.once(_dropped, holder):
                error = f"AttributeError: the image's {holder} has dropped {attribute}, which {path} uses"
                yield Problem("name", use.name, error, max(use.when, when), f"{path}, line {use.line}")
        for library in _absent_libraries(view, path):
            error = f"OSError: the loader finds no {library}, which {path} opens"
            yield Problem("library", library, error, when, path, through)


def _dropped(view: View, package: str) -> set[str]:
    return set(re.findall(r'(?m)^    "(\w+)":', view.files.text(view.locate(_DROPPED[package]) or "")))


def _absent_libraries(view: View, path: str) -> Iterator[str]:
    """Those that it opens by their bare names whenever it is imported, with no other to choose from."""
    names = import_time.read(view, path).names if "CDLL" in view.files.text(path) else ()
    if len(names) == 1:
        for name in filter(re.compile(r"lib[\w+-]+\.so(\.\d+)*").fullmatch, names):
            package = path[: path.find("/", path.find("-packages/") + len("-packages/"))]
            is_bundled = is_installed(path) and any(name in listed for _, listed in view.files.walk(package))
            if not is_bundled and not list(loader.candidates(view, name)):
                yield name


def _denied(view: View, graph: Graph, user: Account) -> Iterator[Problem]:
    """The probe runs as root, so it works out from the modes what the user may read."""
    seen = set()
    for each in graph.reached.values() if user.uid else ():
        path, what = view.files.real(each.path), READ
        while path != "/" and path not in seen and each.path.startswith("/"):
            seen.add(path)
            if (status := view.files.status(path)) and not user.may(what, status):
                error = f"PermissionError for user {user.uid} at {path}, which has the mode {status.mode:04o}"
                yield Problem("permission", path, error, each.when, each.path)
            path, what = posixpath.dirname(path), EXECUTE
