"""Reads a recipe file with the one that it extends, and merges their settings for a variant."""

from dataclasses import dataclass
from pathlib import Path

from imgkit.base.errors import UsageError, suggest
from imgkit.config import nodes, values
from imgkit.config.nodes import Node
from imgkit.config.project import Project
from imgkit.config.shape import Context, decode, decode_value, keys_of, refuse_unknown
from imgkit.recipe import catalogue
from imgkit.recipe.document import FORMAT, STRUCTURE, Drop, Settings
from imgkit.recipe.model import DEFAULT

_MERGED = ("vars", "env", "labels", "args", "secrets")


@dataclass(frozen=True)
class Layer:
    """One file. `fixed` is the variant that `extends: NAME:VARIANT` chose in it."""

    path: Path
    top: Node
    keys: dict[str, Node]
    variants: dict[str, dict[str, Node]]
    fixed: str | None = None

    def child(self, name: str) -> Node:
        return self.keys.get(name, Node(None, self.top.place))

    def own_settings(self) -> dict[str, Node]:
        return {name: node for name, node in self.keys.items() if name not in STRUCTURE}

    def variant_for(self, variant: str) -> str:
        """The variant of this file that a target uses; the default where the file lacks it."""
        return self.fixed or (variant if variant in self.variants else DEFAULT)


@dataclass(frozen=True)
class RecipeSource:
    """A recipe as written: the file that it extends, if any, then its own."""

    name: str
    layers: tuple[Layer, ...]
    drop: Drop
    project: Project

    @property
    def path(self) -> Path:
        return self.layers[-1].path

    @property
    def variants(self) -> tuple[str, ...]:
        names = [name for layer in self.layers if not layer.fixed for name in layer.variants]
        return tuple(dict.fromkeys([DEFAULT, *names]))

    def settings(self, variant: str) -> dict[str, Node]:
        """The settings in force. `env` is left out, since each layer's goes above its own steps."""
        merged: dict[str, Node] = {}
        for layer in self.layers:
            own = self.layer_settings(layer, variant)
            if layer is not self.layers[0] and "hold" in own and "hold" in merged:
                held = merged["hold"].items("'hold'") + own["hold"].items("'hold'")
                own["hold"] = Node(held, own["hold"].place)
            # The parent's variant is more specific than the child's top level: a rehearsal keeps its base.
            if layer is not self.layers[0] and not self.layers[0].fixed:
                inherited = self.layers[0].variants.get(variant, {})
                if "base" in inherited and "base" not in layer.variants.get(variant, {}):
                    own.pop("base", None)
            merged = _merge(merged, own)
        merged.pop("env", None)
        return merged

    @staticmethod
    def layer_settings(layer: Layer, variant: str) -> dict[str, Node]:
        return _merge(layer.own_settings(), layer.variants.get(layer.variant_for(variant), {}))

    def require_variant(self, variant: str) -> None:
        if variant not in self.variants:
            raise UsageError(f"{self.name} has no variant '{variant}'", advice=suggest(variant, self.variants))


def read(path: Path, project: Project) -> RecipeSource:
    project = project.of(path)
    own = _layer(path)
    folder_name = path.resolve().parent.name if path.stem == "recipe" else path.stem
    name = decode_value(values.Slug, own.keys.get("name", Node(folder_name, own.top.place)), Context(), "'name'")
    drop = decode(Drop, own.child("drop"), Context(), "'drop'")
    if "extends" not in own.keys:
        if "drop" in own.keys:
            raise UsageError("'drop' goes with 'extends'", place=own.keys["drop"].place)
        return RecipeSource(name, (own,), drop, project)
    node = own.keys["extends"]
    file, fixed = catalogue.find(
        decode_value(str, node, Context(), "'extends'"), project, extended_by=path, place=node.place
    )
    parent = _layer(file, fixed)
    if "extends" in parent.keys:
        raise UsageError(
            f"{file} extends another recipe itself, and only one level is allowed",
            place=node.place,
            advice="Build that recipe, and name its image as this one's base.",
        )
    if fixed and fixed not in (known := [DEFAULT, *parent.variants]):
        raise UsageError(f"{file} has no variant '{fixed}'", place=node.place, advice=suggest(fixed, known))
    return RecipeSource(name, (parent, own), drop, project)


def without_extensions(keys: dict[str, Node]) -> dict[str, Node]:
    """Keys that start with x- are the user's own, a home for YAML anchors."""
    return {name: node for name, node in keys.items() if not name.startswith("x-")}


def _layer(path: Path, fixed: str | None = None) -> Layer:
    top = nodes.read(path)
    keys = without_extensions(top.mapping("a recipe"))
    if "format" in keys and keys["format"].value != str(FORMAT):
        raise UsageError(
            f"this imgkit reads recipe format {FORMAT}, and the file has another",
            place=keys["format"].place,
            advice="Upgrade imgkit.",
        )
    refuse_unknown(keys, {*STRUCTURE, *keys_of(Settings)}, "a recipe")
    variants = {}
    for name, node in keys.get("variants", Node(None, top.place)).mapping("'variants'").items():
        decode_value(values.Slug, Node(name, node.place), Context(), "a variant's name")
        if name in (DEFAULT, "latest"):
            raise UsageError(f"'{name}' is the recipe itself, and cannot name a variant", place=node.place)
        variants[name] = node.mapping(f"variant '{name}'")
        for misplaced in {"steps", "checks", "stages"} & set(variants[name]):
            raise UsageError(
                f"a variant has no '{misplaced}' of its own",
                place=variants[name][misplaced].place,
                advice=f"List them with the recipe's, each with `only: [{name}]`.",
            )
        refuse_unknown(variants[name], keys_of(Settings), f"variant '{name}'")
    return Layer(path, top, keys, variants, fixed)


def _merge(under: dict[str, Node], over: dict[str, Node]) -> dict[str, Node]:
    merged = under | over
    for name in _MERGED:
        if name in under and name in over:
            both = under[name].mapping(f"'{name}'") | over[name].mapping(f"'{name}'")
            merged[name] = Node(both, over[name].place)
    if "accept" in under and "accept" in over:
        merged["accept"] = Node(
            under["accept"].items("'accept'") + over["accept"].items("'accept'"), over["accept"].place
        )
    return merged
