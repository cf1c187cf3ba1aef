"""The paths and variables that a failing line depends on. In Python, they come from a backward slice of its file."""

import ast
import contextlib
import re
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SHORTEST_MESSAGE, _LINES_ABOVE = 8, 2
# In Perl, Ruby, JavaScript and R.
_READS_VARIABLE = re.compile(r"""(?:\bENV[{\[]|process\.env[.\[]|Sys\.getenv\()['"]?([A-Z]\w+)""")


class Inputs(NamedTuple):
    """`texts` are the constants that begin a value. `variables` are read with no default, and `optional` with one.

    With `gives_up`, the line is the program's own refusal to go on. With `reads_by_name`, it needs a variable whose
    name it works out.
    """

    texts: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    gives_up: bool = False
    reads_by_name: bool = False


def of_line(source: str, line: int) -> Inputs:
    tree = _parsed(source)
    around = _around(tree, line)
    return _sliced(tree, around, isinstance(around[-1], ast.Raise | ast.Assert)) if around else Inputs()


def of_message(source: str, message: str) -> Inputs | None:
    """Of the one statement that has the words which a program printed as it gave up. None if it is not Python."""
    if not (tree := _parsed(source)).body:
        return None
    lines = {each.lineno for each in ast.walk(tree) if isinstance(each, ast.Constant) and _is_in(message, each.value)}
    around = _around(tree, *lines) if len(lines) == 1 else []
    return _sliced(tree, around, True) if around else Inputs()


def near_message(source: str, message: str) -> Inputs:
    """In any other language, what the lines just above those words name."""
    lines = source.splitlines()
    said = (
        at for at, line in enumerate(lines) if any(_is_in(message, each) for each in re.split(r"""["'$\\]""", line))
    )
    return near_line(source, next(said, -1) + 1)


def near_line(source: str, number: int) -> Inputs:
    """A shell may have set a variable itself."""
    near = "\n".join(source.splitlines()[max(number - 1 - _LINES_ABOVE, 0) : number])
    names = tuple(re.findall(r"\$\{?(\w+)", near))
    near += "".join(f"\n{each}" for name in names for each in re.findall(rf"\b{name}=(\S+)", source))
    paths = re.findall(r"""(?:^|(?<=[\s"'=(])|(?<=:-))/(?!dev/)\w[\w./-]*""", re.sub("#!.*", "", near))
    return Inputs(tuple(paths), tuple(_READS_VARIABLE.findall(near)), names, True)


def _is_in(message: str, text: object) -> bool:
    return isinstance(text, str) and len(text.strip()) >= _SHORTEST_MESSAGE and text.strip() in message


def _parsed(source: str) -> ast.Module:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(source)
    return ast.Module([], [])


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    """Each comes after those that hold it."""
    return (each for each in ast.walk(tree) if isinstance(each, ast.stmt))


def _around(tree: ast.AST, line: int) -> list[ast.stmt]:
    return [each for each in _statements(tree) if each.lineno <= line <= (each.end_lineno or 0)]


def _sliced(tree: ast.Module, around: list[ast.stmt], gives_up: bool) -> Inputs:
    waiting = _header(around[-1])
    waiting += [each.test for each in around if isinstance(each, ast.If) and gives_up][-1:]
    modules = {each.asname or each.name.partition(".")[0] for each in ast.walk(tree) if isinstance(each, ast.alias)}
    seen, texts, variables, reads_by_name = set(modules), [], {}, False
    for node in waiting:  # it grows
        if isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            waiting += (part for each in _statements(tree) if _sets(each, node.id) for part in _value(each))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.append(node.value)
        elif name := _variable(node):
            variables[name] = _has_default(node)
            waiting += getattr(node, "args", ())[1:]
        elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or) and (name := _variable(node.values[0])):
            variables[name] = True
            waiting += node.values[1:]
        elif isinstance(node, ast.BinOp | ast.JoinedStr):
            first, *rest = node.values or [node] if isinstance(node, ast.JoinedStr) else [node.left, node.right]
            waiting += [first] * (first is not node) + [each for each in rest if not isinstance(each, ast.Constant)]
        else:
            reads_by_name |= _is_getenv(node) and not _has_default(node)
            waiting += ast.iter_child_nodes(node)
    required = tuple(name for name, has_default in variables.items() if not has_default)
    return Inputs(tuple(texts), required, tuple(variables.keys() - set(required)), gives_up, reads_by_name)


def _parts(node: ast.stmt) -> Iterator[ast.AST]:
    """Its own expressions, without those of the statements in it."""
    return (each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt | ast.excepthandler))


def _header(node: ast.stmt) -> list[ast.AST]:
    """Without what it assigns to."""
    return [each for each in _parts(node) if not isinstance(getattr(each, "ctx", None), ast.Store)]


def _value(node: ast.stmt) -> list[ast.AST]:
    if isinstance(node, _FUNCTIONS):
        return [each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value]
    return _header(node)


def _sets(node: ast.stmt, name: str) -> bool:
    """By assigning or defining it, or by a call of its method, as in config.read(path)."""
    if isinstance(node, _FUNCTIONS):
        return node.name == name
    if isinstance(node, ast.Expr):
        return getattr(getattr(getattr(node.value, "func", None), "value", None), "id", "") == name
    names = (each for part in _parts(node) for each in ast.walk(part) if isinstance(each, ast.Name))
    return any(each.id == name and isinstance(each.ctx, ast.Store) for each in names)


def _is_getenv(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(node.args) and ast.unparse(node.func).endswith(("getenv", "environ.get"))


def _has_default(node: ast.AST) -> bool:
    return any(getattr(each, "value", True) not in (None, "", "{}", "[]") for each in getattr(node, "args", ())[1:])


def _variable(node: ast.AST) -> str:
    """The name in os.getenv(NAME), os.environ.get(NAME) or os.environ[NAME]."""
    if isinstance(node, ast.Call) and _is_getenv(node):
        return str(getattr(node.args[0], "value", "")) * isinstance(node.args[0], ast.Constant)
    if isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("environ"):
        return str(getattr(node.slice, "value", "")) * isinstance(node.slice, ast.Constant)
    return ""
