"""Decodes the stages, steps, checks and holds that one variant uses."""

from collections.abc import Mapping
from typing import Any

from imgkit import checks as kinds
from imgkit import steps
from imgkit.checks.check import Check
from imgkit.config import values
from imgkit.config.decoding import Context, decode, decode_fields, decode_value, keys_of, refuse_unknown
from imgkit.config.yaml_nodes import Node
from imgkit.recipe import matrix
from imgkit.recipe.inheritance import Layer, RecipeSource, Variant
from imgkit.recipe.keys import SELECTORS, Settings, StageSettings
from imgkit.recipe.model import DEFAULT, FINAL, Stage
from imgkit.steps import Env, Step
from imgkit.util.errors import Faults, Place, UsageError

# A group of `drop`, such as "steps", and a name in it.
Name = tuple[str, str]


class Reader:
    """What cannot be decoded is noted in `faults` and left out. `seen` has the names that each layer gave."""

    def __init__(self, source: RecipeSource, variant: Variant, context: Context, faults: Faults) -> None:
        self._context, self._faults = context, faults
        self._views = source.views(variant)
        self.seen: list[set[Name]] = [set() for _ in self._views]
        # For each name, the last layer that drops it.
        self._drops = {
            (group, name): number
            for number, layer in enumerate(source.layers)
            for group, names in vars(layer.drop).items()
            for name in names
        }

    def stages(self, settings: Settings | None, base_place: Place) -> tuple[Stage, ...]:
        """Without settings, they are read only for their mistakes and their names."""
        base, from_stage = (settings.start, settings.from_stage) if settings else (None, None)
        stages: dict[str, Stage] = {}
        final: list[Step] = []
        for number, (layer, view) in enumerate(self._views):
            with self._faults:
                for name, node in layer.child("stages").mapping("'stages'").items():
                    with self._faults:
                        decode_value(values.Slug, Node(name, node.place), self._context, "a stage's name")
                        if name == FINAL or name in stages or not name[0].isalpha():
                            cause = f"the stage name '{name}' is taken, or starts with a digit"
                            raise UsageError(cause, place=node.place)
                        if self._selected(node.mapping(f"stage '{name}'"), number):
                            stages[name] = self._stage(name, node, number, base)
            final += self._env(layer.settings(view).get("env"))
            final += self._steps(layer.child("steps"), number)
        return (*stages.values(), Stage(FINAL, None if from_stage else base, from_stage, tuple(final), base_place))

    def checks(self) -> list[Check]:
        return [
            check
            for number, (layer, _) in enumerate(self._views)
            for check in self._entries(Check, "test", kinds.KINDS, layer.child("checks"), "check", number)
            if self._is_kept(number, ("checks", check.title))
        ]

    def holds(self) -> tuple[str, ...]:
        held: list[str] = []
        for number, (layer, view) in enumerate(self._views):
            held = [name for name in held if name not in layer.drop.hold]
            with self._faults:
                node = layer.settings(view).get("hold", layer.child("hold"))
                own = decode_value(tuple[values.Distribution, ...], node, self._context, "'hold'")
                self.seen[number].update(("hold", name) for name in own)
                held += [name for name in own if name not in layer.drop.hold]
        return tuple(dict.fromkeys(held))

    def _stage(self, name: str, node: Node, number: int, base: str | None) -> Stage:
        keys = node.mapping(f"stage '{name}'")
        listed = self._env(keys.get("env")) + self._steps(keys.get("steps", Node(None, node.place)), number)
        with self._faults:
            refuse_unknown(keys, {*keys_of(StageSettings), *SELECTORS, "steps"}, f"stage '{name}'")
        own = {key: child for key, child in keys.items() if key in keys_of(StageSettings) and key != "env"}
        settings = decode(StageSettings, Node(own, node.place), self._context, f"stage '{name}'")
        start = None if settings.from_stage else settings.base or base
        return Stage(name, start, settings.from_stage, tuple(listed), node.place)

    def _env(self, node: Node | None) -> list[Step]:
        with self._faults:
            if node and node.mapping("'env'"):
                return [self._entry(Step, "action", steps.KINDS, Node({Env.kind: node}, node.place), "step")]
        return []

    def _steps(self, listed: Node, number: int) -> list[Step]:
        return [
            step
            for step in self._entries(Step, "action", steps.KINDS, listed, "step", number)
            if self._is_kept(number, ("steps", step.title), *([("patches", step.patch.name)] if step.patch else []))
        ]

    def _is_kept(self, number: int, *names: Name) -> bool:
        self.seen[number].update(names)
        return all(self._drops.get(name, 0) <= number for name in names)

    def _selected(self, keys: dict[str, Node], number: int) -> bool:
        verdicts = [
            self._is_named(keys[selector], f"'{selector}'", *self._views[number]) == (selector == "only")
            for selector in SELECTORS
            if selector in keys
        ]
        return all(verdicts)

    def _is_named(self, node: Node, what: str, layer: Layer, view: Variant) -> bool:
        if isinstance(node.value, dict) and layer.matrix:
            wanted = layer.matrix.filter(node, what)
            given = {axis: self._context.variables.value(axis, node.place) for axis in wanted}
            return matrix.passes(given, wanted)
        patterns = decode_value(tuple[str, ...], node, Context(), what)
        for pattern in patterns:
            if pattern != DEFAULT and not layer.matching(pattern):
                cause = f"no variant {'matches' if matrix.has_wildcard(pattern) else 'is named'} '{pattern}'"
                raise UsageError(cause, place=node.place, advice=layer.advice(pattern))
        # Cells take the place of the recipe itself.
        return any(map(view.answers_to, patterns)) or bool(view.cell and DEFAULT in patterns)

    def _entries(
        self, cls: Any, slot: str, known: Mapping[str, Any], listed: Node, noun: str, number: int
    ) -> list[Any]:
        found = []
        with self._faults:
            for node in listed.items(f"'{noun}s'"):
                with self._faults:
                    if self._selected(node.mapping(f"a {noun}"), number):
                        found.append(self._entry(cls, slot, known, node, noun))
        return found

    def _entry(self, cls: Any, slot: str, known: Mapping[str, Any], node: Node, noun: str) -> Any:
        """A step or check: one key that names its kind, and the common keys beside it."""
        keys = {name: child for name, child in node.mapping(f"a {noun}").items() if name not in SELECTORS}
        # Listing every kind searches the installed packages, so only a key that is not imgkit's own does it.
        named = [name for name in keys if name not in keys_of(cls) and name in known]
        faults = Faults()
        for name in [name for name in keys if name not in named and name not in keys_of(cls)]:
            with faults:
                if len(named) == 1 and name in keys_of(known[named[0]]):
                    advice = f"Indent it, so that it stands inside '{named[0]}'."
                    raise UsageError(f"a {noun} has no key '{name}'", place=keys[name].place, advice=advice)
                refuse_unknown({name: keys[name]}, {*known, *keys_of(cls), *SELECTORS}, f"a {noun}")
        faults.raise_any()
        if len(named) != 1:
            raise UsageError(
                f"a {noun} is of exactly one kind; this has {' and '.join(named) or 'none'}",
                place=node.place,
                advice=f"Start each with '- ' and one of: {', '.join(known)}.",
            )
        kind, body = known[named[0]], keys.pop(named[0])
        if getattr(kind, "bare", False):
            body = Node({next(iter(keys_of(kind))): body}, body.place)
        given: dict[str, Any] = {"place": node.place}
        with faults:
            given[slot] = decode(kind, body, self._context, f"'{named[0]}'")
        if faults.found:
            with faults:
                decode_fields(cls, Node(keys, node.place), self._context, f"a {noun}")
        faults.raise_any()
        return decode(cls, Node(keys, node.place), self._context, f"a {noun}", **given)
