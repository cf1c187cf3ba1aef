"""A vendor's GPUs and drivers, as `fit` knows them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from imgkit.config import values
from imgkit.config.decoding import Pattern, key

Market = Literal["data-centre", "workstation", "consumer"]
Branch = Annotated[str, Pattern(r"\d{1,9}", "a whole number")]
Numbers = Annotated[str, Pattern(r"\d{1,9}(?:\.\d{1,9}){0,3}", "a version such as 580 or 580.65.06")]


@dataclass(frozen=True, kw_only=True)
class NodeLabels:
    """How a Kubernetes node describes its GPUs. {LABEL} is a label's value, and the first that is there counts."""

    resources: tuple[str, ...] = key("The resources by which pods ask for them, as patterns.", ())
    product: tuple[str, ...] = key("Their name.", ())
    target: tuple[str, ...] = key("Their target or compute capability.", ())
    driver: tuple[str, ...] = key("The driver's version.", ())


@dataclass(frozen=True, kw_only=True)
class Library:
    file: str = key("Its file's name, as a pattern.")
    oldest: dict[Numbers, str] = key("The oldest GPU from each of its releases on.", {})
    users: tuple[str, ...] = key("The packages that open it by name, as patterns.", ())
    needed_by: tuple[str, ...] = key("Those that cannot use a GPU without it.", ())


@dataclass(frozen=True, kw_only=True)
class Product:
    memory: int = key("In GiB, of its largest model.")
    multiprocessors: int = key("Or compute units.")


@dataclass(frozen=True, kw_only=True)
class Limits:
    threads: int = key("Of a multiprocessor.")
    blocks: int = key("Of a multiprocessor.")
    shared: int = key("The shared memory of a multiprocessor, in KiB.")
    shared_per_block: int = key("The most of that which one block may ask for.")
    warp: int = key("The threads of a warp.", 32)


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """What the simulated GPU answers."""

    api: Literal["cuda", "hip"] = key("The API by which programs use it.")
    maker: Annotated[str, Pattern(r"[\w ]+", "plain words")] = key("What comes before a product in its name.")
    visible: values.EnvName = key("The variable that can hide it.")
    marks: tuple[values.EnvName, ...] = key("Variables that only an image for such a GPU sets.", ())
    common: tuple[str, ...] = key("Where no GPU is named, the first of these products that the image fits.")
    products: dict[str, Product] = key("The size of each product.")
    targets: dict[str, Limits] = key("The limits of each target.")


@dataclass(frozen=True, kw_only=True)
class Gpus:
    """What `fit` goes by."""

    targets: values.Regex = key("What a compiler calls one of these GPUs.")
    code: values.Regex = key("How the names of all targets of their code start.")
    products: dict[Market, dict[str, tuple[str, ...]]] = key("Their names, by market and target.", {})
    aliases: dict[str, str] = key("Other names of products, and their PCI device IDs.", {})
    nodes: NodeLabels = key(NodeLabels.__doc__ or "", NodeLabels())
    arm64: tuple[str, ...] = key("The products that come with an Arm CPU.", ())
    brands: dict[Market, tuple[str, ...]] = key("What the container runtime may call a GPU of each market.", {})
    runtime: values.Regex = key("Finds the toolkit's major version in the name of its runtime library.")
    own: tuple[str, ...] = key("The vendor's own files outside its toolkit's folders, as patterns.", ())
    kernel_folders: tuple[str, ...] = key("Folders whose files are named for their targets, as patterns.", ())
    oldest: dict[Branch, str] = key(
        "The oldest GPU of each major version of the toolkit. With it, the vendor's own code is not read.", {}
    )
    drivers: dict[Branch, Numbers] = key("Each branch of the driver, oldest first, with the toolkit that it has.", {})
    ptx: dict[Numbers, Numbers] = key("Each version of PTX, with the first toolkit that has it.", {})
    simulation: Simulation | None = key(Simulation.__doc__ or "", None)
    first: dict[str, Numbers] = key("The first toolkit that compiles for each of the later GPUs.", {})
    zstd: Branch | None = key("The first driver that unpacks code which is packed with zstd.", None)
    libraries: dict[str, Library] = key("The vendor's libraries that drop GPUs early, or are opened by name.", {})
    compat: tuple[str, ...] = key("The drivers for forward compatibility that an image may have, as patterns.", ())
    compat_branches: dict[Branch, tuple[Branch, ...]] = key(
        "The older drivers on which such a driver of each major version of the toolkit works.", {}
    )

    def supports(self, toolkit: str, gpu: str) -> bool:
        """Whether that major version has not dropped the GPU."""
        return not is_before(gpu, self.oldest.get(toolkit, gpu))

    def toolkit_of(self, driver: str) -> str:
        """The newest that a driver is known to have; 0 for one older than the table."""
        return next((each for branch, each in reversed(self.drivers.items()) if int(branch) <= major(driver)), "0")

    def driver_for(self, toolkit: str) -> str | None:
        """The first branch that has it. None for a toolkit newer than the table."""
        return next((branch for branch, each in self.drivers.items() if numbers(each) >= numbers(toolkit)), None)

    def has(self, driver: str, toolkit: str | None) -> bool | None:
        """None where both are newer than the table, as is a `toolkit` of None."""
        if least := toolkit and self.driver_for(toolkit):
            return major(driver) >= int(least)
        return None if major(driver) > max(map(int, self.drivers), default=0) else False


def is_before(gpu: str, other: str) -> bool:
    return (len(gpu), gpu) < (len(other), other)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".") if part)


def major(version: str) -> int:
    return numbers(version)[0]
