"""The facts that every rule gets without asking."""

from dataclasses import dataclass

from imgkit.facts.comparison import Comparison
from imgkit.facts.stack import Stack
from imgkit.guest.probe.read.stack import Installed
from imgkit.guest.probe.read.start import Start
from imgkit.vendors import Platforms


@dataclass(frozen=True)
class Recorded:
    """An entry of the image's manifest, with its files as they are now."""

    kind: str
    name: str
    comparisons: tuple[Comparison, ...]


@dataclass(frozen=True, kw_only=True)
class Overview:
    """`stack` is what was made of `installed`. `unread` says what only a process could have told, and why none ran."""

    stack: Stack
    installed: Installed
    start: Start
    recorded: tuple[Recorded, ...]
    known: Platforms
    unread: str = ""
