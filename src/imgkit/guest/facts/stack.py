"""What is installed: the system, Python's packages, torch's build, each toolkit and each collective library."""

from __future__ import annotations

import sys

from .. import distributions, owners, vendor
from ..support import Json, read_text
from . import collective


def gather(toolkits: dict[str, list[Json]], libraries: list[Json]) -> Json:
    return {
        "os": read_text("/etc/os-release"),
        "python": sys.version.split()[0],
        "packages": {each.name: each.version for each in reversed(distributions.installed())},
        "system_packages": owners.system_packages(),
        "torch": vendor.torch_build(),
        "toolkits": {name: [vendor.find_version([each]) for each in sources] for name, sources in toolkits.items()},
        "collectives": {
            library["name"]: collective.gather(library, None, [], None)
            for library in libraries
            if collective.copies(library)
        },
    }
