"""Rewrites a module of the application so that it goes on past a statement that fails."""

from __future__ import annotations

import ast
import builtins
import copy
import re
from typing import Iterator, Sequence

from ..module_source import HANDLER_OR_COMMAND, SERVING_METHOD, is_handler
from . import addresses, branches, coverage, guards, usual
from .expressions import Expressions, about, is_plain, met
from .guards import FUNCTIONS, SCOPES, own_scope
from .stand_ins import STAND_INS
from .syntax import (
    ABSENCES,
    ADDRESSES,
    BRANCHES,
    COVERAGE,
    FRAMEWORKS,
    OWN_CODE,
    PLACEHOLDER,
    RUNTIME,
    STANDING_IN,
    call_of,
    expression,
    later,
    template,
)

_WAITS = re.compile(r"sleep|pause|wait_for_termination|serve_forever|run_forever|run_until_disconnected")
# Without these, what follows would look in the wrong place.
_PREPARES = re.compile(r"'(meta_path|environ)'.*Store|'(putenv|addsitedir)'|'sys'.*'path'")
_NAMES_NO_PLACE = re.compile(
    r"'[A-Z_]*(THREADS|DEVICES|SEED|TOKEN|KEY|SECRET|PASSWORD|UR[IL]|ENDPOINT|LEVEL|REGION"
    r"|_NAME|_ID|HOST|PORT|ADDR|USER(NAME)?|PROJECT|BUCKET|RANK|_SIZE|_DATE|TZ)'"
)
_ASKS_FOR_DEVICE = re.compile(r"'(is_available|device_count)'")
_CHECKS_ITS_FIELDS = re.compile(r"'(BaseModel|BaseSettings|\w*Enum)'")
_RUNS_AROUND = re.compile("group|callback|middleware|after(_app)?_request|exception_handler|errorhandler")


def rewritten(tree: ast.Module) -> ast.Module:
    guards.mark(tree)
    usual.mark(tree)
    last = [_attempt(template(f"{FRAMEWORKS}.drop_unknown_settings()", each)) for each in tree.body[-1:]]
    tree.body = [*_block(tree.body, None), *last]
    return ast.fix_missing_locations(tree)


def _block(body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    """`leave` is the statement that ends the function, and None outside one."""
    branches.mark(body)
    return [one for each in body for one in (*_counted(each), _statement(each, leave))]


def _counted(node: ast.stmt) -> list[ast.stmt]:
    return [template(f"{COVERAGE}.reach({node.lineno})", node)] if coverage.is_work(node) else []


def _statement(node: ast.stmt, leave: str | None) -> ast.stmt:
    if isinstance(node, (ast.Global, ast.Nonlocal, ast.Pass, ast.Break, ast.Continue)) or _must_lead(node):
        return node
    if isinstance(node, (ast.If, ast.While)) and (parts := _without_its_assignment(node)):
        return ast.copy_location(ast.If(ast.Constant(True), _block(parts, leave), []), node)
    if isinstance(node, ast.Expr) and _waits(node.value):
        return ast.copy_location(ast.Pass(), node)
    is_simple = not hasattr(node, "body") and not hasattr(node, "cases")
    calls = list(_sure_calls(node)) if is_simple else []
    methods = dict.fromkeys(name for each in calls for name in _names_of(each))
    stand_ins = [template(f"{STANDING_IN}.run({each!r})", node) for each in methods if each in STAND_INS]
    recovery = [template(f"{name} = {PLACEHOLDER}.UNKNOWN", node) for name in dict.fromkeys(_assigned(node))]
    recovery += (_attempt(_forgotten(each)) for each in _assigned_attributes(node))
    recovery += (_attempt(_doubted(each)) for each in guards.asked_by_refusal(node))
    recovery += (
        _attempt(template(f"{each}.append({PLACEHOLDER}.UNKNOWN)", node)) for each in getattr(node, "collects", ())
    )
    recovery += [template(leave, node)] if leave and guards.may_end(node) else []
    prepares = is_simple and bool(_PREPARES.search(text := ast.dump(node))) and not _NAMES_NO_PLACE.search(text)
    wrapper = _attempt(node, prepares, *(about(node) if is_simple else ()))
    node = Expressions().visit(copy.deepcopy(node)) if is_simple and not prepares else _inside(node, leave)
    wrapper.body = [*stand_ins, node]
    wrapper.handlers[0].body += recovery
    return wrapper


def _without_its_assignment(node: ast.If | ast.While) -> list[ast.stmt]:
    """For a test that begins with `:=`. A loop runs only once, so it can come before that too."""
    holder: ast.AST = node
    field = "test"
    while isinstance(first := getattr(holder, field), (ast.Compare, ast.UnaryOp)):
        holder, field = first, "left" if isinstance(first, ast.Compare) else "operand"
    if not isinstance(first, ast.NamedExpr):
        return []
    setattr(holder, field, expression(first.target.id, first))
    vars(node)["has_an_item"] = hasattr(node, "is_for_input")
    return [ast.copy_location(ast.Assign([first.target], first.value), first), node]


def _attempt(node: ast.stmt, *facts: object) -> ast.Try:
    """`facts` are the arguments of `failed`."""
    wrapper = template(f"try: pass\nexcept BaseException: {RUNTIME}.failed(*{facts or (False,)})", node)
    assert isinstance(wrapper, ast.Try)
    wrapper.body = [node]
    return wrapper


def _forgotten(target: ast.Attribute) -> ast.stmt:
    return ast.copy_location(ast.Assign([copy.deepcopy(target)], expression(f"{PLACEHOLDER}.UNKNOWN", target)), target)


def _doubted(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(call_of("doubt", copy.deepcopy(value))), value)


def _names_of(call: ast.Call) -> Iterator[str]:
    """As STAND_INS has them."""
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    yield from [name] * (name not in vars(builtins) or isinstance(call.func, ast.Attribute))
    yield from (f"{name}({each.arg})" for each in call.keywords if isinstance(getattr(each.value, "value", 0), str))


def _sure_calls(node: ast.AST) -> Iterator[ast.Call]:
    """Those that no condition guards, the outermost first."""
    yield from [node] if isinstance(node, ast.Call) else []
    if not isinstance(node, (*SCOPES, ast.IfExp, ast.BoolOp, ast.Raise, ast.Assert)):
        for each in ast.iter_child_nodes(node):
            yield from _sure_calls(each)


def _with_an_item(body: list[ast.stmt]) -> list[ast.stmt]:
    """A worker's loop asks its queue for an item, and works only if it got one."""
    for before, node in zip(body, body[1:]):
        if isinstance(node, ast.If) and isinstance(before, ast.Assign):
            vars(node)["has_an_item"] = guards.presence(node.test)[0] in set(_assigned(before))
    return body


def _if(node: ast.If, leave: str | None) -> ast.stmt:
    """The input is taken to be there."""
    way = copy.deepcopy(getattr(node.test, "way", None))
    (name, is_so), test = guards.presence(node.test), _decided(node.test)
    is_assumed = guards.is_input(name) or getattr(node, "has_an_item", False)
    if is_assumed and (is_so or node.orelse) and not isinstance(node.body[-1], (ast.Raise, ast.Continue)):
        assumed = expression(f"{is_so} if {PLACEHOLDER}.is_unknown({name}) else 0", node)
        assert isinstance(assumed, ast.IfExp)
        assumed.orelse, test = test, assumed if "NamedExpr" not in ast.dump(test) else test
    elif getattr(node, "is_met_in_time", False):
        test = met(test)
    elif way:
        parts = [_truth_of(test), *(later(Expressions().visit(each)) for each in way[:2])]
        test = ast.Call(expression(f"{BRANCHES}.is_taken", node), [*parts, ast.Constant(way[2])], [])
    node.test, node.body = test, _block(node.body, leave)
    # Python allows twenty nested blocks, so an `elif` gets no `try` of its own.
    others = [each for each in node.orelse if isinstance(each, ast.If) and not node.orelse[1:]]
    node.orelse = [_if(each, leave) for each in others] or _block(node.orelse, leave)
    return node


def _truth_of(test: ast.expr) -> ast.expr:
    """A lambda that also asks for it, since only the application's own code gets a choice."""
    return later(ast.copy_location(ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), test)), test))


def _after_its_header(header: ast.expr, leave: str | None) -> tuple[ast.stmt, ast.expr]:
    """The header of a loop or a `with` as a statement of its own, so that the body runs though it fails."""
    name = f"_imgkit_{header.lineno}_{header.col_offset}"
    assignment = template(f"{name} = 0", header)
    assert isinstance(assignment, ast.Assign)
    assignment.value = header
    return _statement(assignment, leave), expression(name, header)


def _for(node: ast.For | ast.AsyncFor, leave: str | None) -> ast.stmt:
    is_listing = isinstance(node.iter, ast.Call)
    if guards.tries_again(node):  # on a cluster, one of the attempts succeeds
        node.orelse = []
    header, items = _after_its_header(node.iter, leave)
    unpacking = ast.copy_location(ast.Assign([node.target], expression("_imgkit_item", node)), node)
    body = _for_input(node.body, f"{PLACEHOLDER}.is_unknown(_imgkit_item)")
    node.iter = call_of("items" if isinstance(node, ast.For) else "awaited_items", items, ast.Constant(is_listing))
    node.target, node.body = ast.Name("_imgkit_item", ast.Store()), _block([unpacking, *body], leave)
    return ast.copy_location(ast.If(ast.Constant(True), [header, node], []), node)


def _with(node: ast.With | ast.AsyncWith, leave: str | None) -> ast.stmt:
    first = node.items[0].context_expr
    kinds = first.args if isinstance(first, ast.Call) and "suppress" in ast.dump(first.func) else []
    body = _catching(kinds, node.body, leave)
    for item in reversed(node.items):
        header, context = _after_its_header(item.context_expr, leave)
        item.context_expr = call_of("Entered", context)
        body = [header, ast.copy_location(type(node)([item], body), node)]
    return ast.copy_location(ast.If(ast.Constant(True), body, []), node)


def _inside(node: ast.stmt, leave: str | None) -> ast.stmt:
    if isinstance(node, FUNCTIONS):
        _function(node, set())
    elif isinstance(node, ast.ClassDef):
        _class(node)
    elif isinstance(node, ast.If):
        return _if(node, leave)
    elif isinstance(node, ast.While):
        if re.match(r"UnaryOp\(op=Not\(\), operand=Call\(func=Attribute\(.*attr='wait'", ast.dump(node.test)):
            node.test = ast.Constant(True)  # a thread would sleep through the dry run
        loop = template("for __once__ in [0]:\n if 0: pass", node)
        assert isinstance(loop, ast.For)
        loop.body = [ast.If(met(_decided(node.test)), _block(_with_an_item(_for_input(node.body, "True")), leave), [])]
        return loop
    elif isinstance(node, (ast.For, ast.AsyncFor)):
        return _for(node, leave)
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        return _with(node, leave)
    elif isinstance(node, ast.Try):
        coping = (each for each in node.handlers if not guards.only_reports(each, node))
        kinds = [_kinds(each, node) for each in coping]
        reports = [guards.gives_up(each) or guards.loses_the_work(each, node) for each in node.handlers]
        unset = tuple(name for each in node.body for name in _assigned(each))
        node.body = _catching(kinds, node.body, leave)
        node.orelse, node.finalbody = _block(node.orelse, leave), _block(node.finalbody, leave)
        for each, is_the_end in zip(node.handlers, reports):
            told = "given_up" if is_the_end else "gone_on" * guards.does_without(each)
            report = [template(f"{ABSENCES}.note_import({unset})", each)]
            report += [template(f"{RUNTIME}.{told}()", each)] if told else []
            each.body = [*report, *_within(expression(f"{RUNTIME}.mode('recovering')", each), each.body, leave)]
    if ways := getattr(getattr(node, "subject", None), "ways", ()):
        parts = [Expressions().visit(vars(node)["subject"]), ast.Constant(ways)]
        vars(node)["subject"] = ast.Call(expression(f"{BRANCHES}.case_of", node), parts, [])
    for case in getattr(node, "cases", ()):
        case.body = _block(case.body, leave)
    return node


def _class(node: ast.ClassDef) -> None:
    """A class of settings is still made where some of them come from the deployment."""
    members = {name for each in node.body for name in _assigned(each)}
    wants_text = _CHECKS_ITS_FIELDS.search(" ".join(map(ast.dump, node.bases)))
    for each in node.body:
        if isinstance(each, FUNCTIONS):
            _function(each, members)
        elif isinstance(each, ast.ClassDef):
            _class(each)
    node.body = [_field(each, members, bool(wants_text)) for each in node.body]
    if node.decorator_list and not ast.get_docstring(node):  # or `dataclass` would make one of the defaults
        node.body.insert(0, template(repr(node.name), node))


def _field(node: ast.stmt, members: set[str], wants_text: bool) -> ast.stmt:
    if not isinstance(node, (ast.Assign, ast.AnnAssign)) or not node.value or isinstance(node.value, ast.Constant):
        return node
    instead = copy.deepcopy(node)
    instead.value = expression(f"{PLACEHOLDER}.UNKNOWN", node)
    node.value = node.value if _uses(node.value, members) else Expressions().visit(node.value)
    for each in (node, instead) if wants_text else ():
        each.value = call_of("as_text", vars(each)["value"])
    wrapper = _attempt(node)
    wrapper.handlers[0].body.append(instead)
    return wrapper


def _uses(value: ast.expr, members: set[str]) -> bool:
    """A lambda does not see the names in a class."""
    return any(getattr(each, "id", "") in members for each in ast.walk(value))


def _header(node: ast.FunctionDef | ast.AsyncFunctionDef, members: set[str]) -> None:
    """A function is still made where a default, or an argument of a decorator, comes from the deployment."""

    def part(value: ast.expr) -> ast.expr:
        return value if _uses(value, members) else Expressions().part(value)

    node.args.defaults = list(map(part, node.args.defaults))
    node.args.kw_defaults = [each and part(each) for each in node.args.kw_defaults]
    for call in (each for each in node.decorator_list if isinstance(each, ast.Call)):
        call.args = list(map(part, call.args))
        for each in call.keywords:
            each.value = call_of("as_text", part(each.value)) if each.arg == "default" else part(each.value)


def _function(node: ast.FunctionDef | ast.AsyncFunctionDef, members: set[str]) -> None:
    """`members` are the names in its class."""
    yields = any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(node))
    guards.mark(node)
    usual.mark(node)
    kinds = copy.deepcopy(list(guards.answered_as_off(node)))
    added: list[ast.expr] = [ast.Call(expression(f"{RUNTIME}.turns_off", node), [later(each)], []) for each in kinds]
    node.body = _block(node.body, "return" if yields or node.name == "__init__" else f"return {PLACEHOLDER}.UNKNOWN")
    signature = f"def {node.name}({', '.join(each.arg for each in node.args.args)})"
    if is_handler(node, HANDLER_OR_COMMAND) or is_handler(node, _RUNS_AROUND) or SERVING_METHOD.match(signature):
        marks = " ".join(map(ast.dump, node.decorator_list))
        added.append(expression(f"{OWN_CODE}.handler({marks!r})", node))
    _header(node, members)
    node.decorator_list += added


def _within(context: ast.expr, body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    return [ast.copy_location(ast.With([ast.withitem(context)], _block(body, leave)), body[0])]


def _catching(kinds: list[ast.expr], body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    if not kinds:
        return _block(body, leave)
    context = expression(f"{RUNTIME}.catching(lambda: ())", body[0])
    next(each for each in ast.walk(context) if isinstance(each, ast.Tuple)).elts = copy.deepcopy(kinds)
    return _within(context, body, leave)


def _kinds(handler: ast.ExceptHandler, attempt: ast.Try) -> ast.expr:
    """A loop over the input that only logs each item's error does no work if every item fails."""
    if guards.only_logs(handler, attempt):
        return expression(f"() if {getattr(attempt, 'is_for_input', False)} else Exception", handler)
    return handler.type or expression("BaseException", handler)


def _for_input(body: list[ast.stmt], condition: str) -> list[ast.stmt]:
    for each in body:
        vars(each)["is_for_input"] = condition
    return body


def _decided(test: ast.expr) -> ast.expr:
    """There is no device here to ask."""
    if _ASKS_FOR_DEVICE.search(ast.dump(test)):
        return expression(f"{PLACEHOLDER}.UNKNOWN", test)
    if asked := copy.deepcopy(addresses.asked_in(test)):
        parts = [
            _truth_of(Expressions().visit(test)),
            later(Expressions().visit(asked[0])),
            expression(repr(asked[1]), test),
        ]
        return ast.copy_location(ast.Call(expression(f"{ADDRESSES}.is_met", test), parts, []), test)
    return Expressions().visit(test)  # type: ignore[no-any-return]


def _waits(value: ast.expr) -> bool:
    function = getattr(value.value if isinstance(value, ast.Await) else value, "func", None)
    return bool(_WAITS.fullmatch(getattr(function, "attr", getattr(function, "id", ""))))


def _must_lead(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _assigned(node: ast.AST) -> Iterator[str]:
    for each in own_scope(node):
        if isinstance(each, (*FUNCTIONS, ast.ClassDef)):
            yield each.name
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            yield each.id
        elif isinstance(each, ast.alias) and each.name != "*":
            yield each.asname or each.name.partition(".")[0]


def _assigned_attributes(node: ast.AST) -> Iterator[ast.Attribute]:
    stored = (each for each in own_scope(node) if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store))
    return (each for each in stored if isinstance(node, (ast.Assign, ast.AnnAssign, ast.If)) and is_plain(each))
