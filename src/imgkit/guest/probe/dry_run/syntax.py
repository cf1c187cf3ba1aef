"""The pieces of which rewritten code is put together, and what several modules ask of a piece."""

from __future__ import annotations

import ast
import re
from typing import Any

# The names under which the rewritten code finds imgkit's modules.
RUNTIME, CALLS, OPERATIONS = "__imgkit_runtime__", "__imgkit_calls__", "__imgkit_operations__"
PLACEHOLDER, OWN_CODE, STANDING_IN = "__imgkit_placeholder__", "__imgkit_own_code__", "__imgkit_stand_ins__"
FRAMEWORKS, COVERAGE, ABSENCES = "__imgkit_frameworks__", "__imgkit_coverage__", "__imgkit_absences__"
BRANCHES, ADDRESSES = "__imgkit_branches__", "__imgkit_addresses__"


def template(source: str, like: ast.AST) -> ast.stmt:
    made = ast.parse(source).body[0]
    for each in ast.walk(made):
        ast.copy_location(each, like)
    return made


def expression(source: str, like: ast.AST) -> ast.expr:
    made = template(source, like)
    assert isinstance(made, ast.Expr)
    return made.value


def call_of(function: str, first: ast.expr, *more: ast.expr, module: str = OPERATIONS) -> ast.Call:
    return ast.copy_location(ast.Call(expression(f"{module}.{function}", first), [first, *more], []), first)


def texts_in(node: ast.expr) -> list[str]:
    """Of a constant or a list of them. None at all, unless each is a text."""
    values: list[Any] = [getattr(each, "value", None) for each in getattr(node, "elts", [node])]
    return values if {type(each) for each in values} == {str} else []


def called_in(node: ast.AST) -> set[str]:
    functions = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    return {getattr(each, "attr", getattr(each, "id", "")) for each in functions}


def can_be_later(value: ast.expr) -> bool:
    return not re.search(r"Await\(|NamedExpr\(|Yield", ast.dump(value))


def later(value: ast.expr) -> ast.expr:
    made = expression("lambda: 0", value)
    assert isinstance(made, ast.Lambda)
    made.body = value
    return made
