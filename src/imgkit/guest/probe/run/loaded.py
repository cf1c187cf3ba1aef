"""Which file and which bytecode this interpreter would load for the modules that the manifest vouches for.

Nothing is imported. It runs in the interpreter, the folder and the environment that the image's command comes to.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import marshal
import os
import re
import sys
from types import CodeType
from typing import Iterator, NamedTuple, Sequence

from ...support import canonical, digest, find_module, read_text
from ...tools import hold

# Many trees have these, so one of the same name is no copy.
_STRAYS = ("setup", "conftest", "test", "tests", "docs", "examples", "benchmarks", "scripts", "tools", "__main__")


class Subject(NamedTuple):
    """A Python file of the manifest's entry of that number, or the tree that a dist_info entry installs.

    `name` is the module's, where the recipe gives it, or the tree's distribution. `before` is the unpatched hash.
    """

    entry: int
    kind: str
    path: str
    name: str = ""
    sha256: str | None = None
    before: str | None = None


class Miss(NamedTuple):
    """Python takes `found` for `module`, in place of `path`. `how` is a key of the host's table of causes."""

    entry: int
    module: str
    path: str
    how: str
    found: str


def gather(
    subjects: Sequence[list[object]], paths: list[str], working: str, words: list[str], held: list[str], home: str
) -> list[Miss]:
    """`paths` is the search path of the recipe's own interpreter, in the folder `working`.

    `words` are what this Python runs, and its arguments.
    """
    listed = [Subject(*each) for each in subjects]  # type: ignore[arg-type]
    folders = list(dict.fromkeys(os.path.realpath(each) for each in (*sys.path, *(each or working for each in paths))))
    misses = list(_hidden_holds(held, home, paths))
    for subject in listed:
        if subject.kind == "tree":
            misses += _of_tree(subject)
        elif os.path.realpath(subject.path) not in map(os.path.realpath, words[:1]):  # a script is not looked for
            misses += _of_file(subject, folders, words)
    return list({(miss.entry, miss.path, miss.found): miss for miss in misses}.values())


def _spec(name: str) -> importlib.machinery.ModuleSpec | None:
    try:
        return find_module(name)
    except (ImportError, ValueError):
        return None


def _name(path: str, folder: str) -> str:
    parts = os.path.relpath(path[: -len(".py")], folder).split("/")
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    return ".".join(parts) if all(part.isidentifier() for part in parts) else ""


def _holder(path: str) -> str:
    """The folder that holds a file's outermost package."""
    folder = os.path.dirname(path)
    while folder != "/" and os.path.isfile(os.path.join(folder, "__init__.py")):
        folder = os.path.dirname(folder)
    return folder


def _of_file(subject: Subject, folders: list[str], words: list[str]) -> Iterator[Miss]:
    path = os.path.join(os.path.realpath(os.path.dirname(subject.path)), os.path.basename(subject.path))
    holder = _holder(path)
    own = _name(path, holder)
    # Every file is under /, which is on the path wherever an image has no working folder.
    top = path.split("/")[1]
    if holder != "/" and not any(re.search(rf"(?<![\w/.-]){re.escape(top)}[.:]\w", word) for word in words):
        folders = [folder for folder in folders if folder != "/"]
    names = {subject.name} if subject.name else {_name(path, folder) for folder in folders} - {""}
    if own and not subject.name and _is_mapped(own, holder):
        names.add(own)
    for name in sorted(names):
        found = _instead(subject, name, path)
        is_program = subject.kind == "file" and "." not in name and read_text(path).startswith("#!")
        shares_its_name = not subject.name and (is_program or name.partition(".")[0] in _STRAYS)
        if found and not (shares_its_name and found[0] in ("copy", "frozen")):
            yield Miss(subject.entry, name, subject.path, *found)
    origin = (
        getattr(_spec(own), "origin", None) if own and own not in names and holder != os.path.dirname(path) else None
    )
    if origin and subject.before not in (None, subject.sha256) and digest(_data(origin)) == subject.before:
        yield Miss(subject.entry, own, subject.path, "off-path", origin)


def _is_mapped(name: str, holder: str) -> bool:
    """Whether the finder of an editable install, which comes after the search path, leads to that tree."""
    top = name.partition(".")[0]
    for finder in sys.meta_path:
        with contextlib.suppress(Exception):  # they are other people's code
            spec = finder.find_spec(top, None)
            if spec and spec.origin and os.path.realpath(spec.origin).startswith(os.path.join(holder, top)):
                return True
    return False


def _data(path: str) -> bytes | None:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    with contextlib.suppress(ImportError, OSError):
        import zipimport

        return zipimport.zipimporter(os.path.dirname(path)).get_data(path)
    return None


def _instead(subject: Subject, name: str, path: str) -> tuple[str, str] | None:
    """How Python comes to load something else for that name, and what."""
    spec = _spec(name)
    if not spec or not spec.origin:
        return _hidden_parent(name, path) if subject.sha256 else None
    if not spec.has_location:
        return ("frozen", spec.origin) if subject.kind != "file" else None
    origin, data = os.path.realpath(spec.origin), _data(spec.origin)
    if not subject.sha256:  # the patch deleted it
        return ("copy", spec.origin) if origin == path + "c" or (data and digest(data) == subject.before) else None
    if origin == os.path.realpath(path) or digest(data) == subject.sha256:
        # Whether the file itself is as it was is the manifest's own comparison.
        return _stale(spec.origin, data) if data is not None else ("unreadable", spec.origin)
    if origin.endswith(".pyc") and data and _is_compiled_from(data, _data(path) or b"", (0, 1, 2)):
        return None
    beside = path[: -len(".py")]
    if origin.startswith(beside + "/"):
        return "package", spec.origin
    return "extension" if origin.startswith(beside + ".") and origin.endswith(".so") else "copy", spec.origin


def _hidden_parent(name: str, path: str) -> tuple[str, str] | None:
    """A module that only this copy has cannot be found in another."""
    parts = name.split(".")
    for count in range(1, len(parts)):
        origin = getattr(_spec(".".join(parts[:count])), "origin", None)
        if origin and os.path.isfile(origin):
            text, folder = read_text(origin), os.path.realpath(os.path.dirname(origin))
            if "extend_path" in text or "declare_namespace" in text or "__path__" in text:
                return None
            is_own = os.path.basename(origin).startswith("__init__.") and path.startswith(folder + "/")
            # Above its outermost package, a path's folders have a module's name only by chance.
            is_package = len(parts) - count <= os.path.relpath(path, _holder(path)).count("/")
            if not is_own:
                return ("copy", origin) if is_package else None
    return None


def _stale(path: str, source: bytes, by_time: bool = True) -> tuple[str, str] | None:
    if not os.path.isfile(path):
        return None
    for level in sorted((0, 1, 2), key=lambda level: level != sys.flags.optimize):
        cache = importlib.util.cache_from_source(path, optimization=level or "")
        data = _data(cache)
        if not data or not (by_time or data[4:5] == b"\1"):
            continue
        if _is_trusted(data, path, source) and not _is_compiled_from(data, source, (level,)):
            return "bytecode" if level == sys.flags.optimize else "other-level", cache
    return None


def _is_trusted(data: bytes, path: str, source: bytes) -> bool:
    """Whether Python would run this bytecode without having compared it with the source's contents."""
    import _imp

    flags, stamp = int.from_bytes(data[4:8], "little"), data[8:16]
    if data[:4] != importlib.util.MAGIC_NUMBER or flags > 3:
        return False
    if flags & 1:
        policy = _imp.check_hash_based_pycs
        is_checked = policy == "always" or (policy == "default" and flags & 2)
        return not is_checked and stamp != importlib.util.source_hash(source)
    now = (int(os.stat(path).st_mtime), len(source))
    return stamp == b"".join((each & 0xFFFFFFFF).to_bytes(4, "little") for each in now)


def _is_compiled_from(data: bytes, source: bytes, levels: Sequence[int]) -> bool:
    try:
        cached = _shape(marshal.loads(data[16:]))
        return any(cached == _shape(compile(source, "", "exec", dont_inherit=True, optimize=n)) for n in levels)
    except (ValueError, EOFError, TypeError, SyntaxError):
        return False


def _shape(value: object) -> object:
    """What code does, without where its lines are."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, value.co_argcount, _shape(value.co_consts)
    if isinstance(value, tuple):
        return [_shape(each) for each in value]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def _of_tree(subject: Subject) -> Iterator[Miss]:
    tree = os.path.realpath(subject.path)
    names = os.listdir(tree) if os.access(tree, os.R_OK) else []
    stems = sorted({name.partition(".")[0] for name in names} - set(_STRAYS))
    own = [stem for stem in stems if canonical(stem) == canonical(subject.name)]
    packages = [stem for stem in stems if os.path.isfile(os.path.join(tree, stem, "__init__.py"))]
    for name in filter(str.isidentifier, own or packages or [stem for stem in stems if stem + ".py" in names]):
        origin = getattr(_spec(name), "origin", None)
        if origin and not os.path.realpath(origin).startswith(os.path.realpath(os.path.join(tree, name))):
            yield Miss(subject.entry, name, os.path.join(subject.path, name), "copy", origin)
        elif origin:
            inside = [
                os.path.join(folder, file) for folder, _, files in os.walk(os.path.join(tree, name)) for file in files
            ]
            for path in inside or [origin]:
                # Bytecode with a time in it would take compiling the whole tree to compare.
                found = path.endswith(".py") and _stale(path, _data(path) or b"", by_time=False)
                if found:
                    yield Miss(subject.entry, _name(path, tree), path, *found)


def _hidden_holds(names: list[str], home: str, paths: list[str]) -> Iterator[Miss]:
    state = hold.load(home)[0] if names else {}
    here, meant = ([os.path.realpath(each) for each in path] for path in (sys.path, filter(None, paths)))
    for name in names:
        held = state.get(hold.canonical(name), {})
        for module, origin in held.get("modules", {}).items():
            now = hold._origin(module, here)
            # What the recipe's interpreter finds too is the hold's own comparison.
            if now not in (None, origin, hold._origin(module, meant)):
                is_its_python = any((origin + "/").startswith(each + "/") for each in here)
                yield Miss(-1, module, name, "held" if is_its_python else "held-elsewhere", now or "")
