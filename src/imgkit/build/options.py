"""A build's options and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from imgkit.verify.report import Report


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """`tags` of None gives the target's default tag. `context` takes the place of the recipe's.

    `cache` is a repository in a registry, where layer cache is read and written.
    The trial and every check get `mounts`, which are written HOST:CONTAINER.
    `like` is the image that nodes have: `layers` keeps to its grouping, and `max_pull` is judged against it,
    unless `allow_large_pull`.
    """

    tags: tuple[str, ...] | None = None
    verify: bool = True
    device: bool = False
    network: str | None = None
    build_args: Mapping[str, str] = field(default_factory=dict)
    arch: str | None = None
    builder: str | None = None
    context: str | None = None
    no_cache: bool = False
    pull: bool = False
    strict: bool = False
    cache: str | None = None
    mounts: tuple[str, ...] = ()
    like: str | None = None
    allow_large_pull: bool = False


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    """`image` is set for a failed verification too, and `reused` says that nothing had to be built."""

    target: str
    image: str | None = None
    tags: tuple[str, ...] = ()
    reused: bool = False
    report: "Report | None" = None
    log: str | None = None
    error: str = ""
    exit_code: int = 0
    seconds: float = 0.0
