"""Resolves a target into a Recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from imgkit import checks as kinds
from imgkit import platforms, steps
from imgkit.base.credentials import refuse_credential
from imgkit.base.errors import Place, UsageError, suggest
from imgkit.checks.check import Check
from imgkit.config import values
from imgkit.config.nodes import Node
from imgkit.config.project import Project
from imgkit.config.shape import Context, decode, decode_value, keys_of, refuse_unknown
from imgkit.config.variables import NoCaseError, Variables
from imgkit.recipe import catalogue, consistency, layers
from imgkit.recipe.document import SELECTORS, Settings, StageSettings
from imgkit.recipe.layers import Layer, RecipeSource
from imgkit.recipe.model import DEFAULT, FINAL, REHEARSAL, Recipe, Stage
from imgkit.steps import Env, Step


@dataclass(frozen=True)
class Overrides:
    """`--set` and `--base`."""

    vars: Mapping[str, str] = field(default_factory=dict)
    base: str | None = None


def load(target: str, project: Project, overrides: Overrides | None = None) -> Recipe:
    return load_many([target], project, overrides)[0]


def load_many(targets: Sequence[str], project: Project, overrides: Overrides | None = None) -> list[Recipe]:
    """The given targets, each once. A `--set` must mean something to at least one of them."""
    overrides = overrides or Overrides()
    recipes: dict[str, Recipe] = {}
    for target in targets:
        path, variant = catalogue.find(target, project)
        recipe = resolve(layers.read(path, project), variant or DEFAULT, overrides)
        if not recipes.setdefault(recipe.target, recipe).path.samefile(recipe.path):
            raise UsageError(f"{recipe.path} and {recipes[recipe.target].path} are both named '{recipe.name}'")
    known = {name for recipe in recipes.values() for name in recipe.settings.vars}
    for name in overrides.vars.keys() - known:
        raise UsageError(f"no var is named '{name}'", place=Place("--set"), advice=suggest(name, known))
    return list(recipes.values())


def all_targets(project: Project, overrides: Overrides | None = None) -> list[str]:
    """Every variant of every recipe that `--all` covers."""
    paths = catalogue.own(project).values()
    return [f"{path}:{variant}" for path in paths for variant in usable_variants(layers.read(path, project), overrides)]


def usable_variants(source: RecipeSource, overrides: Overrides | None = None) -> list[str]:
    """All but those inherited variants that need a var which the recipe's own values leave without one."""

    def lacks_a_value(variant: str, given: Overrides) -> bool:
        try:
            resolve(source, variant, given)
        except NoCaseError:
            return True
        return False

    own = (DEFAULT, *source.layers[-1].variants)
    tried = (overrides or Overrides(), Overrides())
    return [name for name in source.variants if name in own or not all(lacks_a_value(name, each) for each in tried)]


def resolve(source: RecipeSource, variant: str, overrides: Overrides) -> Recipe:
    source.require_variant(variant)
    top = source.layers[-1].top.place
    written = source.settings(variant)
    declared = written.get("vars", Node(None, top)).mapping("'vars'")
    changed = {name: Node(value, Place("--set")) for name, value in overrides.vars.items() if name in declared}
    root = source.project.root_for(source.path)
    context = Context(Variables(declared | changed), project_root=root, build_context=root)
    if overrides.base:
        written["base"] = Node(overrides.base, Place("--base"))
    settings = decode(Settings, Node(written, top), context, "a recipe", vars=context.variables.values())
    for name, value in settings.args.items():
        refuse_credential(value, written["args"].place, name)

    if source.layers[0].fixed == REHEARSAL and not settings.stands_in_for:
        settings = replace(settings, stands_in_for="It extends a rehearsal.")

    reader = _Reader(source, variant, context)
    stages = reader.stages(settings, written["base"].place)
    checks = reader.checks(variant)
    rehearsal = variant == REHEARSAL or settings.stands_in_for
    titles = {check.title for check in checks}
    left_out = [check for check in reader.checks(DEFAULT) if check.title not in titles] if rehearsal else []
    recipe = Recipe(
        name=source.name,
        variant=variant,
        variants=source.variants,
        path=source.path,
        project=source.project,
        settings=replace(settings, hold=reader.holds(settings.hold)),
        platform=platforms.find(
            settings.platform,
            source.project,
            [layer.path.parent for layer in reversed(source.layers)],
            written["platform"].place if "platform" in written else top,
        ),
        stages=stages,
        checks=tuple(checks),
        not_rehearsed=tuple(left_out),
        overrides={name: overrides.vars[name] for name in changed}
        | ({"--base": overrides.base} if overrides.base else {}),
        choices=context.variables.choices(),
        context_top=root,
        left_out=tuple(dict.fromkeys(context.left_out)),
    )
    reader.refuse_idle_drops()
    consistency.check(recipe)
    return recipe


class _Reader:
    """Decodes the stages, steps and checks that one variant uses."""

    def __init__(self, source: RecipeSource, variant: str, context: Context) -> None:
        self._source = source
        self._variant = variant
        self._context = context

    def stages(self, settings: Settings, base_place: Place) -> tuple[Stage, ...]:
        stages: dict[str, Stage] = {}
        final: list[Step] = []
        for layer in self._source.layers:
            for name, node in layer.child("stages").mapping("'stages'").items():
                decode_value(values.Slug, Node(name, node.place), self._context, "a stage's name")
                if name == FINAL or name in stages or not name[0].isalpha():
                    raise UsageError(f"the stage name '{name}' is taken, or starts with a digit", place=node.place)
                if self._selected(node.mapping(f"stage '{name}'"), layer, self._variant):
                    stages[name] = self._stage(name, node, layer, settings.base)
            final += self._env(self._source.layer_settings(layer, self._variant).get("env"))
            final += self._steps(layer.child("steps"), layer)
        base = None if settings.from_stage else settings.base
        return (*stages.values(), Stage(FINAL, base, settings.from_stage, tuple(final), base_place))

    def checks(self, variant: str) -> list[Check]:
        checks = []
        for layer in self._source.layers:
            for node in layer.child("checks").items("'checks'"):
                if self._selected(node.mapping("a check"), layer, variant):
                    check = self._entry(Check, "test", kinds.KINDS, node, "check")
                    if not self._dropped(layer, check.title, self._source.drop.checks):
                        checks.append(check)
        return checks

    def holds(self, held: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(held) if name not in self._source.drop.hold)

    def refuse_idle_drops(self) -> None:
        """A name under `drop` must exist in some variant of the parent, or a typo would drop nothing."""
        source = self._source
        if not any(vars(source.drop).values()):
            return
        parent = replace(source, layers=(replace(source.layers[0], fixed=None),), drop=type(source.drop)())
        recipes = [resolve(parent, variant, Overrides()) for variant in parent.variants]
        known = {
            "patches": {patch.name for recipe in recipes for patch in recipe.patches},
            "steps": {step.title for recipe in recipes for step in recipe.steps},
            "checks": {check.title for recipe in recipes for check in recipe.checks},
            "hold": {name for recipe in recipes for name in recipe.settings.hold},
        }
        for group, names in vars(source.drop).items():
            for name in set(names) - known[group]:
                raise UsageError(
                    f"the extended recipe has no '{name}' among its {group}",
                    place=source.layers[-1].keys["drop"].mapping("'drop'")[group].place,
                    advice=suggest(name, known[group]),
                )

    def _stage(self, name: str, node: Node, layer: Layer, base: str) -> Stage:
        keys = node.mapping(f"stage '{name}'")
        refuse_unknown(keys, {*keys_of(StageSettings), *SELECTORS, "steps"}, f"stage '{name}'")
        own = {key: child for key, child in keys.items() if key in keys_of(StageSettings)}
        settings = decode(StageSettings, Node(own, node.place), self._context, f"stage '{name}'")
        listed = self._env(keys.get("env")) + self._steps(keys.get("steps", Node(None, node.place)), layer)
        start = None if settings.from_stage else settings.base or base
        return Stage(name, start, settings.from_stage, tuple(listed), node.place)

    def _env(self, node: Node | None) -> list[Step]:
        if not node or not node.mapping("'env'"):
            return []
        return [self._entry(Step, "action", steps.KINDS, Node({Env.kind: node}, node.place), "step")]

    def _steps(self, listed: Node, layer: Layer) -> list[Step]:
        found, drop = [], self._source.drop
        for node in listed.items("'steps'"):
            if self._selected(node.mapping("a step"), layer, self._variant):
                step = self._entry(Step, "action", steps.KINDS, node, "step")
                patch = step.patch.name if step.patch else ""
                if not (self._dropped(layer, patch, drop.patches) or self._dropped(layer, step.title, drop.steps)):
                    found.append(step)
        return found

    def _dropped(self, layer: Layer, name: str, names: Sequence[str]) -> bool:
        return layer is not self._source.layers[-1] and name in names

    def _selected(self, keys: dict[str, Node], layer: Layer, variant: str) -> bool:
        is_own = layer is self._source.layers[-1]
        known = self._source.variants if is_own else (DEFAULT, *layer.variants)
        current = variant if is_own else layer.variant_for(variant)
        selected = True
        for selector in SELECTORS.keys() & keys.keys():
            names = decode_value(tuple[str, ...], keys[selector], Context(), f"'{selector}'")
            for name in set(names) - set(known):
                raise UsageError(
                    f"no variant is named '{name}'", place=keys[selector].place, advice=suggest(name, known)
                )
            selected &= (current in names) == (selector == "only")
        return selected

    def _entry(self, cls: Any, slot: str, known: Mapping[str, Any], node: Node, noun: str) -> Any:
        """A step or check: one key that names its kind, and the common keys beside it."""
        keys = {name: child for name, child in node.mapping(f"a {noun}").items() if name not in SELECTORS}
        # Listing every kind searches the installed packages, so only a key that is not imgkit's own does it.
        named = [name for name in keys if name not in keys_of(cls) and name in known]
        for name in [name for name in keys if name not in named and name not in keys_of(cls)]:
            if len(named) == 1 and name in keys_of(known[named[0]]):
                advice = f"Indent it, so that it stands inside '{named[0]}'."
                raise UsageError(f"a {noun} has no key '{name}'", place=keys[name].place, advice=advice)
            refuse_unknown({name: keys[name]}, {*known, *keys_of(cls), *SELECTORS}, f"a {noun}")
        if len(named) != 1:
            raise UsageError(
                f"a {noun} is of exactly one kind; this has {' and '.join(named) or 'none'}",
                place=node.place,
                advice=f"Start each with '- ' and one of: {', '.join(known)}.",
            )
        kind, body = known[named[0]], keys.pop(named[0])
        if getattr(kind, "bare", False):
            body = Node({next(iter(keys_of(kind))): body}, body.place)
        given = {slot: decode(kind, body, self._context, f"'{named[0]}'"), "place": node.place}
        return decode(cls, Node(keys, node.place), self._context, f"a {noun}", **given)
