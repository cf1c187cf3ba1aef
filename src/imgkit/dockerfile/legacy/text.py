"""How imgkit 0.1 quoted and embedded text. See this package's own docstring."""

import base64
import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from imgkit.config.values import split_expansions

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffd]")


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$")


def word(value: object) -> str:
    return shlex.quote(str(value))


def words(values: Iterable[object]) -> str:
    quoted = [word(value) for value in values]
    return " ".join(quoted) if sum(map(len, quoted)) < 60 else "".join("\n  " + each for each in quoted)


def _expanding(text: str) -> str:
    return '"' + "".join(piece if expands else _escape(piece) for piece, expands in split_expansions(text)) + '"'


FILTERS = {
    "literal": lambda text: f'"{_escape(text)}"',
    "expanding": _expanding,
    "exec_form": lambda argv: json.dumps(list(argv), ensure_ascii=False),
    "word": word,
    "words": words,
    "comment": lambda _: "#",
    "json": json.dumps,
}


def write(path: str, data: bytes | str) -> str:
    data = data.encode() if isinstance(data, str) else data
    text = data.decode(errors="replace")
    ending = "\r\n" if "\r" in text and text.count("\r\n") == text.count("\n") else "\n"
    *lines, tail = text.split(ending)
    if any(len(line) > 4000 or _UNSAFE.search(line) for line in (*lines, tail)):
        commands = [f"{each} | base64 -d" for each in _printf(r"%s\n", base64.encodebytes(data).decode().split())]
    else:
        commands = list(_printf(r"%s\n" if ending == "\n" else r"%s\r\n", lines))
        commands += _printf("%s", [tail]) if tail or not lines else []
    return "\n".join(f"{command} {'>>' if number else '>'} {word(path)}" for number, command in enumerate(commands))


def _printf(form: str, lines: Sequence[str]) -> Iterator[str]:
    for group in _packed(["'" + line.replace("'", "'\\''") + "'" for line in lines], 60_000):
        yield f"printf '{form}'\n  " + "\n  ".join(group) + "\n "


def embed(path: str, data: bytes, mode: str = "") -> str:
    commands = [
        f"mkdir -p {word(posixpath.dirname(path))} && rm -f {word(path)}",
        write(path, data),
        f"sha256sum < {word(path)} | grep -q ^{hashlib.sha256(data).hexdigest()}",
    ]
    return "\n".join(commands + ([f"chmod {mode} {word(path)}"] if mode else []))


def instructions(script: str, opening: str, setup: str) -> str:
    groups = _packed(_commands(script), 100_000 - len(setup.encode()))
    return "\n".join("RUN " + " \\\n && ".join([opening, *_commands(setup), *group]) for group in groups) + "\n"


def _commands(script: str) -> list[str]:
    commands = re.split(r"\n(?! )", script)
    return [each.replace(" \n", "\n").replace("\n", " \\\n    ") for each in commands if each.strip()]


def _packed(items: Sequence[str], limit: int) -> Iterator[list[str]]:
    group: list[str] = []
    size = 0
    for item in items:
        own = len(item.encode()) + 12
        if group and size + own > limit:
            yield group
            group, size = [], 0
        group.append(item)
        size += own
    if group:
        yield group
