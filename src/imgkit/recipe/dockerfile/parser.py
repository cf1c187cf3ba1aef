"""Splits a Dockerfile into stages, instructions and words, as the builder does. Each instruction keeps its text."""

import codecs
import contextlib
import fnmatch
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from imgkit.config.yaml_nodes import source_bytes
from imgkit.util.errors import Place, UsageError

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(\}|:?[-+?]|##?|%%?|//?))")
_DIRECTIVE = re.compile(r"\s*#\s*(syntax|escape|check)\s*=\s*(.+?)\s*", re.IGNORECASE)
_FLAG = re.compile(r"""--(\w[\w-]*)(?:=((?:"[^"]*"|'[^']*'|\S)*))?(?:\s+|$)""")
_HEREDOC = re.compile(r"""\d*<<(-?)\s*["']?([^<"']+)["']?""")
_NO_CODE, _CONTINUED = re.compile(r"\s*(?:#.*)?"), re.compile(r"\\\s*$")
# A word keeps its quotes and escapes. A quote that is never closed takes the rest.
_WORD = re.compile(r"""(?:'[^']*'?|"(?:\\.?|[^"\\])*"?|\\.?|[^\s'"\\])+""", re.DOTALL)


def expand(word: str, value_of: Callable[[str], str | None]) -> str:
    """`value_of` gives None for a variable that is not set."""
    return _read(word, 0, "", value_of)[0]


def _read(word: str, at: int, until: str, value_of: Callable[[str], str | None]) -> tuple[str, int]:
    text, quote = "", ""
    while at < len(word) and (quote or word[at] not in until):
        char = word[at]
        if quote != "'" and (found := _VARIABLE.match(word, at)):
            value, at = _variable(word, found, value_of)
            text += value
            continue
        if char == quote or (char in "'\"" and not quote):
            quote = "" if quote else char
        elif char == "\\" and (not quote or (quote == '"' and word[at + 1 : at + 2] in '"$\\')):
            at += 1
            text += word[at : at + 1]
        else:
            text += char
        at += 1
    return text, at + 1


def _variable(word: str, found: re.Match[str], value_of: Callable[[str], str | None]) -> tuple[str, int]:
    given, operator = value_of(found[1] or found[2]), found[3] or "}"
    value = given or ""
    if operator == "}":
        return value, found.end()
    operand, end = _read(word, found.end(), "/}" if "/" in operator else "}", value_of)
    is_set = bool(given) if ":" in operator else given is not None
    if operator[-1] in "-?":
        return (value if is_set or operator[-1] == "?" else operand), end
    if operator[-1] == "+":
        return (operand if is_set else ""), end
    if operator[0] == "/":
        new, end = _read(word, end, "}", value_of) if word[end - 1 : end] == "/" else ("", end)
        old = re.escape(operand).replace(r"\*", ".*").replace(r"\?", ".")
        return re.sub(old, lambda _: new, value, count=2 - len(operator)), end
    sizes = sorted(range(len(value) + 1), reverse=len(operator) == 2)
    if operator[0] == "#":
        return next((value[size:] for size in sizes if fnmatch.fnmatchcase(value[:size], operand)), value), end
    cuts = (len(value) - size for size in sizes)
    return next((value[:cut] for cut in cuts if fnmatch.fnmatchcase(value[cut:], operand)), value), end


class Flag(NamedTuple):
    name: str
    value: str

    def __str__(self) -> str:
        return f"--{self.name}={self.value}" if self.value else f"--{self.name}"

    @property
    def options(self) -> dict[str, str]:
        """Those of a --mount."""
        fields = (field.partition("=") for field in re.sub("[\"']", "", self.value).split(","))
        return {name.lower(): value for name, _, value in fields}


@dataclass(frozen=True)
class Statement:
    """One instruction. `above` has the comments before it, `lines` its own text, and `heredocs` what follows that."""

    keyword: str
    flags: tuple[Flag, ...]
    rest: str
    place: Place
    above: tuple[str, ...]
    lines: tuple[str, ...]
    heredocs: tuple[str, ...]

    @property
    def words(self) -> list[str]:
        """With their quotes and variables, unless they are written as a JSON list."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(listed := json.loads(self.rest), list):
                return list(map(str, listed))
        return _WORD.findall(self.rest)

    @property
    def assignments(self) -> list[tuple[str, str | None]]:
        """Those of an ARG, an ENV or a LABEL."""
        words = self.words
        if self.keyword != "ARG" and words and "=" not in words[0]:
            return [(words[0], " ".join(words[1:]))]
        return [(name, value if sign else None) for name, sign, value in (word.partition("=") for word in words)]

    @property
    def effect(self) -> "Statement":
        """For an ONBUILD, the instruction that it leaves to the stage which continues this one."""
        if self.keyword != "ONBUILD":
            return self
        keyword, *value = self.rest.split(maxsplit=1) or [""]
        flags, rest = _flags("".join(value))
        return replace(self, keyword=keyword.upper(), flags=flags, rest=rest)

    def flag(self, name: str) -> str:
        return next((flag.value.strip("\"'") for flag in self.flags if flag.name == name), "")

    @property
    def mounts(self) -> list[dict[str, str]]:
        return [flag.options for flag in self.flags if flag.name == "mount"]

    @property
    def froms(self) -> list[str]:
        """The images and stages that it copies from or mounts."""
        return list(filter(None, [self.flag("from"), *(mount.get("from") for mount in self.mounts)]))


class Block(NamedTuple):
    """A stage, whose first statement is its FROM."""

    name: str
    statements: tuple[Statement, ...]

    @property
    def effects(self) -> list[Statement]:
        """In the order in which they run, for a stage that continues it."""
        return [each.effect for each in sorted(self.statements, key=lambda each: each.keyword == "ONBUILD")]


class Parsed(NamedTuple):
    """`head` is what stands above the first FROM."""

    syntax: str
    head: tuple[Statement, ...]
    blocks: tuple[Block, ...]


def read(path: Path, shown: str, named_at: Place | None = None) -> Parsed:
    data = source_bytes(path, shown, named_at)
    text = data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    if found := re.search("[\0\udc80-\udcff]", text):
        place = Place(shown, text.count("\n", 0, found.start()) + 1)
        raise UsageError("this is not UTF-8 text", place=place, advice="Save the file as UTF-8.")
    return parse(text, shown)


def parse(text: str, file: str) -> Parsed:
    lines, directives = re.split(r"\r?\n", text), {}
    # Docker lets a file end in a continued line, which would take in what imgkit writes below it.
    for number in reversed([number for number, line in enumerate(lines) if not _NO_CODE.fullmatch(line)]):
        while _CONTINUED.search(lines[number]):
            lines[number] = _CONTINUED.sub("", lines[number])
        if lines[number].strip():
            break
    start = 0
    while start < len(lines) and (found := _DIRECTIVE.fullmatch(lines[start])):
        directives[found[1].lower()] = found[2]
        start += 1
    if directives.get("escape", "\\") != "\\":
        advice = "That is for Windows images. Remove the line, and continue lines with \\."
        raise UsageError("imgkit cannot add to a Dockerfile with another `escape`", place=Place(file), advice=advice)
    groups: list[list[Statement]] = [[]]
    for statement in _statements(lines, start, file):
        groups += [[]] if statement.keyword == "FROM" else []
        groups[-1].append(statement)
    if len(groups) == 1:
        raise UsageError("it has no FROM, so it is no Dockerfile", place=Place(file))
    blocks = (Block(_name(group[0], number), tuple(group)) for number, group in enumerate(groups[1:]))
    return Parsed(directives.get("syntax", ""), tuple(groups[0]), tuple(blocks))


def _name(start: Statement, number: int) -> str:
    words = start.words
    if len(words) == 1:
        return f"stage-{number}"
    if len(words) != 3 or words[1].upper() != "AS" or not re.fullmatch(r"[a-z][\w.-]*", words[2].lower()):
        raise UsageError("FROM takes an image, and after it AS and a stage's name", place=start.place)
    return words[2].lower()


def _statements(lines: list[str], start: int, file: str) -> Iterator[Statement]:
    """Comments and blank lines may stand inside a continued instruction, and do not end it."""
    own: list[int] = []
    for number, line in enumerate(lines):
        if number < start or _NO_CODE.fullmatch(line):
            continue
        own.append(number)
        if _CONTINUED.search(line):
            continue
        first, end = own[0], number + 1
        keyword, *value = "".join(_CONTINUED.sub("", lines[at]) for at in own).split(maxsplit=1) or [""]
        keyword, (flags, rest) = keyword.upper(), _flags("".join(value).strip())
        last = _after_heredocs(lines, end, rest) if keyword in ("RUN", "COPY", "ADD", "ONBUILD") else end
        above, text, heredocs = (tuple(lines[at:to]) for at, to in ((start, first), (first, end), (end, last)))
        yield Statement(keyword, flags, rest, Place(file, first + 1), above, text, heredocs)
        start, own = last, []


def _flags(value: str) -> tuple[tuple[Flag, ...], str]:
    flags, at = [], 0
    while found := _FLAG.match(value, at):
        flags.append(Flag(found[1], found[2] or ""))
        at = found.end()
    return tuple(flags), value[at:]


def _after_heredocs(lines: list[str], end: int, rest: str) -> int:
    """One that nothing ends is left for the engine to refuse."""
    words = _WORD.findall(re.sub(r"<<(-?)\s+", r"<<\1", rest)) if "<<" in rest else []
    for found in filter(None, map(_HEREDOC.fullmatch, words)):
        ends = (at + 1 for at in range(end, len(lines)) if lines[at].lstrip("\t" if found[1] else "") == found[2])
        end = next(ends, end)
    return end
