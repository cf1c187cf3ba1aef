"""What changed from one stack to another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from imgkit.base import ordering
from imgkit.base.text import size_text
from imgkit.facts.stack import Stack

Kind = Literal["downgraded", "upgraded", "added", "removed", "changed"]


@dataclass(frozen=True)
class Change:
    kind: Kind
    section: str
    name: str
    before: str | None
    after: str | None

    @property
    def text(self) -> str:
        return " -> ".join(side for side in (self.before, self.after) if side is not None)


def compare(old: Stack, new: Stack) -> list[Change]:
    """Downgrades first, then the stack, packages, patches, ENV and size."""
    before, after = _sections(old), _sections(new)
    changes = [change for section in before for change in _differences(section, before[section], after[section])]
    if size_text(old.size) != size_text(new.size):
        changes.append(Change("changed", "size", "image", size_text(old.size), size_text(new.size)))
    return sorted(changes, key=lambda change: change.kind != "downgraded")


def _sections(stack: Stack) -> dict[str, Mapping[str, str]]:
    top = {"system": stack.os, "platform": stack.platform, "python": stack.python, **stack.toolkit}
    if stack.torch:
        top["torch built for"] = f"{stack.torch.platform} {stack.torch.toolkit or ''}".strip()
    libraries = {copy.library if copy.loads else copy.path: copy.version or "unknown" for copy in stack.collectives}
    return {
        "stack": {name: value for name, value in top.items() if value},
        "collective": libraries,
        "package": stack.packages,
        "system package": stack.system_packages,
        "patch": stack.patches,
        "env": stack.env,
    }


def _differences(section: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        if before != after:
            yield Change(kind_of(before, after, versions=section != "env"), section, name, before, after)


def kind_of(before: str | None, after: str | None, versions: bool = True) -> Kind:
    if before is None or after is None:
        return "added" if before is None else "removed"
    if versions and before[:1].isdigit() and after[:1].isdigit() and (sign := ordering.compare(after, before)):
        return "upgraded" if sign > 0 else "downgraded"
    return "changed"
