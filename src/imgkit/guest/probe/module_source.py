"""What one module's source imports, defines and runs. Nothing is imported."""

from __future__ import annotations

import ast
import posixpath
import re
from typing import Iterator, NamedTuple, Sequence

from . import import_time
from .view import View

# When a statement runs, from the surest on: at every import; in a function that a request or the main program is sure
# to call; in any other function; and under a condition, or where a failure is caught.
ALWAYS, CALLED, MAYBE, GUARDED = range(4)

_MAKES_NAMES = re.compile(
    r"__getattr__|globals\(|locals\(|vars\(|exec\(|setattr\(|sys\.modules|_convert_\(|global_enum"
)
_ARRANGES = re.compile(r"__path__|sys\.modules|meta_path|declare_namespace")
_EXTENDS = re.compile(r"sys\.path(\.(insert|append|extend)|\[.*\] *=| *\+?=)|meta_path|addsitedir|chdir\(")
_HANDLER = re.compile(r"get|post|put|patch|delete|route|api_route|websocket|on_event|api")
# A server may import tasks and subcommands that only another image runs.
HANDLER_OR_COMMAND = re.compile(
    _HANDLER.pattern + "|api_view|(shared_|periodic_|db_)?task|actor|subscriber|scheduled_job|command"
)
# Of gRPC's servicers, and of the handlers of http.server, Tornado, Flask-RESTful, Falcon, MQTT and watchdog.
SERVING_METHOD = re.compile(
    r"def (?:\w+\(self, \w+(?::[^,]+)?, context\b|do_(?:GET|POST|PUT)\(|post\(self\)"
    r"|on_(?:post|message|created|closed)\()"
)
_CATCHES_IMPORTS = re.compile(r"ImportError|ModuleNotFoundError|'Exception'|BaseException|OSError|FileNotFoundError")
_ASKS_IF_IT_IS_ON = re.compile(r"(?i)'find_spec'|'getenv'|'environ'|enable|_dsn'")
_RUNS_PROGRAM = ("run", "Popen", "call", "check_call", "check_output")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Import(NamedTuple):
    """`names` are those of `from module import ...`."""

    module: str
    names: tuple[str, ...]
    when: int
    line: int


class Use(NamedTuple):
    """A program that it runs, or an attribute of an imported module, such as numpy.float_."""

    name: str
    when: int
    line: int


class Source(NamedTuple):
    """`stars` are the modules of which it takes every name. With `makes_names`, it may have more than it `defines`.

    With `arranges`, its submodules need not be files. With `extends_path`, it may change where others are found.
    `error` is for a file that does not compile.
    """

    imports: Sequence[Import] = ()
    defines: frozenset[str] = frozenset()
    stars: Sequence[str] = ()
    makes_names: bool = True
    arranges: bool = True
    extends_path: bool = False
    programs: Sequence[Use] = ()
    attributes: Sequence[Use] = ()
    error: str = ""


def read(view: View, path: str, module: str, in_functions: bool = False) -> Source:
    """`module` is its name, or __main__. Only `in_functions` looks past the top level, which takes longer."""
    return view.once(_read, path, module, in_functions)


def _read(view: View, path: str, module: str, in_functions: bool) -> Source:
    if not path.endswith(".py") and module != "__main__":
        return Source()
    try:
        tree = import_time.parse(view, path)
    except SyntaxError as error:
        return Source(error=f"line {error.lineno}: {error.msg}")
    return of_tree(tree, view.files.text(path), module, posixpath.basename(path) == "__init__.py", in_functions)


def of_tree(tree: ast.Module | None, text: str, module: str, is_package: bool, in_functions: bool) -> Source:
    try:
        if not tree:
            return Source()
        reader = _Reader(module, is_package, in_functions)
        reader.read(tree)
        declared = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s+global (.*)", text)))
        defines = frozenset([*_defined(tree.body, module if is_package else ""), *declared])
    except RecursionError:
        return Source()
    stars = [each.module for each in reader.imports if each.names == ("*",)]
    # A package's functions may change the path, but few of them run at its import.
    extends = bool(_EXTENDS.search(text if in_functions or is_package else re.sub(r"(?m)^ {5,}.*", "", text)))
    flags = (bool(_MAKES_NAMES.search(text)), bool(_ARRANGES.search(text)), extends)
    return Source(reader.imports, defines, stars, *flags, reader.programs, reader.attributes)


class _Reader:
    def __init__(self, module: str, is_package: bool, in_functions: bool) -> None:
        self._module, self._is_package, self._in_functions = module, is_package, in_functions
        self.imports: list[Import] = []
        self.programs: list[Use] = []
        self.attributes: list[Use] = []
        self._aliases: dict[str, str] = {}
        self._functions: dict[str, list[ast.FunctionDef | ast.AsyncFunctionDef]] = {}
        self._called: list[str] = []

    def read(self, tree: ast.Module) -> None:
        self._block(tree.body, ALWAYS)
        for name in self._called:  # it grows
            for function in self._functions.pop(name, ()):
                self._block(function.body, CALLED)
        for function in [each for listed in self._functions.values() for each in listed]:
            self._block(function.body, MAYBE)

    def _block(self, body: Sequence[ast.stmt], when: int) -> None:
        for node in body:
            self._statement(node, when)
            # What follows `if not enabled: return` may be meant never to run.
            if when != ALWAYS and isinstance(node, ast.If) and any(isinstance(n, ast.Return) for n in ast.walk(node)):
                when = GUARDED if _ASKS_IF_IT_IS_ON.search(ast.dump(node.test)) else max(when, MAYBE)

    def _statement(self, node: ast.stmt, when: int) -> None:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            self._import(node, when)
        elif isinstance(node, _FUNCTIONS):
            self._function(node, when)
        elif isinstance(node, ast.ClassDef):
            self._block(node.body, when)
        elif isinstance(node, ast.If):
            is_main = _is_main(node.test)
            self._block(node.body, when if is_main and self._module == "__main__" else GUARDED)
            self._block(node.orelse, when if is_main and self._module != "__main__" else GUARDED)
        elif isinstance(node, ast.Try):
            self._block([*node.body, *node.orelse], GUARDED if _catches(node) else when)
            self._block([each for handler in node.handlers for each in handler.body], GUARDED)
            self._block(node.finalbody, when)
        elif isinstance(node, (ast.With, ast.AsyncWith)):
            # At the top of a module, a `with` around imports is there to catch or to defer them.
            self._block(node.body, GUARDED if when == ALWAYS or "suppress" in ast.dump(node.items[0]) else when)
        elif hasattr(node, "body") or hasattr(node, "cases"):
            self._block(getattr(node, "body", []), GUARDED)
        elif self._in_functions and when != GUARDED:
            self._uses(node, when)

    def _import(self, node: ast.Import | ast.ImportFrom, when: int) -> None:
        if isinstance(node, ast.Import):
            self.imports += (Import(each.name, (), when, node.lineno) for each in node.names)
            self._aliases.update({each.asname or each.name: each.name for each in node.names})
        elif not node.level or self._module != "__main__":
            origin = import_time.origin(node, self._module, self._is_package)
            self.imports.append(Import(origin, tuple(each.name for each in node.names), when, node.lineno))

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, when: int) -> None:
        if self._in_functions and when == ALWAYS:
            self._functions.setdefault(node.name, []).append(node)
            self._called += [node.name] * is_handler(node)

    def _uses(self, statement: ast.stmt, when: int) -> None:
        waiting: list[ast.AST] = [statement]
        for node in waiting:
            if not isinstance(node, (ast.Lambda, ast.IfExp, ast.BoolOp)):
                waiting += ast.iter_child_nodes(node)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                if holder := self._aliases.get(getattr(node.value, "id", "")):
                    self.attributes.append(Use(f"{holder}.{node.attr}", when, node.lineno))
            elif isinstance(node, ast.Call):
                self._called += [node.func.id] if isinstance(node.func, ast.Name) and when <= CALLED else []
                self.programs += [Use(name, when, node.lineno) for name in _program_of(node)]


def is_handler(node: ast.FunctionDef | ast.AsyncFunctionDef, kinds: re.Pattern[str] = _HANDLER) -> bool:
    """Whether a framework calls it, by its decorators."""
    marks = (getattr(each, "func", each) for each in node.decorator_list)
    return any(kinds.fullmatch(getattr(each, "attr", getattr(each, "id", ""))) for each in marks)


def _program_of(call: ast.Call) -> Iterator[str]:
    """Of subprocess.run(["ffmpeg", ...]) and its like."""
    function, first = call.func, next(iter(call.args), None)
    holder = getattr(function.value, "id", "") if isinstance(function, ast.Attribute) else ""
    is_run = holder == "subprocess" and getattr(function, "attr", "") in _RUNS_PROGRAM
    if is_run and isinstance(first, (ast.List, ast.Tuple)) and first.elts:
        name = getattr(first.elts[0], "value", None)
        if isinstance(name, str) and not any(each.arg in ("env", "cwd", "executable") for each in call.keywords):
            yield name


def _is_main(test: ast.expr) -> bool:
    is_equal = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq)
    return is_equal and "'__name__'" in ast.dump(test) and "'__main__'" in ast.dump(test)


def _catches(node: ast.Try) -> bool:
    handlers = (each for each in node.handlers if not each.type or _CATCHES_IMPORTS.search(ast.dump(each.type)))
    return any(not isinstance(each.body[-1], ast.Raise) or _has_way_out(each) for each in handlers)


def _has_way_out(handler: ast.ExceptHandler) -> bool:
    return any(isinstance(each, (ast.Return, ast.Continue, ast.Break)) for each in ast.walk(handler))


def _defined(body: Sequence[ast.AST], package: str) -> Iterator[str]:
    """The names that it may bind when it is imported. A package's import of its own submodule is not among them."""
    waiting = list(body)
    for node in waiting:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Name):
            yield from [node.id] * isinstance(node.ctx, ast.Store)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            origin = (node.module, node.level) if isinstance(node, ast.ImportFrom) else None
            is_own = bool(package) and origin in ((None, 1), (package, 0))
            names = (each.asname or each.name.partition(".")[0] for each in node.names if each.asname or not is_own)
            yield from names
        elif isinstance(node, ast.If) and _is_main(node.test):
            waiting += node.orelse
        elif not isinstance(node, (ast.Call, ast.Dict, ast.Constant)):
            waiting += ast.iter_child_nodes(node)
