"""Each stored file of each layer once, however many hard links it has, and what became of it."""

from dataclasses import dataclass, field
from typing import Literal

from imgkit.image.entries import Entry
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Placed, Tree

Fate = Literal["deleted", "replaced", "rewritten"]


@dataclass(eq=False, slots=True)
class Content:
    """`paths` reach it in the finished image. Where none does, `fate` says what the layer `hider` did to it.

    Layers are counted as the reader's steps are.
    """

    entry: Entry
    layer: int
    paths: list[str] = field(default_factory=list)
    fate: Fate = "deleted"
    hider: int = 0

    @property
    def size(self) -> int:
        return self.entry.size

    @property
    def path(self) -> str:
        return self.paths[0] if self.paths else self.entry.path


def contents(opened: ImageReader) -> tuple[Tree, list[Content]]:
    """With the finished tree. Empty files are left out."""
    tree = opened.empty_tree()
    seen: list[tuple[Placed, Fate | None, int]] = []
    for number, layer in enumerate(each.layer for each in opened.steps()):
        seen += [(gone, _fate(gone.entry, tree), number) for gone in tree.add(layer) if gone.entry.size]
    seen += [(placed, None, 0) for placed in tree if placed.entry.size]
    found: list[Content] = []
    holders: dict[str, Content] = {}
    # In this order, a hard link comes after the file that it shares, and before any that takes that file's place.
    for (entry, layer_number), fate, hider in sorted(seen, key=lambda each: (each[0].layer, bool(each[0].entry.link))):
        if not entry.link:
            found.append(Content(entry, layer_number))
            holders[entry.path] = found[-1]
        if content := holders.get(entry.link or entry.path):
            if not fate:
                content.paths.append(entry.path)
            elif hider >= content.hider:
                content.fate, content.hider = fate, hider
    return tree, found


def _fate(gone: Entry, tree: Tree) -> Fate:
    now = tree.at(gone.path)
    return "deleted" if not now else "rewritten" if now.entry.sha256 == gone.sha256 else "replaced"
