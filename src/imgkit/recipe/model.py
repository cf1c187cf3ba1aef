"""A resolved recipe: one variant, with its vars expanded and its files read."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from imgkit import vendors
from imgkit.checks.check import Check, Scope
from imgkit.config import dockerignore
from imgkit.config.build_context import BuildContext
from imgkit.config.mounts import Mount
from imgkit.config.project import Project
from imgkit.guest.support import canonical
from imgkit.recipe.keys import Settings
from imgkit.recipe.matrix import Cell
from imgkit.registry.reference import Reference
from imgkit.steps import Patch, Step
from imgkit.steps.action import fingerprint
from imgkit.util.errors import Place
from imgkit.vendors import Platform

if TYPE_CHECKING:
    from imgkit.recipe.dockerfile.stages import OwnDockerfile

DEFAULT = "default"
REHEARSAL = "rehearsal"
FINAL = "final"


@dataclass(frozen=True)
class Stage:
    """Starts from an image (`base`), from an earlier stage (`parent`), or else from the recipe's Dockerfile."""

    name: str
    base: str | None
    parent: str | None
    steps: tuple[Step, ...]
    place: Place


class Point(NamedTuple):
    """The place in a stage that comes after so many of its steps, or of its statements in a user's Dockerfile."""

    stage: str
    steps: int


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    variant: str
    variants: tuple[str, ...]
    cell: Cell | None = None
    path: Path
    project: Project
    settings: Settings
    platform: Platform
    stages: tuple[Stage, ...]
    checks: tuple[Check, ...]
    not_rehearsed: tuple[Check, ...]
    overrides: Mapping[str, str]
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    context_top: Path
    left_out: tuple[str, ...] = ()
    own: "OwnDockerfile | None" = None

    def on(self, cpus: tuple[str, str] | None, arguments: Mapping[str, str]) -> "Recipe":
        """For one build. A Dockerfile's bases can depend on the image's and the engine's CPU, and on its arguments."""
        return replace(self, own=self.own.on(cpus, arguments)) if self.own else self

    @property
    def only_checks(self) -> bool:
        """It says what must be true of an image, and not how to make one."""
        return not self.base

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return (*self.settings.trial.mounts, *(each for check in self.checks for each in check.mounts))

    @property
    def user(self) -> str | None:
        """The user that the image goes back to after its steps, which run as root."""
        settings = self.settings
        only_sets = all(step.action.sets and not step.action.runs for step in self.steps)
        adds = settings.hold or settings.entrypoint_step or not only_sets
        return settings.user or (self.own.user if self.own and adds else None)

    @property
    def is_repacked(self) -> bool:
        return self.settings.layers.by == "packages"

    @property
    def pruned_for(self) -> tuple[str, ...]:
        """The targets of the GPUs whose kernel files stay, if the others' are left out."""
        hosts = self.settings.runs_on if "gpu-code" in self.settings.layers.prune else ()
        return tuple(sorted({gpu.target for each in hosts for gpu in each.host(self.scope.known).gpus}))

    @property
    def secret_ids(self) -> dict[str, str]:
        """The secrets that a build mounts: for each ID, its name under `secrets`."""
        used = {name: name for step in self.steps for name in step.secrets} | (self.own.secrets if self.own else {})
        return {each: used[each] for each in sorted(used) if used[each] in self.settings.secrets}

    @property
    def overridden(self) -> bool:
        """`overrides` has the vars that `--set` gave, and under `--base` the base."""
        return bool(self.overrides)

    @property
    def scope(self) -> Scope:
        return Scope(self.platform, vendors.known(self.project, self.platform), packages=self.named_packages)

    @property
    def target(self) -> str:
        return self.name if self.variant == DEFAULT else f"{self.name}:{self.variant}"

    @property
    def tag(self) -> str:
        own = self.cell.tag if self.cell else "latest" if self.variant == DEFAULT else self.variant
        return f"imgkit/{self.name}:{own}"

    @property
    def base_tags(self) -> dict[str, str]:
        """Each of its bases, as the `tag` of the target that builds it would be written."""
        parsed = {name: Reference.parse(name) for name in self.bases}
        return {name: str(each.tagged(each.version)) for name, each in parsed.items()}

    @property
    def committed_as(self) -> str:
        """Its rendered Dockerfile, from the project's folder."""
        return f"images/{self.name}/Dockerfile" + ("" if self.variant == DEFAULT else f".{self.variant}")

    @property
    def context_from_project(self) -> str:
        return os.path.relpath(self.context_top, self.project.root)

    @property
    def is_rehearsal(self) -> bool:
        return self.variant == REHEARSAL or bool(self.settings.stands_in_for)

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage.steps]

    @property
    def patches(self) -> list[Patch]:
        return [step.patch for step in self.steps if step.patch]

    @property
    def named_packages(self) -> frozenset[str]:
        """The Python packages that it installs by name, patches or holds, by their canonical names."""
        named = [step.action.named_packages for step in self.steps]
        return frozenset(map(canonical, self.settings.hold)).union(*(each.installs | each.patches for each in named))

    @property
    def bases(self) -> list[str]:
        """The images that it starts from, or copies from."""
        copied = {image for step in self.steps for image in step.action.images}.union(
            self.own.images if self.own else ()
        )
        return sorted(({stage.base for stage in self.stages if stage.base} | copied) - {"scratch"})

    @property
    def build_context(self) -> BuildContext | None:
        """None if it takes no file through one."""
        own, top = self.own, self.context_top
        sources = (*(own.sources if own else ()), *(each for step in self.steps for each in step.action.local_paths))
        listed = own.ignore_file if own else top / dockerignore.NAME
        return BuildContext(top, self.project.shown(top), listed, sources) if sources else None

    @property
    def base(self) -> str:
        """The image under the final stage."""
        return self.base_of(self.stages[-1])

    def base_of(self, stage: Stage) -> str:
        *_, first = self.lineage(stage)
        return first.base or (self.own.root if self.own else "")

    def arch_of(self, base: str, arch: str) -> str:
        """The architecture of one of its bases, in a build for `arch`."""
        return (self.own.arch_of(base) if self.own else None) or arch

    def stages_under(self, stage: Stage) -> set[str]:
        """The names of `stage` and of all that it continues, in the Dockerfile too."""
        lineage = list(self.lineage(stage))
        own = self.own.lineage if self.own and not lineage[-1].base else []
        return {each.name for each in lineage} | {each.name for each in own}

    @property
    def tracked(self) -> list[tuple[str, str]]:
        """The git repositories and refs that no commit pins."""
        return sorted({each for step in self.steps for each in step.action.tracked})

    @property
    def build_args(self) -> dict[str, str]:
        return dict(each for step in self.steps for each in step.action.arguments.items()) | self.settings.args

    def arguments(self, given: Mapping[str, str]) -> dict[str, str]:
        """The build arguments in force: the recipe's own, with the values of those among `given`."""
        return {name: given.get(name, default) for name, default in self.build_args.items()}

    def stage(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)

    def installers(self, arch: str | None = None) -> dict[str, Step]:
        """The steps whose packages can be locked, under the keys that a lock knows them by.

        A key stands for what the step asks of pip, so it outlasts a new name, a move and the rest of a script.
        """
        found: dict[str, Step] = {}
        seen: Counter[str] = Counter()
        for stage in self.stages:
            for step in (step for step in stage.steps if step.is_lockable):
                asked: list[list[object]] = [[each.verb, each.arguments] for each in step.action.pip_commands]
                asked += [[step.action.kind, step.action.meaning]] * bool(step.action.conda_prefix)
                seen[same := fingerprint(stage.name, step.arch, asked)] += 1
                found[fingerprint(same, seen[same])] = step
        return {key: step for key, step in found.items() if not arch or step.arch in (None, arch)}

    def before(self, step: Step) -> Point:
        places = ((stage, number, each) for stage in self.stages for number, each in enumerate(stage.steps))
        return next(Point(stage.name, number) for stage, number, each in places if each is step)

    def after(self, step: Step) -> Point:
        point = self.before(step)
        return Point(point.stage, point.steps + 1)

    def above(self, step: Step) -> list[Step]:
        """The steps that lead to it, in its own stage and in those which that continues."""
        point = self.before(step)
        own, *parents = self.lineage(self.stage(point.stage))
        return [*(each for stage in reversed(parents) for each in stage.steps), *own.steps[: point.steps]]

    def step_at(self, point: Point) -> Step | None:
        """None at the end of a stage, and in a user's Dockerfile."""
        below = (step for stage in self.stages if stage.name == point.stage for step in stage.steps[point.steps :])
        return next(below, None)

    def stages_until(self, point: Point) -> tuple[Stage, ...]:
        if all(stage.name != point.stage for stage in self.stages):
            return ()
        last = self.stage(point.stage)
        return (*self.stages[: self.stages.index(last)], replace(last, steps=last.steps[: point.steps]))

    def lineage(self, stage: Stage) -> Iterator[Stage]:
        """`stage`, then the stages that it continues."""
        yield stage
        if stage.parent:
            yield from self.lineage(self.stage(stage.parent))
