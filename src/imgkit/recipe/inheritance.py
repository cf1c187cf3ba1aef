"""Reads a recipe file with those that it extends, and merges their settings for a variant."""

import functools
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from imgkit.config import values, yaml_nodes
from imgkit.config.decoding import Context, decode, decode_value, keys_of, refuse_unknown
from imgkit.config.project import Project
from imgkit.config.yaml_nodes import Node
from imgkit.recipe import lookup
from imgkit.recipe.keys import FORMAT, STRUCTURE, Drop, Settings
from imgkit.recipe.matrix import Cell, Matrix, has_wildcard, matches
from imgkit.recipe.model import DEFAULT
from imgkit.util.errors import Faults, UsageError, suggest

_MERGED = ("vars", "env", "labels", "args", "secrets")


class Variant(NamedTuple):
    name: str
    cell: Cell | None = None

    def answers_to(self, pattern: str) -> bool:
        return matches(self.name, pattern) or bool(self.cell and matches(self.cell.tag, pattern))


@dataclass(frozen=True)
class Layer:
    """One file. `variants`, `variables` and `matrix` include what it inherits; `overrides` is its own `variants` key.

    `fixed` is the variant that `extends: NAME:VARIANT` chose in it.
    """

    path: Path
    top: Node
    keys: dict[str, Node]
    drop: Drop
    overrides: dict[str, dict[str, Node]]
    variants: dict[str, Variant]
    variables: dict[str, Node]
    matrix: Matrix | None
    fixed: Variant | None = None
    _matched: dict[str, list[Variant]] = field(default_factory=dict, repr=False)

    def child(self, name: str) -> Node:
        return self.keys.get(name, Node(None, self.top.place))

    def matching(self, pattern: str) -> list[Variant]:
        if pattern in self.variants:
            return [self.variants[pattern]]
        if pattern not in self._matched:
            self._matched[pattern] = [each for each in self.variants.values() if each.answers_to(pattern)]
        return self._matched[pattern]

    def advice(self, pattern: str) -> str:
        return suggest(pattern, {*self.variants, *(each.cell.tag for each in self.variants.values() if each.cell)})

    def view(self, variant: Variant) -> Variant:
        """What a variant of the recipe that extends this file is to it."""
        if self.fixed:
            return self.fixed
        if variant.cell and self.matrix:
            cell = self.matrix.cell(variant.cell.values)
            return Variant(cell.name, cell)
        return self.variants.get(variant.name, Variant(DEFAULT))

    def overridden(self, variant: Variant) -> dict[str, Node]:
        """A pattern under `variants` is for cells only."""
        own = [
            keys
            for name, keys in self.overrides.items()
            if (variant.answers_to(name) if variant.cell else name == variant.name)
        ]
        return functools.reduce(_merge, own, {})

    def settings(self, variant: Variant) -> dict[str, Node]:
        own = {name: node for name, node in self.keys.items() if name not in STRUCTURE}
        merged = _merge(own, self.overridden(variant))
        if variant.cell and self.matrix:
            return _merge(merged, {"vars": Node(self.matrix.as_variables(variant.cell.values), self.matrix.place)})
        return merged


@dataclass(frozen=True)
class RecipeSource:
    """A recipe as written: the files that it extends, the deepest first, then its own.

    `faults` are those that do not keep the rest from being read. They are told with the rest's.
    """

    name: str
    layers: tuple[Layer, ...]
    project: Project
    faults: tuple[UsageError, ...] = ()
    # By a layer's number, the groups and names that its `drop` may give. One variant finds them for all.
    droppable: dict[int, set[tuple[str, str]]] = field(default_factory=dict, repr=False)

    @property
    def path(self) -> Path:
        return self.layers[-1].path

    @functools.cached_property
    def variants(self) -> tuple[str, ...]:
        return tuple(self.layers[-1].variants)

    def below(self, number: int) -> "RecipeSource":
        """The recipe that the layer of that number extends, with all its variants."""
        return RecipeSource(
            self.name, (*self.layers[: number - 1], replace(self.layers[number - 1], fixed=None)), self.project
        )

    def views(self, variant: Variant) -> list[tuple[Layer, Variant]]:
        """Each layer, with what `variant` is to it."""
        views = [(self.layers[-1], variant)]
        for layer in reversed(self.layers[:-1]):
            views.append((layer, layer.view(views[-1][1])))
        return views[::-1]

    def settings(self, variant: Variant) -> dict[str, Node]:
        """The settings in force, but for `env` and `hold`, which are read layer by layer."""
        merged: dict[str, Node] = {}
        first_cell: dict[str, Node] = {}
        keeps_base = False
        for layer, view in self.views(variant):
            own, names_base = layer.settings(view), "base" in layer.overridden(view)
            # The parent's variant is more specific than the child's top level: a rehearsal keeps its base.
            if kept := keeps_base and not names_base:
                own.pop("base", None)
            keeps_base = (keeps_base or names_base) and not layer.fixed
            merged = _merge(merged, own) | ({"base": merged["base"]} if kept else {})
            if layer.matrix:
                first_cell |= layer.matrix.as_variables(next(iter(layer.matrix.cells.values())).values)
        # A variant that is no cell needs values for the matrix's vars too.
        merged = _merge({"vars": Node(first_cell, self.layers[-1].top.place)}, merged)
        return {name: node for name, node in merged.items() if name not in ("env", "hold")}


def read(path: Path, project: Project) -> RecipeSource:
    project, faults = project.of(path), Faults()
    layers: list[Layer] = []
    for file, top, fixed, named_at in reversed(_chain(path, project)):
        layer = _layer(file, top, layers[-1] if layers else None, faults)
        if fixed and len(found := layer.matching(fixed)) != 1:
            cause = f"{file} has {'more than one' if found else 'no'} variant '{fixed}'"
            raise UsageError(cause, place=named_at.place, advice=layer.advice(fixed))
        layers.append(replace(layer, fixed=found[0]) if fixed else layer)
    own, name = layers[-1], path.resolve().parent.name if path.stem == "recipe" else path.stem
    with faults:
        name = decode_value(values.Slug, own.keys.get("name", Node(name, own.top.place)), Context(), "'name'")
    return RecipeSource(name, tuple(layers), project, faults.found)


def _chain(path: Path, project: Project) -> list[tuple[Path, Node, str | None, Node]]:
    """The file and those that it extends: each with its content, the variant asked of it, and what asked."""
    top = _read(path)
    chain: list[tuple[Path, Node, str | None, Node]] = [(path, top, None, top)]
    seen = [path.resolve()]
    while node := top.mapping("a recipe").get("extends"):
        target = decode_value(str, node, Context(), "'extends'")
        path, fixed = lookup.find(target, project, extended_by=path, place=node.place)
        if path.resolve() in seen:
            cycle = [str(each[0]) for each in chain[seen.index(path.resolve()) :]]
            cause = f"recipes extend each other without end: {' -> '.join([*cycle, cycle[0]])}"
            raise UsageError(cause, place=node.place)
        top = _read(path)
        chain.append((path, top, fixed, node))
        seen.append(path.resolve())
    return chain


def _without_extensions(keys: dict[str, Node]) -> dict[str, Node]:
    """Keys that start with x- are the user's own, a home for YAML anchors."""
    return {name: node for name, node in keys.items() if not name.startswith("x-")}


def _read(path: Path) -> Node:
    top = yaml_nodes.read(path)
    if (written := top.mapping("a recipe").get("format")) and written.value != str(FORMAT):
        raise UsageError(
            f"this imgkit reads recipe format {FORMAT}, and the file has another",
            place=written.place,
            advice="Upgrade imgkit.",
        )
    return top


def _layer(path: Path, top: Node, parent: Layer | None, faults: Faults) -> Layer:
    """A key that is refused is left out, so that the others can be read."""
    keys = _known(_without_extensions(top.mapping("a recipe")), {*STRUCTURE, *keys_of(Settings)}, "a recipe", faults)
    nothing, drop = Node(None, top.place), Drop()
    with faults:
        if "drop" in keys and not parent:
            raise UsageError("'drop' goes with 'extends'", place=keys["drop"].place)
        drop = decode(Drop, keys.get("drop", nothing), Context(), "'drop'")
    inherited = parent if parent and not parent.fixed else None
    matrix = inherited.matrix if inherited else None
    variables = keys.get("vars", nothing).mapping("'vars'")
    if parent:
        chosen = parent.settings(parent.fixed) if parent.fixed else {}
        variables = parent.variables | chosen.get("vars", nothing).mapping("'vars'") | variables
    if matrix or "matrix" in keys:
        matrix = (matrix or Matrix(top.place)).extended(keys.get("matrix", nothing), keys.get("tag"), variables)
    elif "tag" in keys:
        faults.add(UsageError("'tag' names the cells of a matrix, and there is none", place=keys["tag"].place))
    variants = {name: Variant(name, cell) for name, cell in matrix.cells.items()} if matrix else {}
    cells = list(variants.values())
    for name, each in inherited.variants.items() if inherited else ():
        if not each.cell and name != DEFAULT:
            variants.setdefault(name, each)
    overrides = {}
    for name, node in keys.get("variants", nothing).mapping("'variants'").items():
        with faults:
            if name not in variants and not any(each.answers_to(name) for each in cells):
                _refuse_bad_name(name, node, cells)
                variants[name] = Variant(name)
            overrides[name] = _overrides(name, node, faults)
    variants = variants if matrix else {DEFAULT: Variant(DEFAULT)} | variants
    return Layer(path, top, keys, drop, overrides, variants, variables, matrix)


def _refuse_bad_name(name: str, node: Node, cells: list[Variant]) -> None:
    if cells and has_wildcard(name):
        raise UsageError(
            f"no cell matches '{name}'", place=node.place, advice=suggest(name, (each.name for each in cells))
        )
    decode_value(values.Slug, Node(name, node.place), Context(), "a variant's name")
    if name in (DEFAULT, "latest"):
        raise UsageError(f"'{name}' is the recipe itself, and cannot name a variant", place=node.place)


def _overrides(name: str, node: Node, faults: Faults) -> dict[str, Node]:
    keys = dict(node.mapping(f"variant '{name}'"))
    for misplaced in [each for each in keys if each in ("steps", "checks", "stages")]:
        advice = f"List them with the recipe's, each with `only: [{name}]`."
        faults.add(
            UsageError(f"a variant has no '{misplaced}' of its own", place=keys.pop(misplaced).place, advice=advice)
        )
    return _known(keys, set(keys_of(Settings)), f"variant '{name}'", faults)


def _known(keys: dict[str, Node], known: set[str], what: str, faults: Faults) -> dict[str, Node]:
    with faults:
        refuse_unknown(keys, known, what)
    if "base" in keys and "dockerfile" in keys:
        advice = "Its FROM names the base. A variant's `base`, or --base, puts another image there."
        faults.add(UsageError(f"{what} has 'base' or 'dockerfile', not both", place=keys["base"].place, advice=advice))
    return {name: node for name, node in keys.items() if name in known}


def _merge(under: dict[str, Node], over: dict[str, Node]) -> dict[str, Node]:
    merged = under | over
    if "dockerfile" in over and "base" not in over:
        merged.pop("base", None)
    for name in _MERGED:
        if name in under and name in over:
            both = under[name].mapping(f"'{name}'") | over[name].mapping(f"'{name}'")
            merged[name] = Node(both, over[name].place)
    if "accept" in under and "accept" in over:
        merged["accept"] = Node(
            under["accept"].items("'accept'") + over["accept"].items("'accept'"), over["accept"].place
        )
    return merged
