"""Reads the facts about a collective library. The `collective` check and `inspect` both judge from this."""

import re
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from imgkit.facts.asking import Facts, Question
from imgkit.platforms import Collective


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


def question(
    library: Collective, consumer: str | None = None, after: tuple[str, ...] = (), built: object = None
) -> Question:
    return Question("collective", {"library": asdict(library), "consumer": consumer, "after": after, "built": built})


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


def copies(library: Collective, facts: Facts) -> list[Copy]:
    """The one that loads comes first."""
    loads = facts["loads"] or {"path": None}
    who = f"{facts['consumer']} loads it" if facts["consumer"] else "loads"
    found = [
        _copy(library, each, f"{who}, by {loads['how']}" if each["path"] == loads["path"] else "")
        for each in facts["copies"]
    ]
    return sorted(found, key=lambda copy: not copy.loads)


def _copy(library: Collective, facts: Facts, loads: str) -> Copy:
    version, fault = facts.get("banner"), ""
    if "fault" in facts:
        fault = f"cannot be loaded: {facts['fault']}"
    elif "no_symbol" in facts:
        fault = f"has no version symbol {library.symbol}"
    elif "code" in facts:
        version = from_code(facts["code"])
    elif facts["file_version"]:
        version = facts["file_version"]["version"]
    else:
        fault = "has no version file"
    names = (*library.wheels, library.system_package or "")
    claims = [
        (owner["name"], owner["version"])
        for owner in facts["owners"]
        if any(fnmatchcase(owner["name"], name) for name in names)
    ]
    claims += [(facts["header"]["path"], facts["header"]["version"])] if facts["header"] else []
    return Copy(library.name, facts["path"], version, fault, tuple(claims), loads, facts.get("foreign", False))
