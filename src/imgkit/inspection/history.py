"""An image's steps played one after another, for `blame`."""

from collections.abc import Iterator
from dataclasses import dataclass

from imgkit.image import overlay
from imgkit.image.entries import Entry
from imgkit.image.history import brief
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Tree


@dataclass(frozen=True)
class Event:
    """`version` is that after the step, and None where the step removed it."""

    step: int
    instruction: str
    action: str
    version: str | None
    where: str
    detail: str = ""


@dataclass(frozen=True)
class Moment:
    """Just after a step. `gone` has what it removed or replaced. `tree` goes on changing with the next."""

    step: int
    instruction: str
    tree: Tree
    added: dict[str, Entry]
    gone: dict[str, Entry]

    def event(self, action: str, version: str | None, where: str, detail: str = "") -> Event:
        return Event(self.step, brief(self.instruction), action, version, where, detail)


def replay(opened: ImageReader) -> Iterator[Moment]:
    tree = opened.empty_tree()
    for layer, step in enumerate(opened.steps()):
        gone = {each.entry.path: each.entry for each in tree.add(step.layer) if each.layer < layer}
        written = (each.path for each in overlay.applied(step.layer.entries) if each.type not in ("whiteout", "opaque"))
        added = {path: placed.entry for path in written if (placed := tree.at(path))}
        yield Moment(step.number, step.instruction, tree, added, gone)
