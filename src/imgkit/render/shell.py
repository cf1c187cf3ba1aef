"""Shell commands that write files, and the RUN instructions that hold commands.

Here and in the templates, a script has one command a line, and an indented line continues the one above.
"""

import base64
import functools
import hashlib
import posixpath
import re
from collections.abc import Iterator, Sequence

from imgkit.render.quoting import word

# The kernel takes 128 KiB in one argument, and Docker 65,535 bytes in one line.
_RUN_BYTES = 100_000
_COMMAND_BYTES = 60_000
_LINE_CHARACTERS = 4000
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffd]")


def write(path: str, data: bytes | str) -> str:
    """Commands that make `path` hold exactly `data`: as readable lines, or as base64 where lines cannot carry it."""
    data = data.encode() if isinstance(data, str) else data
    text = data.decode(errors="replace")
    ending = "\r\n" if "\r" in text and text.count("\r\n") == text.count("\n") else "\n"
    *lines, tail = text.split(ending)
    if any(len(line) > _LINE_CHARACTERS or _UNSAFE.search(line) for line in (*lines, tail)):
        commands = [f"{each} | base64 -d" for each in _printf(r"%s\n", base64.encodebytes(data).decode().split())]
    else:
        commands = list(_printf(r"%s\n" if ending == "\n" else r"%s\r\n", lines))
        commands += _printf("%s", [tail]) if tail or not lines else []
    return "\n".join(f"{command} {'>>' if number else '>'} {word(path)}" for number, command in enumerate(commands))


def _printf(form: str, lines: Sequence[str]) -> Iterator[str]:
    quoted = ["'" + line.replace("'", "'\\''") + "'" for line in lines]
    # Whole groups of base64 lines decode on their own.
    for group in _packed(quoted, _COMMAND_BYTES):
        yield f"printf '{form}'\n  " + "\n  ".join(group) + "\n "


@functools.lru_cache(maxsize=256)
def embed(path: str, data: bytes, mode: str = "") -> str:
    """`write`, with the proof that the bytes arrived. Whatever was at `path` goes, so no link is followed."""
    commands = [
        f"mkdir -p {word(posixpath.dirname(path))} && rm -f {word(path)}",
        write(path, data),
        f"sha256sum < {word(path)} | grep -q ^{hashlib.sha256(data).hexdigest()}",
    ]
    return "\n".join(commands + ([f"chmod {mode} {word(path)}"] if mode else []))


def instructions(script: str, opening: str, flags: Sequence[str] = (), setup: str = "") -> str:
    """`script` as RUN instructions: one, unless it is too long. Each starts with `opening` and `setup`."""
    start = " \\\n    ".join(["RUN", *flags, ""]) if flags else "RUN "
    groups = _packed(_commands(script), _RUN_BYTES - len(setup.encode()))
    return "\n".join(start + " \\\n && ".join([opening, *_commands(setup), *group]) for group in groups)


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
