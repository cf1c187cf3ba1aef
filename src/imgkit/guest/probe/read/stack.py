"""What is installed: the system, Python's packages, torch's build, each toolkit and each collective library."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Mapping, NamedTuple, Sequence

from .. import distributions, pkgdb, vendor
from ..pkgdb import Package
from ..vendor import Stated
from ..view import View
from . import collective
from .collective import Copies

if TYPE_CHECKING:
    from ..tables import Collective, VersionSource

OS_RELEASE = "/etc/os-release"


class Installed(NamedTuple):
    """`os` is the text of os-release. `toolkits` has, by platform, what each source of its version says."""

    os: str
    python: str
    packages: dict[str, str]
    outside_python: list[Package]
    torch: dict[str, str] | None
    toolkits: dict[str, list[Stated]]
    collectives: dict[str, Copies]


def gather(
    view: View,
    toolkits: Mapping[str, Sequence[VersionSource]],
    libraries: Sequence[Collective],
    copies_of: Callable[[View, Collective], Copies] = collective.gather,
) -> Installed:
    stated = {name: [vendor.find_version(view, [each]) for each in sources] for name, sources in toolkits.items()}
    return Installed(
        os=view.files.text(OS_RELEASE),
        python=view.python.version,
        packages=distributions.versions(view),
        outside_python=list(pkgdb.outside_python(view)),
        torch=vendor.torch_build(view),
        toolkits={name: list(filter(None, found)) for name, found in stated.items() if any(found)},
        collectives={each.name: copies_of(view, each) for each in libraries if collective.paths_of(view, each)},
    )
