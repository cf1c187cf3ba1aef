"""What an image asks of a host. Each report holds it, so that `fit` needs no layer: add fields, never change them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from imgkit.facts import known_packages
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import gpus, needs
from imgkit.guest.probe.read.needs import Contents
from imgkit.guest.probe.read.start import Program, Start
from imgkit.guest.probe.read.users import Entry
from imgkit.vendors import Platforms
from imgkit.vendors.gpus import Gpus
from imgkit.vendors.platform import Driver

_MACHINES = {62: "amd64", 183: "arm64", 21: "ppc64le", 22: "s390x", 243: "riscv64"}


@dataclass(frozen=True)
class Right:
    """Whoever starts the image must be allowed to `verb` this. With `doubt`, a script may never get there."""

    verb: str
    entry: Entry
    doubt: bool = False


@dataclass(frozen=True)
class Stop:
    """Why the image's own user cannot start it. With `personal`, another user may. `accepted` is a recipe's reason."""

    subject: str
    evidence: str
    cure: str
    personal: bool = False
    accepted: str = ""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """`programs` has the CPU of each program of the start. `root_only` is one, such as gosu, that no other can use.

    With `sets_user`, the start may give its user a home or a name, or change to another user.
    """

    arch: str
    contents: Contents
    programs: dict[str, str]
    rights: tuple[Right, ...] = ()
    root_only: str = ""
    sets_user: bool = False
    stop: Stop | None = None

    def redacted(self, redact: Callable[[str], str]) -> "Needs":
        """Only the start's fault quotes the image's own words."""
        stop = self.stop and replace(self.stop, subject=redact(self.stop.subject), evidence=redact(self.stop.evidence))
        return replace(self, stop=stop)


@dataclass(frozen=True)
class _Vendor:
    gpus: Gpus
    driver: Driver | None
    folders: tuple[str, ...]


def request(env: Mapping[str, str], user: str, known: Platforms) -> Request[Contents]:
    caches = [place(each, env)[0] for each in known_packages.WRITES]
    return Request(read(needs.gather, _vendors(known), user, env.get("HOME", ""), caches), timeout=900)


def platform_request(known: Platforms) -> Request[str]:
    return Request(read(gpus.first_platform, _vendors(known)), timeout=900)


def _vendors(known: Platforms) -> dict[str, _Vendor]:
    return {
        name: _Vendor(each.gpus, each.signs.driver, each.toolkit.folders if each.toolkit else ())
        for name, each in known.items()
        if each.gpus
    }


def place(writes: known_packages.Writes, env: Mapping[str, str]) -> tuple[str, str]:
    """Where it writes, which may start with ~, and the variable that says so, if one does."""
    for each in writes.places[:-1]:
        variable, slash, rest = each[1:].partition("/")
        if env.get(variable):
            return env[variable] + slash + rest, variable
    return writes.places[-1], ""


def of(arch: str, contents: Contents, start: Start, fault: Stop | None) -> Needs:
    programs = _with_interpreters(start.programs)
    rights = (
        Right(gate.verb, Entry.of(gate.path, gate.status), doubt) for each, doubt in programs for gate in each.gates
    )
    certain = [each for each, doubt in programs if not doubt]
    return Needs(
        arch=arch,
        contents=contents,
        programs={each.path: _MACHINES[each.machine] for each in certain if each.machine in _MACHINES},
        rights=tuple(dict.fromkeys(rights)),
        root_only=next((each.name for each in certain if each.switch), ""),
        sets_user=start.sets_user or any(each.switch for each in start.programs),
        stop=fault,
    )


def is_personal(start: Start) -> bool:
    """Whether what stops the start is its user's rights."""
    programs = (each for each, doubt in _with_interpreters(start.programs) if not doubt)
    denied = any((each.denied and each.denied.uid) or (each.switch and each.switch.uid) for each in programs)
    return denied or any(each.kind == "permission" for code in start.code for each in code.application.problems[:1])


def _with_interpreters(programs: Sequence[Program]) -> list[tuple[Program, bool]]:
    """Each with whether it may never start."""
    return [pair for each in programs for pair in ((each, each.doubt), *_with_interpreters(each.interpreters))]
