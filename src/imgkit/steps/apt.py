"""The `apt` step."""

import re
from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.guest.support import canonical
from imgkit.steps.action import Action, Entry, Output, Packages, few
from imgkit.steps.apt_repository import Repository
from imgkit.steps.quoting import words


@dataclass(frozen=True, kw_only=True)
class Apt(Action):
    """Install Debian or Ubuntu packages, without their recommendations."""

    kind = "apt"
    shorthand = "packages"
    downloads = True
    packages: tuple[values.Operand, ...] = key("The packages, each optionally with =version.")
    repositories: tuple[Repository, ...] = key("Repositories to add first. They stay in the image.", ())

    def __post_init__(self) -> None:
        if not self.packages:
            raise InvalidError("'apt' names no package")

    @property
    def title(self) -> str:
        return f"apt {few(self.packages)}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """A later step may remove a package that only the build needs; a `package` check keeps one."""
        return ()

    @property
    def named_packages(self) -> Packages:
        names = frozenset(re.split(r"[=:/]", package)[0] for package in self.packages)
        python = (name.removeprefix("python3-") for name in names if name.startswith("python3-"))
        return Packages(system=names, installs=frozenset(map(canonical, python)))

    def render(self, out: Output) -> None:
        # In a RUN of their own, since the site's mirrors are applied to the sources that a RUN starts with.
        if self.repositories:
            out.run(*(each.commands() for each in self.repositories))
        cache = " -o Dir::Cache::Archives=/var/cache/imgkit-apt" if out.mounts else ""
        out.run(
            "apt-get update",
            "mkdir -p /var/cache/imgkit-apt/partial" if out.mounts else "",
            f"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends{cache} {words(self.packages)}",
            "rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/cache/apt/*.bin",
            caches=["apt"],
        )
