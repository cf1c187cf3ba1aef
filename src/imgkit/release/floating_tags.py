"""Tags such as `latest`, which follow the newest version that asks for them.

A write that is under way can undo a newer release's. So each release stores a note of its move and then looks again, at
the tag and at the notes. Whoever has undone a move finds its note, which was not there before, and makes it again.
"""

import uuid

from imgkit.registry import artifacts, labels
from imgkit.registry.artifacts import Artifact
from imgkit.registry.client import Registries
from imgkit.registry.manifest import EMPTY, Manifest
from imgkit.registry.reference import Reference
from imgkit.release import records
from imgkit.release.options import ReleaseOptions
from imgkit.util.errors import ReleaseError
from imgkit.util.versions import compare, tag_key

_MOVE = "application/vnd.imgkit.move.v1+json"
_VERSION, _NONCE = labels.OCI + "version", "imgkit.nonce"
_ROUNDS = 10


class FloatingTags:
    def __init__(self, registries: Registries, repository: Reference, options: ReleaseOptions) -> None:
        self._registries, self._repository, self._options = registries, repository, options

    def kept(self) -> dict[str, str]:
        """Each tag that stays, with the newer version that it names."""
        digests = {tag: self._registries.digest(self._repository.tagged(tag)) for tag in self._options.also}
        newer = {tag: self._newer(tag, digest, self._options.version) for tag, digest in digests.items()}
        return {tag: version for tag, version in newer.items() if version}

    def move(self, manifest: Manifest) -> dict[str, str]:
        """Returns what `kept` does."""
        named = {tag: self._move(tag, manifest) for tag in self._options.also}
        return {tag: version for tag, version in named.items() if version != self._options.version}

    def _move(self, tag: str, own: Manifest) -> str:
        """Returns the version that the tag names."""
        registries, reference = self._registries, self._repository.tagged(tag)
        anchor = artifacts.anchor(registries, reference)
        earlier = moves = artifacts.listed(registries, reference.at(anchor.digest), _MOVE)
        for _ in range(_ROUNDS):
            version, manifest = self._newcomer(moves, earlier) or (self._options.version, own)
            current = registries.digest(reference)
            if newer := self._newer(tag, current, version):
                return newer
            if current == manifest.digest and version in map(_version, moves):
                return version
            if current == manifest.digest or registries.swap_tag(reference, current, manifest):
                note = {_VERSION: version, _NONCE: uuid.uuid4().hex}
                artifacts.attach(registries, reference, anchor, _MOVE, EMPTY, note)
            moves = artifacts.listed(registries, reference.at(anchor.digest), _MOVE)
        raise ReleaseError(f"{reference} should name {manifest.digest}, and names {current or 'nothing'}")

    def _newer(self, tag: str, digest: str | None, version: str) -> str | None:
        versions = self._versions(digest) if digest else {}
        if tag in versions:
            cause = f"refused: {self._repository.tagged(tag)} is a released version, which never moves"
            raise ReleaseError(cause, advice="Leave it out of --also.")
        followed = [each for each, also in versions.items() if tag in also] or list(versions)
        newest = max(followed, key=tag_key, default=version)
        is_newer = compare(newest, version, "tag") > 0 and version not in versions
        return newest if is_newer and not self._options.allow_older else None

    def _versions(self, digest: str) -> dict[str, set[str]]:
        """Those that the image was released as. A release that lost its version, or was cut off, has a record too."""
        recorded = records.versions(self._registries, self._repository.at(digest))
        named = {version: self._registries.digest(self._repository.tagged(version)) for version in recorded}
        wanted = digest if digest in named.values() else None  # a clean-up may have removed the versions' tags
        return {version: also for version, also in recorded.items() if named[version] == wanted}

    def _newcomer(self, moves: list[Artifact], earlier: list[Artifact]) -> tuple[str, Manifest] | None:
        """The newest version that the tag has been moved to meanwhile, if it is newer than this release's."""
        known = {each.reference for each in earlier}
        versions = {_version(each) for each in moves if each.reference not in known and not self._options.allow_older}
        for version in sorted(versions, key=tag_key, reverse=True):
            is_newer = compare(version, self._options.version, "tag") > 0
            if is_newer and (manifest := self._registries.manifest(self._repository.tagged(version))):
                return version, manifest
        return None


def _version(move: Artifact) -> str:
    return move.annotations.get(_VERSION, "")
