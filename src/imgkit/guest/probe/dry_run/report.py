"""What a dry run tells the process that started it."""

from __future__ import annotations

import json
import os
import traceback
from types import CodeType

from . import choices, files

MARK, CALLED = "\x1eimgkit-failure ", "\x1eimgkit-called "
HEADING = "Traceback (most recent call last):\n"

channel = -1


def tell_in_words(code: CodeType, line: int, error: str) -> None:
    """Of a fault for which nothing has raised an error."""
    tell(code, line, in_words(code, line, error), is_sure=True)


def tell_of_a_file(path: str, error: str, line: int = 1) -> None:
    tell_in_words(compile("", path, "exec"), line, error)


def in_words(code: CodeType, line: int, error: str) -> str:
    return "".join([HEADING, *traceback.format_list([(code.co_filename, line, code.co_name, None)]), error])


def tell(code: CodeType, line: int, said: str, path: str = "", is_sure: bool | None = False) -> None:
    """`is_sure` is None for what counts only on further evidence."""
    fields = [
        getattr(code, "co_qualname", code.co_name).rpartition(">.")[2],
        f"{code.co_filename}, line {line}",
        said,
        path,
        bool(path) and files.is_written(path),
        is_sure,
        choices.described(),
    ]
    send((MARK + json.dumps(fields) + "\n") * (not choices.is_in_doubt()))


def send(text: str) -> None:
    os.write(channel, text.encode())
