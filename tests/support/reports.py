"""Reports as values, for what is decided from them."""

from dataclasses import replace

from imgkit.verify import history
from imgkit.verify.report import Report


def report(**fields):
    names = dict.fromkeys(("image", "reference", "target"), "app") | {"arch": "amd64", "platform": "cpu"}
    return Report(**names | {"passed": True, "checks_hash": "checks", "seen": (), **fields})


def after(*earlier, **fields):
    """The next verification of that image, on a host that has those reports."""
    return replace(earlier[0], seen=tuple(sorted(history.known_from(earlier))), **fields)
