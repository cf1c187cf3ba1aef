"""Decodes what an engine streams. A chunk can end anywhere, even inside a character."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

_LONGEST_LINE = 1 << 16


def objects(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """JSON objects, one a line. Anything else is passed on as output."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *whole, pending = pending.split(b"\n")
            yield from (_object(line) for line in whole if line.strip())
    if pending.strip():
        yield _object(pending)


def _object(line: bytearray) -> dict[str, Any]:
    text = line.decode(errors="replace")
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    return found if isinstance(found, dict) else {"stream": text + "\n"}


def error_of(event: dict[str, Any]) -> str:
    detail = event.get("errorDetail")
    message = detail.get("message") if isinstance(detail, dict) else None
    return str(message or event.get("error") or detail or "")


class Lines:
    """Gathers bytes into whole lines. A line that never ends is cut, so that memory stays bounded."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> str:
        """The lines that `data` completes, each with its newline."""
        data = self._pending + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_LINE:
            cut = data.rfind(b"\r") + 1 or data.rfind(b" ") + 1
            end = cut if len(data) - cut <= _LONGEST_LINE else len(data)
            self._pending = data[end:]
            return data[:end].decode(errors="replace") + "\n"
        self._pending = data[end:]
        return data[:end].decode(errors="replace")

    def flush(self) -> str:
        return self.feed(b"\n") if self._pending else ""
