from __future__ import annotations
import bisect
import re
import textwrap
from ..support import Json, StepError
from . import anchors
from .anchors import Span, Spans
from .text import check_python, closest, decode, encode, likeness, line_ending
from .tree import Content, Tree
_MODES = ("replace", "insert_before", "insert_after")
_COMMENT = re.compile(r"(?:^|\s)(?://|/\*|#(?!\s*(?:define|include|if|elif|pragma|undef|!)))")
_CODE_LINE = re.compile(r"^[ \t]*(?=[^\s#])", re.MULTILINE)
_ALIKE = 0.75
class Edit:
    def __init__(self, spec: Json) -> None:
        self.file: str = spec["file"]
        self.within: str | None = spec.get("within")
        self.wanted: int = spec.get("count", 1)
        self.mode = next(mode for mode in _MODES if mode in spec)
        self.anchor: str = spec["find"].replace("\r\n", "\n")
        self.new: str = spec[self.mode].replace("\r\n", "\n")
        self.python = self.file.endswith((".py", ".pyi"))
    def apply(self, tree: Tree) -> tuple[Tree | None, list[str]]:
        content = tree.read(self.file)
        if content is None:
            raise StepError(f"{tree.path(self.file)} does not exist")
        text = decode(content.data)
        pending, done = self._survey(text)
        if not pending and done == self.wanted and not self._anchor_drifted(text):
            return None, [self.file]
        if len(pending) != self.wanted:
            raise StepError(self._explain(text, pending, done))
        changed = tree.fork()
        changed.write(self.file, Content(encode(self._edit(text, pending)), content.mode))
        return changed, [self.file]
    def _scope(self, text: str) -> Span:
        return anchors.scope(text, self.within) if self.within else (0, len(text))
    def _find(self, text: str, anchor: str) -> list[Span]:
        return anchors.find_python(text, anchor) if self.python else anchors.find_text(text, anchor)
    def _survey(self, text: str) -> tuple[list[Span], int]:
        low, high = self._scope(text)
        found = [span for span in self._find(text, self.anchor) if low <= span[0] and span[1] <= high]
        results = self._results(text)
        if self._find(self.new, self.anchor):
            made = Spans(results)
            found = [span for span in found if not made.hold(span)]
        if self.mode == "replace":
            return found, len(self._in_code(text, [span for span in results if low <= span[0] < high]))
        pending = self._with_nothing_beside(text, found, results)
        return pending, len(found) - len(pending)
    def _results(self, text: str) -> list[Span]:
        same_tokens = [t[:2] for t in anchors.tokens(self.new)] == [t[:2] for t in anchors.tokens(self.anchor)]
        if self.python and not same_tokens:
            return anchors.find_python(text, self.new)
        if self.mode == "replace":
            return anchors.find_text(text, self.new.strip() if self.python else self.new)
        lines = [re.escape(line.strip()) for line in self.new.split("\n") if line.strip()]
        return [match.span() for match in re.finditer(r"\s*\n\s*".join(lines), text)]
    def _in_code(self, text: str, results: list[Span]) -> list[Span]:
        if not self.python:
            return [span for span in results if not _COMMENT.search(text[_lines(text, span)[0] : span[0]])]
        is_code = re.search(r"[(=]", self.new)
        quoting = Spans((t.start + 1, t.end) for t in anchors.tokens(text) if is_code or t.kind == "comment")
        return [span for span in results if not quoting.hold(span)]
    def _anchor_drifted(self, text: str) -> bool:
        if self.mode != "replace":
            return False
        low, high = self._scope(text)
        text = _spliced(text, [(start, end, " " * (end - start)) for start, end in self._results(text)])
        return likeness(text[low:high], self.anchor) > max(_ALIKE, likeness(self.new, self.anchor))
    def _with_nothing_beside(self, text: str, found: list[Span], results: list[Span]) -> list[Span]:
        before = self.mode == "insert_before"
        edges, indents = [], []
        for start, end in results:
            top, bottom = _lines(text, (start, end))
            if not text[top:start].strip() and not text[end:bottom].partition("#")[0].strip():
                edges.append(bottom if before else top)
                indents.append(_indent(text, top))
        pending = []
        for span in found:
            first, last = _lines(text, span)
            low, high = _blank_before(text, first) if before else _blank_after(text, last)
            beside = indents[bisect.bisect_left(edges, low) : bisect.bisect_right(edges, high)]
            if not beside or (self.python and _indent(self._inserted(text, span).lstrip("\n"), 0) not in beside):
                pending.append(span)
        return pending
    def _edit(self, text: str, spans: list[Span]) -> str:
        faults = []
        for fitted in self._layouts(text, spans[0]):
            result = self._replace(text, spans, fitted) if self.mode == "replace" else self._insert(text, spans)
            try:
                if self.python:
                    check_python(result)
            except SyntaxError as error:
                faults.append(f"{self.file} would not compile afterwards: {error}")
                continue
            if not self._survey(result)[0]:
                return result
            faults.append("the edit would apply again on a second run; give 'find' more of the line")
        raise StepError(faults[0])
    def _layouts(self, text: str, span: Span) -> list[bool]:
        if not self.python or self.mode != "replace":
            return [False]
        anchor = self.anchor.strip()
        typed_with_indentation = "\n" in anchor and text[span[0] : span[1]].replace("\r\n", "\n") == anchor
        return [False, True] if typed_with_indentation else [True, False]
    def _replace(self, text: str, spans: list[Span], fitted: bool) -> str:
        ending, changes = line_ending(text), []
        for span in spans:
            new = self._indented(_indent(text, _lines(text, span)[0])) if fitted else self.new
            changes.append((*span, (new.strip() if self.python else new).replace("\n", ending)))
        return _spliced(text, changes)
    def _insert(self, text: str, spans: list[Span]) -> str:
        ending, changes = line_ending(text), []
        for span in spans:
            at = _lines(text, span)[0 if self.mode == "insert_before" else 1]
            new = self._inserted(text, span).replace("\n", ending)
            if at == len(text) and not text.endswith("\n"):
                new = ending + new[: -len(ending)]
            changes.append((at, at, new))
        return _spliced(text, changes)
    def _inserted(self, text: str, span: Span) -> str:
        first, last = _lines(text, span)
        indent = _indent(text, first)
        code = [token.value for token in anchors.tokens(text[first:last]) if token.kind != "comment"]
        below = _CODE_LINE.search(text, last)
        if self.mode == "insert_after" and below and code and code[-1] in (":", "{", "(", "["):
            indent = max(indent, below[0], key=len)
        new = self._indented(indent)
        return new if new.endswith("\n") else new + "\n"
    def _indented(self, indent: str) -> str:
        new = textwrap.dedent(self.new)
        strings = [token for token in anchors.tokens(new) if self.python and token.kind.startswith("long")]
        return re.sub(
            r"(?m)^(?=.*\S)", lambda line: "" if any(s.start < line.start() < s.end for s in strings) else indent, new
        )
    def _explain(self, text: str, pending: list[Span], done: int) -> str:
        where = f"{self.within} in {self.file}" if self.within else self.file
        if pending:
            ends = [match.start() for match in re.finditer("\n", text)]
            lines = ", ".join(str(bisect.bisect_left(ends, start) + 1) for start, _ in pending)
            return (
                f"the anchor occurs {len(pending)} time(s) in {where}, not {self.wanted}: line {lines}. "
                "Set 'count', or narrow it with 'within' or more text."
            )
        low, high = self._scope(text)
        doubt = "but so does text like the anchor" if done == self.wanted else f"not {self.wanted}"
        unsure = f" The new text occurs {done} time(s), {doubt}, so it proves nothing." if done else ""
        return (
            f"the anchor is not in {where}.{unsure} It reads:\n{textwrap.indent(self.anchor.strip(), ' ' * 9)}\n"
            + closest(text[low:high], self.anchor, text.count("\n", 0, low) + 1)
        )
def _spliced(text: str, changes: list[tuple[int, int, str]]) -> str:
    parts, done = [], 0
    for start, end, new in changes:
        parts += [text[done:start], new]
        done = end
    return "".join(parts) + text[done:]
def _lines(text: str, span: Span) -> Span:
    start = text.rfind("\n", 0, span[0]) + 1 or int(text.startswith("\ufeff"))
    return start, text.find("\n", max(span[0], span[1] - 1)) + 1 or len(text)
def _blank_before(text: str, end: int) -> Span:
    start = end
    while start and text[start - 1].isspace():
        start -= 1
    return start, end
def _blank_after(text: str, start: int) -> Span:
    end = start
    while text[end : end + 1].isspace():
        end += 1
    return start, end
def _indent(text: str, start: int) -> str:
    line = text[start : start + 400]
    return line[: len(line) - len(line.lstrip(" \t"))]
