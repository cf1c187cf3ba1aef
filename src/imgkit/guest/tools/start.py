"""Runs one tool on its command line, and records the manifest entry that it returns.

    TOOL --key LINE... --other@ FILE

A value is its lines, joined by newlines, or the text of a file.
"""

from __future__ import annotations

import importlib
import json
import os
import sys

from ..support import RECORDS, StepError


def parse(arguments: list[str]) -> dict[str, str]:
    lines: dict[str, list[str]] = {}
    for argument in arguments:
        if argument.startswith("--"):
            current = lines[argument[2:]] = []
        else:
            current.append(os.fsencode(argument).decode())  # whatever the image's locale
    return {key.rstrip("@"): _take(own[0]) if key.endswith("@") else "\n".join(own) for key, own in lines.items()}


def _take(path: str) -> str:
    with open(path, "rb") as file:
        text = file.read().decode()
    os.remove(path)
    return text


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    tool = importlib.import_module(f"{__package__}.{sys.argv[1]}")
    try:
        entry = tool.run(parse(sys.argv[2:]))
    except (StepError, OSError) as error:
        print(f"imgkit: {error}", flush=True)
        sys.exit(4)
    with open(RECORDS, "a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
    detail = f" ({entry['detail']})" if entry.get("detail") else ""
    print(f"imgkit: {entry['kind']} {entry['name']}: {entry['outcome']}{detail}")
