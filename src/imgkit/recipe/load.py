"""Resolves targets into Recipes."""

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from imgkit import vendors
from imgkit.config import values
from imgkit.config.decoding import Context, decode, decode_value
from imgkit.config.project import Project
from imgkit.config.variables import NoCaseError, Variables
from imgkit.config.yaml_nodes import Node
from imgkit.recipe import inheritance, lookup, validation
from imgkit.recipe.decoding import Name, Reader
from imgkit.recipe.inheritance import RecipeSource, Variant
from imgkit.recipe.keys import Settings
from imgkit.recipe.matrix import Cell, has_wildcard, matches
from imgkit.recipe.model import DEFAULT, REHEARSAL, Recipe
from imgkit.steps.action import few
from imgkit.util.credentials import refuse_credential
from imgkit.util.errors import Faults, Place, UsageError, suggest


@dataclass(frozen=True)
class Overrides:
    """`--set` and `--base`."""

    vars: Mapping[str, str] = field(default_factory=dict)
    base: str | None = None


def load(target: str, project: Project, overrides: Overrides | None = None) -> Recipe:
    first, *others = load_many([target], project, overrides)
    if others:
        raise UsageError(
            f"{target} stands for {len(others) + 1} targets, and this takes one",
            advice=f"Choose from: {few([each.target for each in (first, *others)])}.",
        )
    return first


def load_many(targets: Sequence[str], project: Project, overrides: Overrides | None = None) -> list[Recipe]:
    """The given targets, each once. A `--set` must mean something to at least one of them."""
    overrides, faults = overrides or Overrides(), Faults()
    read = functools.cache(lambda path: inheritance.read(path, project))
    recipes: dict[str, Recipe] = {}
    for target in targets:
        named, before = [], faults.count
        with faults:
            for path, pattern, must_match in _files(target, project):
                with faults:
                    named += [(read(path), each) for each in _variants(read(path), pattern, must_match, overrides)]
        if not named and faults.count == before:
            faults.add(UsageError(f"no target matches '{target}'", advice="`imgkit list` shows the targets."))
        for source, variant in named:
            with faults:
                recipe = resolve(source, variant, overrides)
                if not recipes.setdefault(recipe.target, recipe).path.samefile(recipe.path):
                    raise UsageError(f"{recipe.path} and {recipes[recipe.target].path} are both named '{recipe.name}'")
    faults.raise_any()
    known = {name for recipe in recipes.values() for name in recipe.settings.vars}
    for name in overrides.vars.keys() - known:
        raise UsageError(f"no var is named '{name}'", place=Place("--set"), advice=suggest(name, known))
    return list(recipes.values())


def all_targets(project: Project) -> list[str]:
    """What `--all` covers."""
    return [f"{path}:*" for path in lookup.own(project).values()]


def _files(target: str, project: Project) -> list[tuple[Path, str | None, bool]]:
    """Each recipe that `target` names, with the pattern of its variants, and whether that must match one there."""
    name, _, pattern = target.partition(":")
    if has_wildcard(name) and "/" not in target and not os.path.exists(name):
        return [(path, pattern or None, False) for each, path in lookup.own(project).items() if matches(each, name)]
    return [(*lookup.find(target, project), True)]


def _variants(source: RecipeSource, pattern: str | None, must_match: bool, overrides: Overrides) -> list[str]:
    """With no pattern, the recipe itself or else its cells."""
    own = source.layers[-1]
    if pattern in (None, DEFAULT):
        return [name for name, each in own.variants.items() if each.cell] or [DEFAULT]
    names = [each.name for each in own.matching(pattern or "")]
    if not names and must_match:
        raise UsageError(f"{source.name} has no variant '{pattern}'", advice=own.advice(pattern or ""))
    is_vague = has_wildcard(pattern or "") or not must_match
    return [name for name in names if not is_vague or is_usable(source, name, overrides)]


def is_usable(source: RecipeSource, variant: str, overrides: Overrides | None = None) -> bool:
    """All are but those inherited variants that need a var which the recipe's own values leave without one."""

    def lacks_a_value(given: Overrides) -> bool:
        try:
            resolve(source, variant, given)
        except UsageError as error:
            return any(isinstance(each, NoCaseError) for each in error.errors)
        return False

    own = source.layers[-1]
    if variant == DEFAULT or variant in own.overrides or own.variants[variant].cell:
        return True
    return not all(map(lacks_a_value, (overrides or Overrides(), Overrides())))


def resolve(source: RecipeSource, name: str, overrides: Overrides) -> Recipe:
    """Raises every fault that it finds, as one error."""
    own, faults = source.layers[-1], Faults(source.faults)
    variant, top = own.variants[name], own.top.place
    settings = platform = None
    with faults:
        written = source.settings(variant)
        declared = written.get("vars", Node(None, top)).mapping("'vars'")
        changed = {name: Node(value, Place("--set")) for name, value in overrides.vars.items() if name in declared}
        root = source.project.root_for(source.path)
        context = Context(Variables(declared | changed), project_root=root, build_context=root)
        if overrides.base:
            written["base"] = Node(overrides.base, Place("--base"))
        start = written.get("dockerfile") or written.get("base")
        # Among keys that were refused, the base's may be.
        if not (start or source.faults or _has_only_checks(source)):
            advice = (
                "Name the image to start from, or give `dockerfile`. Only a recipe with nothing but checks needs none."
            )
            faults.add(UsageError("a recipe needs 'base'", place=top, advice=advice))
        with faults:
            settings = _settings(source, written, context)
            context.build_context = settings.dockerfile.context_in(root) if settings.dockerfile else root
        with faults:
            platform = vendors.find(
                decode_value(values.Slug, written.get("platform", Node("cpu", top)), context, "'platform'"),
                source.project,
                [layer.path.parent for layer in reversed(source.layers)],
                written["platform"].place if "platform" in written else top,
            )
        reader = Reader(source, variant, context, faults)
        stages = reader.stages(settings, start.place if start else top)
        checks, holds = reader.checks(), reader.holds()
        left_out = []
        if settings and (name == REHEARSAL or settings.stands_in_for):
            real, titles = next(iter(own.variants.values())), {check.title for check in checks}
            left_out = [each for each in Reader(source, real, context, faults).checks() if each.title not in titles]
        cell = _cell(source, variant, changed)
    faults.raise_any()
    assert settings
    assert platform
    recipe = Recipe(
        name=source.name,
        variant=name,
        variants=source.variants,
        cell=cell,
        path=source.path,
        project=source.project,
        settings=replace(settings, hold=holds),
        platform=platform,
        stages=stages,
        checks=tuple(checks),
        not_rehearsed=tuple(left_out),
        overrides={name: overrides.vars[name] for name in changed}
        | ({"--base": overrides.base} if overrides.base else {}),
        choices=context.variables.choices(),
        context_top=context.build_context or root,
        left_out=tuple(dict.fromkeys(context.left_out)),
    )
    if settings.dockerfile:
        from imgkit.recipe.dockerfile.load import joined

        recipe = joined(recipe, settings.dockerfile, root)
    _find_idle_drops(source, reader.seen, declared, context, faults)
    validation.check(recipe, faults)
    faults.raise_any()
    return recipe


def _has_only_checks(source: RecipeSource) -> bool:
    given = {name for layer in source.layers for name, node in layer.keys.items() if node.value}
    return "checks" in given and not given & {"steps", "stages", "env", "entrypoint", "cmd", "user", "workdir"}


def _settings(source: RecipeSource, written: dict[str, Node], context: Context) -> Settings:
    faults, given, top = Faults(), {}, source.layers[-1].top.place
    with faults:
        given = context.variables.values()
    with faults:
        settings = decode(Settings, Node(written, top), context, "a recipe", vars=given)
    faults.raise_any()
    for name, value in settings.args.items():
        refuse_credential(value, written["args"].place, name)
    if any(layer.fixed == Variant(REHEARSAL) for layer in source.layers) and not settings.stands_in_for:
        return replace(settings, stands_in_for="It extends a rehearsal.")
    return settings


def _cell(source: RecipeSource, variant: Variant, changed: dict[str, Node]) -> Cell | None:
    """With the tag that it has under `--set`."""
    matrix = source.layers[-1].matrix
    if not (variant.cell and matrix):
        return None
    for axis in sorted(changed.keys() & matrix.axes.keys()):
        advice = f"Name the cells that you want, like {source.name}:{next(iter(matrix.cells))}, or add to the matrix."
        raise UsageError(f"'{axis}' is set by the matrix", place=Place("--set"), advice=advice)
    return matrix.cell(variant.cell.values, changed)


def _find_idle_drops(
    source: RecipeSource, seen: list[set[Name]], variables: dict[str, Node], context: Context, faults: Faults
) -> None:
    """A name under `drop` must exist in some variant of what is extended, or a typo would drop nothing."""
    for number, layer in enumerate(source.layers):
        wanted = {(group, name) for group, names in vars(layer.drop).items() for name in names}
        if not wanted:
            continue
        if number not in source.droppable:
            source.droppable[number] = _droppable(source.below(number), wanted, seen[:number], variables, context)
        known = source.droppable[number]
        for group, name in sorted(wanted - known):
            faults.add(
                UsageError(
                    f"the extended recipe has no '{name}' among its {group}",
                    place=layer.keys["drop"].mapping("'drop'")[group].place,
                    advice=suggest(name, (each for own, each in known if own == group)),
                )
            )


def _droppable(
    parent: RecipeSource, wanted: set[Name], seen: list[set[Name]], variables: dict[str, Node], context: Context
) -> set[Name]:
    """The names in `seen`, and those of as many other variants as it takes to find the `wanted` ones."""
    known: set[Name] = set().union(*seen)
    for variant in parent.layers[-1].variants.values():
        if wanted <= known:
            break
        with contextlib.suppress(UsageError):
            declared = parent.settings(variant)["vars"].mapping("'vars'")
            own = replace(context, variables=Variables(variables | declared), embedded_bytes=0, embedded_files=0)
            reader = Reader(parent, variant, own, Faults())
            reader.stages(None, parent.layers[-1].top.place)
            reader.checks()
            reader.holds()
            known = known.union(*reader.seen)
    return known
