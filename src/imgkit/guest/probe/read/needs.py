"""What an image asks of the host that runs it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Mapping, Sequence

from ..view import View
from . import gpus, pruned, users
from .gpus import Binary, DriverCopy, Library
from .pruned import Pruned
from .users import Users

if TYPE_CHECKING:
    from ..tables import Vendor


@dataclass(frozen=True)
class Contents:
    """`libraries` is None in a report of imgkit 0.2."""

    binaries: tuple[Binary, ...]
    drivers: tuple[DriverCopy, ...]
    users: Users
    libraries: tuple[Library, ...] | None = None
    pruned: Pruned | None = None


def gather(view: View, vendors: Mapping[str, Vendor], user: str, home: str, caches: Sequence[str]) -> Contents:
    binaries, copies, libraries = gpus.gather(view, vendors)
    accounts, record = users.gather(view, user, home, caches), pruned.read(view.files)
    return Contents(tuple(binaries), tuple(copies), accounts, tuple(libraries), record if record.dropped else None)
