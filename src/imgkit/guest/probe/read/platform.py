"""What torch was built for, and which toolkit is installed."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Sequence

from .. import distributions, vendor
from ..vendor import Stated
from ..view import View

if TYPE_CHECKING:
    from ..tables import VersionSource


class Failure(NamedTuple):
    of: str
    error: str


class Loaded(NamedTuple):
    """What only importing tells. `vllm` is the class that it chose, and `device_type` that class's."""

    archs: tuple[str, ...] = ()
    devices: int = 0
    vllm: str = ""
    device_type: str = ""
    failure: Failure | None = None


class PlatformFacts(NamedTuple):
    """`loaded` is None unless torch was imported."""

    torch: dict[str, str] | None
    packages: dict[str, str]
    toolkit: Stated | None
    loaded: Loaded | None = None


def gather(view: View, toolkit: Sequence[VersionSource]) -> PlatformFacts:
    return PlatformFacts(vendor.torch_build(view), distributions.versions(view), vendor.find_version(view, toolkit))
