"""The `apt` step, and the repositories that it adds."""

import re
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key
from imgkit.guest.support import canonical
from imgkit.steps import shell
from imgkit.steps.action import Output, Packages
from imgkit.steps.quoting import word, words
from imgkit.steps.system_packages import SignedRepository, SystemPackages, public_key

Name = Annotated[str, Pattern(r"[\w./+~-]+", "a name of letters, digits and . / + ~ - _")]
_KEYRINGS = "/etc/apt/keyrings"


@dataclass(frozen=True, kw_only=True)
class Repository(SignedRepository):
    suite: Name = key("Its suite, such as stable. That of a flat repository ends in /.", "./")
    components: tuple[Name, ...] = key("By default main, unless the repository is flat.", ())

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.components and self.suite.endswith("/"):
            raise InvalidError("a flat repository has no components", at="components", advice="Give its 'suite'.")

    def commands(self) -> str:
        """The key counts for this repository alone. apt tells the two forms of a key by the file's name."""
        name = self.file_name(self.suite)
        stem, components = f"{_KEYRINGS}/{name}", self.components or (() if self.suite.endswith("/") else ("main",))
        if self.key_file:
            data, ending = public_key(self.key_file)
            commands = [shell.embed(f"{stem}.{ending}", data, "0644"), f"key={stem}.{ending}"]
        else:
            commands = [
                f"mkdir -p {_KEYRINGS} && rm -f {stem}",
                f"/usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file\n  {word(self.key_url)}\n  {stem}"
                f" SHA256:{self.key_sha256}",
                f"if grep -q 'BEGIN PGP' {stem}; then key={stem}.asc; else key={stem}.gpg; fi",
                f"mv {stem} $key && chmod 0644 $key",
            ]
        line = word(" ".join([self.url, self.suite, *components]))
        return "\n".join([*commands, f'echo "deb [signed-by=$key]" {line}\n  > /etc/apt/sources.list.d/{name}.list'])


@dataclass(frozen=True, kw_only=True)
class Apt(SystemPackages):
    """Install Debian or Ubuntu packages, without their recommendations."""

    kind = "apt"
    packages: tuple[values.Operand, ...] = key("The packages, each optionally with =version.")
    repositories: tuple[Repository, ...] = key("Repositories to add first. They stay in the image.", ())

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
