"""Finds the Python packages that a step installed, in any environment, and holds them to the step's pins.

The step starts by writing its pins to FILE, so whatever is newer than that file is the step's work.
"""

from __future__ import annotations

import os
import platform
import re
from typing import Iterator, NamedTuple

from ..support import Json, StepError, canonical, read_text
from .distributions import header

FILE = "/tmp/imgkit-pins.txt"
STALE = "the lock is stale"
_CACHES = re.compile(r"\.cache|imgkit-(site|pip|uv)")


class Package(NamedTuple):
    """`direct` is true of one from a path or a URL, whose version is not the index's to decide."""

    name: str
    version: str
    path: str
    fresh: bool
    direct: bool


def run(spec: Json, top: str = "/") -> Json:
    """With `trial` nothing is held, and the entry also tells what the lock needs to know of the image."""
    pins = dict(line.split("==") for line in read_text(FILE).split())
    found = list(_packages(top, os.stat(FILE).st_mtime_ns, "wheels" in spec))
    os.remove(FILE)
    chosen = [each for each in found if each.fresh and not each.direct]
    entry = {"kind": "packages", "name": spec["name"], "fingerprint": spec["key"], "outcome": "pinned"}
    if "trial" in spec:
        return {**entry, "outcome": "resolved", "files": [], **_describe(chosen, found, spec.get("requirements", ""))}
    faults = [
        f"it installed {each.name} {each.version}, and the lock has {pins.get(each.name, 'no such package')}"
        for each in chosen
        if pins.get(each.name) != each.version
    ]
    absent = set(pins.items()) - {each[:2] for each in found}
    installed = {each.name for each in chosen}
    faults += [f"it no longer installs {name} {version}" for name, version in sorted(absent) if name not in installed]
    if faults:
        raise StepError("\n  ".join([f"{STALE} for this step:", *faults]) + "\nRun `imgkit lock --packages`.")
    # A name stands for each package in its folder, so that a copy to another stage is followed as a file's is.
    placed = [each for each in found if each.fresh and not each.path.endswith(".whl")]
    paths = sorted({os.path.join(os.path.dirname(each.path), each.name) for each in placed})
    files = [{"path": path, "sha256": None, "temporary": True} for path in paths]
    own = {each.name: pins[each.name] for each in found if each.name in pins}
    return {**entry, "files": files, "pins": own}


def _packages(top: str, since: int, wheels: bool) -> Iterator[Package]:
    device = os.stat(top).st_dev
    for folder, folders, files in os.walk(top):
        infos = [os.path.join(folder, name) for name in folders if name.endswith(".dist-info")]
        for info in infos:
            text, installer = _metadata(info), os.path.join(info, "INSTALLER")
            # conda keeps pip's name in some of its packages, but with the time at which they were made.
            fresh = read_text(installer).strip() in ("pip", "uv") and os.stat(installer).st_mtime_ns >= since
            direct = os.path.exists(os.path.join(info, "direct_url.json"))
            yield Package(canonical(header(text, "Name")), header(text, "Version"), info, fresh, direct)
        for name in (name for name in files if wheels and re.fullmatch(r"[^-]+(-[^-]+){4,5}\.whl", name)):
            path, (project, version) = os.path.join(folder, name), name.split("-")[:2]
            yield Package(canonical(project), version, path, os.lstat(path).st_mtime_ns >= since, False)
        # What lies inside an installed package, such as the metadata of setuptools' _vendor, is a part of it.
        folders[:] = [
            name
            for name in sorted(folders)
            if not _CACHES.fullmatch(name)
            and (not infos or os.path.exists(os.path.join(folder, name, "pyvenv.cfg")))
            and _device(os.path.join(folder, name)) == device
        ]


def _device(path: str) -> int | None:
    try:
        return os.lstat(path).st_dev
    except OSError:  # the step's user may not look there
        return None


def _metadata(info: str) -> str:
    return read_text(os.path.join(info, "METADATA")).partition("\n\n")[0]


def _describe(chosen: list[Package], found: list[Package], requirements: str) -> Json:
    pins: dict[str, str] = {}
    for each in chosen:
        if pins.setdefault(each.name, each.version) != each.version:
            raise StepError(
                f"this step installs both {each.name} {pins[each.name]} and {each.version}, and can pin only one.\n"
                "Give each environment a step of its own, or give this one `lock: false`."
            )
    sites = {os.path.dirname(each.path) for each in chosen}
    beside = [_metadata(each.path) for each in found if os.path.dirname(each.path) in sites]
    lines = re.findall(r"^Requires-Dist: *(.*)", "\n".join(beside), re.MULTILINE)
    for path in requirements.splitlines():
        lines += re.findall(r"^\w[^#\\\n]*", read_text(path), re.MULTILINE)
    libc, release = platform.libc_ver()
    system = f"manylinux_{release.replace('.', '_')}" if libc == "glibc" else "musllinux_1_2"
    return {
        "pins": dict(sorted(pins.items())),
        "requirements": lines,
        "python": platform.python_version(),
        "platform": f"{system}_{platform.machine()}",
    }
