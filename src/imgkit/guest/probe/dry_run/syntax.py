"""The pieces of which rewritten code is put together."""

from __future__ import annotations

import ast

# The names under which the rewritten code finds imgkit's modules.
_NAMES = (f"__imgkit_{each}__" for each in range(9))
RUNTIME, CALLS, PLACEHOLDER, OWN_CODE, STANDING_IN, FRAMEWORKS, COVERAGE, ABSENCES, BRANCHES = _NAMES


def template(source: str, like: ast.AST) -> ast.stmt:
    made = ast.parse(source).body[0]
    for each in ast.walk(made):
        ast.copy_location(each, like)
    return made


def expression(source: str, like: ast.AST) -> ast.expr:
    made = template(source, like)
    assert isinstance(made, ast.Expr)
    return made.value


def call_of(function: str, first: ast.expr, *more: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(expression(f"{CALLS}.{function}", first), [first, *more], []), first)


def later(value: ast.expr) -> ast.expr:
    made = expression("lambda: 0", value)
    assert isinstance(made, ast.Lambda)
    made.body = value
    return made
