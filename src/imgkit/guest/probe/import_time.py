"""What a module's source does whenever it is imported, above all with native libraries. Nothing is run."""

from __future__ import annotations

import ast
import fnmatch
import posixpath
import re
import warnings
from typing import Iterator, NamedTuple

from .view import View

LOADS = re.compile(r"CDLL|LoadLibrary|dlopen|load_\w*lib")
_LIBRARY = re.compile(r"[\w+.-]+\.so(\.\d+)*")
_IS_THERE = re.compile(r"exists|is_?file|linux|posix", re.IGNORECASE)
_MOST_BYTES = 4 << 20


class Loading(NamedTuple):
    """`names` are the texts beside a call that loads a library, and `tried` those where a failure is caught too.

    `functions` has, by a library's file name, those that are looked up in it with no guard.
    """

    names: frozenset[str] = frozenset()
    tried: frozenset[str] = frozenset()
    functions: tuple[tuple[str, str], ...] = ()


def is_named(path: str, texts: frozenset[str]) -> bool:
    """Whether one of the texts is the library's name: whole, as a pattern, or less its prefix or endings."""
    name = posixpath.basename(path)
    stem = name.partition(".")[0]
    forms = {name, stem, re.sub("^lib", "", stem), stem + ".so", stem + "."}
    ends = {posixpath.basename(text) for text in texts if len(text) < 256}
    return bool(forms & ends) or any(
        fnmatch.fnmatchcase(name, end) for end in ends if end.count("*") == 1 and end.startswith(stem)
    )


def read(view: View, path: str) -> Loading:
    return view.once(_read, path)


def parse(view: View, path: str) -> ast.Module | None:
    """None if it cannot be read. Raises SyntaxError."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            source = view.files.read(path, _MOST_BYTES)
            return ast.parse(source) if len(source) < _MOST_BYTES else None
    except (OSError, ValueError, RecursionError, MemoryError):
        return None


def texts(view: View, path: str) -> set[str]:
    """The literal texts in what it runs whenever it is imported."""
    try:
        return set(_texts(_run(parse(view, path) or ast.parse(""), False)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()


def _read(view: View, path: str) -> Loading:
    try:
        tree = parse(view, path) or ast.parse("")
        certain, tried = list(_run(tree, False)), list(_run(tree, True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last three from ast.dump
        return Loading()
    return Loading(_beside_a_load(certain), _beside_a_load(tried), tuple(_looked_up(tried, certain)))


def _run(tree: ast.Module, caught: bool) -> Iterator[ast.AST]:
    """The nodes that an import runs, in the module's own functions too, and under no condition."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        below: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.IfExp, ast.BoolOp)):
            below = []
        elif isinstance(node, ast.If):
            below = [node.test, *node.body] if _holds(node.test) else []
        elif isinstance(node, ast.Try):
            below = [*node.body, *node.orelse] if caught or passes_on(node) else []
        elif isinstance(node, ast.With) and "suppress" in ast.dump(node.items[0]) and not caught:
            below = []
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in functions:
            below += functions.pop(_called(node)).body
        waiting += reversed(below)


def passes_on(node: ast.Try) -> bool:
    """Whether a failure within it is still a failure."""
    return all(isinstance(each.body[-1], ast.Raise) for each in node.handlers)


def origin(node: ast.ImportFrom, module: str, is_package: bool) -> str:
    """The full name of what `module` imports from."""
    above = module.split(".")[: len(module.split(".")) - node.level + is_package] if node.level else []
    return ".".join([*above, *filter(None, [node.module])])


def _holds(test: ast.expr) -> bool:
    """It asks whether a file is there, or whether this is Linux."""
    text = ast.dump(test)
    return bool(_IS_THERE.search(text)) and "Not" not in text and "And()" not in text


def _called(node: ast.AST) -> str:
    function = getattr(node, "func", None) if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def _texts(nodes: Iterator[ast.AST] | list[ast.AST]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _beside_a_load(nodes: list[ast.AST]) -> frozenset[str]:
    """The texts that reach a call which loads a library, as its arguments or through variables."""
    loads = [node for node in nodes if LOADS.search(_called(node))]
    values: dict[str, list[ast.AST]] = {}
    for node in nodes if loads else ():
        if isinstance(node, (ast.Assign, ast.For, ast.comprehension)):
            targets, value = (node.targets, node.value) if isinstance(node, ast.Assign) else ([node.target], node.iter)
            for name in (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)):
                values.setdefault(name.id, []).append(value)
    found: list[str] = []
    while loads:
        inside = list(ast.walk(loads.pop()))
        found += _texts(inside)
        loads += [value for node in inside if isinstance(node, ast.Name) for value in values.pop(node.id, [])]
    return frozenset(found)


def _looked_up(tried: list[ast.AST], certain: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """Generators write `_libraries["libx.so"].f`, or `lib.f.argtypes = ...` after `lib = CDLL("libx.so")`."""
    handles: dict[str, str] = {}
    for node in tried:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            name = _library(node.value) if LOADS.search(_called(node.value)) else ""
            if name or node.targets[0].id in handles:
                handles[node.targets[0].id] = name
    for node in certain:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and not node.attr.startswith("_"):
            holder = node.value
            is_table = isinstance(holder, ast.Subscript) and getattr(holder.value, "id", "") == "_libraries"
            name = _library(holder) if is_table else handles.get(getattr(holder, "id", ""), "")
            if name:
                yield name, node.attr


def _library(node: ast.AST) -> str:
    names = map(posixpath.basename, _texts(ast.walk(node)))
    return next(filter(_LIBRARY.fullmatch, names), "")
