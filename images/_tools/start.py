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
            current.append(os.fsencode(argument).decode())
    return {key.rstrip("@"): _take(own[0]) if key.endswith("@") else "\n".join(own) for key, own in lines.items()}
def _take(path: str) -> str:
    with open(path, "rb") as file:
        text = file.read().decode()
    os.remove(path)
    return text
def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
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
