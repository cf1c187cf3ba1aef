"""The host to fit: its GPUs, driver, user and CPU."""

import re
from dataclasses import dataclass, replace

from imgkit.config.decoding import InvalidError
from imgkit.guest.probe import gpu_vendors
from imgkit.util.errors import suggest
from imgkit.vendors import Platforms
from imgkit.vendors.gpus import Market
from imgkit.vendors.hardware import HIDDEN

_DRIVER = re.compile(r"[rR]?(\d{1,9}(?:\.\d{1,9}){0,3})", re.ASCII)
_MOST_UID = 2**31 - 1


@dataclass(frozen=True)
class Gpu:
    """`markets` are those that it may be of: a bare target stands for each product that has it."""

    name: str
    platform: str
    target: str
    markets: tuple[Market, ...]
    arch: str | None = None

    def __str__(self) -> str:
        return self.name if self.name == self.target else f"{self.name} ({self.target})"


@dataclass(frozen=True, kw_only=True)
class Host:
    """What is None or empty is not asked, unless the host was `surveyed`. `unlisted` are GPUs that no table has."""

    gpus: tuple[Gpu, ...] = ()
    driver: str | None = None
    uid: int | None = None
    arch: str | None = None
    surveyed: bool = False
    unlisted: tuple[str, ...] = ()

    @property
    def cpu(self) -> str | None:
        """Some GPUs come with their own."""
        return self.arch or next((each.arch for each in self.gpus if each.arch), None)

    def __str__(self) -> str:
        parts = [*map(str, self.gpus), *self.unlisted] or ["no GPU"] * self.surveyed
        parts += [f"driver {self.driver}"] if self.driver else []
        parts += [f"user {self.uid}"] if self.uid is not None else []
        return ", ".join([*parts, *filter(None, [self.arch])])


def describe(known: Platforms, gpu: str | None, driver: str | None, uid: int | None, arch: str | None) -> Host:
    """Raises InvalidError, with the name of the argument that is wrong."""
    version = _DRIVER.fullmatch(driver.strip()) if driver is not None else None
    if driver is not None and not version:
        advice = "Write it as nvidia-smi shows it, like 580.65.06, or give its branch, like 580."
        raise InvalidError(f"'{driver}' is not the version of a driver", at="driver", advice=advice)
    if uid is not None and not 0 <= uid <= _MOST_UID:
        raise InvalidError(f"{uid} is not the number of a user, from 0 to {_MOST_UID}", at="uid")
    gpus = () if gpu is None else (find(gpu, known),)
    tables = [each.gpus for each in known.values() if each.gpus and all(own.platform == each.name for own in gpus)]
    for table in tables if version else ():
        if version and version[1] in table.drivers.values():
            advice = f"The first driver with toolkit {version[1]} is {table.driver_for(version[1])}."
            raise InvalidError(f"{driver} is the version of a toolkit, and not of a driver", at="driver", advice=advice)
    return Host(gpus=gpus, driver=version[1] if version else None, uid=uid, arch=arch)


def surveyed(given: Host, said: str, known: Platforms) -> Host:
    """Fills in what was not `given` from the text of the kernel drivers' files."""
    hosts = [vendor.read_host(said) for vendor in gpu_vendors.every()]
    names = [name for host in hosts for name in host.gpus]
    gpus, unlisted = [], ["a GPU that the host does not show"] * (HIDDEN in said)
    for name in dict.fromkeys(names):
        try:
            gpus.append(find(name, known))
        except InvalidError:
            unlisted.append(name)
    driver = given.driver or next((host.driver for host in hosts if host.driver), None)
    found = replace(given, surveyed=True, driver=driver)
    return found if given.gpus else replace(found, gpus=tuple(gpus), unlisted=tuple(unlisted))


def find(text: str, known: Platforms) -> Gpu:
    """A product, among any other words, as in NVIDIA-A100-SXM4-80GB; a target; or a compute capability."""
    listed = products(known)
    written = text.strip().lower().partition(":")[0]
    target = next(filter(None, (vendor.parse_gpu(written) for vendor in gpu_vendors.every())), written)
    for platform in known.values():
        if platform.gpus and re.fullmatch(platform.gpus.targets, target):
            markets = [each.markets[0] for each in listed if each.target == target] or platform.gpus.products
            return Gpu(target, platform.name, target, tuple(dict.fromkeys(markets)))
    words = re.findall(r"[A-Z\d]+", text.upper())[:32]
    runs = {"".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}
    if named := [each for each in listed if each.name.upper().replace(" ", "") in runs]:
        return max(named, key=lambda each: len(each.name))
    close = suggest(text.upper(), [each.name for each in listed]).partition("Choose")[0]
    advice = f"{close} Any other GPU goes by its target, such as sm_90 or gfx942.".strip()
    raise InvalidError(f"no GPU is named '{text}'", at="gpu", advice=advice)


def products(known: Platforms) -> list[Gpu]:
    return [
        Gpu(name, platform.name, target, (market,), "arm64" if name in platform.gpus.arm64 else None)
        for platform in known.values()
        if platform.gpus
        for market, by_target in platform.gpus.products.items()
        for target, names in by_target.items()
        for name in names
    ]
