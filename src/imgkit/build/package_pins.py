"""Learns which packages a recipe's steps install, by running them.

Only the image's own installer knows that: it has the Python, the platform, the base's packages and the site's indexes.
Each step is tried on top of the steps above it, which have their pins by then. So what lies above and between the
steps that install is built once, and the next build finds it in the cache.
"""

import contextlib
import json
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from imgkit.build import conda_pins, package_index, partial
from imgkit.build.options import BuildOptions
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.guest.support import RECORDS, Json, canonical
from imgkit.guest.tools.pins import STALE
from imgkit.lock import ranges
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins, Trial
from imgkit.steps import Step
from imgkit.util import limits
from imgkit.util.errors import BuildError, ReleaseError
from imgkit.util.progress import Progress

_CONFLICT = re.compile(
    f"{STALE}|ResolutionImpossible|No matching distribution|No solution found|Could not solve|Unsatisfiable"
)


@dataclass(frozen=True)
class Resolver:
    """`pins` has the bases and refs to build with."""

    engine: Engine
    recipe: Recipe
    pins: Pins
    options: BuildOptions
    progress: Progress

    @property
    def arch(self) -> str:
        return self.options.arch or self.engine.arch

    def resolve(self, held: Sequence[StepPins] = (), free: Collection[str] = ()) -> tuple[StepPins, ...]:
        """Keeps to the versions in `held` where it can, but for the packages in `free`."""
        by_key = {each.key: each for each in held}
        done: tuple[StepPins, ...] = ()
        for key, step in self.recipe.installers(self.arch).items():
            old = by_key.get(key)
            if old and set(map(canonical, old.versions)).isdisjoint(free) and self._holds(step, (*done, old)):
                done += (replace(old, step=step.public_title),)
                continue
            alike = (each for each in held if bool(each.files) == bool(step.action.conda_prefix))
            anywhere = {name: version for each in alike for name, version in each.versions.items()}
            known = anywhere | (old.versions if old else {})
            fitting = ranges.fitting(known, _operands(step))
            done += (
                self._try(step, key, done, {name: fitting[name] for name in fitting if canonical(name) not in free}),
            )
        return done

    def _holds(self, step: Step, pinned: tuple[StepPins, ...]) -> bool:
        """A requirements file, or the base, may have changed under a step that reads the same."""
        try:
            with self._build(step, pinned, None):
                return True
        except BuildError as error:
            if not _CONFLICT.search(error.cause):
                raise
        self.progress.note(f"the pins of '{step.public_title}' no longer hold, so it is resolved again")
        return False

    def _try(self, step: Step, key: str, above: tuple[StepPins, ...], kept: Mapping[str, str]) -> StepPins:
        self.progress.step(self.recipe.target, f"resolve {step.public_title}")
        try:
            with (
                self._build(step, above, Trial(key, kept, uuid.uuid4().hex)) as image,
                Container(self.engine, image, ["sh"], ContainerSettings(user="0")) as container,
            ):
                if prefix := step.action.conda_prefix:
                    return conda_pins.read(container, prefix, step.public_title, key)
                records = container.read(RECORDS, 64 * limits.MIB, hashed=False)
        except BuildError as error:
            if not (kept and _CONFLICT.search(error.cause)):
                raise
            self.progress.note(f"'{step.public_title}' cannot keep its old versions, so it is resolved afresh")
            return self._try(step, key, above, {})
        assert records
        return self._pins(step, key, json.loads(records.start.splitlines()[-1]), kept)

    def _build(self, step: Step, pinned: tuple[StepPins, ...], trial: Trial | None) -> partial.Partial:
        pins = replace(self.pins, packages={self.arch: pinned}, trial=trial)
        read = conda_pins.folder(prefix) if (prefix := step.action.conda_prefix) else RECORDS
        until = self.recipe.after(step)
        return partial.built(self.engine, self.recipe, pins, self.options, until, self.progress, read)

    def _pins(self, step: Step, key: str, entry: Json, kept: Mapping[str, str]) -> StepPins:
        found = StepPins(step.public_title, key, entry["pins"], entry["python"], entry["platform"])
        found = ranges.with_requirements(found, [*_operands(step), *entry["requirements"]])
        # An index that only the build can reach is no reason to go without a lock.
        with contextlib.suppress(ReleaseError):
            chosen = [name for name, version in found.versions.items() if kept.get(name) != version]
            found = ranges.with_passed_over(found, package_index.offered(self.recipe, step, found, chosen))
        return found


def _operands(step: Step) -> list[str]:
    return [each for command in step.action.pip_commands for each in command.from_an_index]
