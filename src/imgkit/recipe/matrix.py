"""A matrix: one variant, a cell, for each combination of some vars' values."""

import functools
import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated

from imgkit.config.decoding import Context, Pattern, decode_value
from imgkit.config.variables import Variables
from imgkit.config.yaml_nodes import Node
from imgkit.util import limits
from imgkit.util.errors import Faults, LimitError, Place, UsageError, suggest

EXCLUDE = "exclude"
# A nightly tag adds its date, the image's ID, what --set gave and the CPU, and a tag holds 128 characters.
_LONGEST = 64
_Axis = Annotated[str, Pattern(r"[\w-]+", "a var's name")]
_Tag = Annotated[str, Pattern(rf"\w[\w.-]{{0,{_LONGEST - 1}}}", f"a tag of up to {_LONGEST} letters, digits and . _ -")]
# For each of some axes, patterns of its values.
Filter = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Cell:
    """`name` is its variant, and `tag` tells it from the others in their repository."""

    name: str
    tag: str
    values: Mapping[str, str]


@dataclass(frozen=True)
class Matrix:
    """`variables` are the recipe's own, which `tag` may use beside the axes."""

    place: Place
    axes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    exclusions: tuple[Filter, ...] = ()
    tag: Node | None = None
    variables: Mapping[str, Node] = field(default_factory=dict)

    def extended(self, node: Node, tag: Node | None, variables: Mapping[str, Node]) -> "Matrix":
        """With what one more file says. An axis that it lists again gets the new values."""
        keys = dict(node.mapping("'matrix'"))
        excluded = keys.pop(EXCLUDE, Node(None, node.place)).items(f"'{EXCLUDE}'")
        axes = self.axes | decode_value(dict[_Axis, tuple[str, ...]], Node(keys, node.place), Context(), "'matrix'")
        if not axes or not all(axes.values()):
            advice = 'Write it like {cuda: ["12.9", "13.0"]}.'
            raise UsageError("a matrix needs vars, each with values", place=node.place, advice=advice)
        if math.prod(map(len, axes.values())) > limits.MATRIX_CELLS:
            raise LimitError(f"the matrix has more than {limits.MATRIX_CELLS:,} combinations", place=node.place)
        with_axes, faults, exclusions = Matrix(node.place, axes), Faults(), list(self.exclusions)
        for each in excluded:
            with faults:
                exclusions.append(with_axes.filter(each, f"an item of '{EXCLUDE}'"))
        faults.raise_any()
        return Matrix(node.place if node.value else self.place, axes, tuple(exclusions), tag or self.tag, variables)

    def filter(self, node: Node, what: str) -> Filter:
        """One that could match no cell is refused, since it is a typo."""
        wanted: Filter = decode_value(Filter, node, Context(), what)
        if not wanted or not all(wanted.values()):
            raise UsageError(f"{what} is empty", place=node.place, advice='Write it like {cuda: "12.*"}.')
        for axis, patterns in wanted.items():
            place = node.mapping(what)[axis].place
            if axis not in self.axes:
                raise UsageError(f"the matrix has no '{axis}'", place=place, advice=suggest(axis, self.axes))
            for pattern in patterns:
                if not any(matches(value, pattern) for value in self.axes[axis]):
                    advice = suggest(pattern, self.axes[axis])
                    raise UsageError(f"the matrix has no {axis} '{pattern}'", place=place, advice=advice)
        return wanted

    def cell(self, values: Mapping[str, str], given: Mapping[str, Node] | None = None) -> Cell:
        """`values` may have more axes than this matrix. `given` overrides the recipe's vars."""
        own = {axis: values[axis] for axis in self.axes}
        name = "-".join(map(_as_name, own.values()))
        variables = Variables({**self.variables, **(given or {}), **self.as_variables(own)})
        tag = self.tag or Node(name, self.place)
        return Cell(name, decode_value(_Tag, tag, Context(variables), "a cell's tag"), own)

    def as_variables(self, values: Mapping[str, str]) -> dict[str, Node]:
        return {axis: Node(value, self.place) for axis, value in values.items()}

    @functools.cached_property
    def cells(self) -> dict[str, Cell]:
        """By name, in the order of the axes."""
        combinations = (dict(zip(self.axes, each, strict=True)) for each in itertools.product(*self.axes.values()))
        cells = [self.cell(each) for each in combinations if not any(passes(each, one) for one in self.exclusions)]
        if not cells:
            raise UsageError(f"'{EXCLUDE}' leaves no cell", place=self.place)
        taken: dict[str, Cell] = {}
        for cell in cells:
            for name in dict.fromkeys((cell.name, cell.tag)):
                place = self.tag.place if self.tag and name != cell.name else self.place
                if name in ("default", "latest"):
                    raise UsageError(f"'{name}' is the recipe itself, and cannot name a cell", place=place)
                if (other := taken.setdefault(name, cell)) is not cell:
                    raise UsageError(
                        f"the cells with {_spelt(other)} and with {_spelt(cell)} are both named '{name}'",
                        place=place,
                        advice="List each value once, and have `tag` use every var of the matrix.",
                    )
        return {cell.name: cell for cell in cells}


def matches(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)


def has_wildcard(pattern: str) -> bool:
    return bool(re.search(r"[*?\[]", pattern))


def passes(values: Mapping[str, str], wanted: Filter) -> bool:
    return all(any(matches(values.get(axis, ""), each) for each in patterns) for axis, patterns in wanted.items())


@functools.cache
def _as_name(value: str) -> str:
    return re.sub(r"[^a-z0-9.-]+|[.-]{2,}", "_", value.lower()).strip("._-") or "none"


def _spelt(cell: Cell) -> str:
    return " ".join(f"{axis}={value}" for axis, value in cell.values.items())
