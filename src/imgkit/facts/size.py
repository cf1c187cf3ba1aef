"""Where an image's bytes are. A report may hold this, so add fields and never change them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from imgkit.facts.request import Command
from imgkit.util.text import size_text, some

PartKind = Literal["python", "system", "conda", "folder"]
WasteKind = Literal["deleted", "replaced", "rewritten", "cache", "git-history", "static-library", "duplicate"]


@dataclass(frozen=True)
class Measure(Command):
    """Asks for a Size, which is read from the image's layers and not in a container."""

    argv: tuple[str, ...] = ()
    is_probed: ClassVar[bool] = False


@dataclass(frozen=True)
class StepSize:
    """`step` counts the image's history from 1. `hidden` is the part that later steps delete or replace.

    `is_base` is known only for an image that imgkit built.
    """

    step: int
    instruction: str
    bytes: int
    hidden: int
    is_base: bool = False


@dataclass(frozen=True)
class Part:
    """A package, or a folder's files that no package owns. `gpu_code` is a part of `bytes`.

    `where` is the folder of a package's environment, or dpkg, rpm or apk.
    """

    name: str
    version: str
    kind: PartKind
    where: str
    bytes: int
    gpu_code: int


@dataclass(frozen=True)
class TargetSize:
    """`owners` are the packages or folders with the most of it."""

    target: str
    bytes: int
    owners: tuple[str, ...]


@dataclass(frozen=True)
class Waste:
    """`paths` are the largest of its `files`, and `step` added the most of them."""

    kind: WasteKind
    subject: str
    bytes: int
    files: int
    paths: tuple[str, ...]
    step: int
    cure: str


@dataclass(frozen=True)
class PulledLayer:
    """`cause` names the packages that changed in it, or the step that wrote it."""

    cause: str
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Pull:
    """What a node that has the image `since` downloads. They are compressed bytes, unless it `is_unpacked`.

    A store `with_blobs` reuses any layer, and fetches `layers`. One `without_blobs` reuses only those above which
    nothing differs: Docker's older store, and a containerd that discards what it has unpacked.
    """

    since: str
    with_blobs: int
    without_blobs: int
    layers: tuple[PulledLayer, ...] = ()
    is_unpacked: bool = False

    @property
    def causes(self) -> str:
        return some([f"{each.cause}: {size_text(each.bytes)}" for each in self.layers], 4, "; ")

    @property
    def amount(self) -> str:
        unit = ", before compression" * self.is_unpacked
        if size_text(self.with_blobs) == size_text(self.without_blobs):
            return size_text(self.with_blobs) + unit
        return f"{size_text(self.with_blobs)}, or {size_text(self.without_blobs)} if it keeps no blobs{unit}"

    @property
    def text(self) -> str:
        return f"A node that has the earlier image pulls {self.amount}." + f" {self.causes}." * bool(self.layers)


@dataclass(frozen=True, kw_only=True)
class Size:
    """`bytes` are those of every file in every layer, unpacked, which is the same on any engine and in a registry.

    They are the sum of `steps`, and also that of `packages`, `folders` and `hidden`. No byte is in `waste` twice.
    `stored` is the size of the layers as they were read, so what a pull downloads. The older image store has none.
    `prunable` are the kernel files for other GPUs than those that were named, and `pull` is for a `max_pull` check.
    """

    bytes: int
    stored: int | None
    hidden: int
    wasted: int
    steps: tuple[StepSize, ...]
    packages: tuple[Part, ...]
    folders: tuple[Part, ...]
    gpu_code: tuple[TargetSize, ...]
    waste: tuple[Waste, ...]
    prunable: int | None = None
    pull: Pull | None = None

    @property
    def parts(self) -> list[Part]:
        """Packages and folders together, largest first."""
        return sorted((*self.packages, *self.folders), key=lambda part: -part.bytes)

    @property
    def worst(self) -> list[Waste]:
        """The waste that is worth a line: a thousandth of the image, or 10 MB."""
        return [each for each in self.waste if each.bytes >= min(self.bytes / 1000, 10_000_000)]

    def redacted(self, redact: Callable[[str], str]) -> "Size":
        return replace(self, steps=tuple(replace(each, instruction=redact(each.instruction)) for each in self.steps))

    def largest(self, count: int) -> "Size":
        """With the totals whole, and only so many packages, folders and entries of waste."""
        return replace(self, packages=self.packages[:count], folders=self.folders[:count], waste=self.waste[:count])
