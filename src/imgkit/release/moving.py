"""Tags such as `latest`, which follow the newest version that asks for them."""

import contextlib

from imgkit.base import ordering
from imgkit.base.errors import ReleaseError
from imgkit.oci.manifest import Manifest
from imgkit.oci.reference import Reference
from imgkit.oci.refusals import HiddenError
from imgkit.oci.registry import Registries
from imgkit.release import records
from imgkit.release.options import NOT_A_VERSION, ReleaseOptions

_ROUNDS = 5


class MovingTags:
    """It is made as a release starts, so that it knows which versions have appeared since."""

    def __init__(self, registries: Registries, repository: Reference, options: ReleaseOptions) -> None:
        self._registries, self._repository, self._options = registries, repository, options
        self._earlier: set[str] = set()
        with contextlib.suppress(HiddenError):
            self._earlier.update(registries.tags(repository) if options.also else ())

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
        """Looks again after each write. A newer release sets its version first, so whoever undid its move finds it."""
        reference = self._repository.tagged(tag)
        for _ in range(_ROUNDS):
            version, manifest = self._newcomer(tag) or (self._options.version, own)
            current = self._registries.digest(reference)
            if newer := self._newer(tag, current, version):
                return newer
            if current == manifest.digest:
                return version
            self._registries.swap_tag(reference, current, manifest)
        raise ReleaseError(f"{reference} should name {manifest.digest}, and names {current or 'nothing'}")

    def _newer(self, tag: str, digest: str | None, version: str) -> str | None:
        versions = records.versions(self._registries, self._repository.at(digest)) if digest else {}
        if tag in versions:
            raise ReleaseError(f"refused: {self._repository.tagged(tag)} is a released version, which never moves")
        newest = max(versions, key=ordering.tag_key, default=version)
        is_newer = ordering.compare(newest, version, "tag") > 0 and version not in versions
        return newest if is_newer and not self._options.allow_older else None

    def _newcomer(self, tag: str) -> tuple[str, Manifest] | None:
        """The newest version that has been released with this tag while this release ran, if it is newer."""
        if self._options.allow_older:
            return None
        appeared = set(self._registries.tags(self._repository)) - self._earlier - set(self._options.also)
        for version in sorted(appeared, key=ordering.tag_key, reverse=True):
            if version.startswith(NOT_A_VERSION) or ordering.compare(version, self._options.version, "tag") <= 0:
                continue
            manifest = self._registries.manifest(self._repository.tagged(version))
            versions = records.versions(self._registries, self._repository.at(manifest.digest)) if manifest else {}
            if manifest and tag in versions.get(version, ()):
                return version, manifest
        return None
