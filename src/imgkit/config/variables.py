"""`${{ name }}`, the only template syntax in a recipe."""

import re
import shlex
from collections.abc import Mapping

from imgkit.base import limits
from imgkit.base.credentials import refuse_credential
from imgkit.base.errors import Place, UsageError, suggest
from imgkit.config.nodes import Node

_REFERENCE = re.compile(r"\$\{\{(?:\s*(?:(?P<name>[\w-]+)(?P<quote>\s*\|\s*quote)?|'(?P<literal>[^']*)')\s*\}\})?")


class Variables:
    """A recipe's vars, which may refer to each other."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._values: dict[str, str] = {}
        self._open: list[str] = []
        self._added = 0

    def values(self) -> dict[str, str]:
        return {name: self._value(name, node.place) for name, node in self._nodes.items()}

    def expand(self, text: str, place: Place) -> str:
        def substitute(found: re.Match[str]) -> str:
            if found["literal"] is not None:
                return found["literal"]
            if not found["name"]:
                raise UsageError(
                    "'${{' must be followed by a var's name and '}}'",
                    place=place,
                    advice="Write ${{ name }} or ${{ name | quote }}; ${{ '${{' }} gives the characters.",
                )
            value = self._value(found["name"], place)
            self._added += len(value)
            if self._added > limits.EXPANDED_BYTES:
                raise UsageError(f"vars expand to more than {limits.EXPANDED_BYTES:,} bytes", place=place)
            return shlex.quote(value) if found["quote"] else value

        return _REFERENCE.sub(substitute, text)

    def _value(self, name: str, place: Place) -> str:
        if name not in self._values:
            if name not in self._nodes:
                raise UsageError(f"no var is named '{name}'", place=place, advice=suggest(name, self._nodes))
            if name in self._open or len(self._open) > limits.NESTING:
                chain = " -> ".join([*self._open, name])
                raise UsageError(f"vars refer to each other without end: {chain}", place=place)
            node = self._nodes[name]
            self._open.append(name)
            self._values[name] = self.expand(node.text(f"var '{name}'"), node.place)
            self._open.pop()
            refuse_credential(self._values[name], node.place, name)
        return self._values[name]
