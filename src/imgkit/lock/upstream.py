"""What base tags and git refs point at today. Each is asked for once."""

import functools

from imgkit.base.errors import ReleaseError
from imgkit.lock import gitrefs
from imgkit.lock.lockfile import LockedBase
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries


class Upstream:
    def __init__(self, registries: Registries) -> None:
        self.registries = registries
        self._pulling = registries.pulling()
        self.digest = functools.cache(self._digest)
        self.base = functools.cache(self._base)
        self.commit = functools.cache(gitrefs.resolve)

    def _digest(self, name: str) -> str:
        """With no pull that a limit would count."""
        if not (digest := self._pulling.digest(Reference.parse(name))):
            raise _vanished(name)
        return digest

    def _base(self, name: str) -> LockedBase:
        if not (manifest := self._pulling.manifest(Reference.parse(name))):
            raise _vanished(name)
        return LockedBase(manifest.digest, manifest.images)


def _vanished(name: str) -> ReleaseError:
    return ReleaseError(f"the base {name} has vanished from its registry", advice="Name another in the recipe.")
