from __future__ import annotations
import ast
import bisect
import re
from typing import Iterable, NamedTuple, Tuple
from ..support import StepError
from .text import parse_python
Span = Tuple[int, int]
_TOKEN = re.compile(
    r"(?P<comment>#[^\r\n]*)"
    r"|(?P<prefix>[rRbBuUfFtT]{0,2})"
    r"(?:(?P<long>\"{3}|'{3})(?P<long_body>(?:\\.|[^\\])*?)(?P=long)"
    r"|(?P<short>[\"'])(?P<short_body>(?:\\\r\n|\\.|[^\\\n])*?)(?P=short))"
    r"|\d[\w.]*|\w+|(?:\*\*|//|>>|<<|[-+*/%&|^@<>=!:])=|\*\*|//|>>|<<|->|[^\s\\]",
    re.DOTALL,
)
_CLOSER_BELOW = re.compile(r"[ \t]*(?:#.*)?\r?\n\s*[)\]}]")
class Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int
    optional: bool = False
class Spans:
    def __init__(self, spans: Iterable[Span]) -> None:
        self.spans = list(spans)
        self.starts = [start for start, _ in self.spans]
    def hold(self, span: Span) -> bool:
        at = bisect.bisect_right(self.starts, span[0])
        return at > 0 and span[1] <= self.spans[at - 1][1]
    def touch(self, span: Span) -> bool:
        at = bisect.bisect_left(self.starts, span[1])
        return at > 0 and span[0] < self.spans[at - 1][1]
def tokens(text: str) -> list[Token]:
    found: list[Token] = []
    for match in _TOKEN.finditer(text):
        start, end = match.span()
        if match["comment"]:
            found.append(Token("comment", " ".join(match[0][1:].split()), start, end, True))
        elif match["long"] or match["short"]:
            kind = ("long " if match["long"] else "short ") + match["prefix"].lower().replace("u", "")
            body = match["long_body"] if match["long"] else match["short_body"]
            body = body.replace("\r\n", "\n").replace("\\'", "'").replace('\\"', '"')
            if match["short"] and found and found[-1].kind == kind:
                first = found.pop()
                body, start = first.value + body, first.start
            found.append(Token(kind, body, start, end))
        else:
            wrapped = match[0] == "," and bool(_CLOSER_BELOW.match(text, end))
            found.append(Token("code", match[0], start, end, wrapped))
    return found
def find_text(text: str, anchor: str) -> list[Span]:
    pattern = r"\r?\n".join(map(re.escape, anchor.replace("\r\n", "\n").split("\n")))
    before = r"(?<!\w)" if re.match(r"\w", anchor[:1], re.ASCII) else ""
    after = r"(?!\w)" if re.match(r"\w", anchor[-1:], re.ASCII) else ""
    before += r"(?<!\d\.)" if anchor[:1].isdigit() else ""
    after += r"(?!\.\d)" if anchor[-1:].isdigit() else ""
    return [match.span() for match in re.finditer(before + pattern + after, text, re.ASCII)] if anchor else []
def find_python(text: str, anchor: str) -> list[Span]:
    source, wanted = tokens(text), tokens(anchor)
    spans: list[Span] = []
    for index, token in enumerate(source if wanted else []):
        if token[:2] == wanted[0][:2] and (not spans or token.start >= spans[-1][1]):
            end = _match(source, index, wanted)
            if end:
                spans.append((token.start, end))
    if spans:
        return spans
    prose = ("long",) if anchor.lstrip().startswith("#") else ("long", "comment")
    ignored = Spans((token.start, token.end) for token in source if token.kind.startswith(prose))
    inert = Spans((token.start, token.end) for token in source if token.kind != "code")
    return [span for span in find_text(text, anchor.strip()) if inert.touch(span) and not ignored.hold(span)]
def _match(source: list[Token], index: int, wanted: list[Token]) -> int | None:
    end = None
    for token in wanted:
        while index < len(source) and source[index].optional and source[index][:2] != token[:2]:
            index += 1
        if index < len(source) and source[index][:2] == token[:2]:
            end = source[index].end
            index += 1
        elif not token.optional or token.kind == "comment":
            return None
    return end
def scope(text: str, within: str) -> Span:
    try:
        nodes: list[ast.AST] = [parse_python(text)]
    except SyntaxError as error:
        raise StepError(f"cannot look for {within}: this Python cannot read the file: {error}") from None
    for part in within.split("."):
        known = [inner for node in nodes for inner in _definitions(node)]
        nodes = [node for node in known if node.name == part]
        if not nodes:
            import difflib
            near = difflib.get_close_matches(part, [node.name for node in known], n=1, cutoff=0.5)
            raise StepError(f"the file defines no {within}" + (f"; the closest is {near[0]}" if near else ""))
    numbers = [getattr(each, "lineno", 0) for node in nodes for each in ast.walk(node)]
    starts = [0] + [match.end() for match in re.finditer(r"\r\n|\r|\n", text)] + [len(text)]
    last = max(getattr(node, "end_lineno", 0) for node in nodes)
    return starts[min(filter(None, numbers)) - 1], starts[last]
def _definitions(node: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
    found = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            found.append(child)
        elif not isinstance(child, ast.expr):
            found += _definitions(child)
    return found
