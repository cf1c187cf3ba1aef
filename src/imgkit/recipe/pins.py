"""What a lock file, or a nightly run, fixes of a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imgkit.steps.source import tracking

__all__ = ["Pins", "tracking"]


@dataclass(frozen=True)
class Pins:
    """A digest for each base, and a commit for each tracked git ref, under the name that `tracking` gives it."""

    bases: Mapping[str, str] = field(default_factory=dict)
    refs: Mapping[str, str] = field(default_factory=dict)

    def base(self, image: str) -> str:
        return f"{image}@{self.bases[image]}" if image in self.bases and "@" not in image else image

    def commit(self, url: str, ref: str | None) -> str | None:
        return self.refs.get(tracking(url, ref)) if ref else None
