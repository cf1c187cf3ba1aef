"""Follows a dotted attribute path through a module's source. Nothing is imported.

A step of the path is a name that the module or class defines, inherits or assigns to `self`. To go on from an
attribute, the source must say what it holds: an annotation, a call of a class, or a function's return type.
"""

from __future__ import annotations

import ast
import os
from typing import Iterator, NamedTuple, Sequence

from .. import import_time
from ..modules import Attribute, ModuleFacts
from ..view import View

_DEPTH = 12
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Thing(NamedTuple):
    """A node, the module that it stands in, and the method that it was found in."""

    module: str
    node: ast.AST
    method: ast.FunctionDef | ast.AsyncFunctionDef | None = None


def gather(view: View, module: str, attributes: Sequence[str]) -> ModuleFacts:
    top = _module(view, module)
    if not top:
        raise LookupError(f"no Python source was found for {module}")
    return ModuleFacts(_path(view, module), {path: _follow(view, top, path) for path in attributes})


def _follow(view: View, top: Thing, path: str) -> Attribute:
    holders, walked = [top], top.module
    found: list[Thing] = []
    for name in path.split("."):
        if not holders:
            return Attribute(False, f"the source does not say what {walked} holds")
        found = [member for holder in holders for member in _members(view, holder, name, _DEPTH)]
        if not found:
            return Attribute(False, f"{walked} has no {name}")
        holders = list(dict.fromkeys(kind for each in found for kind in _kinds(view, each, _DEPTH)))
        walked += "." + name
    return Attribute(True, f"{found[0].module}, line {getattr(found[0].node, 'lineno', 1)}")


def _path(view: View, module: str) -> str | None:
    found = view.find_module(module) if module else None
    return found.origin if found and (found.origin or "").endswith(".py") else None


def _module(view: View, name: str) -> Thing | None:
    return view.once(_parse, name)


def _parse(view: View, name: str) -> Thing | None:
    path = _path(view, name)
    return Thing(name, ast.parse(view.files.read(path), path)) if path else None


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Those of one scope, under any `if` or `try`."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (ast.ClassDef, ast.expr, *_FUNCTIONS)):
            yield from _statements(child)


def _targets(node: ast.AST) -> list[ast.expr]:
    listed = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [inner for target in listed for inner in (target.elts if isinstance(target, ast.Tuple) else [target])]


def _members(view: View, holder: Thing, name: str, depth: int) -> list[Thing]:
    if not depth:
        return []
    found = []
    for node in _statements(holder.node):
        if getattr(node, "name", None) == name and isinstance(node, (ast.ClassDef, *_FUNCTIONS)):
            found.append(Thing(holder.module, node))
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            found += _imported(view, holder.module, node, name, depth - 1)
        elif any(isinstance(target, ast.Name) and target.id == name for target in _targets(node)):
            found.append(Thing(holder.module, node))
        if isinstance(node, _FUNCTIONS) and isinstance(holder.node, ast.ClassDef):
            found += [Thing(holder.module, inner, node) for inner in _statements(node) if _sets_own(inner, name)]
    if isinstance(holder.node, ast.ClassDef):
        bases = [base for each in holder.node.bases for base in _kinds(view, Thing(holder.module, each), depth - 1)]
        return found + [member for base in bases for member in _members(view, base, name, depth - 1)]
    submodule = None if found else _module(view, f"{holder.module}.{name}")
    return [submodule] if submodule else found


def _sets_own(node: ast.AST, name: str) -> bool:
    return any(
        isinstance(each, ast.Attribute) and each.attr == name and getattr(each.value, "id", "") == "self"
        for each in _targets(node)
    )


def _imported(view: View, module: str, node: ast.Import | ast.ImportFrom, name: str, depth: int) -> list[Thing]:
    found = []
    for alias in node.names:
        if isinstance(node, ast.Import):
            if (alias.asname or alias.name.partition(".")[0]) == name:
                found.append(_module(view, alias.name if alias.asname else name) or Thing(module, node))
        elif (alias.asname or alias.name) in (name, "*"):
            is_package = os.path.basename(_path(view, module) or "") == "__init__.py"
            origin = import_time.origin(node, module, is_package)
            wanted, source = name if alias.name == "*" else alias.name, _module(view, origin)
            if source and origin != module:
                found += _members(view, source, wanted, depth)
            elif alias.name != "*":  # a submodule of this package, or a name from compiled code
                found.append(_module(view, f"{origin}.{wanted}") or Thing(module, node))
    return found


def _kinds(view: View, thing: Thing, depth: int) -> list[Thing]:
    """The classes and modules that `thing` may be, hold or return."""
    node = thing.node
    if not depth or isinstance(node, (ast.ClassDef, ast.Module)):
        return [thing] if depth else []
    if isinstance(node, ast.Name):
        parameters = ast.walk(thing.method.args) if thing.method else ()
        typed = [
            each.annotation
            for each in parameters
            if isinstance(each, ast.arg) and each.arg == node.id and each.annotation
        ]
        top = _module(view, thing.module)
        named = [Thing(thing.module, each) for each in typed] or (
            _members(view, top, node.id, depth - 1) if top else []
        )
    elif isinstance(node, ast.Attribute):
        holders = _kinds(view, thing._replace(node=node.value), depth - 1)
        named = [member for holder in holders for member in _members(view, holder, node.attr, depth - 1)]
    else:
        named = [thing._replace(node=part) for part in _parts(node) if part]
    return [kind for each in named for kind in _kinds(view, each, depth - 1)]


def _parts(node: ast.AST) -> list[ast.AST | None]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.replace(".", "_").isidentifier():
        return [ast.parse(node.value, mode="eval").body]
    fields = {
        "AnnAssign": ("annotation", "value"),
        "Assign": ("value",),
        "Call": ("func",),
        "FunctionDef": ("returns",),
        "BinOp": ("left", "right"),
        "IfExp": ("body", "orelse"),
        "Index": ("value",),
    }
    if isinstance(node, ast.Subscript):
        is_union = getattr(node.value, "id", getattr(node.value, "attr", "")) in ("Optional", "Union", "Type", "type")
        return [node.slice if is_union else node.value]
    return (
        list(node.elts)
        if isinstance(node, ast.Tuple)
        else [getattr(node, name) for name in fields.get(type(node).__name__, ())]
    )
