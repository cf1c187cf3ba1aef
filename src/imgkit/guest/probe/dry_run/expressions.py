"""Rewrites the expressions of the application, so that the placeholder can pass through them."""

from __future__ import annotations

import ast
import contextlib
import re
from typing import Any

from . import guards
from .deployment import KEEPS_ITS_DEFAULT
from .syntax import CALLS, OPERATIONS, PLACEHOLDER, call_of, expression, later

# An expression with one of these can fail by itself, and one with any of the others cannot move into a lambda.
_MAY_FAIL = (ast.Call, ast.BoolOp, ast.IfExp, ast.Subscript)
_OF_ITS_SCOPE = re.compile(r"\b(Await|Yield|YieldFrom|NamedExpr)\(|id='(super|locals|vars|eval|exec)'|is_async=1")
_OPERATORS = {ast.Div: "divided", ast.BitOr: "joined"}


class Expressions(ast.NodeTransformer):
    """Lets a placeholder pass through an expression, so that the rest of its statement runs."""

    def visit(self, node: ast.AST) -> Any:
        answer = vars(node).pop("usual", None)
        made = super().visit(node)
        is_left = answer is None or _OF_ITS_SCOPE.search(ast.dump(made))
        return made if is_left else call_of("is_met", later(made), ast.Constant(answer))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        default = _kept_default(node)
        prepared = call_of("call", *map(self.part, (node.func, *node.args)), module=CALLS)
        prepared.keywords = [ast.keyword(each.arg, self.part(each.value)) for each in node.keywords]
        for each in (each for each in (*prepared.args, *prepared.keywords) if _is_starred(each)):
            assert isinstance(each, (ast.Starred, ast.keyword))
            each.value = call_of("spread", each.value, ast.Constant(isinstance(each, ast.keyword)), module=CALLS)
        made = ast.copy_location(ast.Call(ast.copy_location(prepared, node), [], []), node)
        return call_of("or_default", made, expression(repr(default), node)) if default else made

    def part(self, node: ast.expr) -> ast.expr:
        """A call's function or argument, which is the placeholder if it fails."""
        may_fail = any(isinstance(each, _MAY_FAIL) for each in ast.walk(node)) and not isinstance(node, ast.Starred)
        if not may_fail or _OF_ITS_SCOPE.search(ast.dump(node)):
            return self.visit(node)  # type: ignore[no-any-return]
        if isinstance(node, ast.Attribute):  # a method that is absent fails the whole call
            return ast.copy_location(ast.Attribute(self.part(node.value), node.attr, node.ctx), node)
        known = expression(repr(about(node)), node)
        return call_of("part", later(self.visit(node)), known)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        holder, field = (node.slice, "value") if type(node.slice).__name__ == "Index" else (node, "slice")  # Python 3.8
        key = getattr(holder, field)
        if isinstance(node.ctx, ast.Load) and not is_plain(node.value) and isinstance(key, (ast.Name, ast.Attribute)):
            return call_of("item", node.value, key)
        if isinstance(node.ctx, ast.Load) and isinstance(key, ast.Constant) and isinstance(key.value, str):
            node.value = call_of("field", node.value, key)
        how = f"{OPERATIONS}.way_in" if isinstance(node.ctx, ast.Load) else f"{PLACEHOLDER}.key_for"
        setattr(holder, field, _as_key(key, node.value, how))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        other = node.comparators[0]
        if isinstance(node.ops[0], (ast.In, ast.NotIn)):
            node.left = _as_key(node.left, other)
        elif isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            known = expression(f"{PLACEHOLDER}.known", node)
            node.left = ast.copy_location(ast.Call(known, [node.left, other if is_plain(other) else known], []), node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        function = _OPERATORS.get(type(node.op))
        return call_of(function, node.left, node.right) if function else node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        for each in (each for each in node.elts if isinstance(each, ast.Starred) and isinstance(each.ctx, ast.Load)):
            each.value = call_of("each_of", each.value)
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        node.value = call_of("each_of", self.part(node.value))
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        node.keys = [each and self.visit(each) for each in node.keys]
        node.values = [self.part(value) if key else self.visit(value) for key, value in zip(node.keys, node.values)]
        return call_of("merged", *node.values) if node.keys[1:] and not any(node.keys) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        fields = [each for each in node.values if isinstance(each, ast.FormattedValue)]
        values = [self.part(each.value) for each in fields]
        for at, each in enumerate(fields):
            each.value = expression(f"_imgkit_values[{at}]", node)
        template = expression("lambda *_imgkit_values: 0", node)
        assert isinstance(template, ast.Lambda)
        template.body = node
        return call_of("text", template, *values)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = node.iter if node.is_async else call_of("each_of", node.iter, ast.Constant(_parts_of(node.target)))
        node.ifs = list(map(met, node.ifs))
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        return call_of("whole", node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if (parts := _parts_of(node.targets[0])) and not node.targets[1:]:
            node.value = call_of("unpacked", node.value, ast.Constant(parts))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node


def about(node: ast.AST) -> tuple[tuple[str, ...], bool]:
    """The methods that it calls, and whether it unpacks any arguments."""
    methods = (getattr(each.func, "attr", "") for each in ast.walk(node) if isinstance(each, ast.Call))
    return tuple(filter(None, methods)), any(map(_is_starred, ast.walk(node)))


def _kept_default(call: ast.Call) -> object:
    """Of `settings.get("format", "csv")`."""
    with contextlib.suppress(ValueError, TypeError):
        key, default = map(ast.literal_eval, call.args if getattr(call.func, "attr", "") == "get" else [])
        return KEEPS_ITS_DEFAULT.fullmatch(key) and default
    return None


def _is_starred(node: ast.AST) -> bool:
    return isinstance(node, ast.Starred) or (isinstance(node, ast.keyword) and not node.arg)


def _parts_of(target: ast.expr) -> int:
    parts = getattr(target, "elts", ())
    return 0 if any(map(_is_starred, parts)) else len(parts)


def met(test: ast.expr) -> ast.expr:
    """It holds if it cannot be decided, unless it looks like a switch."""
    is_left = _OF_ITS_SCOPE.search(ast.dump(test)) or guards.is_switch(test)
    return test if is_left else call_of("is_met", later(test))


def _as_key(key: ast.expr, table: ast.expr, how: str = f"{PLACEHOLDER}.key_in") -> ast.expr:
    if not isinstance(key, (ast.Name, ast.Attribute, ast.Subscript, ast.Call)) or not is_plain(table):
        return key
    return ast.copy_location(ast.Call(expression(how, key), [table, key], []), key)


def is_plain(node: ast.expr) -> bool:
    """Whether it can be evaluated twice."""
    return not any(isinstance(each, (ast.Call, ast.Await, ast.Yield, ast.NamedExpr)) for each in ast.walk(node))
