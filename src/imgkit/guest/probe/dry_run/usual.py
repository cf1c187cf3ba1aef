"""The answer that ordinary input gives to a condition, which a dry run takes where it cannot decide that."""

from __future__ import annotations

import ast
import re
from typing import Iterator, Sequence

from . import guards

_SAYS_IT_IS_SOUND = re.compile(r"ok|is_success|_?(is_)?(valid|allowed)(_\w+)?|validate_on_submit")
_FINDS = re.compile(r"(full)?match|search")
_ONLY_TELLS = re.compile(r"debug|info|warning|error|print|echo|len|str|append")
_OF_A_DEPLOYMENT = re.compile(r"(?i)://|world|nodes|version|shard|worker|replica|licen[sc]e|memory")
_IS_A_MULTIPLE = re.compile(
    r"Compare\(left=BinOp\(.*op=Mod\(\), right=(Constant\(value=\d\d|Name\(id='\w*(EVERY|INTERVAL)).*\[Eq\(.*value=0\b"
)
_OF_A_CALENDAR = ("weekday", "isoweekday", "day", "hour")
_OF_REJECTS = re.compile(r"(?i)fail|err|miss|bad|invalid|reject|skip|warn|problem|issue|violation")


def mark(scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    """Gives each such part of a condition a `usual`, and each `if` that `collects` the lists to which it adds."""
    nodes = [each for statement in scope.body for each in guards.own_scope(statement)]
    assigned = [(each.targets[0], each.value) for each in nodes if isinstance(each, ast.Assign)]
    values = {target.id: value for target, value in assigned if isinstance(target, ast.Name)}
    found = {name for name, value in values.items() if _FINDS.fullmatch(_name_of(getattr(value, "func", None)))}
    lists = {name for name, value in values.items() if isinstance(value, ast.List) and not value.elts}
    grown, data = set(map(ast.dump, _grown(nodes))), guards.data_in(nodes)
    looped = [one for loop in nodes if isinstance(loop, ast.For) for one in loop.body if isinstance(one, ast.If)]
    for each in (each for each in nodes if isinstance(each, (ast.If, ast.IfExp)) and not _is_optional(each)):
        for part in (part for part in _parts(each.test) if not guards.is_switch(part)):
            answer = _answer(part, found if each in looped else set(), isinstance(each, ast.IfExp))
            vars(part).update({} if answer is None else {"usual": answer})
        if isinstance(each, ast.If) and each.orelse and guards.is_a_measure_of(each.test, data):
            vars(each.test).setdefault("usual", _work(each.body) >= _work(each.orelse))
        elif isinstance(each, ast.If) and not each.orelse and not guards.ends(each):
            _fill_at_once(each, grown)
    for each in (each for each in looped if not each.orelse and not _is_optional(each)):
        names = (_name_of(one) for one in _grown(list(guards.own_scope(each))) if isinstance(one, ast.Name))
        vars(each)["collects"] = [name for name in names if name in lists and not _OF_REJECTS.search(name)]
    for each in (each for each in scope.body if isinstance(each, ast.If) and not each.orelse):
        if not (_is_optional(each) or guards.is_switch(each.test) or "'self'" in ast.dump(each.test)):
            members = (one for one in _grown(list(guards.own_scope(each))) if isinstance(one, ast.Attribute))
            names = (one.attr for one in members if _name_of(one.value) == "self" and guards.is_input(one.attr))
            vars(each)["collects"] = [f"self.{name}" for name in names if not _OF_REJECTS.search(name)]


def _is_optional(node: ast.If | ast.IfExp) -> bool:
    """A branch with an import of its own, or for some kind of deployment, may be one that this image never takes."""
    branches = [*node.body, *node.orelse] if isinstance(node, ast.If) else []
    imports = any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in branches)
    return imports or bool(_OF_A_DEPLOYMENT.search(ast.dump(node.test)))


def _parts(test: ast.expr) -> Iterator[ast.expr]:
    if isinstance(test, ast.BoolOp):
        yield from (each for value in test.values for each in _parts(value))
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _parts(test.operand)
    else:
        yield test


def _answer(part: ast.expr, found: set[str], is_in_an_expression: bool) -> bool | None:
    """A form is valid and has its file, a service answers 200, and a line matches."""
    name, is_so = guards.presence(part)
    if name in found or (is_in_an_expression and guards.is_input(name)):
        return is_so
    if not isinstance(part, ast.Compare):
        return True if _SAYS_IT_IS_SOUND.fullmatch(_name_of(getattr(part, "func", part))) else None
    subject, other, asks = _name_of(part.left), getattr(part.comparators[0], "value", None), type(part.ops[0])
    if subject in ("status_code", "status") and other == 200:
        return {ast.Eq: True, ast.NotEq: False}.get(asks)
    if (guards.is_input(_name_of(_counted(part))) and other == 0) or (subject == "filename" and other == ""):
        return {ast.Eq: False, ast.NotEq: True, ast.Gt: True}.get(asks)
    is_an_upload = _name_of(part.comparators[0]).lower() == "files" and _name_of(other) == "request"
    return {ast.In: True, ast.NotIn: False}.get(asks) if is_an_upload else None


def _fill_at_once(node: ast.If, grown: set[str]) -> None:
    """One item stands for all that a buffer holds when it is flushed, and one run for each count and day."""
    for part in (each for each in _parts(node.test) if isinstance(each, ast.Compare)):
        counted = _counted(part)
        if _IS_A_MULTIPLE.match(ast.dump(part)):
            part.left = ast.Constant(0)
        if _name_of(getattr(part.left, "func", part.left)) in _OF_A_CALENDAR and isinstance(part.ops[0], ast.Eq):
            part.left, part.comparators = ast.Constant(0), [ast.Constant(0)]
        is_a_buffer = counted and ast.dump(counted) in grown and not _OF_REJECTS.search(_name_of(counted))
        is_a_size = getattr(part.comparators[0], "value", None) not in (0, 1)
        if is_a_buffer and is_a_size and isinstance(part.ops[0], (ast.Gt, ast.GtE, ast.Eq)):
            part.ops, part.comparators = [ast.Gt()], [ast.Constant(0)]


def _counted(test: ast.Compare) -> ast.expr | None:
    is_len = isinstance(test.left, ast.Call) and _name_of(test.left.func) == "len"
    return vars(test.left)["args"][0] if is_len and vars(test.left)["args"] else None


def _grown(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    methods = (each.func for each in nodes if isinstance(each, ast.Call))
    return (each.value for each in methods if isinstance(each, ast.Attribute) and each.attr in ("append", "extend"))


def _work(body: Sequence[ast.stmt]) -> int:
    """A branch that refuses has none."""
    calls = (each for statement in body for each in ast.walk(statement) if isinstance(each, ast.Call))
    count = sum(not _ONLY_TELLS.fullmatch(_name_of(each.func)) for each in calls)
    return -1 if isinstance(body[-1], (ast.Raise, ast.Continue, ast.Break)) or "'exit'" in ast.dump(body[-1]) else count


def _name_of(node: ast.AST | None) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))
