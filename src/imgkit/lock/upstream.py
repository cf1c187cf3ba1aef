"""What base tags and git refs point at today. Each is asked for once."""

import contextlib
import functools
from collections.abc import Iterator

from imgkit.lock import gitrefs
from imgkit.lock.lockfile import LockedBase
from imgkit.registry.client import Registries
from imgkit.registry.errors import DeniedError, RegistryError
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError


class Upstream:
    def __init__(self, registries: Registries) -> None:
        self.registries = registries
        self._pulling = registries.pulling()
        self.digest = functools.cache(self._digest)
        self.base = functools.cache(self._base)
        self.commit = functools.cache(gitrefs.resolve)

    def _digest(self, name: str) -> str:
        """With no pull that a limit would count."""
        with _asking_for(name):
            digest = self._pulling.digest(Reference.parse(name))
        if not digest:
            raise _vanished(name)
        return digest

    def _base(self, name: str) -> LockedBase:
        with _asking_for(name):
            manifest = self._pulling.manifest(Reference.parse(name))
        if not manifest:
            raise _vanished(name)
        return LockedBase(manifest.digest, manifest.images)


@contextlib.contextmanager
def _asking_for(name: str) -> Iterator[None]:
    """A base that was never pushed builds well, and here looks like an outage or a missing login."""
    try:
        yield
    except RegistryError as error:
        if not error.status or isinstance(error, DeniedError):
            error.advice = f"{error.advice} {_push_it(name)}".lstrip()
        raise


def _vanished(name: str) -> ReleaseError:
    advice = f"Name another in the recipe. {_push_it(name)}"
    return ReleaseError(f"the base {name} has vanished from its registry", advice=advice)


def _push_it(name: str) -> str:
    return f"If only your engine has the base {name}, push it to a registry and name it from there."
