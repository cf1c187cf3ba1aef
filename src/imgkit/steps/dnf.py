"""The `dnf` step, and the repositories that it adds."""

import re
from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.guest.support import canonical
from imgkit.steps import shell
from imgkit.steps.action import Output, Packages
from imgkit.steps.quoting import word, words
from imgkit.steps.system_packages import SignedRepository, SystemPackages, public_key

_KEYS, _CACHE = "/etc/pki/rpm-gpg", "/var/cache/imgkit-dnf"


@dataclass(frozen=True, kw_only=True)
class Repository(SignedRepository):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.key_file and public_key(self.key_file)[1] != "asc":
            advice = "Save what `gpg --export --armor` prints."
            raise InvalidError(
                f"rpm reads only armoured keys, and {self.key_file.name} is binary", at="key", advice=advice
            )

    def commands(self) -> str:
        name = self.file_name()
        path = f"{_KEYS}/{name}.asc"
        if self.key_file:
            commands = [shell.embed(path, public_key(self.key_file)[0], "0644")]
        else:
            commands = [
                f"mkdir -p {_KEYS} && rm -f {path}",
                f"curl --fail --silent --show-error --location --output {path}\n  {word(self.key_url)}",
                f"echo '{self.key_sha256}  {path}' | sha256sum -c && chmod 0644 {path}",
            ]
        # Else a repository that is out of reach may be skipped, and another's package of that name installed.
        settings = {
            "name": name,
            "baseurl": self.url,
            "gpgcheck": 1,
            "gpgkey": f"file://{path}",
            "skip_if_unavailable": 0,
        }
        text = f"[{name}]\n" + "".join(f"{setting}={value}\n" for setting, value in settings.items())
        return "\n".join([*commands, shell.embed(f"/etc/yum.repos.d/{name}.repo", text.encode(), "0644")])


@dataclass(frozen=True, kw_only=True)
class Dnf(SystemPackages):
    """Install RPM packages with dnf or microdnf, without their weak dependencies."""

    kind = "dnf"
    packages: tuple[values.Operand, ...] = key("The packages, each optionally with -version.")
    repositories: tuple[Repository, ...] = key("Repositories to add first. They stay in the image.", ())

    @property
    def named_packages(self) -> Packages:
        """Only the repository knows where the name ends in cuda-nvcc-12-8-12.8.93, so each place counts."""
        specs = [re.sub(r"\.(?:x86_64|aarch64|noarch|i686)$", "", spec) for spec in self.packages]
        names = frozenset(spec[: end.start()] for spec in specs for end in re.finditer(r"-\d|$", spec))
        python = (re.match(r"python3[.\d]*-(.+?)(?:-\d|$)", spec) for spec in specs)
        return Packages(system=names, installs=frozenset(canonical(found[1]) for found in python if found))

    def render(self, out: Output) -> None:
        out.run(
            *(each.commands() for each in self.repositories),
            "dnf=$(command -v dnf || command -v microdnf || { echo 'The image has no dnf or microdnf.' >&2; exit 1; })",
            f"$dnf install -y --refresh --setopt=install_weak_deps=0 --setopt=cachedir={_CACHE} --setopt=keepcache=1",
            # The variable has the site's certificates, and dnf does not read it.
            f'  ${{CURL_CA_BUNDLE:+"--setopt=sslcacert=$CURL_CA_BUNDLE"}} {words(self.packages)}',
            "" if out.mounts else f"rm -rf {_CACHE}",
            caches=["dnf"],
        )
