"""Joins a recipe's `dockerfile` key to the file that it names."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from imgkit.config import dockerignore
from imgkit.config.project import Project
from imgkit.recipe.dockerfile import parser
from imgkit.recipe.dockerfile.stages import UNKNOWN, OwnDockerfile
from imgkit.recipe.keys import DockerfileSettings
from imgkit.recipe.model import FINAL, Recipe
from imgkit.util.credentials import refuse_credential
from imgkit.util.errors import UsageError, suggest

# Many Dockerfiles have a stage that is called `final`.
_LAST = f"imgkit-{FINAL}"


def joined(recipe: Recipe, keys: DockerfileSettings, root: Path) -> Recipe:
    """The recipe, with its stages on top of the Dockerfile. A `base` takes the place of the image under the target."""
    own = _load(keys, recipe.settings.base, root, recipe.project)
    names = {block.name for block in own.parsed.blocks}
    *earlier, last = recipe.stages
    for stage in (stage for stage in earlier if stage.name in names):
        raise UsageError(f"{keys.path.name} has a stage named '{stage.name}' too", place=stage.place)
    own = replace(own, wanted=tuple(sorted(names & {name for step in recipe.steps for name in step.action.stages})))
    _refuse_triggers(own)
    recipe = replace(recipe, own=own, stages=(*earlier, replace(last, name=_LAST)))
    if UNKNOWN in (recipe.user or ""):
        raise UsageError(
            f"the last USER of {keys.path.name} depends on a variable of its base",
            place=keys.path.place,
            advice="Name it with `user:`. Steps then run as root, and the image as that user.",
        )
    return recipe


def _refuse_triggers(own: OwnDockerfile) -> None:
    for block in own.blocks:
        for trigger in (each for each in block.statements if each.keyword == "ONBUILD"):
            advice = "Write the instruction in the stage where it is to run."
            if block.name == own.target:
                cause = "the target has an ONBUILD, which the stage that imgkit adds on top would run"
                raise UsageError(cause, place=trigger.place, advice=advice)
            if trigger.effect.froms:
                raise UsageError("imgkit cannot follow a `from` in an ONBUILD", place=trigger.place, advice=advice)


def _load(keys: DockerfileSettings, base: str, root: Path, project: Project) -> OwnDockerfile:
    path, place = root / keys.path.path, keys.path.place
    if keys.context and not keys.context_in(root).is_dir():
        raise UsageError(f"the context {keys.context.name} is not a folder", place=keys.context.place)
    parsed = parser.read(path, str(project.shown(path)), place)
    names = Counter(block.name for block in parsed.blocks)
    for block in (block for block in reversed(parsed.blocks) if names[block.name] > 1):
        raise UsageError(f"another stage is named '{block.name}'", place=block.statements[0].place)
    target = (keys.target or parsed.blocks[-1].name).lower()
    if target not in names:
        raise UsageError(f"{keys.path.name} has no stage '{target}'", place=place, advice=suggest(target, names))
    specific = path.with_name(path.name + dockerignore.NAME)
    listed = specific if os.path.exists(specific) else keys.context_in(root) / dockerignore.NAME
    own = OwnDockerfile(parsed=parsed, ignore_file=listed, target=target, args=keys.args, base=base)
    for name, value in keys.args.items():
        refuse_credential(value, place, name)
        if name not in own.arguments:
            raise UsageError(f"{keys.path.name} has no ARG {name}", place=place, advice=suggest(name, own.arguments))
    return own
