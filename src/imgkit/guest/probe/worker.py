"""Answers one request in a process of its own."""

from __future__ import annotations

import importlib
import json
import os
import sys
import types
from typing import Any

MARK = "\x1eimgkit-facts "
TABLE = "\x1etable"


def loads(text: str) -> Any:
    """What was a dataclass on the host has the same attributes here."""
    return json.loads(text, object_hook=lambda data: types.SimpleNamespace(**data[TABLE]) if TABLE in data else data)


def _plain(value: object) -> object:
    return vars(value) if hasattr(value, "__dataclass_fields__") else str(value)


def main() -> None:
    question = loads(sys.stdin.read())
    channel = os.fdopen(os.dup(1), "w")
    pid = os.getpid()
    try:
        gatherer = getattr(importlib.import_module(question["module"]), question["name"])
        if question["reads"]:
            from .live import Live

            question["args"].insert(0, Live())
        answer = json.dumps({"facts": gatherer(*question["args"], **question["kwargs"])}, default=_plain)
    except BaseException as error:  # an import may even call sys.exit
        import traceback

        traceback.print_exc()
        answer = json.dumps({"error": f"{type(error).__name__}: {error}"})
    if os.getpid() == pid:  # not a child that an import forked
        sys.stdout.flush()
        sys.stderr.flush()
        channel.write(MARK + answer + "\n")
        channel.flush()
    os._exit(0)  # threads and exit handlers of what was imported may never end
