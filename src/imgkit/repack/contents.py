"""An image's files with their bytes, the step that wrote each, and the package that owns it."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from imgkit.guest.probe.pkgdb import Package
from imgkit.image.copies import Copies
from imgkit.image.entries import Entry
from imgkit.image.layer_index import Layer
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Placed
from imgkit.size.packages import Ownership
from imgkit.size.waste import CACHE


class Contents:
    """The first `kept` layers are only indexed. The others are copied to disk, once some file of theirs is wanted.

    A `Placed.layer` counts `steps`. `lower` is what the kept layers hold, and `removed_by` the step that took each
    such path away.
    """

    def __init__(self, opened: ImageReader, kept: int = 0, wanted: tuple[str, ...] | None = None) -> None:
        self.opened, self.kept = opened, kept
        self._copies = Copies(set(opened.digests[kept:] if wanted is None else wanted))
        opened.copies = self._copies
        self.lower: dict[str, Entry] = {}
        self.removed_by: dict[str, int] = {}

    def __enter__(self) -> "Contents":
        try:
            self.steps, self.tree = self.opened.steps(), self.opened.empty_tree()
            for step in (each for each in self.steps if each.position < self.kept):
                self.tree.add(step.layer)
            self.lower = {each.entry.path: each.entry for each in self.tree}
            for step in (each for each in self.steps if each.position >= self.kept):
                self.removed_by |= {each.entry.path: step.number for each in self.tree.add(step.layer)}
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the disk."""
        self.opened.copies = None
        self._copies.close()

    @cached_property
    def ownership(self) -> Ownership:
        return self.opened.settled(lambda: Ownership(self.tree, CACHE))

    def step_of(self, placed: Placed) -> int:
        return self.steps[placed.layer].number

    def position_of(self, placed: Placed) -> int:
        return self.steps[placed.layer].position

    @cached_property
    def installers(self) -> dict[Package, Placed]:
        """For each package, a file of the step that installed it, which is the one that wrote most of its files."""
        counts: dict[Package, Counter[int]] = {}
        samples: dict[tuple[Package, int], Placed] = {}
        for each in self.tree:
            is_installed = each.entry.type != "folder" and not each.entry.path.endswith(".pyc")
            if is_installed and (owner := self.ownership.of(each.entry.path)):
                counts.setdefault(owner, Counter())[self.step_of(each)] += 1
                samples[owner, self.step_of(each)] = each
        return {owner: samples[owner, min(own, key=lambda step: (-own[step], step))] for owner, own in counts.items()}

    @cached_property
    def _places(self) -> dict[str, tuple[Layer, int]]:
        """The highest layer that has those bytes, and where."""
        layers = self.opened.layers()
        return {each.sha256: (layer, each.offset) for layer in layers for each in layer.entries if each.size}

    def read(self, entry: Entry) -> Iterator[bytes]:
        if not entry.size:
            return
        layer, offset = self._places[entry.sha256]
        if layer.digest not in self._copies and len(start := layer.start(entry)) == entry.size:
            yield start
        else:
            self.opened.copy(layer.digest)
            yield from self._copies.read(layer.digest, offset, entry.size)

    def tar(self, position: int) -> tuple[int, Iterator[bytes]]:
        """The size and the bytes of a whole layer, unpacked."""
        self.opened.copy(digest := self.opened.digests[position])
        return (size := self._copies.size(digest)), self._copies.read(digest, 0, size)
