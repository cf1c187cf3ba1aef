"""What a release is asked for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions:
    """`also` has the moving tags. `image` is by default the target's own tag in the engine."""

    repository: str
    version: str
    image: str | None = None
    also: tuple[str, ...] = ()
    allow_skipped: bool = False
    allow_older: bool = False
    dry_run: bool = False
    arch: str | None = None
    context: str | None = None
