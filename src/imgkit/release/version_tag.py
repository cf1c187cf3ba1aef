"""Gives a version's tag to one of the releases that want it, on registries that cannot compare and set.

Each release first stores a claim, then reads all claims, and then looks at the tag. So of two releases, at least one
sees the other. One that sees none goes ahead. One that sees another cannot tell whether that is still running, so it
lets it have a turn first. After its write each reads the claims again, and if it has a rival it waits a turn before it
reads the tag back. A write that took longer than a turn says so. Thus two never both succeed.
"""

from time import monotonic, sleep

from imgkit.registry import artifacts
from imgkit.registry.client import Registries
from imgkit.registry.errors import RegistryError
from imgkit.registry.manifest import EMPTY, Manifest
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError

TURN_SECONDS = 2.0
_CLAIM = "application/vnd.imgkit.claim.v1+json"
_FOR = "imgkit.claim.for"
_LOOKS_A_TURN = 4


def taken(tag: Reference, digest: str) -> ReleaseError:
    return ReleaseError(f"refused: {tag} already names other bytes, {digest}", advice="Release under a new version.")


def take(registries: Registries, tag: Reference, manifest: Manifest) -> None:
    """Returns once the tag names `manifest`."""
    anchor = artifacts.anchor(registries, tag)
    artifacts.attach(registries, tag, anchor, _CLAIM, EMPTY, {_FOR: manifest.digest})

    def rivals() -> set[str]:
        claims = artifacts.listed(registries, tag.at(anchor.digest), _CLAIM)
        return {claim.annotations.get(_FOR, "") for claim in claims} - {manifest.digest}

    if others := rivals():
        registries.progress.note(f"another release has claimed {tag} for {min(others)[:19]}; waiting for it")
        _await_turn(registries, tag, 1 + sum(other < manifest.digest for other in others))
    started = monotonic()
    wrote = _write(registries, tag, manifest)
    seconds = monotonic() - started
    if others := rivals() if wrote else set():
        sleep(TURN_SECONDS)  # for a write that is under way to land
    if not (found := registries.digest(tag)):
        raise ReleaseError(f"{tag} should name {manifest.digest}, and names nothing")
    if found != manifest.digest:
        raise taken(tag, found)
    if others and seconds > TURN_SECONDS:
        raise ReleaseError(
            f"{tag} now names {manifest.digest}, and may have named {', '.join(sorted(others))} before",
            advice=f"Setting it took {seconds:.0f} s, and another release wanted it too. If that one succeeded, "
            "somebody may have pulled its image: release both under new versions.",
        )


def _await_turn(registries: Registries, tag: Reference, turns: int) -> None:
    for _ in range(turns * _LOOKS_A_TURN):
        if registries.digest(tag):
            return
        sleep(TURN_SECONDS / _LOOKS_A_TURN)


def _write(registries: Registries, tag: Reference, manifest: Manifest) -> bool:
    try:
        return registries.swap_tag(tag, None, manifest)
    except RegistryError as error:
        if error.is_refusal and registries.digest(tag):  # its tags are immutable, and another release came first
            return False
        raise
