"""Requests imports, and separates faults from a missing device. Used by the `imports` check and `inspect`."""

from collections.abc import Iterable

from imgkit.facts.error_causes import lacks_device
from imgkit.facts.request import Question, run
from imgkit.facts.tracebacks import Entry, Raised
from imgkit.guest.probe.run import imports
from imgkit.guest.probe.run.imports import Import, Imports
from imgkit.vendors import Platforms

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


def entry_of(tried: Import) -> Entry:
    """As a traceback in a log would give it."""
    chain = [Raised(message=text.splitlines()) for text in tried.errors]
    path, _, line = tried.place.rpartition(", ")
    chain[-1].frames = [[f'  File "{path or "<string>"}", {line}']]
    chain[0].frames = chain[0].frames or [['  File "<string>", line 1']]
    chain[0].message += tried.output.splitlines()[-3:]
    return Entry(chain)


def wants_hardware(tried: Import, facts: Imports, known: Platforms) -> bool:
    """Whether it failed for want of a device or a driver's library, in a container that has none."""
    said = "\n".join((*tried.errors, tried.output))
    if facts.attached or said.startswith("timed out"):
        return False
    return lacks_device(said, known)
