"""The keys of a platform's file."""

from dataclasses import dataclass
from typing import Literal

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key, one_of
from imgkit.vendors.gpus import Gpus


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """What a container needs from the host."""

    devices: tuple[values.AbsolutePath, ...] = key("Devices to attach; wildcards match at least one.", ())
    optional_devices: tuple[values.AbsolutePath, ...] = key("Attached where the host has them.", ())
    needs: tuple[values.AbsolutePath, ...] = key("Must exist on the host, but are attached another way.", ())
    mounts: tuple[values.AbsolutePath, ...] = key("Host paths to mount in the same place.", ())
    alternatives: dict[values.AbsolutePath, tuple[values.AbsolutePath, ...]] = key(
        "For a mount, the other places where a host may have it.", {}
    )
    optional_mounts: tuple[values.AbsolutePath, ...] = key("Mounted where the host has them.", ())
    writable: tuple[values.AbsolutePath, ...] = key("The mounts that are not read-only.", ())
    groups: tuple[str, ...] = key("Groups to join, beside those that own the devices.", ())
    capabilities: tuple[str, ...] = key("Capabilities to add.", ())
    security: tuple[str, ...] = key("Security options.", ())
    ulimits: dict[str, str] = key("Resource limits; -1 is none.", {})
    gpus: bool = key("Ask the NVIDIA container toolkit for all GPUs.", False)
    privileged: bool = key("Run privileged.", False)
    ipc: str | None = key("The IPC namespace.", None)
    network: str | None = key("The network.", None)
    shm_size: str | None = key("The size of /dev/shm.", None)


@dataclass(frozen=True, kw_only=True)
class TorchSigns:
    """How this vendor's torch is recognised and driven."""

    attribute: str | None = key("The attribute of torch.version that its build sets.", None)
    local_version: str | None = key("A word in the local part of torch's version.", None)
    companion: values.Module | None = key("The package that adds the device to a CPU torch.", None)
    device: str = key("torch's name for the device.", "cpu")
    backend: str = key("torch.distributed's name for the collective library.", "gloo")


@dataclass(frozen=True, kw_only=True)
class VersionSource:
    file: str | None = key("A file to search; $NAME and wildcards expand.", None)
    link: str | None = key("A path whose real name to search.", None)
    env: values.EnvName | None = key("A variable to search.", None)
    pattern: values.Regex = key("A regular expression whose first group is the version.", "(.+)")

    def __post_init__(self) -> None:
        one_of("a version's source", file=self.file, link=self.link, env=self.env)
        if "(" not in self.pattern:
            raise InvalidError("'pattern' needs a group in ( ) for the version", at="pattern")


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    name: str = key("What the vendor calls it.")
    version: tuple[VersionSource, ...] = key("Where its version is; the first that answers counts.")
    folders: tuple[str, ...] = key("Its folders, whose libraries `inspect` judges only where they are linked.", ())
    python: tuple[values.Module, ...] = key("Its Python packages that its libraries import.", ())
    pairs: dict[str, tuple[str, ...]] = key("The companion's versions that suit each toolkit version.", {})


@dataclass(frozen=True, kw_only=True)
class Collective:
    name: values.Slug = key("The name that a `collective` check uses.")
    files: tuple[str, ...] = key("Its file names.")
    folders: tuple[str, ...] = key("Vendor folders to search, beside the loader's and the wheels'.", ())
    under: str | None = key("Where it lives, if it borrows another library's file name.", None)
    symbol: str | None = key("A function like ncclGetVersion.", None)
    banner: values.Regex | None = key("Finds the version in the file, for when it cannot be loaded.", None)
    version: tuple[VersionSource, ...] = key("Where its version is, if it has no such function.", ())
    header: str | None = key("The header with the NCCL_MAJOR macros, under include/.", None)
    wheels: tuple[str, ...] = key("Wheels whose version is the library's.", ())
    system_package: str | None = key("The system package whose version is the library's.", None)
    env: values.EnvName | None = key("A variable in which base images state its version.", None)

    def __post_init__(self) -> None:
        one_of("a collective library", symbol=self.symbol, version=self.version or None)


@dataclass(frozen=True, kw_only=True)
class Driver:
    files: tuple[str, ...] = key("The names by which programs load the host's libraries.")
    folders: tuple[str, ...] = key("Where the host's are mounted; $MULTIARCH is such as x86_64-linux-gnu.")
    least_bytes: int = key("A smaller file of such a name is a stub.", 0)


@dataclass(frozen=True, kw_only=True)
class Library:
    files: tuple[str, ...] = key("Its file names.")
    functions: tuple[str, ...] = key("Functions that give its version and need no device, the best first.", ())
    banner: values.Regex | None = key("Finds its version in the file.", None)
    built_with: str = key("A function that gives its toolkit's version, as 12080 for 12.8.", "")


@dataclass(frozen=True, kw_only=True)
class Signs:
    """What the rules and the `imports` check go by."""

    driver: Driver | None = key("The libraries that an image must not hide.", None)
    no_device: tuple[values.Regex, ...] = key("What an error says where only the hardware is absent.", ())
    arch_list: tuple[values.EnvName, ...] = key("Variables that list the GPUs which an image is built for.", ())
    toolkit_major: tuple[values.Regex, ...] = key("Find the toolkit's major version in names and paths.", ())
    libraries: tuple[Library, ...] = key("The vendor's libraries that come in wheels too.", ())


@dataclass(frozen=True, kw_only=True)
class Platform:
    name: str
    description: str = key("The hardware.", "")
    run: RunSettings = key(RunSettings.__doc__ or "", RunSettings())
    torch: TorchSigns = key(TorchSigns.__doc__ or "", TorchSigns())
    toolkit: Toolkit | None = key("The vendor's toolkit.", None)
    version_order: Literal["pep440", "cann"] = key("How the vendor's versions sort.", "pep440")
    wheels: tuple[str, ...] = key("Wheels that are for this hardware only.", ())
    driver_libraries: tuple[str, ...] = key("Libraries that the host's driver supplies at run time.", ())
    driver_symbols: tuple[str, ...] = key("The symbols of those libraries, as patterns.", ())
    collective: Collective | None = key("The collective library.", None)
    signs: Signs = key(Signs.__doc__ or "", Signs())
    gpus: Gpus | None = key(Gpus.__doc__ or "", None)
