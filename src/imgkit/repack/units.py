"""Divides files into units that change together: a package, its patched files, or a folder that no package owns."""

import base64
import posixpath
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Literal

from imgkit.guest.probe import distributions
from imgkit.guest.probe.pkgdb import Package
from imgkit.guest.probe.view import Python, View
from imgkit.guest.support import HOME
from imgkit.image import bytecode, history
from imgkit.repack.contents import Contents
from imgkit.repack.files import File
from imgkit.size.folders import folder_of
from imgkit.util import limits

# `data` is large and in no package, `code` is small and in none, and `state` is what any build writes anew.
Kind = Literal["system", "conda", "python", "data", "code", "state", "patches"]
SMALL_BYTES = limits.MIB
_LARGE_FILE_BYTES, _LARGE_PACKAGE_BYTES = 4 * limits.MIB, 32 * limits.MIB
_LOGS = re.compile(r"/var/(log|cache/ldconfig)(/|$)")
_STATE = re.compile(r"/(etc|var|tmp|run)(/|$)")
_SOURCES = " (sources)"


@dataclass
class Unit:
    """Its `name` is the same in the next image. With `is_base`, the base image's steps wrote it."""

    name: str
    kind: Kind
    is_base: bool
    version: str = ""
    files: list[File] = field(default_factory=list)
    size: int = 0


def divide(contents: Contents, files: Sequence[File], base_layers: int, earlier: Container[str]) -> list[Unit]:
    """`earlier` has the names of an earlier image's units. A folder with something in it comes with that."""
    owners = _Owners(contents)
    parents = {posixpath.dirname(each.path) for each in files}
    linked: dict[object, list[File]] = {}
    for file in (each for each in files if each.entry.type != "folder" or each.path not in parents):
        linked.setdefault(file.inode or file.path, []).append(file)
    units: dict[tuple[bool, Kind, str], Unit] = {}
    sizes: dict[Package, int] = {}
    placed = [(names, *owners.of(names)) for names in linked.values()]
    for names, _, owner, _ in placed:
        if owner:
            sizes[owner] = sizes.get(owner, 0) + names[0].entry.size
    patched = {owner for _, _, owner, is_patched in placed if is_patched}
    for names, path, owner, is_patched in placed:
        is_base = names[0].position < base_layers
        kind, name = _label(names[0], path, owner, is_patched)
        if owner and kind == "python" and path.endswith(".py"):
            # So a patch that comes to touch another file does not ship the package's libraries again.
            was_split = history.unit_name(is_base, kind, name + _SOURCES) in earlier
            name += _SOURCES * (was_split or (owner in patched and sizes[owner] > _LARGE_PACKAGE_BYTES))
        if not (unit := units.get((is_base, kind, name))):
            unit = units[is_base, kind, name] = Unit(history.unit_name(is_base, kind, name), kind, is_base)
        unit.files += names
        unit.size += names[0].entry.size
        unit.version = max(unit.version, owner.version if owner and not is_patched else "")
    for unit in units.values():
        if unit.kind in ("code", "patches") and unit.size > SMALL_BYTES:
            unit.kind = "data"
        elif unit.kind == "code" and _STATE.match(unit.files[0].path):
            unit.kind = "state"
    return sorted(units.values(), key=lambda each: each.name)


def _label(file: File, path: str, owner: Package | None, is_patched: bool) -> tuple[Kind, str]:
    if owner and not is_patched:
        return owner.kind, owner.name
    if file.entry.type == "whiteout" or _LOGS.match(path):
        return "state", "logs and deletions"
    if file.entry.size >= _LARGE_FILE_BYTES:
        return "code", path
    if owner or path.startswith(HOME + "/"):
        return "patches", f"{owner.name} (patched)" if owner else HOME
    return "code", folder_of(path)


class _Owners:
    def __init__(self, contents: Contents) -> None:
        self._contents, self._tree = contents, contents.tree
        self._view = View(contents.tree, {}, Python("", (), "", ()))

    def of(self, names: Sequence[File]) -> tuple[str, Package | None, bool]:
        """The path that stands for a file, its package, and whether it has changed since that was installed.

        Bytecode goes with its source. What is in /etc is the image's own, whichever package brought it.
        """
        paths = sorted(bytecode.source_of(each.path) or each.path for each in names)
        for path in paths if names[0].entry.type not in ("folder", "whiteout") else ():
            placed, owner = self._tree.at(path), self._contents.ownership.of(path)
            if placed and owner in self._contents.installers and owner and not path.startswith("/etc/"):
                installer = self._contents.installers[owner]
                is_later = self._contents.step_of(placed) != self._contents.step_of(installer)
                if self._contents.position_of(installer) < self._contents.kept and not is_later:
                    break  # a step has compiled a module of the base
                return path, owner, is_later or self._differs(owner, path, placed.entry.sha256)
        return paths[0], None, False

    def _differs(self, owner: Package, path: str, sha256: str) -> bool:
        """A package and its patch may come in one step, as in a copy from another stage."""
        recorded = distributions.recorded(self._view, owner.metadata).get(path, "") if owner.metadata else ""
        if not (sha256 and recorded.startswith("sha256=")):
            return False
        own = base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")
        return recorded[len("sha256=") :].rstrip("=") not in (own, sha256)
