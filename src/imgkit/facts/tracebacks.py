"""Finds the errors in a program's output: Python's tracebacks with their causes, and single lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_TRACEBACK = "Traceback (most recent call last):"
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
_FRAME = re.compile(r' *File "([^"]*)", line (\d+)')
# Of C++, Node or Java.
_OTHER_FRAME = re.compile(
    r"frame #\d+: |Exception raised from \S+ at |<omitting python frames>|\s+at \S.*(\)|:\d+)( \{)?$"
)
_NO_SOURCE = re.compile(r" *([~^]+|\.\.\.<\d+ lines>\.\.\.|\[Previous line repeated.*)")
_RECORD = re.compile(r"\W{0,2}(\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|(INFO|DEBUG|WARN|ERROR|CRITICAL)|[IWEF]\d{4} )")
_OF_A_SHELL = re.compile(r"\S*(sh|entrypoint): (line )?\d+: ")
_NOT_SHOWN = re.compile(r"<frozen |<string>|/\.imgkit")
_LIBRARY = re.compile(r"-packages/|/lib/python3|/bin/[^/]+$")
_MESSAGE_LINES, _SHOWN_LINES = 40, 6


@dataclass
class Raised:
    """One exception. Each frame is its `File` line and its source."""

    frames: list[list[str]] = field(default_factory=list)
    message: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.message)

    @property
    def source(self) -> str:
        """The code of its last frames."""
        return "\n".join(line for frame in self.frames[-2:] for line in frame)

    @property
    def own_frame(self) -> tuple[str, int] | None:
        """The path and the line of the last frame that is no library's."""
        frames = ((found[1], int(found[2])) for each in reversed(self.frames) if (found := _FRAME.match(each[0])))
        return next((each for each in frames if each[0].startswith("/") and not _LIBRARY.search(each[0])), None)

    @property
    def shown(self) -> list[str]:
        """The last frame of the user's own code, the last of all, and the start of the message."""
        frames = [each for each in self.frames if not _NOT_SHOWN.search(each[0])]
        own = [each for each in frames[:-1] if not _LIBRARY.search(each[0].split('"')[1])]
        lines = [line for frame in (*own[-1:], *frames[-1:]) for line in frame[:2]]
        return [*lines, *[line for line in self.message if line.strip(" ]")][:_SHOWN_LINES]]


@dataclass
class Entry:
    """A plain line, or a traceback. `chain` starts with the last exception, and goes on to its causes."""

    chain: list[Raised]
    heading: str = ""

    @property
    def is_traceback(self) -> bool:
        return bool(self.chain[0].frames)

    @property
    def summary(self) -> str:
        """Its first line, with the next where that one only leads in."""
        lines = [line.strip().strip("│ ") for line in self.chain[0].message if re.search(r"\w", line)]
        said = " ".join(lines[: 1 + bool(lines and lines[0].endswith(":"))])
        return said if len(said) <= 400 else f"{said[:240]} ... {said[-155:]}"

    @property
    def shown(self) -> list[str]:
        last, *causes = self.chain
        return [
            *(line for first in causes[-1:] if first.text != last.text for line in (*first.shown, "which led to:")),
            *last.shown,
        ]


def entries(lines: Sequence[str]) -> list[Entry]:
    """In the log's order. A launcher may have put a name and a time before each line of a traceback."""
    found: list[Entry] = []
    at, is_chained = 0, False
    while at < len(lines):
        line, at = lines[at], at + 1
        if _CHAINED.search(line):
            is_chained = bool(found) and found[-1].is_traceback
        elif line.endswith(_TRACEBACK):
            raised, at = _traceback(lines, at, len(line) - len(_TRACEBACK))
            if is_chained:
                found[-1].chain.insert(0, raised)
            elif raised.message:
                found.append(Entry([raised], found[-1].summary if found and not found[-1].is_traceback else ""))
            is_chained = False
        elif re.search(r"\w", line) and not is_chained and not _OTHER_FRAME.match(line):
            found.append(Entry([Raised(message=[line])]))
    return found


def _traceback(lines: Sequence[str], start: int, indent: int) -> tuple[Raised, int]:
    """With the number of the line after it."""
    raised, end = Raised(), start
    for line in _unprefixed(lines, start, indent):
        if _TRACEBACK in line or _CHAINED.search(line) or len(raised.message) > _MESSAGE_LINES:
            break
        is_another = _OF_A_SHELL.match(line) and not re.search(r"CalledProcessError|:$", raised.text)
        if raised.message and (_RECORD.match(line) or is_another):
            break
        end += 1
        if raised.message or (line and not line.startswith(" ")):
            raised.message.append(line)
        elif _FRAME.match(line):
            raised.frames.append([line])
        elif raised.frames and line and not _NO_SOURCE.fullmatch(line):
            raised.frames[-1].append(line)
    return raised, end


def _unprefixed(lines: Sequence[str], start: int, indent: int) -> Iterator[str]:
    """A logger gives only the first line a prefix, and a launcher every line."""
    first = lines[start] if start < len(lines) else ""
    prefix = re.sub(r"\d", "0", first[:indent]).rstrip() if indent and _FRAME.match(first[indent:]) else ""
    for line in lines[start : start + 5000]:
        if not re.sub(r"\d", "0", line).startswith(prefix):
            return
        yield line[indent:] if prefix else line
