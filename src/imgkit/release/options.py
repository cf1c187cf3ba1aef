"""A release's options."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# How the tags of evidence, of nightlies and of uploads begin.
NOT_A_VERSION = ("sha256-", "nightly", "candidate-")


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions:
    """`also` has the moving tags. `image` is one name or one for each architecture; by default the target's tag.

    `sign` is cosign's private key. With `require_signed`, only reports that one of those public keys attested count.
    `build_args` are those that the image must have been built with.
    """

    repository: str
    version: str
    image: str | tuple[str, ...] | None = None
    also: tuple[str, ...] = ()
    allow_skipped: bool = False
    allow_older: bool = False
    allow_large_pull: bool = False
    dry_run: bool = False
    arch: str | None = None
    context: str | None = None
    sign: str | None = None
    require_signed: str | tuple[str, ...] | None = None
    build_args: Mapping[str, str] = field(default_factory=dict)

    @property
    def images(self) -> tuple[str, ...]:
        return _several(self.image or None)

    @property
    def public_keys(self) -> tuple[str, ...]:
        return _several(self.require_signed)


def _several(given: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())
