"""A JSON value, written in a recipe as YAML."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar

from imgkit.config.decoding import Context, Text, decode_value
from imgkit.config.yaml_nodes import Node

_LITERAL = re.compile(r"true|false|null|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_SPELLINGS = {"True": "true", "False": "false", "~": "null"}


@dataclass(frozen=True)
class Json:
    """What has no quotes, and reads as a number, a boolean or null, is one. All else is text, even `no` and `007`."""

    schema: ClassVar[dict[str, Any]] = {}
    text: str

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "Json":
        return cls(json.dumps(_data(node, context, what)))

    @property
    def data(self) -> Any:
        return json.loads(self.text)


def _data(node: Node, context: Context, what: str) -> Any:
    if node.value is None:
        return None
    if isinstance(node.value, dict):
        return {name: _data(child, context, what) for name, child in node.value.items()}
    if isinstance(node.value, list):
        return [_data(child, context, what) for child in node.value]
    text = decode_value(Text, node, context, what)
    if node.quoted or not _LITERAL.fullmatch(literal := _SPELLINGS.get(text, text)):
        return text
    value = json.loads(literal)
    return text if value in (math.inf, -math.inf) else value
