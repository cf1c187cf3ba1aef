"""What a lock file, or a nightly run, fixes of a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imgkit.steps.source import tracking

__all__ = ["Pins", "StepPins", "Trial", "tracking"]


@dataclass(frozen=True)
class StepPins:
    """The packages that one step installs on one architecture. `key` stands for what the step asks of pip.

    The rest tells which newer release would be installed in a pin's place: one that is for this `python` and
    `platform`, and within the range that `allowed` has for the package, if it has one.

    A `conda` step has only `versions` and `files`: the URL of each package with its MD5, in the order to install them.
    """

    step: str
    key: str
    versions: dict[str, str]
    python: str = ""
    platform: str = ""
    allowed: dict[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Trial:
    """A step that is run to learn what it installs. It keeps to `versions`, and `nonce` keeps it out of the cache."""

    key: str
    versions: Mapping[str, str]
    nonce: str


@dataclass(frozen=True)
class Pins:
    """A digest for each base, and a commit for each tracked git ref, under the name that `tracking` gives it.

    `packages` has the steps' pins for each architecture that is locked.
    """

    bases: Mapping[str, str] = field(default_factory=dict)
    refs: Mapping[str, str] = field(default_factory=dict)
    packages: Mapping[str, tuple[StepPins, ...]] = field(default_factory=dict)
    trial: Trial | None = None

    def base(self, image: str) -> str:
        return f"{image}@{self.bases[image]}" if image in self.bases and "@" not in image else image

    def commit(self, url: str, ref: str | None) -> str | None:
        return self.refs.get(tracking(url, ref)) if ref else None

    def of_step(self, key: str) -> dict[str, StepPins]:
        """One step's pins, by architecture."""
        return {arch: each for arch, own in sorted(self.packages.items()) for each in own if each.key == key}
