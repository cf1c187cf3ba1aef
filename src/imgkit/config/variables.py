"""`${{ name }}`, the only template syntax in a recipe."""

import contextlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from imgkit.config.yaml_nodes import Node
from imgkit.util import limits
from imgkit.util.credentials import refuse_credential
from imgkit.util.errors import Faults, LimitError, Place, UsageError, suggest

_REFERENCE = re.compile(r"\$\{\{(?:\s*(?:(?P<name>[\w-]+)(?P<quote>\s*\|\s*quote)?|'(?P<literal>[^']*)')\s*\}\})?")

TABLE_KEYS = {
    "by": "The var whose value chooses.",
    "cases": "This var's value for each value of that one.",
    "else": "Its value for any other. Without it, a target that uses this var is refused.",
}


class NoCaseError(UsageError):
    """A table has no value to give. That is a mistake only in a target that uses the var."""


@dataclass(frozen=True)
class _Table:
    """A var whose value another var chooses."""

    by: str
    cases: dict[str, Node]
    otherwise: Node | None

    @classmethod
    def read(cls, name: str, node: Node) -> "_Table":
        what = f"var '{name}'"
        keys = node.mapping(what)
        if not keys.keys() & TABLE_KEYS.keys():
            advice = "Put text that holds ': ', or starts with {, in quotes. A table has 'by' and 'cases'."
            raise node.mismatch(what, "text or a table", advice)
        for key, child in keys.items():
            if key not in TABLE_KEYS:
                raise UsageError(f"{what} has no key '{key}'", place=child.place, advice=suggest(key, TABLE_KEYS))
        for key in ("by", "cases"):
            if key not in keys or not keys[key].value:
                raise UsageError(f"{what} needs '{key}'", place=node.place, advice=TABLE_KEYS[key])
        cases = keys["cases"].mapping(f"'cases' of {what}")
        for case, child in cases.items():
            child.text(f"case '{case}' of {what}")
        if "else" in keys:
            keys["else"].text(f"'else' of {what}")
        return cls(keys["by"].text(f"'by' of {what}"), cases, keys.get("else"))


class Variables:
    """A recipe's vars, which may refer to each other."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = nodes
        self._tables: dict[str, _Table] = {}
        self._values: dict[str, str] = {}
        # Wherever a broken var is used, the error is the same one.
        self._broken: dict[str, UsageError] = {}
        for name, node in nodes.items():
            try:
                self._tables |= {name: _Table.read(name, node)} if isinstance(node.value, dict) else {}
            except UsageError as error:
                self._broken[name] = error
        self._open: list[str] = []
        self._added = 0

    def values(self) -> dict[str, str]:
        """Every var that has a value."""
        values, faults = {}, Faults()
        for name, node in self._nodes.items():
            with faults, contextlib.suppress(NoCaseError):
                values[name] = self.value(name, node.place)
        faults.raise_any()
        return values

    def choices(self) -> dict[str, tuple[str, ...]]:
        """For each plain var that chooses others, the values that their tables list."""
        listed: dict[str, dict[str, Node]] = {}
        for table in self._tables.values():
            listed.setdefault(table.by, {}).update(table.cases)
        return {name: tuple(cases) for name, cases in listed.items() if name not in self._tables}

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
            value = self.value(found["name"], place)
            self._added += len(value)
            if self._added > limits.EXPANDED_BYTES:
                raise LimitError(f"vars expand to more than {limits.EXPANDED_BYTES:,} bytes", place=place)
            return shlex.quote(value) if found["quote"] else value

        return _REFERENCE.sub(substitute, text)

    def value(self, name: str, place: Place) -> str:
        if name in self._broken:
            raise self._broken[name].with_traceback(None)
        if name not in self._values:
            if name not in self._nodes:
                raise UsageError(f"no var is named '{name}'", place=place, advice=suggest(name, self._nodes))
            if name in self._open or len(self._open) > limits.NESTING:
                chain = " -> ".join([*self._open, name])
                raise UsageError(f"vars refer to each other without end: {chain}", place=place)
            self._open.append(name)
            try:
                node = self._choose(name) if name in self._tables else self._nodes[name]
                value = self.expand(node.text(f"var '{name}'"), node.place)
                refuse_credential(value, node.place, name)
            except UsageError as error:
                self._broken[name] = error
                raise
            finally:
                self._open.pop()
            self._values[name] = value
        return self._values[name]

    def _choose(self, name: str) -> Node:
        table = self._tables[name]
        value = self.value(table.by, self._nodes[name].place)
        if chosen := table.cases.get(value, table.otherwise):
            return chosen
        raise NoCaseError(
            f"var '{name}' has no value for {table.by} '{value}'",
            place=self._nodes[table.by].place,
            advice=f"Give it with --set {name}=VALUE or under 'vars', or set {table.by} to one of: "
            f"{', '.join(table.cases)}.",
        )
