"""Rewrites a module of the application so that it goes on past a statement that fails."""

from __future__ import annotations

import ast
import builtins
import copy
import re
from typing import Any, Iterator, Sequence

from ..module_source import HANDLER_OR_COMMAND, SERVING_METHOD, is_handler
from . import guards, usual
from .guards import FUNCTIONS, SCOPES, own_scope
from .stand_ins import STAND_INS

# The names under which the rewritten code finds imgkit's modules.
RUNTIME, CALLS, PLACEHOLDER, OWN_CODE, STANDING_IN = (f"__imgkit_{each}__" for each in range(5))
_WAITS = re.compile(r"sleep|pause|wait|join|wait_for_termination|serve_forever|run_forever|run_until_disconnected")
# Without these, what follows would look in the wrong place.
_PREPARES = re.compile(
    r"'(chdir|putenv|addsitedir|meta_path|environ)'.*Store|'(chdir|putenv|addsitedir)'|'sys'.*'path'"
)
_IS_REMOTE = re.compile(r"Call\(func=Attribute\(.*attr='startswith'.*='(s3|gs|https?)://'.*")
_ASKS_FOR_DEVICE = re.compile(r"'(is_available|device_count)'")
# An expression with one of these can fail by itself, and one with any of the others cannot move into a lambda.
_MAY_FAIL = (ast.Call, ast.BoolOp, ast.IfExp, ast.Subscript)
_OF_ITS_SCOPE = re.compile(r"\b(Await|Yield|YieldFrom|NamedExpr)\(|id='(super|locals|vars|eval|exec)'|is_async=1")
_OF_A_GROUP = re.compile("group|callback")


def rewritten(tree: ast.Module) -> ast.Module:
    guards.mark(tree)
    usual.mark(tree)
    tree.body = _block(tree.body, None)
    return ast.fix_missing_locations(tree)


def _block(body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    """`leave` is the statement that ends the function, and None outside one."""
    return [_statement(each, leave) for each in body]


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
    stand_ins = [_template(f"{STANDING_IN}.run({each!r})", node) for each in methods if each in STAND_INS]
    recovery = [_template(f"{name} = {PLACEHOLDER}.UNKNOWN", node) for name in dict.fromkeys(_assigned(node))]
    recovery += (_attempt(_forgotten(each)) for each in _assigned_attributes(node))
    recovery += (_attempt(_doubted(each)) for each in guards.asked_by_refusal(node))
    recovery += (
        _attempt(_template(f"{each}.append({PLACEHOLDER}.UNKNOWN)", node)) for each in getattr(node, "collects", ())
    )
    recovery += [_template(leave, node)] if leave and guards.may_end(node) else []
    prepares = is_simple and bool(_PREPARES.search(ast.dump(node)))
    wrapper = _attempt(node, prepares, *(_about(node) if is_simple else ()))
    node = _Expressions().visit(copy.deepcopy(node)) if is_simple and not prepares else _inside(node, leave)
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
    setattr(holder, field, _expression(first.target.id, first))
    vars(node)["has_an_item"] = hasattr(node, "is_for_input")
    return [ast.copy_location(ast.Assign([first.target], first.value), first), node]


def _attempt(node: ast.stmt, *about: object) -> ast.Try:
    """`about` are the arguments of `failed`."""
    wrapper = _template(f"try: pass\nexcept BaseException: {RUNTIME}.failed(*{about or (False,)})", node)
    assert isinstance(wrapper, ast.Try)
    wrapper.body = [node]
    return wrapper


def _forgotten(target: ast.Attribute) -> ast.stmt:
    return ast.copy_location(ast.Assign([copy.deepcopy(target)], _expression(f"{PLACEHOLDER}.UNKNOWN", target)), target)


def _doubted(value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call("doubt", copy.deepcopy(value))), value)


def _names_of(call: ast.Call) -> Iterator[str]:
    """As STAND_INS has them."""
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    yield from [name] * (name not in vars(builtins) or isinstance(call.func, ast.Attribute))
    yield from (f"{name}({each.arg})" for each in call.keywords if isinstance(getattr(each.value, "value", 0), str))


def _about(node: ast.AST) -> tuple[tuple[str, ...], bool]:
    """The methods that it calls, and whether it unpacks any arguments."""
    methods = (getattr(each.func, "attr", "") for each in ast.walk(node) if isinstance(each, ast.Call))
    return tuple(filter(None, methods)), any(map(_is_starred, ast.walk(node)))


def _is_starred(node: ast.AST) -> bool:
    return isinstance(node, ast.Starred) or (isinstance(node, ast.keyword) and not node.arg)


class _Expressions(ast.NodeTransformer):
    """Lets a placeholder pass through an expression, so that the rest of its statement runs."""

    def visit(self, node: ast.AST) -> Any:
        answer = vars(node).pop("usual", None)
        made = super().visit(node)
        is_left = answer is None or _OF_ITS_SCOPE.search(ast.dump(made))
        return made if is_left else _call("is_met", _later(made), ast.Constant(answer))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        prepared = _call("call", *map(self._part, (node.func, *node.args)))
        prepared.keywords = [ast.keyword(each.arg, self._part(each.value)) for each in node.keywords]
        for each in (each for each in (*prepared.args, *prepared.keywords) if _is_starred(each)):
            assert isinstance(each, (ast.Starred, ast.keyword))
            each.value = _call("spread", each.value, ast.Constant(isinstance(each, ast.keyword)))
        return ast.copy_location(ast.Call(ast.copy_location(prepared, node), [], []), node)

    def _part(self, node: ast.expr) -> ast.expr:
        """A call's function or argument, which is the placeholder if it fails."""
        may_fail = any(isinstance(each, _MAY_FAIL) for each in ast.walk(node)) and not isinstance(node, ast.Starred)
        if not may_fail or _OF_ITS_SCOPE.search(ast.dump(node)):
            return self.visit(node)  # type: ignore[no-any-return]
        if isinstance(node, ast.Attribute):  # a method that is absent fails the whole call
            return ast.copy_location(ast.Attribute(self._part(node.value), node.attr, node.ctx), node)
        about = _expression(repr(_about(node)), node)
        return _call("part", _later(self.visit(node)), about)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        holder, field = (node.slice, "value") if type(node.slice).__name__ == "Index" else (node, "slice")  # Python 3.8
        key = getattr(holder, field)
        if isinstance(node.ctx, ast.Load) and not _is_plain(node.value) and isinstance(key, (ast.Name, ast.Attribute)):
            return _call("item", node.value, key)
        if isinstance(node.ctx, ast.Load):
            setattr(holder, field, _as_key(key, node.value))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        other = node.comparators[0]
        if isinstance(node.ops[0], (ast.In, ast.NotIn)):
            node.left = _as_key(node.left, other)
        elif isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            known = _expression(f"{PLACEHOLDER}.known", node)
            node.left = ast.copy_location(ast.Call(known, [node.left, other if _is_plain(other) else known], []), node)
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        for each in (each for each in node.elts if isinstance(each, ast.Starred) and isinstance(each.ctx, ast.Load)):
            each.value = _call("each_of", each.value)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        fields = [each for each in node.values if isinstance(each, ast.FormattedValue)]
        values = [self._part(each.value) for each in fields]
        for at, each in enumerate(fields):
            each.value = _expression(f"_imgkit_values[{at}]", node)
        template = _expression("lambda *_imgkit_values: 0", node)
        assert isinstance(template, ast.Lambda)
        template.body = node
        return _call("text", template, *values)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = node.iter if node.is_async else _call("each_of", node.iter, ast.Constant(_parts_of(node.target)))
        node.ifs = list(map(_met, node.ifs))
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        return _call("whole", node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if (parts := _parts_of(node.targets[0])) and not node.targets[1:]:
            node.value = _call("unpacked", node.value, ast.Constant(parts))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node


def _parts_of(target: ast.expr) -> int:
    parts = getattr(target, "elts", ())
    return 0 if any(map(_is_starred, parts)) else len(parts)


def _met(test: ast.expr) -> ast.expr:
    """It holds if it cannot be decided, unless it looks like a switch."""
    is_left = _OF_ITS_SCOPE.search(ast.dump(test)) or guards.is_switch(test)
    return test if is_left else _call("is_met", _later(test))


def _later(value: ast.expr) -> ast.expr:
    later = _expression("lambda: 0", value)
    assert isinstance(later, ast.Lambda)
    later.body = value
    return later


def _as_key(key: ast.expr, table: ast.expr) -> ast.expr:
    if not isinstance(key, (ast.Name, ast.Attribute, ast.Subscript, ast.Call)) or not _is_plain(table):
        return key
    return ast.copy_location(ast.Call(_expression(f"{PLACEHOLDER}.key_in", key), [table, key], []), key)


def _is_plain(node: ast.expr) -> bool:
    """Whether it can be evaluated twice."""
    return not any(isinstance(each, (ast.Call, ast.Await, ast.Yield, ast.NamedExpr)) for each in ast.walk(node))


def _call(function: str, first: ast.expr, *more: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(_expression(f"{CALLS}.{function}", first), [first, *more], []), first)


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
    (name, is_so), test = guards.presence(node.test), _decided(node.test)
    is_assumed = guards.is_input(name) or getattr(node, "has_an_item", False)
    if is_assumed and (is_so or node.orelse) and not isinstance(node.body[-1], (ast.Raise, ast.Continue)):
        assumed = _expression(f"{is_so} if {PLACEHOLDER}.is_unknown({name}) else 0", node)
        assert isinstance(assumed, ast.IfExp)
        assumed.orelse, test = test, assumed if "NamedExpr" not in ast.dump(test) else test
    elif getattr(node, "is_met_in_time", False):
        test = _met(test)
    node.test, node.body = test, _block(node.body, leave)
    # Python allows twenty nested blocks, so an `elif` gets no `try` of its own.
    others = [each for each in node.orelse if isinstance(each, ast.If) and not node.orelse[1:]]
    node.orelse = [_if(each, leave) for each in others] or _block(node.orelse, leave)
    return node


def _after_its_header(header: ast.expr, leave: str | None) -> tuple[ast.stmt, ast.expr]:
    """The header of a loop or a `with` as a statement of its own, so that the body runs though it fails."""
    name = f"_imgkit_{header.lineno}_{header.col_offset}"
    assignment = _template(f"{name} = 0", header)
    assert isinstance(assignment, ast.Assign)
    assignment.value = header
    return _statement(assignment, leave), _expression(name, header)


def _for(node: ast.For | ast.AsyncFor, leave: str | None) -> ast.stmt:
    is_listing = isinstance(node.iter, ast.Call)
    header, items = _after_its_header(node.iter, leave)
    unpacking = ast.copy_location(ast.Assign([node.target], _expression("_imgkit_item", node)), node)
    body = _for_input(node.body, f"{PLACEHOLDER}.is_unknown(_imgkit_item)")
    node.iter = _call("items" if isinstance(node, ast.For) else "awaited_items", items, ast.Constant(is_listing))
    node.target, node.body = ast.Name("_imgkit_item", ast.Store()), _block([unpacking, *body], leave)
    return ast.copy_location(ast.If(ast.Constant(True), [header, node], []), node)


def _with(node: ast.With | ast.AsyncWith, leave: str | None) -> ast.stmt:
    first = node.items[0].context_expr
    kinds = first.args if isinstance(first, ast.Call) and "suppress" in ast.dump(first.func) else []
    body = _catching(kinds, node.body, leave)
    for item in reversed(node.items):
        header, context = _after_its_header(item.context_expr, leave)
        item.context_expr = _call("Entered", context)
        body = [header, ast.copy_location(type(node)([item], body), node)]
    return ast.copy_location(ast.If(ast.Constant(True), body, []), node)


def _inside(node: ast.stmt, leave: str | None) -> ast.stmt:
    if isinstance(node, FUNCTIONS):
        _function(node)
    elif isinstance(node, ast.ClassDef):
        for method in (each for each in node.body if isinstance(each, FUNCTIONS)):
            _function(method)
    elif isinstance(node, ast.If):
        return _if(node, leave)
    elif isinstance(node, ast.While):
        loop = _template("for __once__ in [0]:\n if 0: pass", node)
        assert isinstance(loop, ast.For)
        loop.body = [ast.If(_met(_decided(node.test)), _block(_with_an_item(_for_input(node.body, "True")), leave), [])]
        return loop
    elif isinstance(node, (ast.For, ast.AsyncFor)):
        return _for(node, leave)
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        return _with(node, leave)
    elif isinstance(node, ast.Try):
        coping = (each for each in node.handlers if not guards.only_reports(each, node))
        kinds = [_kinds(each, getattr(node, "is_for_input", "False")) for each in coping]
        reports = [guards.gives_up(each) or guards.loses_the_work(each, node) for each in node.handlers]
        node.body = _catching(kinds, node.body, leave)
        node.orelse, node.finalbody = _block(node.orelse, leave), _block(node.finalbody, leave)
        for each, is_the_end in zip(node.handlers, reports):
            told = "given_up" if is_the_end else "gone_on" * guards.does_without(each)
            report = [_template(f"{RUNTIME}.{told}()", each)] if told else []
            each.body = [*report, *_within(_expression(f"{RUNTIME}.mode('recovering')", each), each.body, leave)]
    for case in getattr(node, "cases", ()):
        case.body = _block(case.body, leave)
    return node


def _function(node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    yields = any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(node))
    guards.mark(node)
    usual.mark(node)
    for kind in list(guards.answered_as_off(node)):
        node.decorator_list.append(ast.Call(_expression(f"{RUNTIME}.turns_off", node), [_later(kind)], []))
    node.body = _block(node.body, "return" if yields or node.name == "__init__" else f"return {PLACEHOLDER}.UNKNOWN")
    signature = f"def {node.name}({', '.join(each.arg for each in node.args.args)})"
    if is_handler(node, HANDLER_OR_COMMAND) or is_handler(node, _OF_A_GROUP) or SERVING_METHOD.match(signature):
        marks = " ".join(map(ast.dump, node.decorator_list))
        node.decorator_list.append(_expression(f"{OWN_CODE}.handler({marks!r})", node))


def _within(context: ast.expr, body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    return [ast.copy_location(ast.With([ast.withitem(context)], _block(body, leave)), body[0])]


def _catching(kinds: list[ast.expr], body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    if not kinds:
        return _block(body, leave)
    context = _expression(f"{RUNTIME}.catching(lambda: ())", body[0])
    next(each for each in ast.walk(context) if isinstance(each, ast.Tuple)).elts = copy.deepcopy(kinds)
    return _within(context, body, leave)


def _kinds(handler: ast.ExceptHandler, is_for_input: str) -> ast.expr:
    """A loop over the input that only logs each item's error does no work if every item fails."""
    if guards.only_logs(handler):
        return _expression(f"() if {is_for_input} else Exception", handler)
    return handler.type or _expression("BaseException", handler)


def _for_input(body: list[ast.stmt], condition: str) -> list[ast.stmt]:
    for each in body:
        vars(each)["is_for_input"] = condition
    return body


def _decided(test: ast.expr) -> ast.expr:
    """There is no device here to ask."""
    if _ASKS_FOR_DEVICE.search(ast.dump(test)):
        return _expression(f"{PLACEHOLDER}.UNKNOWN", test)
    if _IS_REMOTE.fullmatch(ast.dump(test)):  # a place that is unknown is taken to be local
        return ast.UnaryOp(ast.Not(), _met(ast.UnaryOp(ast.Not(), _Expressions().visit(test))))
    return _Expressions().visit(test)  # type: ignore[no-any-return]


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
    return (each for each in stored if isinstance(node, (ast.Assign, ast.AnnAssign, ast.If)) and _is_plain(each))


def _template(source: str, like: ast.AST) -> ast.stmt:
    made = ast.parse(source).body[0]
    for each in ast.walk(made):
        ast.copy_location(each, like)
    return made


def _expression(source: str, like: ast.AST) -> ast.expr:
    made = _template(source, like)
    assert isinstance(made, ast.Expr)
    return made.value
