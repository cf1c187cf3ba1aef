"""The accounts and permissions that decide whether any given user can work in an image."""

from __future__ import annotations

import contextlib
import posixpath
from dataclasses import dataclass
from typing import Sequence

from .. import accounts, distributions
from ..files import Status
from ..view import View


@dataclass(frozen=True)
class Entry:
    """A file or a folder."""

    path: str
    mode: int
    uid: int
    gid: int

    @classmethod
    def of(cls, path: str, status: Status) -> Entry:
        return cls(path, status.mode, status.uid, status.gid)


@dataclass(frozen=True)
class User:
    uid: int
    groups: tuple[int, ...] = (0,)
    home: str = "/"


@dataclass(frozen=True)
class Users:
    """`own` is the image's USER, and `listed` those of /etc/passwd. `sites` are the folders of Python's packages.

    `folders` has those that exist on the way to each site, and to each cache in any of the homes.
    """

    own: User
    listed: tuple[User, ...]
    sites: tuple[str, ...]
    folders: tuple[Entry, ...]


def gather(view: View, user: str, home: str, caches: Sequence[str]) -> Users:
    """`home` is the image's HOME, if it sets one. A cache's path may start with ~."""
    own, *listed = (User(*each) for each in (accounts.account(view.files, user), *accounts.everyone(view.files)))
    sites = sorted({posixpath.dirname(each.folder) for each in distributions.installed(view)})
    homes = {home} if home else {"/", *(each.home for each in listed)}
    wanted = {*sites, *homes, *(expand(path, each) for path in caches for each in homes)}
    folders = []
    for path in sorted({folder for each in wanted for folder in way_to(each)}):
        with contextlib.suppress(OSError):
            status = view.files.status(path)
            if status and status.type == "folder":
                folders.append(Entry.of(path, status))
    return Users(own, tuple(listed), tuple(sites), tuple(folders))


def expand(path: str, home: str) -> str:
    return posixpath.normpath(home.rstrip("/") + path[1:] if path.startswith("~/") else path)


def way_to(path: str) -> list[str]:
    """From the root down to it."""
    parts = list(filter(None, path.split("/")))
    return ["/" + "/".join(parts[:count]) for count in range(len(parts) + 1)]
