"""Asks for imports, and tells a fault from the want of a device. The `imports` check and `inspect` both do."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from imgkit.facts.asking import Question, run
from imgkit.guest.probe.run import imports
from imgkit.guest.probe.run.imports import Import, Imports
from imgkit.platforms import Platforms

# All of them together may take this many times as long as one may.
ROUNDS = 30


def question(known: Platforms, timeout: float, named: Iterable[str], excepted: Iterable[str]) -> Question[Imports]:
    devices = {name: [*each.run.devices, *each.run.needs] for name, each in known.items()}
    return run(imports.gather, sorted(named), list(excepted), timeout, devices)


def failure(tried: Import) -> str:
    """On one line, with its first cause; empty if it was imported."""
    lines = [" ".join(text.split())[:300] for text in (*tried.errors[:1], *tried.errors[1:][-1:])]
    last_words = tried.output.rpartition("\n")[2].strip()
    place = f" ({tried.place})" if tried.place and not tried.place.startswith("<") else ""
    return ", from ".join(lines) + place + (f", after printing: {last_words}" if last_words else "")


def wants_hardware(tried: Import, facts: Imports, known: Platforms) -> bool:
    """Whether it failed for want of a device or a driver's library, in a container that has none."""
    said = "\n".join((*tried.errors, tried.output))
    if facts.attached or said.startswith("timed out"):
        return False
    absent = re.findall(r"([\w+.-]+\.so[\d.]*)['\"]?(?:: cannot open shared| cannot found| not found|: No such)", said)
    absent += re.findall(r"(?:dlopen|load|find)(?: library)? ['\"]?([\w+.-]+\.so[\d.]*\b)", said)
    drivers = [pattern for each in known.values() for pattern in each.driver_libraries]
    if absent:
        return all(any(fnmatchcase(name, pattern) for pattern in drivers) for name in absent)
    return any(re.search(sign, said, re.IGNORECASE) for each in known.values() for sign in each.signs.no_device)
