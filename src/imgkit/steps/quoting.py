"""Users' text as Dockerfile words, shell words and comments, so that it stays text."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterable

from imgkit.config.values import split_expansions


def literal(text: str) -> str:
    """For LABEL, ARG and WORKDIR, where Docker would expand $NAME."""
    return f'"{_escape(text)}"'


def expanding(text: str) -> str:
    """For ENV: the recipe's $NAME expands, and nothing else does."""
    return '"' + "".join(piece if expands else _escape(piece) for piece, expands in split_expansions(text)) + '"'


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("$", "\\$")


def exec_form(argv: Iterable[str]) -> str:
    return json.dumps(list(argv), ensure_ascii=False)


def word(value: object) -> str:
    return shlex.quote(str(value))


def line_word(line: str) -> str:
    """A line of a file as a shell word, in whichever quotes leave it easier to read."""
    if "'" in line and not re.search(r'["$`\\!]', line):
        return f'"{line}"'
    return "'" + line.replace("'", "'\\''") + "'"


def words(values: Iterable[object]) -> str:
    """Many go one a line, which reads better in a diff."""
    quoted = [word(value) for value in values]
    return " ".join(quoted) if sum(map(len, quoted)) < 60 else "".join("\n  " + each for each in quoted)


def comment(text: str) -> str:
    lines = textwrap.wrap(" ".join(text.split()), 108, break_on_hyphens=False)
    return "\n".join("# " + line for line in lines)


FILTERS = {each.__name__: each for each in (literal, expanding, exec_form, word, words, comment)}
