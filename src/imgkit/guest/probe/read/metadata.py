"""Every distribution, with what it requires, and each file that more than one of them claims."""

from __future__ import annotations

import base64
import contextlib
import re
from typing import TYPE_CHECKING, Mapping, NamedTuple

from .. import distributions
from ..view import View

if TYPE_CHECKING:
    from ..tables import Enforcer


class Package(NamedTuple):
    """`native` says that it has compiled code.

    `enforced` has the requirements that it checks at import, where it keeps a table of them that could be read.
    """

    name: str
    version: str
    folder: str
    requires: list[str]
    native: bool
    enforced: list[str] | None


class Metadata(NamedTuple):
    """`packages` are in the order of Python's path. `shared` has, by path, the hash that each owner recorded.

    `on_disk` has, for each shared file that they disagree on, the owners whose it now is.
    """

    packages: list[Package]
    shared: dict[str, dict[str, str]]
    machine: str
    on_disk: dict[str, list[str]]

    def by_name(self) -> dict[str, list[Package]]:
        """The one in use comes first."""
        found: dict[str, list[Package]] = {}
        for each in self.packages:
            found.setdefault(each.name, []).append(each)
        return found


def gather(view: View, enforcers: Mapping[str, Enforcer]) -> Metadata:
    listed = []
    claims: dict[str, dict[str, str]] = {}
    for each in distributions.installed(view):
        files = distributions.recorded(view, each.folder)
        for path, recorded in files.items():
            claims.setdefault(path, {})[each.name] = recorded
        native = any(distributions.is_native(path) for path in files if ".so" in path)
        enforced = _enforced(view, enforcers[each.name]) if each.name in enforcers else None
        listed.append(Package(*each, distributions.requirements(view, each.folder), native, enforced))
    shared = {path: owners for path, owners in claims.items() if len(owners) > 1}
    disputed = {path: owners for path, owners in shared.items() if len(set(owners.values())) > 1}
    return Metadata(
        listed, shared, view.python.machine, {path: _whose(view, path, disputed[path]) for path in disputed}
    )


def _whose(view: View, path: str, hashes: dict[str, str]) -> list[str]:
    with contextlib.suppress(OSError):
        digest = "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(view.files.sha256(path))).decode().rstrip("=")
        return [name for name, recorded in hashes.items() if recorded.rstrip("=") == digest]
    return []


def _enforced(view: View, enforcer: Enforcer) -> list[str] | None:
    """The package's own files count before its metadata, since a patch may have loosened them."""
    table, checker = (view.files.text(view.locate(each) or "") for each in (enforcer.table, enforcer.checker))
    checker = re.sub("#.*", "", checker)
    if not table or not checker:
        return None
    listed = re.search(r"pkgs_to_check_at_runtime = (\[.*?\]|[^\n]*)", checker, re.DOTALL)
    names = re.findall(r"[\w.-]+", listed[1]) if listed and enforcer.call in checker else []
    return [
        text for name, text in re.findall(r"""^\s*["']([^"']+)["']: *["']([^"']+)["']""", table, re.M) if name in names
    ]
