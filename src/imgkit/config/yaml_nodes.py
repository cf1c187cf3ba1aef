"""Reads YAML into nodes that keep each scalar's text, as typed, and its line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from imgkit.util import limits
from imgkit.util.credentials import Redactor
from imgkit.util.errors import Place, UsageError

_LOOKALIKES = {
    "\u00a0": "a no-break space",
    "\u3000": "a full-width space",
    "\uff1a": "a full-width colon",
    "```": "a Markdown fence",
}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Node(NamedTuple):
    """A scalar, list or mapping; None where nothing was written. In a mapping, `place` is the key's line."""

    value: "str | list[Node] | dict[str, Node] | None"
    place: Place
    quoted: bool = False

    def mapping(self, what: str) -> "dict[str, Node]":
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.mismatch(what, "a mapping of keys to values")
        return self.value

    def items(self, what: str) -> "list[Node]":
        """A list. One scalar stands for a list of one."""
        if isinstance(self.value, dict):
            raise self.mismatch(what, "a list", "Start each item with '- '.")
        if self.value is None:
            return []
        return self.value if isinstance(self.value, list) else [self]

    def text(self, what: str) -> str:
        if self.value is None:
            raise self.mismatch(what, "text", 'For empty text, write "".')
        if not isinstance(self.value, str):
            raise self.mismatch(what, "text", "Put text that holds ': ', or starts with { or [, in quotes.")
        return self.value

    def mismatch(self, what: str, wanted: str, advice: str = "") -> UsageError:
        found = {"str": "text", "list": "a list", "dict": "a mapping"}.get(type(self.value).__name__, "empty")
        return UsageError(f"{what} must be {wanted}, but is {found}", place=self.place, advice=advice)


class Bounds(NamedTuple):
    """`values` and `size` are counted with aliases expanded. With `repeats_keys`, the last of a key counts."""

    nesting: int = limits.NESTING
    values: int = limits.EXPANDED_NODES
    size: int = limits.EXPANDED_BYTES
    repeats_keys: bool = False


def read(path: Path) -> Node:
    return parse(source_bytes(path, str(path)), str(path))


def source_bytes(path: Path, shown: str, named_at: Place | None = None, limit: int = limits.RECIPE_BYTES) -> bytes:
    """Those of a file that a person writes, such as a recipe or a Dockerfile."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot read {shown}: {error.strerror}", place=named_at) from error
    if len(data) > limit:
        raise UsageError(f"the file is larger than {limit:,} bytes", place=Place(shown))
    return data


def parse(data: bytes, file: str) -> Node:
    found = documents(data, file, Bounds())
    if not found:
        raise UsageError("the file is empty", place=Place(file))
    if found[1:]:
        raise UsageError("a second YAML document starts here; keep one a file", place=found[1].place)
    return found[0]


def documents(data: bytes, file: str, bounds: Bounds) -> list[Node]:
    """Those that are not empty."""
    try:
        return _Composer(yaml.parse(data, Loader=_Loader), file, bounds).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        cause = " ".join(filter(None, (error.problem, error.context)))
        advice = _syntax_advice(data, line)
        raise UsageError(f"not valid YAML: {Redactor()(cause)}", place=Place(file, line), advice=advice) from None
    except yaml.reader.ReaderError as error:
        raise UsageError(
            f"not text: {error.reason} at byte {error.position}",
            place=Place(file, data.count(b"\n", 0, error.position) + 1),
            advice="Save the file as UTF-8, or as UTF-16 with a byte order mark.",
        ) from None


def _syntax_advice(data: bytes, line: int) -> str:
    """The parser may notice a character that only looks like syntax one line late."""
    for number, text in list(enumerate(data.decode(errors="replace").split("\n"), 1))[max(line - 2, 0) : line]:
        for sign, name in _LOOKALIKES.items():
            if sign in text:
                return f"Line {number} has {name}, which is not YAML's syntax."
    return 'Indent with spaces, not tabs. Inside [ ] or { }, quote a value such as "${{ name }}".'


class _Composer:
    """Builds nodes from parser events, so that depth and alias expansion are bounded as they happen."""

    def __init__(self, events: Iterator[Any], file: str, bounds: Bounds) -> None:
        self._events = events
        self._bounds = bounds
        self._file = file
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._nodes = 0
        self._bytes = 0

    def documents(self) -> list[Node]:
        found = (self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        return [node for node in found if node.value is not None]

    def _node(self, event: Any, depth: int) -> Node:
        place = Place(self._file, event.start_mark.line + 1)
        if depth > self._bounds.nesting:
            raise UsageError(f"nested more than {self._bounds.nesting} deep", place=place)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise UsageError(f"*{event.anchor} names no anchor that ends above it", place=place)
            node, nodes, size = self._anchors[event.anchor]
            self._count(nodes, size, place)
            return node
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise UsageError(
                f"'{event.tag}' reads as a YAML tag", place=place, advice="Quote text that starts with '!'."
            )
        nodes_before, bytes_before = self._nodes, self._bytes
        if isinstance(event, yaml.ScalarEvent):
            self._count(1, len(event.value), place)
            node = Node(event.value if event.value or event.style else None, place, bool(event.style))
        else:
            self._count(1, 0, place)
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(children if is_list else _pair(children, self._bounds.repeats_keys), place)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._nodes - nodes_before, self._bytes - bytes_before)
        return node

    def _count(self, nodes: int, size: int, place: Place) -> None:
        self._nodes += nodes
        self._bytes += size
        if self._nodes > self._bounds.values or self._bytes > self._bounds.size:
            raise UsageError(
                f"with its aliases expanded, the file has more than {self._bounds.values:,} values "
                f"or {self._bounds.size:,} bytes",
                place=place,
            )


def _pair(children: list[Node], repeats_keys: bool) -> dict[str, Node]:
    merged: dict[str, Node] = {}
    own: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        name = key.text("a key")
        if name == "<<":
            for source in value.value if isinstance(value.value, list) else [value]:
                merged = {**source.mapping("what '<<' merges"), **merged}
        elif name in own and not repeats_keys:
            raise UsageError(
                f"'{name}' is given twice; the first is on line {own[name].place.line}",
                place=key.place,
                advice="Merge the two, or remove one.",
            )
        else:
            own[name] = value._replace(place=key.place)
    return {**merged, **own}
