"""The `apt` step, and the repositories that it adds."""

import codecs
import re
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key, one_of
from imgkit.config.embedded import RecipeFile
from imgkit.guest.support import canonical
from imgkit.steps import shell
from imgkit.steps.action import Action, Entry, Output, Packages, few
from imgkit.steps.quoting import word, words

Url = Annotated[str, Pattern(r"[a-z+]+:/[^\s#\[\]\"]+", "a URL")]
Name = Annotated[str, Pattern(r"[\w./+~-]+", "a name of letters, digits and . / + ~ - _")]
_KEYRINGS = "/etc/apt/keyrings"
_ARMOUR = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----.*-----END PGP PUBLIC KEY BLOCK-----", re.DOTALL)
# The first byte of an OpenPGP public key, in the old packet format and the new.
_PUBLIC_KEY = (b"\x98", b"\x99", b"\x9a", b"\xc6")


@dataclass(frozen=True, kw_only=True)
class Repository:
    url: Url = key("The repository's address.")
    suite: Name = key("Its suite, such as stable. That of a flat repository ends in /.", "./")
    components: tuple[Name, ...] = key("By default main, unless the repository is flat.", ())
    key_file: RecipeFile | None = key("Its public key among the recipe's files, armoured or not.", None, name="key")
    key_url: Url | None = key("Where to download the key instead.", None)
    key_sha256: values.Sha256 | None = key("That download's hash.", None)

    def __post_init__(self) -> None:
        one_of("a repository", key=self.key_file, key_url=self.key_url)
        if bool(self.key_url) != bool(self.key_sha256):
            raise InvalidError("'key_url' and 'key_sha256' go together", advice="Take the hash from sha256sum.")
        if self.components and self.suite.endswith("/"):
            raise InvalidError("a flat repository has no components", at="components", advice="Give its 'suite'.")
        if self.key_file:
            _public_key(self.key_file)

    def commands(self) -> str:
        """The key counts for this repository alone. apt tells the two forms of a key by the file's name."""
        name = re.sub(r"[^A-Za-z0-9.]+", "-", f"{self.url.partition(':')[2]} {self.suite}").strip("-.")[-200:]
        stem, components = f"{_KEYRINGS}/{name}", self.components or (() if self.suite.endswith("/") else ("main",))
        if self.key_file:
            data, ending = _public_key(self.key_file)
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


def _public_key(file: RecipeFile) -> tuple[bytes, str]:
    """The key as apt reads it, however an editor saved it, and the ending that its file needs."""
    if file.data.startswith(_PUBLIC_KEY):
        return file.data, "gpg"
    is_wide = file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = file.data.decode("utf-16", "replace") if is_wide else file.text()
    if "PRIVATE KEY" in text or not (found := _ARMOUR.search(text)):
        raise InvalidError(
            f"{file.name} {'holds a private key' if 'PRIVATE KEY' in text else 'is not an OpenPGP public key'}",
            at="key",
            advice="Save the key that the repository publishes, or what `gpg --export --armor` prints.",
        )
    return "".join(f"{line.strip()}\n" for line in found[0].splitlines()).encode(), "asc"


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
