"""Reads the facts about a collective library. The `collective` check and `inspect` both judge from this."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.guest.probe.read.collective import Copies, CopyFacts
from imgkit.vendors.platform import Collective


@dataclass(frozen=True)
class Copy:
    """`version` is the library's own word, or its banner's where `fault` says why it could not be asked.

    `claims` has the version that each package and header gives for it.
    """

    library: str
    path: str
    version: str | None
    fault: str = ""
    claims: tuple[tuple[str, str], ...] = ()
    loads: str = ""
    foreign: bool = False

    @property
    def disagreements(self) -> list[tuple[str, str]]:
        return [(who, claimed) for who, claimed in self.claims if self.version and release(claimed) != self.version]


def from_code(code: int) -> str:
    """NCCL's version number had a digit less before 2.9."""
    major, rest = divmod(code, 10000 if code >= 10000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def release(text: str) -> str:
    """2.30.7 from a package's version such as 2.30.7-1+cuda13.0, or from 23007."""
    if text.isdigit() and len(text) > 3:
        return from_code(int(text))
    found = re.search(r"\d+\.\d+(\.\d+)?", text)
    return found[0] if found else text


def copies(library: Collective, facts: Copies) -> list[Copy]:
    """The one that loads comes first."""
    who = f"{facts.consumer} loads it" if facts.consumer else "loads"
    loads = {facts.loads.path: f"{who}, by {facts.loads.how}"} if facts.loads else {}
    found = [_copy(library, each, loads.get(each.path, "")) for each in facts.copies]
    return sorted(found, key=lambda copy: not copy.loads)


def _copy(library: Collective, facts: CopyFacts, loads: str) -> Copy:
    version, fault, said = facts.version, "", facts.said
    if said and said.code is not None:
        version = from_code(said.code)
    elif said:
        fault = f"cannot be loaded: {said.fault}" if said.fault else f"has no version symbol {library.symbol}"
    elif library.symbol:
        fault = "was only read, so its version function was not called"
    elif not version:
        fault = "has no version file"
    names = (*library.wheels, library.system_package or "")
    claims = [(each.name, each.version) for each in facts.owners if any(fnmatchcase(each.name, name) for name in names)]
    claims += [(facts.header.origin, facts.header.version)] if facts.header else []
    return Copy(library.name, facts.path, version, fault, tuple(claims), loads, facts.foreign)
