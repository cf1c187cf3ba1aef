"""A verification's options and conditions. A verdict holds only under the same conditions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from imgkit.checks.check import Check
from imgkit.config.mounts import Mount, merged
from imgkit.engine.mounts import HostFiles
from imgkit.recipe.keys import RunsOn
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins
from imgkit.verify.mounts import Mounts

if TYPE_CHECKING:
    from imgkit.image.reader import ImageReader


@dataclass(frozen=True)
class VerifyOptions:
    """`device` attaches the platform's hardware. Checks have no network unless `network` names one.

    `secrets` are blanked wherever a check prints them. With `strict`, every fault that a rule finds counts.
    `packages` are the pins that the image must have been built with. The trial and every check get `mounts`.
    `earlier` is the image that nodes have, for `max_pull`.
    """

    device: bool = False
    network: str = "none"
    secrets: tuple[str, ...] = field(default=(), repr=False)
    strict: bool = False
    packages: tuple["StepPins", ...] = ()
    mounts: tuple["Mount", ...] = ()
    earlier: "ImageReader | None" = None


class Conditions:
    """Raises UsageError for a mount that cannot be read. That of a check which will not run is not looked at."""

    def __init__(self, recipe: Recipe, arch: str, options: VerifyOptions) -> None:
        self.options, self._settings, self._listed = options, recipe.settings.trial, Mounts()
        self.checks = [each for each in recipe.checks if each.arch in (None, arch)]
        # A service that runs the image's own command is the trial, and the image is not started twice.
        own = (each for each in self.checks if each.test.starts_image and not each.needs_device)
        self.service = None if self._settings.skip else next(own, None)
        self.of_trial = () if self._settings.skip else self._listed.of(merged(self._settings.mounts, options.mounts))
        self._of_checks = {
            id(each): self._mounts(each) for each in self.checks if options.device or not each.needs_device
        }
        for entry in (each for each in recipe.settings.runs_on if each.model and each.arch in (None, arch)):
            self.of_model(entry)
        self.mounts = self._listed.recorded()
        added = {each.to for each in self.mounts} - {each.target for each in recipe.mounts}
        self.added_mounts = self._listed.of(each for each in merged(options.mounts) if each.target in added)

    @property
    def pull_since(self) -> str | None:
        """The earlier image's name, if a check judges the pull since then."""
        is_judged = any(getattr(each.test, "max_pull", None) for each in self.checks)
        return self.options.earlier.name if self.options.earlier and is_judged else None

    def of_model(self, entry: RunsOn) -> HostFiles:
        assert entry.model
        return self._listed.of_model(entry.model.path, entry.model.place)

    def _mounts(self, check: Check) -> tuple[HostFiles, ...]:
        of_trial = self._settings.mounts if check is self.service else ()
        return self._listed.of(merged(of_trial, check.mounts, self.options.mounts))

    def of_check(self, check: Check) -> tuple[HostFiles, ...]:
        return self._of_checks.get(id(check), ())
