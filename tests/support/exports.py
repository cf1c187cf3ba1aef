"""Random layers, and the files that an engine makes of an image."""

import hashlib
import io
import posixpath
import tarfile
from pathlib import Path

from support.layers import FOLDER, Hard

NAMES, MODES, OWNERS = "abc", (0o755, 0o700, 0o644, 0o1777), (0, 7, 1000)
OF_THE_ENGINE = ("dev", "etc", "proc", "sys", ".dockerenv")


class RandomLayer:
    """Entries below `top` that every engine takes: no path twice, and nothing below a file or a dangling link.

    The stores give different modes to a folder that is only implied, so those are listed in `implied`.
    """

    def __init__(self, chance, top, is_first):
        self.contents, self.implied = {top: FOLDER}, set()
        self._chance, self._top, self._is_first = chance, top, is_first
        self._kinds, self._ways = {top: "folder"}, {top: top}
        for _ in range(chance.randrange(12)):
            self._add()

    def _add(self):
        chance = self._chance
        way, folder = chance.choice(sorted(self._ways.items()))
        if (
            folder == self._top
            and chance.random() < 0.4
            and (name := chance.choice(NAMES))
            and f"{folder}/{name}" not in self._kinds
        ):
            way, folder = f"{way}/{name}", f"{folder}/{name}"
        name = chance.choice(NAMES)
        if (path := f"{folder}/{name}") in self._kinds and self._kinds[path] != "whiteout":
            return
        kinds = ["folder", "folder", "file", "file", "link", "link", "hardlink", "hardlink", "whiteout", "opaque"]
        kind = chance.choice(kinds[: 6 if path in self._kinds else 8 if self._is_first else 10])
        written = {"whiteout": f"{way}/.wh.{name}", "opaque": f"{way}/.wh..wh..opq"}.get(kind, f"{way}/{name}")
        if written in self.contents or (content := self._content(kind, folder, written)) is None:
            return
        if folder not in self._kinds:
            self._kinds[folder], self._ways[way] = "folder", folder
            self.implied.add(folder)
        if kind != "opaque":
            self._kinds[path] = kind
        if kind == "folder":
            self._ways[written] = path
        self.contents[written] = (content, chance.choice(MODES), chance.choice(OWNERS))

    def _content(self, kind, folder, written):
        chance = self._chance
        if kind == "link" and chance.random() < 0.6:
            self._ways[written] = target = chance.choice(sorted(self._ways.values()))
            return Path(target if chance.random() < 0.5 else posixpath.relpath(target, folder))
        if kind == "link":
            return Path("nowhere")
        if kind == "hardlink":
            paths = [(f"{way}/{name}", f"{real}/{name}") for way, real in self._ways.items() for name in NAMES]
            files = [way for way, real in paths if self._kinds.get(real) in ("file", "hardlink", "link")]
            return Hard(chance.choice(files)[1:]) if files else None
        return {"folder": FOLDER, "file": str(chance.random())}.get(kind, "")


def exported(engine, tag):
    """What is at each path, and the hard links."""
    container = engine.api.create_container(tag, ["never-started"], network_disabled=True)
    try:
        data = b"".join(engine.api.export(container))
    finally:
        engine.api.remove_container(container)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        own = [each for each in archive if each.name.split("/")[0] not in OF_THE_ENGINE]
        found = {f"/{each.name}": described(archive, each) for each in own}
        shared = {
            (f"/{each.name}", f"/{each.linkname}")
            for each in own
            if each.islnk() and found[f"/{each.name}"][0] == "file"
        }
    return found, shared


def described(archive, member):
    member = archive.getmember(member.linkname) if member.islnk() else member
    if member.issym():
        return "link", member.linkname, member.uid
    content = hashlib.sha256(archive.extractfile(member).read()).hexdigest() if member.isfile() else ""
    kind = (
        "file" if member.isfile() else "folder" if member.isdir() else (member.type, member.devmajor, member.devminor)
    )
    xattrs = {name: value for name, value in member.pax_headers.items() if ".xattr." in name}
    return kind, content, member.uid, member.mode & 0o7777, *([xattrs] if xattrs else [])
