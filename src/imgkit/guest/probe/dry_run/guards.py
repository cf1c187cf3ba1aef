"""What a condition or an `except` is for, by its shape: to turn away bad input, to report, or to turn a feature off."""

from __future__ import annotations

import ast
import re
from typing import Iterator, Sequence

from . import skips
from .syntax import called_in

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

_EXITS = re.compile(r"(Call\(.*'(exit|Exit)'.*\[)?(Constant\([1-9]\d?(, None)?\)|Name\('EXIT_(?!OK|SUCC)\w+'.*)(\].*)?")
_OF_INPUT = re.compile(
    r"(\w+_)?(df|data|body|payload|msg|paths|batch|pending|todo|entries"
    r"|(row|record|file|item|text|message|job|frame|image|doc|document|input|chunk|event|page|sample|segment)s?)"
)
_OF_A_SWITCH = re.compile(
    r"(?i)(?<![a-z])(enable|disable|skip|dry|use_|only|flag|force|feature|available|support|ha(ve|s)_|install|should"
    r"|want|plugin|gpu|cuda|device|rank|(main|master)\b|track|wandb|mlflow|sentry|otel|trac[ei]|hook|getenv|environ"
    r"|getattr|find_spec|which|fail|err|miss|bad|stale)"
)
_MEASURES = re.compile(
    r"id='(len|isinstance)'|attr='(exists|is_?file|is_?dir|empty|size|st_size|shape|ndim|suffix|content_type)'"
)
_OF_SETTINGS = re.compile(r"(?i)a|args|opts?|options|ns|cfg|conf|config|settings|params")
_OF_READINESS = re.compile(r"(?i)='\w*(model|ready|loaded|pipeline|predictor)'")
_OF_FINISHED_WORK = re.compile(r"(?i)='\w*(out|output|dest|dst|target|done|marker|result|seen|processed)\w*'")
_OF_A_LOGIN = re.compile(r"(?i)='\w*(token|api_key|auth\w*|compare_digest)'")
_ONLY_ANSWERS = re.compile(r"[A-Z]\w*|jsonify|dict|list|array|zeros|empty|str|error|warning|info|print|echo|abort")
_LOGS_AN_ERROR = {"exception", "error", "print_exc"}
_IMPORTS = re.compile(r"Import(From)?\(|'(import_module|__import__)'")
_OF_A_PROBE = re.compile(
    r"(?i)health|ready|live|status|info|version|probe|check|warm|notif|alert|telemetry|metric"
    r"|system|stats|diagnos|about|(^|_)rev|commit"
)
_GOES_ON = re.compile(r"(?i)fall.{0,4}back|continuing|ignor|optional|best.effort|non.?fatal|disabl|without|instead")
_ENDS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_OF_BAD_INPUT = (400, 401, 409, 413, 415, 422, 429, 500, 502, 504)
_TURNED_OFF = (403, 404, 501, 503)
_MARKS_FAILURE = re.compile(
    r"(?i)(value|attr|id|arg)='(failed|failure|error|nack|basic_nack|reject|(mark|set)_(failed|error)|fail|dead_letter)'"
    r"|attr='(abort|set_code|INTERNAL|retry|set_exception)'"
)


def own_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, SCOPES):
        for each in ast.iter_child_nodes(node):
            yield from own_scope(each)


def data_in(nodes: Sequence[ast.AST]) -> set[str]:
    """A name that a function looks up, works out or loops over holds data. One that it is given may be a setting."""
    return {
        name.id
        for each in nodes
        if isinstance(each, (ast.For, ast.AsyncFor, ast.AugAssign))
        or (isinstance(each, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and each.value and _makes_data(each.value))
        for target in getattr(each, "targets", None) or [vars(each)["target"]]
        for name in getattr(target, "elts", [target])
        if isinstance(name, ast.Name) and not _OF_SETTINGS.fullmatch(name.id)
    }


def ends(node: ast.If) -> bool:
    return any(isinstance(each, _ENDS) or "'exit'" in ast.dump(each) for each in node.body)


def tries_again(node: ast.For | ast.AsyncFor) -> bool:
    """Whether it counts attempts, and gives up after the last."""
    gives_up = any(isinstance(each, ast.Raise) or _exits(each) for each in node.orelse[-1:])
    return gives_up and "range" in called_in(node.iter)


def mark(scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    nodes = [each for statement in scope.body for each in own_scope(statement)]
    made = data_in(nodes)
    looped = [one for each in nodes if isinstance(each, ast.For) for one in each.body]
    filters = [each.body[0] for each in nodes if isinstance(each, ast.For) and len(each.body) == 1]
    for each in nodes:
        if isinstance(each, ast.If) and not each.orelse:
            is_a_skip = skips.is_for_some_input(each, is_a_measure_of(each.test, made))
            vars(each)["turns_input_away"] = is_a_skip or _turns_input_away(each.test, made, each.body[-1])
            vars(each)["is_met_in_time"] = not ends(each) and (
                _is_met_in_time(each.test, made, each in filters)
                or _fills(each, made)
                or (each in looped and _passes_on(each, made))
            )
        elif isinstance(each, ast.Try):
            tried = " ".join(ast.dump(one) for statement in each.body for one in own_scope(statement))
            is_one_of_several = each in looped and re.search(r"(Return|Break)\(", tried)
            named = [getattr(scope, "name", ""), *map(ast.dump, getattr(scope, "decorator_list", ()))]
            vars(each).update({"is_all_the_work": True} if each in filters else {})
            is_optional = _IMPORTS.search(tried) and not _loads_the_model(each)
            vars(each)["is_probe"] = is_optional or _OF_A_PROBE.search(" ".join(named)) or is_one_of_several


def _loads_the_model(attempt: ast.Try) -> bool:
    """Whether any error leaves the application without its model, and is logged as an error."""
    is_of_it = any(re.fullmatch(r"_?(model|pipeline|predictor)", each) for each in _stored(attempt.body))
    return is_of_it and all(is_broad(each) and called_in(each) & _LOGS_AN_ERROR for each in attempt.handlers)


def _makes_data(value: ast.expr) -> bool:
    value = value.value if isinstance(value, ast.Await) else value
    is_get = isinstance(value, ast.Call) and getattr(value.func, "attr", "") in ("get", "pop")
    is_setting = is_get and any(isinstance(each, ast.Constant) for each in vars(value)["args"][:1])
    return isinstance(value, (ast.Call, ast.ListComp)) and not is_setting and not _OF_A_SWITCH.search(ast.dump(value))


def _turns_input_away(test: ast.expr, made: set[str], last: ast.stmt) -> bool:
    """Whether it ends the work only for input that is empty, unknown, unauthorised or already done."""
    if isinstance(test, ast.BoolOp):
        parts = (_turns_input_away(each, made, last) for each in test.values)
        return any(parts) if isinstance(test.op, ast.And) else all(parts)
    text, (name, is_so) = ast.dump(test), presence(test)
    if _OF_A_LOGIN.search(text) and _has_status(last, (401, 403)):
        return True
    if _OF_A_SWITCH.search(text):
        return False
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In):  # a cache
        return ast.dump(test.comparators[0]) in ast.dump(last) or bool(_OF_FINISHED_WORK.search(text))
    if "'exists'" in text and is_so:
        return bool(_OF_FINISHED_WORK.search(text))
    if isinstance(last, ast.Raise) and (_MEASURES.search(text) or _OF_READINESS.search(text)):
        return True
    if name in made and is_so:  # a cache too
        return f"id='{name}'" in ast.dump(last)
    is_absent = (not is_so and not isinstance(getattr(test, "operand", None), ast.Compare)) or re.search(
        r"ops=\[Eq\(\)\], comparators=\[Constant\(value=0\b|id='len'.*ops=\[Lt\(", text
    )
    works = not _OF_INPUT.fullmatch(name) and not all(map(_ONLY_ANSWERS.fullmatch, called_in(last)))
    is_data = _MEASURES.search(text) or _OF_READINESS.search(text) or name in made or _OF_INPUT.fullmatch(name)
    is_counted = isinstance(test, ast.Compare) and getattr(test.left, "id", "") in made
    return bool(is_absent and (is_data or is_counted) and not (works and isinstance(last, ast.Return)))


def _is_met_in_time(test: ast.expr, made: set[str], is_filter: bool) -> bool:
    """Whether enough input is sure to meet it: a step count, a score that improves, a file of the wanted kind."""
    if isinstance(test, ast.BoolOp):
        parts = (_is_met_in_time(each, made, is_filter) for each in test.values)
        return all(parts) if isinstance(test.op, ast.And) else any(parts)
    subject = ast.dump(test.left if isinstance(test, ast.Compare) else test)
    is_wanted = is_filter and re.search(r"attr='(is_?file|suffix|endswith|strip)'", subject) and "Not(" not in subject
    return is_a_measure_of(test, made) or (_is_about(test, made) and bool(is_wanted or "op=Mod" in subject))


def is_a_measure_of(test: ast.expr, made: set[str]) -> bool:
    """Whether it asks if some data is more or less than something."""
    is_ordered = isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Lt, ast.LtE, ast.Gt, ast.GtE))
    return is_ordered and _is_about(test, made)


def _is_about(test: ast.expr, made: set[str]) -> bool:
    names = re.findall(r"id='(\w+)'", ast.dump(test.left if isinstance(test, ast.Compare) else test))
    return bool(made.intersection(names)) and not _OF_A_SWITCH.search(ast.dump(test))


def _passes_on(node: ast.If, made: set[str]) -> bool:
    """Whether it yields the items that meet it."""
    return isinstance(getattr(node.body[-1], "value", None), ast.Yield) and _is_about(node.test, made)


def _fills(node: ast.If, made: set[str]) -> bool:
    """Whether it makes what a cache lacks."""
    if isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.NotIn):
        return f"Subscript(value={ast.dump(node.test.comparators[0])}" in " ".join(map(ast.dump, node.body))
    name, is_so = presence(node.test)
    return not is_so and name in made and name in _stored(node.body)


def asked_by_refusal(node: ast.stmt) -> Iterator[ast.expr]:
    """The values that decide whether it ends the work."""
    is_refusal = isinstance(node, ast.If) and (isinstance(node.body[-1], _ENDS) or "abort" in called_in(node.body[-1]))
    waiting: list[ast.AST] = [vars(node)["test"]] if is_refusal else []
    for each in waiting:
        if isinstance(each, (ast.Name, ast.Attribute)) and not re.search(r"Call\(|Await\(|Store\(", ast.dump(each)):
            yield each
        elif isinstance(each, ast.Call):
            waiting += [getattr(each.func, "value", each.func), *each.args]
        elif not isinstance(each, SCOPES):
            waiting += ast.iter_child_nodes(each)


def presence(test: ast.expr) -> tuple[str, bool]:
    """The name of which it asks only whether that holds anything, and its answer if so."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        name, is_so = presence(test.operand)
        return name, not is_so
    if isinstance(test, ast.Attribute) and test.attr == "empty":
        return getattr(test.value, "id", ""), False
    if isinstance(test, ast.Compare) and getattr(test.comparators[0], "value", "") is None:
        return presence(test.left)[0], isinstance(test.ops[0], ast.IsNot)
    return getattr(getattr(test, "target", test), "id", ""), True


def is_switch(test: ast.expr) -> bool:
    text = ast.dump(test)
    is_of_settings = any(map(_OF_SETTINGS.fullmatch, re.findall(r"Attribute\(value=Name\(id='(\w+)'", text)))
    return bool(_OF_A_SWITCH.search(text)) or (is_of_settings and not re.search(r"ops=\[[LG]tE?\(", text))


def is_input(name: str) -> bool:
    return bool(_OF_INPUT.fullmatch(name))


def may_end(node: ast.stmt) -> bool:
    """What follows `if not enabled: return` may be meant never to run, unlike what follows a refusal of bad input."""
    if getattr(node, "turns_input_away", False):
        return False
    returns = (each for each in own_scope(node) if isinstance(each, ast.Return))
    raises = (each for each in own_scope(node) if isinstance(each, ast.Raise) and each is not node)
    is_turned_off = any(_has_status(each, _TURNED_OFF) for each in raises)
    is_refusal = all(_has_status(each, _OF_BAD_INPUT) or _exits(each) for each in returns)
    return isinstance(node, ast.Return) or is_turned_off or not is_refusal


def answered_as_off(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[ast.expr]:
    """The kinds of error for which a framework calls it, if it then says that a feature is not there."""
    for each in (each for each in function.decorator_list if isinstance(each, ast.Call) and each.args):
        is_registered = re.search("(exception_|error)handler", ast.dump(each.func)) and _has_status(
            function, _TURNED_OFF
        )
        if is_registered and not re.search(r"'(Base|HTTP)?Exception'|Constant", ast.dump(each.args[0])):
            yield each.args[0]


def gives_up(handler: ast.ExceptHandler) -> bool:
    """Whether it exits, or answers with an error of the server's."""
    return _has_status(handler.body[-1], (500, 502)) or _exits(handler.body[-1])


def only_reports(handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
    """Whether it takes any error, only to raise another, to give up or to mark the work as failed."""
    said = re.sub(r"Expr\(value=Call\(func=Attribute\(value=Name\([^)]*\)\), attr='error'", "", ast.dump(handler))
    said = said.replace(f"Name(id='{handler.name}', ctx=Load())", "")
    passes_it_on = "Constant(value=False" in said and f"id='{handler.name}'" in ast.dump(handler.body[-1])
    marks_failure = (_MARKS_FAILURE.search(said) or passes_it_on) and not _has_a_way_out(handler, attempt)
    return is_broad(handler) and bool(isinstance(handler.body[-1], ast.Raise) or gives_up(handler) or marks_failure)


def loses_the_work(handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
    """Whether it only logs an error, or counts an item as failed."""
    calls = called_in(handler)
    counts = hasattr(attempt, "is_for_input") and ("append" in calls or "AugAssign(" in ast.dump(handler))
    is_plain = all(map(_ONLY_ANSWERS.fullmatch, _called_instead(handler)))
    is_plain &= not any(isinstance(each, (ast.Import, ast.ImportFrom)) for each in handler.body)
    is_plain &= not _stored(handler.body) & _stored(attempt.body)
    return bool((counts or calls & _LOGS_AN_ERROR) and is_plain) and not _has_a_way_out(handler, attempt)


def does_without(handler: ast.ExceptHandler) -> bool:
    """Whether it logs an error, and has nothing to put in the place of what failed."""
    is_told = called_in(handler) & {*_LOGS_AN_ERROR, "warning", "critical"}
    return bool(is_told) and _called_instead(handler) <= {"str", "repr"} and not _GOES_ON.search(ast.dump(handler))


def _called_instead(handler: ast.ExceptHandler) -> set[str]:
    """For a value that it assigns or returns."""
    return {name for each in handler.body if isinstance(each, (ast.Assign, ast.Return)) for name in called_in(each)}


def _stored(body: Sequence[ast.stmt]) -> set[str]:
    return set(re.findall(r"'(\w+)', ctx=Store", " ".join(map(ast.dump, body))))


def _has_a_way_out(handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
    return bool(getattr(attempt, "is_probe", False) or _GOES_ON.search(ast.dump(handler)))


def only_logs(handler: ast.ExceptHandler, attempt: ast.Try) -> bool:
    """Whether it takes any error, logs it as one or skips a whole item for it, and at most counts it."""
    is_plain = all(isinstance(each, (ast.Expr, ast.AugAssign, ast.Continue)) for each in handler.body)
    skips = (
        "warning" in called_in(handler) and hasattr(attempt, "is_all_the_work") and not _has_a_way_out(handler, attempt)
    )
    return is_broad(handler) and is_plain and bool(skips or called_in(handler) & _LOGS_AN_ERROR)


def is_broad(handler: ast.ExceptHandler) -> bool:
    return not handler.type or getattr(handler.type, "id", "") in ("Exception", "BaseException")


def _exits(node: ast.stmt) -> bool:
    value = getattr(node, "value", None) if isinstance(node, (ast.Expr, ast.Return)) else None
    return bool(value and _EXITS.fullmatch(ast.dump(value, annotate_fields=False)))


def _has_status(node: ast.AST, codes: Sequence[int]) -> bool:
    return bool(re.search(rf"(value=|HTTP_)({'|'.join(map(str, codes))})(?!\d)", ast.dump(node)))
