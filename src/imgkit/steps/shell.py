"""Shell commands that write files and run tools, and the RUN instructions that hold commands.

Here and in the templates, a script has one command a line, and an indented line continues the one above.
"""

import base64
import functools
import hashlib
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from imgkit.guest.support import HOME, RECORDS, Json
from imgkit.steps.action import Entry
from imgkit.steps.quoting import line_word, word

# The kernel takes 128 KiB in one argument, and Docker 65,535 bytes in one line.
_RUN_BYTES = 100_000
_COMMAND_BYTES = 60_000
_LINE_CHARACTERS = 4000
_ARGUMENT_BYTES = 10_000
_WIDTH = 108
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffd]")


def write(path: str, data: bytes | str) -> str:
    """Commands that make `path` hold exactly `data`: as readable lines, or as base64 where lines cannot carry it."""
    data = data.encode() if isinstance(data, str) else data
    text = data.decode(errors="replace")
    ending = "\r\n" if "\r" in text and text.count("\r\n") == text.count("\n") else "\n"
    *lines, tail = text.split(ending)
    if not all(map(_fits, (*lines, tail))):
        commands = [f"{each} | base64 -d" for each in _printf(r"%s\n", base64.encodebytes(data).decode().split())]
    else:
        commands = list(_printf(r"%s\n" if ending == "\n" else r"%s\r\n", lines))
        commands += _printf("%s", [tail]) if tail or not lines else []
    return "\n".join(f"{command} {'>>' if number else '>'} {word(path)}" for number, command in enumerate(commands))


def _fits(line: str) -> bool:
    return len(line) <= _LINE_CHARACTERS and not _UNSAFE.search(line)


def _printf(form: str, lines: Sequence[str]) -> Iterator[str]:
    # Whole groups of base64 lines decode on their own.
    for group in _packed([line_word(line) for line in lines], _COMMAND_BYTES):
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


def append(entry: Json) -> str:
    """Commands that add an entry, which is known before the build, to the manifest."""
    text = json.dumps(entry)
    pieces = re.findall(rf".{{1,{_LINE_CHARACTERS}}}?(?:(?={{\"path\")|$)|.{{{_LINE_CHARACTERS}}}", text)
    commands = [f"{each} >> {RECORDS}" for each in _printf("%s", pieces)]
    return "\n".join([f"mkdir -p {HOME}", *commands, f"echo >> {RECORDS}"])


def record(entry: Entry, files: Sequence[str] = ()) -> str:
    """Commands that add `entry` to the manifest, with the hash that each of `files` has at that moment."""
    head = json.dumps({**entry._asdict(), "outcome": "written", "files": []}).removesuffix("]}")
    commands = [f"mkdir -p {HOME} && printf %s {word(head)} >> {RECORDS}"]
    for number, path in enumerate(files):
        form = word((", " if number else "") + '{"path": %s, "sha256": "%.64s"}')
        commands += [f"sum=$(sha256sum < {word(path)})", f'printf {form} {word(json.dumps(path))} "$sum" >> {RECORDS}']
    return "\n".join([*commands, f"echo ']}}' >> {RECORDS}"])


def call(program: str, values: Mapping[str, str | Sequence[str] | None]) -> str:
    """Commands that give `values` to `program`, as `imgkit.guest.tools.start` reads them.

    Text keeps its lines, one under the other. What a command line cannot carry goes through a file.
    """
    before, rows, blocks = [], [program], []
    for key, value in values.items():
        if value is None:
            continue
        lines = value.split("\n") if isinstance(value, str) else list(value)
        text = "\n".join(lines)
        if len(text.encode()) + 20 * len(lines) > _ARGUMENT_BYTES or not all(map(_is_operand, lines)):
            before.append(write(f"{HOME}/{key}.txt", text))
            blocks.append(f"--{key}@ {HOME}/{key}.txt")
        elif (value == text and len(lines) == 1) or not lines:
            option = " ".join([f"--{key}", *map(word, lines)])
            rows[-1:] = [f"{rows[-1]} {option}"] if len(rows[-1]) + len(option) < _WIDTH else [rows[-1], option]
        elif len(lines) == 1:
            blocks.append(f"--{key} {line_word(text)}")
        else:
            # The empty word after the last line is the text's final newline.
            *above, last = map(line_word, lines)
            blocks.append("\n    ".join([f"--{key}", *above]) + (f"\n    {last}" if lines[-1] else f" {last}"))
    return "\n".join([*before, "\n  ".join(rows + blocks)])


def _is_operand(line: str) -> bool:
    return _fits(line) and not line.startswith("--")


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
