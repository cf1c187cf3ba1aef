"""Reads Kubernetes objects from YAML or JSON. Each value keeps its line, so that a wrong one can be named."""

import re
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from imgkit.config import yaml_nodes
from imgkit.config.yaml_nodes import Bounds, Node
from imgkit.util import limits
from imgkit.util.errors import Place, UsageError

STDIN = "-"
# A chart may repeat a label, and kubectl takes the last.
_BOUNDS = Bounds(limits.CLUSTER_NESTING, limits.CLUSTER_VALUES, limits.CLUSTER_BYTES, repeats_keys=True)
_NULLS, _TRUE, _FALSE = ("null", "Null", "NULL", "~"), ("true", "yes", "on"), ("false", "no", "off")
_QUANTITY = re.compile(r"\+?((?:\d{1,19}\.?\d{0,19}|\.\d{1,19})(?:[eE][-+]?\d\d?)?)([KMGTPE]i|[numkMGTPE])?", re.ASCII)
_UNITS = {unit: Decimal(1000) ** power for power, unit in enumerate(["n", "u", "m", None, *"kMGTPE"], -3)}
_UNITS |= {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)}


class Value(NamedTuple):
    """A part of an object, and the key that it is under. One that is absent or null is false, and so are its parts."""

    node: Node
    key: str = "the document"

    def __bool__(self) -> bool:
        return self.node.value is not None and (self.node.quoted or self.node.value not in _NULLS)

    def at(self, *keys: str) -> "Value":
        found = self
        for key in keys:
            children = found.node.mapping(found.key) if found else {}
            found = Value(children.get(key, Node(None, found.node.place)), f"'{key}'")
        return found

    def mapping(self) -> dict[str, "Value"]:
        return {key: self.at(key) for key in (self.node.mapping(self.key) if self else ())}

    def texts(self) -> dict[str, str]:
        return {key: each.text() for key, each in self.mapping().items()}

    def items(self) -> list["Value"]:
        if self and not isinstance(self.node.value, list):
            raise self.node.mismatch(self.key, "a list", "Start each item with '- '.")
        return [Value(each, f"an item of {self.key}") for each in (self.node.items(self.key) if self else ())]

    def text(self, default: str = "") -> str:
        if self and "\0" in self.node.text(self.key):
            raise self.error("holds a NUL")
        return self.node.text(self.key) if self else default

    def required(self, key: str) -> str:
        if not (text := self.at(key).text()):
            raise self.error(f"needs '{key}'")
        return text

    def flag(self, default: bool = False) -> bool:
        if self and self.text().lower() not in (*_TRUE, *_FALSE):
            raise self.error(f"is '{self.text()}', and neither true nor false")
        return self.text().lower() in _TRUE if self else default

    def number(self, default: int = 0) -> int:
        """A leading 0 makes it octal, as in a file's mode."""
        found = re.fullmatch(r"0o?([0-7]{1,10})|(0|[1-9]\d{0,9})", self.text(str(default)), re.ASCII)
        if not found or (found[2] and int(found[2]) >= 2**31):
            raise self.error(f"is '{self.text()}', and not a whole number from 0 to {2**31 - 1}")
        return int(found[1], 8) if found[1] else int(found[2])

    def quantity(self) -> Decimal:
        """In Kubernetes' units, where M is a million and m a thousandth. 0 if it is absent."""
        if not (found := _QUANTITY.fullmatch(self.text("0").strip())):
            raise self.error(f"is '{self.text()}', and not a quantity", "Write it like 512Mi, 2Gi or 500m.")
        return Decimal(found[1]) * _UNITS[found[2]]

    def error(self, cause: str, advice: str = "") -> UsageError:
        return UsageError(f"{self.key} {cause}", place=self.node.place, advice=advice)

    @property
    def kind(self) -> str:
        return self.at("kind").text()

    @property
    def name(self) -> str:
        return self.at("metadata", "name").text() or self.at("metadata", "generateName").text().rstrip("-")

    @property
    def namespace(self) -> str:
        return self.at("metadata", "namespace").text()


def read(file: str | Path, named_at: Place | None = None) -> list[Value]:
    """Those of every document and every List. `-` is the standard input."""
    shown = "stdin" if file == STDIN else str(file)
    if file == STDIN:
        data = sys.stdin.buffer.read(limits.CLUSTER_BYTES)
    else:
        data = yaml_nodes.source_bytes(Path(file), shown, named_at, limits.CLUSTER_BYTES)
    try:
        found = [each for document in yaml_nodes.documents(data, shown, _BOUNDS) for each in _objects(Value(document))]
    except UsageError as error:
        if re.search(rb"\{\{-? *(\.Values|\.Release|\.Chart|include |if )", data):
            error.advice = "This is a chart's template. Give the output of `helm template`."
        raise
    if not found:
        raise UsageError("there is no Kubernetes object here", place=Place(shown))
    return found


def _objects(document: Value, kind: str = "") -> Iterator[Value]:
    """The items of a NodeList or its like, as the API gives them, do not say their `kind`."""
    if isinstance(document.node.value, list):
        yield from (found for each in document.items() for found in _objects(each))
    elif isinstance(document.node.value, str) and document:
        raise document.error("is plain text, and no Kubernetes object", "Give kubectl `-o yaml` or `-o json`.")
    elif document.kind.endswith("List") or (document.at("items") and not document.kind):
        items = document.at("items").items()
        yield from (found for each in items for found in _objects(each, document.kind.removesuffix("List")))
    elif kind and not document.kind:
        place = document.node.place
        yield Value(Node({**document.node.mapping(document.key), "kind": Node(kind, place)}, place))
    elif document:
        if not re.fullmatch(r"[A-Z][A-Za-z\d]*", document.required("kind")):
            raise document.at("kind").error(f"is '{document.kind}', and no kind such as Pod or Node")
        yield document


def named(objects: list[Value], kind: str, namespace: str) -> dict[str, Value]:
    """Those of the core API that are in a namespace. What names none goes where the rest goes."""
    own = (each for each in objects if each.kind == kind and "/" not in each.at("apiVersion").text())
    return {each.name: each for each in own if not namespace or each.namespace in ("", namespace)}
