"""Tells a check that ends itself with `sys.exit(0)` from one that other code cut short."""

from __future__ import annotations

import ast
import traceback
from types import FrameType
from typing import Sequence

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def early_exit(code: str, name: str, stop: SystemExit) -> str:
    """Why `code`, compiled as `name`, did not run to its end. Empty if it did, or if it meant to stop."""
    # `exit()` is a Python function of the site module.
    walked = [pair for pair in traceback.walk_tb(stop.__traceback__) if _module(pair[0]) != "_sitebuiltins"]
    own = [line for frame, line in walked if frame.f_code.co_filename == name]
    last, line = walked[-1]
    if last.f_code.co_filename == name:
        return ""
    imports = any(each.f_code.co_name == "<module>" and _module(each) != "__main__" for each, _ in walked)
    body = ast.parse(code).body
    # A last call, such as unittest.main(), may end the process.
    if not imports and all(_is_last(body, number, True) for number in own):
        return ""
    return (
        f"{last.f_code.co_filename}:{line} exited with 0 during line {own[-1]} of the check, and the rest never ran. "
        "Keep it from exiting, or catch SystemExit in the check."
    )


def _is_last(block: Sequence[ast.AST], line: int, nothing_follows: bool) -> bool:
    """Whether nothing more would have run in its function, after the statement at `line`."""
    holders = [each for each in block if _holds(each, line)]
    if not holders:
        return nothing_follows
    node = holders[0]
    if isinstance(node, (ast.Assert, ast.For, ast.While)):
        nothing_follows = False
    elif isinstance(node, (ast.Return, ast.Raise, *_FUNCTIONS)):
        nothing_follows = True
    elif not isinstance(node, ast.ExceptHandler):
        nothing_follows = nothing_follows and node is block[-1]
    for _, inner in ast.iter_fields(node):
        if isinstance(inner, list) and any(_holds(each, line) for each in inner):
            skips_else = isinstance(node, ast.Try) and inner is node.body and bool(node.orelse)
            return _is_last(inner, line, nothing_follows and not skips_else)
    return nothing_follows and not hasattr(node, "body")


def _holds(node: object, line: int) -> bool:
    return isinstance(node, (ast.stmt, ast.ExceptHandler)) and node.lineno <= line <= (node.end_lineno or 0)


def _module(frame: FrameType) -> object:
    return frame.f_globals.get("__name__")
