"""Rewrites a module of the application so that it goes on past a statement that fails."""

from __future__ import annotations

import ast
import copy
import re
from typing import Iterator, Sequence

from ..module_source import HANDLER_OR_COMMAND, SERVING_METHOD, is_handler
from .runtime import STAND_INS

RUNTIME, CALLS, PLACEHOLDER = "__imgkit__", "__imgkit_calls__", "__imgkit_placeholder__"
_WAITS = re.compile(r"sleep|pause|wait|join|wait_for_termination|serve_forever|run_forever|run_until_disconnected")
_EXITS = re.compile(r"(Call\(.*'exit'.*\[)?Constant\([1-9](, None)?\)(\].*)?")
# Without these, what follows would look in the wrong place.
_PREPARES = re.compile(
    r"'(chdir|putenv|addsitedir|meta_path|environ)'.*Store|'(chdir|putenv|addsitedir)'|'sys'.*'path'"
)
_ASKS_FOR_DEVICE = re.compile(r"'(is_available|device_count)'")
# An expression with one of these can fail by itself, and one with any of the others cannot move into a lambda.
_MAY_FAIL = (ast.Call, ast.BoolOp, ast.IfExp, ast.Subscript)
_OF_ITS_SCOPE = re.compile(r"\b(Await|Yield|YieldFrom|NamedExpr)\(|id='(super|locals|vars|eval|exec)'|is_async=1")
_OF_INPUT = re.compile(
    r"(\w+_)?(df|data|body|payload|msg|(row|record|file|item|text|message|job|frame|image|doc|input|chunk)s?|paths|batch)"
)
_OF_A_GROUP = re.compile("group|callback")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def rewritten(tree: ast.Module) -> ast.Module:
    tree.body = _block(tree.body, None)
    return ast.fix_missing_locations(tree)


def _block(body: Sequence[ast.stmt], leave: str | None) -> list[ast.stmt]:
    """`leave` is the statement that ends the function, and None outside one."""
    return [_statement(each, leave) for each in body]


def _statement(node: ast.stmt, leave: str | None) -> ast.stmt:
    if isinstance(node, (ast.Global, ast.Nonlocal, ast.Pass, ast.Break, ast.Continue)) or _must_lead(node):
        return node
    if isinstance(node, ast.Expr) and _waits(node.value):
        return ast.copy_location(ast.Pass(), node)
    is_simple = not hasattr(node, "body") and not hasattr(node, "cases")
    calls = list(_sure_calls(node)) if is_simple else []
    methods = dict.fromkeys(name for each in calls for name in _names_of(each))
    stand_ins = [_template(f"{RUNTIME}.stand_in({each!r})", node) for each in methods if each in STAND_INS]
    # A function is entered though its arguments could not be unpacked.
    starred = (each.func for each in calls if any(map(_is_starred, ast.iter_child_nodes(each))))
    entered = (each.id for each in starred if isinstance(each, ast.Name))
    recovery: list[ast.stmt] = [_attempt(_template(f"{RUNTIME}.enter({name})", node)) for name in entered]
    recovery += (_template(f"{name} = {RUNTIME}.UNKNOWN", node) for name in dict.fromkeys(_assigned(node)))
    recovery += [_template(leave, node)] if leave and _may_end(node) else []
    prepares = is_simple and bool(_PREPARES.search(ast.dump(node)))
    wrapper = _attempt(node, prepares, *(_about(node) if is_simple else ()))
    node = _Expressions().visit(copy.deepcopy(node)) if is_simple and not prepares else _inside(node, leave)
    wrapper.body = [*stand_ins, node]
    wrapper.handlers[0].body += recovery
    return wrapper


def _attempt(node: ast.stmt, *about: object) -> ast.Try:
    """`about` are the arguments of `failed`."""
    wrapper = _template(f"try: pass\nexcept BaseException: {RUNTIME}.failed(*{about or (False,)})", node)
    assert isinstance(wrapper, ast.Try)
    wrapper.body = [node]
    return wrapper


def _names_of(call: ast.Call) -> Iterator[str]:
    """As STAND_INS has them."""
    yield getattr(call.func, "attr", "")
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    yield from (f"{name}({each.arg})" for each in call.keywords if isinstance(getattr(each.value, "value", 0), str))


def _about(node: ast.AST) -> tuple[tuple[str, ...], bool]:
    """The methods that it calls, and whether it unpacks any arguments."""
    methods = (getattr(each.func, "attr", "") for each in ast.walk(node) if isinstance(each, ast.Call))
    return tuple(filter(None, methods)), any(map(_is_starred, ast.walk(node)))


def _is_starred(node: ast.AST) -> bool:
    return isinstance(node, ast.Starred) or (isinstance(node, ast.keyword) and not node.arg)


class _Expressions(ast.NodeTransformer):
    """Lets a placeholder pass through an expression, so that the rest of its statement runs."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        prepared = _call("call", *map(self._part, (node.func, *node.args)))
        prepared.keywords = [ast.keyword(each.arg, self._part(each.value)) for each in node.keywords]
        return ast.copy_location(ast.Call(ast.copy_location(prepared, node), [], []), node)

    def _part(self, node: ast.expr) -> ast.expr:
        """A call's function or argument, which is the placeholder if it fails."""
        may_fail = any(isinstance(each, _MAY_FAIL) for each in ast.walk(node)) and not isinstance(node, ast.Starred)
        if not may_fail or _OF_ITS_SCOPE.search(ast.dump(node)):
            return self.visit(node)  # type: ignore[no-any-return]
        if isinstance(node, ast.Attribute):  # a method that is absent fails the whole call
            return ast.copy_location(ast.Attribute(self._part(node.value), node.attr, node.ctx), node)
        about, later = _expression(repr(_about(node)), node), _expression("lambda: 0", node)
        assert isinstance(later, ast.Lambda)
        later.body = self.visit(node)
        return _call("part", later, about)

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
        node.iter = node.iter if node.is_async else _call("each_of", node.iter)
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        return _call("whole", node)

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        parts = getattr(node.targets[0], "elts", ())
        if parts and not node.targets[1:] and not any(map(_is_starred, parts)):
            node.value = _call("unpacked", node.value, ast.Constant(len(parts)))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node


def _call(function: str, first: ast.expr, *more: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(_expression(f"{CALLS}.{function}", first), [first, *more], []), first)


def _sure_calls(node: ast.AST) -> Iterator[ast.Call]:
    """Those that no condition guards, the outermost first."""
    yield from [node] if isinstance(node, ast.Call) else []
    if not isinstance(node, (*_SCOPES, ast.IfExp, ast.BoolOp, ast.Raise, ast.Assert)):
        for each in ast.iter_child_nodes(node):
            yield from _sure_calls(each)


def _with_an_item(body: list[ast.stmt]) -> list[ast.stmt]:
    """A worker's loop asks its queue for an item, and works only if it got one."""
    for before, node in zip(body, body[1:]):
        if isinstance(node, ast.If) and isinstance(before, ast.Assign):
            is_none_test = isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.IsNot)
            tested = getattr(getattr(node.test, "left", None) if is_none_test else node.test, "id", None)
            if tested in set(_assigned(before)):
                is_unknown = _expression(f"{RUNTIME}.is_unknown({tested})", node)
                node.test = ast.copy_location(ast.BoolOp(ast.Or(), [is_unknown, node.test]), node)
    return body


def _after_its_header(header: ast.expr, leave: str | None) -> tuple[ast.stmt, ast.expr]:
    """The header of a loop or a `with` as a statement of its own, so that the body runs though it fails."""
    name = f"_imgkit_{header.lineno}_{header.col_offset}"
    assignment = _template(f"{name} = 0", header)
    assert isinstance(assignment, ast.Assign)
    assignment.value = header
    return _statement(assignment, leave), _expression(name, header)


def _for(node: ast.For, leave: str | None) -> ast.stmt:
    is_listing = isinstance(node.iter, ast.Call)
    header, items = _after_its_header(node.iter, leave)
    unpacking = ast.copy_location(ast.Assign([node.target], _expression("_imgkit_item", node)), node)
    body = _for_input(node.body, f"{RUNTIME}.is_unknown(_imgkit_item)")
    node.iter = _call("items", items, ast.Constant(is_listing))
    node.target, node.body = ast.Name("_imgkit_item", ast.Store()), _block([unpacking, *body], leave)
    return ast.copy_location(ast.If(ast.Constant(True), [header, node], []), node)


def _with(node: ast.With | ast.AsyncWith, leave: str | None) -> ast.stmt:
    first = node.items[0].context_expr
    kinds = first.args if isinstance(first, ast.Call) and "suppress" in ast.dump(first.func) else []
    body = _catching(kinds, node.body, leave)
    for item in reversed(node.items):
        header, item.context_expr = _after_its_header(item.context_expr, leave)
        body = [header, ast.copy_location(type(node)([item], body), node)]
    return ast.copy_location(ast.If(ast.Constant(True), body, []), node)


def _inside(node: ast.stmt, leave: str | None) -> ast.stmt:
    if isinstance(node, _FUNCTIONS):
        _function(node)
    elif isinstance(node, ast.ClassDef):
        for method in (each for each in node.body if isinstance(each, _FUNCTIONS)):
            _function(method)
    elif isinstance(node, ast.If):
        node.test, node.body, node.orelse = _decided(node.test), _block(node.body, leave), _block(node.orelse, leave)
    elif isinstance(node, ast.While):
        loop = _template("for __once__ in [0]:\n if 0: pass", node)
        assert isinstance(loop, ast.For)
        loop.body = [ast.If(_decided(node.test), _block(_with_an_item(_for_input(node.body, "True")), leave), [])]
        return loop
    elif isinstance(node, ast.For):
        return _for(node, leave)
    elif isinstance(node, (ast.With, ast.AsyncWith)):
        return _with(node, leave)
    elif isinstance(node, ast.Try):
        kinds = (
            _kinds(each, getattr(node, "is_for_input", "False")) for each in node.handlers if not _only_reports(each)
        )
        node.body = _catching(list(kinds), node.body, leave)
        node.orelse, node.finalbody = _block(node.orelse, leave), _block(node.finalbody, leave)
        for each in node.handlers:
            each.body = _within(_expression(f"{RUNTIME}.mode('recovering')", each), each.body, leave)
    return node


def _function(node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    yields = any(isinstance(each, (ast.Yield, ast.YieldFrom)) for each in ast.walk(node))
    node.body = _block(node.body, "return" if yields or node.name == "__init__" else f"return {RUNTIME}.UNKNOWN")
    signature = f"def {node.name}({', '.join(each.arg for each in node.args.args)})"
    if is_handler(node, HANDLER_OR_COMMAND) or is_handler(node, _OF_A_GROUP) or SERVING_METHOD.match(signature):
        marks = " ".join(map(ast.dump, node.decorator_list))
        node.decorator_list.append(_expression(f"{RUNTIME}.handler({marks!r})", node))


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
    calls = {getattr(each.func, "attr", "") for each in ast.walk(handler) if isinstance(each, ast.Call)}
    is_plain = all(isinstance(each, (ast.Expr, ast.AugAssign, ast.Continue)) for each in handler.body)
    if _is_broad(handler) and is_plain and calls & {"exception", "error", "print_exc"}:
        return _expression(f"() if {is_for_input} else Exception", handler)
    return handler.type or _expression("BaseException", handler)


def _for_input(body: list[ast.stmt], condition: str) -> list[ast.stmt]:
    for each in body:
        vars(each)["is_for_input"] = condition
    return body


def _decided(test: ast.expr) -> ast.expr:
    """`is` cannot be overloaded, and there is no device here to ask."""
    if _ASKS_FOR_DEVICE.search(ast.dump(test)):
        return _expression(f"{RUNTIME}.UNKNOWN", test)
    compared = (each for each in ast.walk(test) if isinstance(each, ast.Compare))
    for each in [each for each in compared if isinstance(each.ops[0], (ast.Is, ast.IsNot))]:
        each.left = ast.Call(_expression(f"{PLACEHOLDER}.known", test), [each.left], [])
    return _Expressions().visit(test)  # type: ignore[no-any-return]


def _only_reports(handler: ast.ExceptHandler) -> bool:
    """Whether it takes any error, only to raise another, to exit or to answer with 500."""
    last = handler.body[-1]
    exits = _EXITS.fullmatch(ast.dump(getattr(last, "value", None) or last, annotate_fields=False))
    return _is_broad(handler) and bool(isinstance(last, ast.Raise) or _has_status(last, (500,)) or exits)


def _is_broad(handler: ast.ExceptHandler) -> bool:
    return not handler.type or getattr(handler.type, "id", "") in ("Exception", "BaseException")


def _may_end(node: ast.stmt) -> bool:
    """What follows `if not enabled: return` may be meant never to run, unlike what follows a refusal of bad input."""
    if isinstance(node, ast.If) and not node.orelse and _tests_for_input(node.test):
        return False
    returns = (each for each in _own_scope(node) if isinstance(each, ast.Return))
    raises = (each for each in _own_scope(node) if isinstance(each, ast.Raise) and each is not node)
    is_turned_off = any(_has_status(each, (403, 404, 501, 503)) for each in raises)
    is_refusal = all(_has_status(each, (400, 415, 422, 500)) for each in returns)
    return isinstance(node, ast.Return) or is_turned_off or not is_refusal


def _tests_for_input(test: ast.expr) -> bool:
    """As in `if not rows`, `if frame.empty` and `if message is None`."""
    if isinstance(test, ast.Attribute):
        return test.attr == "empty"
    is_none = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is)
    is_not = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    tested = getattr(test, "operand", None) if is_not else getattr(test, "left", None) if is_none else None
    return bool(_OF_INPUT.fullmatch(getattr(tested, "id", "")))


def _has_status(node: ast.AST, codes: Sequence[int]) -> bool:
    return any(isinstance(each, ast.Constant) and each.value in codes for each in ast.walk(node))


def _waits(value: ast.expr) -> bool:
    function = getattr(value.value if isinstance(value, ast.Await) else value, "func", None)
    return bool(_WAITS.fullmatch(getattr(function, "attr", getattr(function, "id", ""))))


def _must_lead(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


def _own_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, _SCOPES):
        for each in ast.iter_child_nodes(node):
            yield from _own_scope(each)


def _assigned(node: ast.AST) -> Iterator[str]:
    for each in _own_scope(node):
        if isinstance(each, (*_FUNCTIONS, ast.ClassDef)):
            yield each.name
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            yield each.id
        elif isinstance(each, ast.alias) and each.name != "*":
            yield each.asname or each.name.partition(".")[0]


def _template(source: str, like: ast.AST) -> ast.stmt:
    made = ast.parse(source).body[0]
    for each in ast.walk(made):
        ast.copy_location(each, like)
    return made


def _expression(source: str, like: ast.AST) -> ast.expr:
    made = _template(source, like)
    assert isinstance(made, ast.Expr)
    return made.value
