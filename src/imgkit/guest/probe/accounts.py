"""Who an image's USER is, as an engine works it out, and what that user may do with a file."""

from __future__ import annotations

from typing import NamedTuple

from .files import Files, Status

READ, WRITE, EXECUTE = 4, 2, 1
RIGHTS = {"read": READ, "execute": EXECUTE, "enter": EXECUTE, "write in": WRITE}


class Account(NamedTuple):
    """`groups` has the primary group first."""

    uid: int = 0
    groups: tuple[int, ...] = (0,)
    home: str = "/"

    def may(self, what: int, file: Status) -> bool:
        if not self.uid:
            return what != EXECUTE or file.type == "folder" or bool(file.mode & 0o111)
        shift = 6 if file.uid == self.uid else 3 if file.gid in self.groups else 0
        return bool(file.mode >> shift & what)


def account(files: Files, user: str) -> Account:
    return listed(files.text("/etc/passwd"), files.text("/etc/group"), user)


def listed(passwd: str, group_file: str, user: str) -> Account:
    """A USER that names its group has no other groups. A name that the image lacks is the engine's to refuse."""
    name, _, group = user.partition(":")
    name = name or "0"
    own = next((row for row in _rows(passwd) if name in (row[0], row[2]) and row[3].isdigit()), None)
    uid = int(own[2]) if own else int(name) if name.isdigit() else 0
    groups = _rows(group_file) if uid else []
    if group:
        numbers = [group] if group.isdigit() else [row[2] for row in groups if row[0] == group][:1]
    else:
        numbers = [own[3], *(row[2] for row in groups if own[0] in row[3].split(","))] if own else []
    return Account(uid, tuple(map(int, numbers)) or (0,), (own[5] if own else "") or "/")


def everyone(files: Files) -> list[Account]:
    """Each that /etc/passwd has, as `docker run -u NUMBER` gives it."""
    groups: dict[str, list[int]] = {}
    for row in _rows(files.text("/etc/group")):
        for member in row[3].split(","):
            groups.setdefault(member, []).append(int(row[2]))
    rows = (row for row in _rows(files.text("/etc/passwd")) if row[3].isdigit())
    return [Account(int(row[2]), (int(row[3]), *groups.get(row[0], ())), row[5] or "/") for row in rows]


def _rows(text: str) -> list[list[str]]:
    rows = (line.strip().split(":") + [""] * 6 for line in text.splitlines())
    return [row for row in rows if row[2].isdigit()]
