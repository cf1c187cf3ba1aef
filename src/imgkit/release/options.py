"""What a release is asked for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions:
    """`also` has the moving tags. `image` is one name or one for each architecture; by default the target's tag."""

    repository: str
    version: str
    image: str | tuple[str, ...] | None = None
    also: tuple[str, ...] = ()
    allow_skipped: bool = False
    allow_older: bool = False
    dry_run: bool = False
    arch: str | None = None
    context: str | None = None

    @property
    def images(self) -> tuple[str, ...]:
        return (self.image,) if isinstance(self.image, str) and self.image else tuple(self.image or ())
