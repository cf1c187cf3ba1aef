"""Combines the findings for an image on a host, and summarises what the image needs of any host."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from imgkit.facts import architectures
from imgkit.facts.needs import Needs
from imgkit.facts.stack import Stack
from imgkit.fit import gpu, user, visibility
from imgkit.fit.host import Gpu, Host, products
from imgkit.fit.reason import UNREAD, finding, verdict_of
from imgkit.kubernetes.model import Pod
from imgkit.util.findings import Finding
from imgkit.util.text import some
from imgkit.vendors import Platforms

_CPU = "cpu-architecture"


@dataclass(frozen=True)
class Summary:
    """`gpus` has each target that it fits, with its products. `driver` is the first branch that suits any of them."""

    arch: str
    platform: str
    uid: int
    gpus: dict[str, tuple[str, ...]]
    driver: str | None

    def rows(self) -> list[tuple[str, str]]:
        rows = [("cpu", self.arch), ("user", str(self.uid)), ("platform", self.platform)]
        if self.platform == "cpu":
            return rows
        rows += [("gpu", f"{target}: {some(names, 6)}") for target, names in self.gpus.items()]
        rows += [("gpu", "none is known to fit")] * (not self.gpus)
        return [*rows, ("driver", f"{self.driver} or later" if self.driver else "unknown")]


def judge(stack: Stack, needs: Needs, host: Host, known: Platforms, pod: Pod | None = None) -> list[Finding]:
    found = [*_cpu(needs, host), *_gpus(stack, needs, host, known), *visibility.judge(stack, needs, host, known, pod)]
    return in_order([*found, *user.judge(stack, needs, host.uid, pod)])


def in_order(found: Iterable[Finding]) -> list[Finding]:
    """Each once. The reasons that decide come first, and then the notes."""
    return sorted(dict.fromkeys(found), key=lambda each: ("will-not-run", "unknown", "fits").index(each.verdict))


def unread(cause: str) -> Finding:
    return finding(
        "unknown", UNREAD, "the image", f"cannot be read: {cause.removeprefix('the image cannot be read: ')}"
    )


def summary(stack: Stack, needs: Needs, known: Platforms) -> Summary:
    name = next(iter(gpu.platforms_of(stack, needs)), "cpu")
    table = known[name].gpus if name in known else None

    def fits(asked: Gpu | None, driver: str | None) -> bool:
        return verdict_of(gpu.judge(stack, needs, known[name], asked, driver)) == "fits"

    by_target: dict[str, list[Gpu]] = {}
    for each in products(known):
        if each.platform == name and each.arch in (None, needs.arch):
            by_target.setdefault(each.target, []).append(each)
    gpus = {
        target: tuple(each.name for each in by_target[target])
        for target in architectures.in_order(by_target)
        if fits(by_target[target][0], None)
    }
    driver = next((each for each in (table.drivers if table else ()) if fits(None, each)), None)
    return Summary(needs.arch, name, needs.contents.users.own.uid, gpus, driver)


def _cpu(needs: Needs, host: Host) -> Iterator[Finding]:
    arch = host.cpu
    if arch and arch != needs.arch:
        evidence = f'is for {needs.arch}, so on an {arch} host it ends with "exec format error"'
        yield finding("will-not-run", _CPU, "the image", evidence, f"Build it for {arch}.")
    for path, own in needs.programs.items():
        if own != needs.arch:
            evidence = f'is for {own} in an image for {needs.arch}, so it ends with "exec format error"'
            yield finding("will-not-run", _CPU, path, evidence, f"Build it for {needs.arch}.")


def _gpus(stack: Stack, needs: Needs, host: Host, known: Platforms) -> Iterator[Finding]:
    own = gpu.platforms_of(stack, needs)
    # A host may have another vendor's GPU too, as one that is built into its CPU.
    gpus = [each for each in host.gpus if each.platform in own] or host.gpus
    if host.surveyed and not own:  # it needs none, whatever the host has
        return
    for name in host.unlisted:
        yield finding("unknown", UNREAD, name, "is not one that imgkit knows", "Give its target with --gpu.")
    for each in gpus:
        table = known[each.platform].gpus
        driver = host.driver if not host.surveyed or (table and table.drivers) else None
        yield from gpu.judge(stack, needs, known[each.platform], each, driver)
        if host.nodes and table and table.drivers and not driver and each.platform in own:
            yield finding("unknown", UNREAD, "the driver", "is not among the node's labels", "Give it with --driver.")
    if gpus or host.unlisted:
        return
    names = [name for name in own if name in known] or [name for name, each in known.items() if each.gpus]
    platform = known[names[0]]
    if host.surveyed and platform.gpus:
        evidence = f"is for {platform.name}, and the host has no such GPU, or no driver for it"
        yield finding("will-not-run", "no-gpu", "the image", evidence, "Use a host that has one.")
    elif host.surveyed:
        evidence = f"is for {platform.name}, whose devices and drivers imgkit cannot judge"
        yield finding("unknown", UNREAD, "the image", evidence, "Verify it on the host, with --device.")
    elif host.driver:
        yield from gpu.judge(stack, needs, platform, None, host.driver)
