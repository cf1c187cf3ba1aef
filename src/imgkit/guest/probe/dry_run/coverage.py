"""Which of the application's statements do some work, and which of those a dry run has reached."""

from __future__ import annotations

import ast
import re
import sys
from typing import Iterator

from . import report
from .guards import FUNCTIONS

REACHED = "\x1eimgkit-reached "
_ONLY_TELLS = re.compile(r"print|echo|debug|info|warn(ing)?|error|exception|critical|exit|abort|close|stop|set|cancel")
_IS_NEVER_RUN = re.compile(r"'(__name__|TYPE_CHECKING)'")

_COPES = re.compile("(exception_|error)handler")

_reached: set[tuple[str, int]] = set()


def is_work(node: ast.AST) -> bool:
    """A statement that imports or calls something, and does more than to log or to end the work."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return getattr(node, "module", "") != "__future__"
    is_simple = isinstance(node, (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return))
    called = (each.func for each in ast.walk(node) if is_simple and isinstance(each, ast.Call))
    first = next(called, None)
    return bool(first) and not _ONLY_TELLS.fullmatch(getattr(first, "attr", getattr(first, "id", "")))


def work_in(node: ast.AST, function: str = "") -> Iterator[tuple[int, str]]:
    """Each line with its function. What copes with an error is left out, as is what follows a refusal's condition."""
    owner = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
    for each in ast.iter_child_nodes(node):
        if is_work(each) and not isinstance(node, ast.ClassDef):
            yield vars(each)["lineno"], function
        elif isinstance(each, FUNCTIONS):
            yield from (
                () if _COPES.search(" ".join(map(ast.dump, each.decorator_list))) else work_in(each, owner + each.name)
            )
        elif not isinstance(each, (ast.ExceptHandler, ast.expr)) and not _is_aside(each):
            yield from work_in(each, function)


def _is_aside(node: ast.AST) -> bool:
    if not isinstance(node, ast.If) or node.orelse:
        return False
    return isinstance(node.body[-1], (ast.Raise, ast.Continue)) or bool(_IS_NEVER_RUN.search(ast.dump(node.test)))


def reach(line: int) -> None:
    if (place := (sys._getframe(1).f_code.co_filename, line)) not in _reached:
        _reached.add(place)
        report.send(f"{REACHED}{line} {place[0]}\n")
