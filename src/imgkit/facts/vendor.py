"""Works out which vendor's hardware an image's torch and wheels are for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.config.decoding import InvalidError
from imgkit.facts.comparison import Comparison
from imgkit.guest.probe.distributions import canonical
from imgkit.util import versions
from imgkit.vendors import Platform


@dataclass(frozen=True)
class Torch:
    version: str
    platform: str
    toolkit: str | None = None

    def __str__(self) -> str:
        return f"{self.version}, built for {self.platform}" + (f" {self.toolkit}" if self.toolkit else "")


def identify(
    torch: Mapping[str, str] | None, packages: Mapping[str, str], known: Mapping[str, Platform]
) -> Torch | None:
    """The most telling sign wins: a vendor's fork of CUDA torch still sets torch.version.cuda."""
    if torch is None:
        return None
    version = packages.get("torch") or torch.get("__version__") or "unknown"
    local = f"{version.partition('+')[2]} {(torch.get('__version__') or '').partition('+')[2]}"
    for platform in known.values():
        if (word := platform.torch.local_version) and word in local:
            return Torch(version, platform.name, _numbers(local.partition(word)[2]))
    for platform in known.values():
        if value := torch.get(platform.torch.attribute or ""):
            return Torch(version, platform.name, _numbers(value))
    for platform in known.values():
        if canonical(platform.torch.companion or "") in packages:
            return Torch(version, platform.name)
    return Torch(version, "cpu")


def compare_companion(
    platform: Platform, torch: Torch, packages: Mapping[str, str], toolkit: str | None
) -> list[Comparison]:
    """A companion such as torch_npu is compiled against one torch, and recommended for some toolkits."""
    name = platform.torch.companion
    if not name:
        return []
    version = packages.get(canonical(name))
    if not version:
        return [Comparison(name, "installed", "not installed", False)]
    same = _numbers(version) == _numbers(torch.version)
    comparisons = [Comparison(f"torch under {name} {version}", _numbers(version) or "", torch.version, same)]
    if platform.toolkit and platform.toolkit.pairs:
        suited = [each for each, listed in platform.toolkit.pairs.items() if version.partition("+")[0] in listed]
        expected = " or ".join(suited) or "a pair that the vendor lists"
        subject = f"{platform.toolkit.name} under {name} {version}"
        comparisons.append(Comparison(subject, expected, toolkit or "none found", toolkit in suited, advisory=True))
    return comparisons


def foreign_wheels(own: Platform, packages: Mapping[str, str], known: Mapping[str, Platform]) -> list[str]:
    """Installed wheels that only run on another vendor's hardware. A CPU image has no vendor to offend."""
    if own.name == "cpu":
        return []
    patterns = {pattern for other in known.values() for pattern in other.wheels} - set(own.wheels)
    return [
        f"{name} {version}"
        for name, version in sorted(packages.items())
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def validate_range(specifier: str | None, order: str) -> None:
    try:
        if specifier is not None:
            versions.satisfies("0.0.0", specifier, order)
    except ValueError as error:
        raise InvalidError(str(error), advice="Write it like '>=1.2,<2', '==1.2.*' or '1.2.3'.") from None


def _numbers(text: str) -> str | None:
    found = re.search(r"\d+(?:\.\d+)*", text)
    return found[0] if found else None
