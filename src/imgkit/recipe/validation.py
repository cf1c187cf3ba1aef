"""The rules that span a whole recipe: names are unique, and whatever is named exists."""

from imgkit.config.decoding import InvalidError
from imgkit.recipe.model import Recipe
from imgkit.util.errors import Faults, Place, UsageError, suggest


def check(recipe: Recipe, faults: Faults) -> None:
    with faults:
        _stages(recipe)
    _unique([(step.patch.name, step.place) for step in recipe.steps if step.patch], "patch", faults)
    _unique([(check.name, check.place) for check in recipe.checks if check.name], "check", faults)
    scope = recipe.scope
    for each in recipe.checks:
        try:
            each.test.validate(scope)
        except InvalidError as error:
            faults.add(UsageError(str(error), place=each.place, advice=error.advice))
    for entry in recipe.settings.runs_on:
        with faults:
            entry.workload(recipe.name, recipe.settings.trial.env)
        try:
            entry.host(scope.known)
        except InvalidError as error:
            faults.add(UsageError(str(error), place=entry.place, advice=error.advice))
    for step in recipe.steps:
        for name in set(step.secrets) - recipe.settings.secrets.keys():
            advice = suggest(name, recipe.settings.secrets)
            faults.add(UsageError(f"no secret is named '{name}'", place=step.place, advice=advice))


def _stages(recipe: Recipe) -> None:
    earlier: list[str] = []
    own = [block.name for block in recipe.own.parsed.blocks] if recipe.own else []
    used = set()
    for stage in recipe.stages:
        wanted = [(name, step.place) for step in stage.steps for name in step.action.stages if name not in own]
        for name, place in wanted + ([(stage.parent, stage.place)] if stage.parent else []):
            if name not in earlier:
                raise UsageError(f"no earlier stage is named '{name}'", place=place, advice=suggest(name, earlier))
            used.add(name)
        if stage.base in (*earlier, *own):
            advice = f"Write `from_stage: {stage.base}`." if stage.base in earlier else "Write it with its tag."
            raise UsageError(f"'{stage.base}' is a stage, not an image", place=stage.place, advice=advice)
        earlier.append(stage.name)
    # BuildKit skips such a stage and the classic builder runs it, and its patches would reach no manifest.
    for stage in recipe.stages[:-1]:
        if stage.name not in used:
            raise UsageError(
                f"nothing uses stage '{stage.name}' in {recipe.target}",
                place=stage.place,
                advice="Copy from it, continue from it, or limit it with `only:`.",
            )


def _unique(named: list[tuple[str, Place]], noun: str, faults: Faults) -> None:
    first: dict[str, Place] = {}
    for name, place in named:
        if name in first:
            faults.add(UsageError(f"another {noun} is named '{name}', at {first[name]}", place=place))
        first.setdefault(name, place)
