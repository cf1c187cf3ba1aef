"""What the `apt` and `dnf` steps share."""

import codecs
import re
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key, one_of
from imgkit.config.embedded import RecipeFile
from imgkit.steps.action import Action, Entry, few

Url = Annotated[str, Pattern(r"[a-z+]+:/[^\s#\[\]\"]+", "a URL")]
_ARMOUR = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----.*-----END PGP PUBLIC KEY BLOCK-----", re.DOTALL)
# The first byte of an OpenPGP public key, in the old packet format and the new.
_PUBLIC_KEY = (b"\x98", b"\x99", b"\x9a", b"\xc6")


@dataclass(frozen=True, kw_only=True)
class SystemPackages(Action):
    shorthand = "packages"
    downloads = True
    packages: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.packages:
            raise InvalidError(f"'{self.kind}' names no package")

    @property
    def title(self) -> str:
        return f"{self.kind} {few(self.packages)}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """A later step may remove a package that only the build needs; a `package` check keeps one."""
        return ()


@dataclass(frozen=True, kw_only=True)
class SignedRepository:
    url: Url = key("The repository's address.")
    key_file: RecipeFile | None = key("Its public key among the recipe's files.", None, name="key")
    key_url: Url | None = key("Where to download the key instead.", None)
    key_sha256: values.Sha256 | None = key("That download's hash.", None)

    def __post_init__(self) -> None:
        one_of("a repository", key=self.key_file, key_url=self.key_url)
        if bool(self.key_url) != bool(self.key_sha256):
            raise InvalidError("'key_url' and 'key_sha256' go together", advice="Take the hash from sha256sum.")
        if self.key_file:
            public_key(self.key_file)

    def file_name(self, more: str = "") -> str:
        return re.sub(r"[^A-Za-z0-9.]+", "-", f"{self.url.partition(':')[2]} {more}").strip("-.")[-200:]


def public_key(file: RecipeFile) -> tuple[bytes, str]:
    """The key as apt and rpm read it, however an editor saved it, and the ending that its file needs."""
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
