"""Answers one request in a process of its own, with the gatherer of that name in `facts`."""

from __future__ import annotations

import importlib
import json
import os
import sys

MARK = "\x1eimgkit-facts "


def main() -> None:
    request = json.load(sys.stdin)
    channel = os.fdopen(os.dup(1), "w")
    pid = os.getpid()
    try:
        gatherer = importlib.import_module(f"{__package__}.facts.{request['kind']}")
        answer = {"facts": gatherer.gather(**request["arguments"])}
    except BaseException as error:  # an import may even call sys.exit
        import traceback

        traceback.print_exc()
        answer = {"error": f"{type(error).__name__}: {error}"}
    if os.getpid() == pid:  # not a child that an import forked
        sys.stdout.flush()
        sys.stderr.flush()
        channel.write(MARK + json.dumps(answer, default=str) + "\n")
        channel.flush()
    os._exit(0)  # threads and exit handlers of what was imported may never end
