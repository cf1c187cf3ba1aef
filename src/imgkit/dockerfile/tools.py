"""imgkit's build-time tools as a Dockerfile carries them: without comments or docstrings, one module a line.

They are not compressed, since zlib's output differs between builds of Python, and are stripped with a pattern of
our own, since `tokenize` and `ast.unparse` differ between its versions.
"""

import base64
import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from imgkit.guest.support import HOME
from imgkit.util.files import GUEST

HOLD = "tools/hold"
# Under a project's images/. No recipe can have this name.
PLAIN_FOLDER = "_tools"
_HOLD_PATH = f"{HOME}/hold.py"
_FOLDER = f"{HOME}/tools"
_START = "tools/start"
_IMPORT = re.compile(r"\nfrom (\.\.?)(?:(\w+) import| import ([\w, ]+))")
_TOKEN = re.compile(
    r'''(\#.*|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'''
    r"""|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"""
    r"""|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*')"""
)
_STRING, _DOCSTRING = "\0", "\1"


@dataclass(frozen=True)
class Tool:
    """`sha256` is the hash that a Dockerfile gives: that of `source` without its comments and docstrings."""

    name: str
    sha256: str
    source: str


@functools.cache
def source(module: str) -> str:
    """`module` is a path under guest/, without .py."""
    return (GUEST / f"{module}.py").read_text(encoding="utf-8")


def strip(text: str) -> str:
    """Python 3.8 source without its comments, docstrings and blank lines."""
    parts, strings = _TOKEN.split("\n" + text), []
    for number in range(1, len(parts), 2):
        token = parts[number]
        if token[0] == "#":
            parts[number] = ""
        elif token.startswith('"""') and _starts_a_statement("".join(parts[:number])):
            parts[number] = _DOCSTRING
        else:
            parts[number] = _STRING
            strings.append(token)
    code = "".join(f"{line}\n" for line in map(str.rstrip, "".join(parts).split("\n")) if line)
    code = re.sub(rf"\n( +){_DOCSTRING}\n(?!\1)", r"\n\1pass\n", code)  # it was the whole body
    pieces = re.sub(rf"\n *{_DOCSTRING}", "", "\n" + code)[1:].split(_STRING)
    return "".join(piece + string for piece, string in zip(pieces, [*strings, ""], strict=True))


def _starts_a_statement(before: str) -> bool:
    return before.rstrip(" ").endswith("\n") and sum(map(before.count, "([{")) == sum(map(before.count, ")]}"))


@functools.cache
def packed(module: str) -> bytes:
    return strip(source(module)).encode()


def closure(tools: Iterable[str]) -> set[str]:
    """The modules that running `tools` takes: theirs, and what they import at their top level."""
    return {module for tool in tools for module in _needs(f"tools/{tool}") | _needs(_START)}


@functools.cache
def _needs(module: str) -> frozenset[str]:
    beside = "tools/" if module.startswith("tools/") else ""
    named = [
        (beside if dots == "." else "") + name.strip()
        for dots, one, several in _IMPORT.findall("\n" + packed(module).decode())
        for name in (one or several).split(",")
    ]
    return frozenset({module}).union(*map(_needs, named))


def unpack(modules: Iterable[str]) -> str:
    """Commands that put `modules` into the image, and prove their hashes."""
    commands = ['unpack() { echo "$3" | base64 -d > "$1" && sha256sum < "$1" | grep -q "^$2"; }']
    modules = sorted(modules)
    if modules != [HOLD]:
        commands.append(f"mkdir -p {_FOLDER}/imgkit_guest/tools && cd {_FOLDER}/imgkit_guest")
    if _START in modules:
        commands.append("echo 'from imgkit_guest.tools.start import main; main()' > ../__main__.py")
    for module in modules:
        path, data = _HOLD_PATH if module == HOLD else f"{module}.py", packed(module)
        commands.append(f"unpack {path} {_digest(module)} {base64.b64encode(data).decode()}")
    return "\n".join(commands)


def everything() -> list[str]:
    names = [path.stem for path in (GUEST / "tools").glob("[a-z]*.py")]
    return sorted(closure(names))


def listing(modules: Iterable[str]) -> list[Tool]:
    return [Tool(f"{module}.py", _digest(module), source(module)) for module in sorted(modules)]


def _digest(module: str) -> str:
    return hashlib.sha256(packed(module)).hexdigest()
