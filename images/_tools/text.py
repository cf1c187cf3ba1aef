from __future__ import annotations
import ast
import contextlib
import difflib
import warnings
from typing import Iterator
def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
def line_ending(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
def check_python(text: str) -> None:
    with _quiet_compiler():
        compile(encode(text), "<patched>", "exec", dont_inherit=True)
def parse_python(text: str) -> ast.Module:
    check_python(text)
    with _quiet_compiler():
        return ast.parse(encode(text))
@contextlib.contextmanager
def _quiet_compiler() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except ValueError as error:
            raise SyntaxError(str(error)) from None
def likeness(text: str, wanted: str) -> float:
    return _nearest(text.split("\n"), wanted)[0]
def closest(text: str, wanted: str, first_line: int = 1) -> str:
    lines = text.split("\n")
    _, start, end = _nearest(lines, wanted)
    return "The closest text is:\n" + numbered(lines[start:end], start + first_line)
def numbered(lines: list[str], first_line: int) -> str:
    return "\n".join(f"{number:6} | {line.rstrip()[:200]}" for number, line in enumerate(lines, first_line))
def _nearest(lines: list[str], wanted: str) -> tuple[float, int, int]:
    size = min(wanted.strip().count("\n") + 1, 12)
    sought = " ".join(" ".join(wanted.strip().split("\n")[:size]).split())[:600]
    matcher = difflib.SequenceMatcher(None, "", sought, autojunk=False)
    windows = []
    for start in range(len(lines)):
        window = " ".join(" ".join(lines[start : start + size]).split())[:600]
        matcher.set_seq1(window)
        windows.append((matcher.quick_ratio(), -start, window))
    scored = []
    for _, start, window in sorted(windows, reverse=True)[:50]:
        matcher.set_seq1(window)
        scored.append((matcher.ratio(), start))
    ratio, start = max(scored)
    return ratio, -start, size - start
