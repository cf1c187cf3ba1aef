"""Every copy of a collective library, the one that would load, and what each says of its own version."""

from __future__ import annotations

import contextlib
import glob
import json
import mmap
import os
import re
import sys

from .. import elf, linking, loader, owners, process, vendor
from ..support import Json, package_folder, read_text
from .file import resolve

# Run with -I -S, so that no framework and no site hook has loaded another copy first.
_ASK = """
import ctypes, json, os, sys
try:
    function = ctypes.CDLL(sys.argv[1], os.RTLD_LAZY)[sys.argv[2]]
    code = ctypes.c_int()
    status = function(ctypes.byref(code))
    answer = {"fault": "%s returned %d" % (sys.argv[2], status)} if status else {"code": code.value}
except AttributeError:
    answer = {"no_symbol": True}
except OSError as error:
    answer = {"fault": str(error)}
print("\\n" + json.dumps(answer), flush=True)
os._exit(0)
"""


def gather(library: Json, consumer: str | None, after: list[str], built: Json | None) -> Json:
    is_named = linking.matcher(library["files"])
    facts: Json = {"consumer": consumer or "torch", "loads": None, "wants": None}
    natives = loader.natives_of(facts["consumer"])
    running = loader.after(after)
    order = running.load_all(natives or [])
    used = [each for each in (*running.preloaded, *order) if is_named(os.path.basename(each.path))]
    wanted = [name for each in order for name in each.elf.needed if is_named(name)]
    facts.update(consumer_found=natives is not None, wants=wanted[0] if wanted else None)
    paths = copies(library)
    if used and wanted:
        used = [running.by_name[wanted[0]]] if wanted[0] in running.by_name else used
        facts["loads"] = {"path": used[0].elf.path, "how": used[0].how}
        paths = list(dict.fromkeys([used[0].elf.path, *paths]))
    elif not consumer and not wanted and paths:
        facts.update(consumer=None, loads=_by_name(paths))
    near = [os.path.dirname(each.path) for each in order]
    facts["copies"] = [describe(path, library, near if used and path == used[0].elf.path else []) for path in paths]
    facts["stated"] = os.environ.get(library["env"] or "")
    if built:
        path = resolve(built["file"])
        found = re.search(built["pattern"], read_text(path or ""), re.MULTILINE)
        facts["built"] = found.group(1) if found else None
    return facts


def copies(library: Json) -> list[str]:
    is_named = linking.matcher(library["files"])
    torch = package_folder("torch")
    folders = [
        *loader.library_path(),
        *loader.default_folders(),
        "/usr/local/lib",
        *([torch + "/lib"] if torch else []),
    ]
    folders += [path for folder in library["folders"] for path in vendor.expand(folder)]
    paths = [
        path
        for folder in folders
        for name in library["files"]
        for path in sorted(glob.glob(f"{glob.escape(folder)}/{name}"))
    ]
    paths += [path for listed in loader.cache().values() for path in listed]
    paths += [path for path, _ in owners.listed()]
    real = (os.path.realpath(path) for path in paths if is_named(os.path.basename(path)) and os.path.isfile(path))
    return list(dict.fromkeys(real))


def _by_name(paths: list[str]) -> Json | None:
    """What a program with no search path of its own gets, or else the only copy."""
    for path in paths:
        with contextlib.suppress(elf.NotElfError):
            for found, how in loader.candidates(elf.read(path).soname or os.path.basename(path)):
                if os.path.realpath(found) in paths:
                    return {"path": os.path.realpath(found), "how": how}
    return {"path": paths[0], "how": "being the only copy"} if len(paths) == 1 else None


def describe(path: str, library: Json, near: list[str]) -> Json:
    copy: Json = {"path": path, "owners": owners.native_files().get(path, [])}
    if library["under"]:
        copy["foreign"] = not path.startswith(os.path.realpath(library["under"]) + "/")
    if library["symbol"]:
        copy.update(_ask(path, library["symbol"], near))
        if "code" not in copy and library["banner"]:
            copy["banner"] = _banner(path, library["banner"])
    else:
        copy["file_version"] = vendor.find_version(library["version"])
        try:
            elf.read(path)
        except elf.NotElfError as error:
            copy["fault"] = str(error)
    copy["header"] = _header(path, library["header"]) if library["header"] else None
    return copy


def _ask(path: str, symbol: str, near: list[str]) -> Json:
    folders = dict.fromkeys([*loader.library_path(), *near])
    env = {**os.environ, "LD_LIBRARY_PATH": ":".join(folders)}
    ran = process.run([sys.executable, "-I", "-S", "-c", _ASK, path, symbol], env, 60, 1 << 20)
    with contextlib.suppress(ValueError):
        return dict(json.loads(ran.get("stdout", "").strip().rpartition("\n")[2]))
    return {"fault": ran.get("error") or f"loading it ended the process with {ran['exit']}: {ran['stderr'][-200:]}"}


def _banner(path: str, pattern: str) -> str | None:
    with contextlib.suppress(OSError, ValueError), open(path, "rb") as file, mmap.mmap(
        file.fileno(), 0, access=mmap.ACCESS_READ
    ) as data:
        found = re.search(pattern.encode(), data)
        version = found.group(1).decode() if found else None
        del found  # a match keeps the map from closing
        return version
    return None


def _header(library: str, name: str) -> Json | None:
    """The header of the same installation: beside lib/, or beside lib/<triplet>/."""
    prefix = os.path.dirname(os.path.dirname(library))
    prefix = os.path.dirname(prefix) if os.path.basename(prefix) == "lib" else prefix
    path = os.path.join(prefix, "include", name)
    numbers = dict(re.findall(r"^\s*#\s*define\s+NCCL_(MAJOR|MINOR|PATCH)\s+(\d+)", read_text(path), re.MULTILINE))
    return {"path": path, "version": "{MAJOR}.{MINOR}.{PATCH}".format(**numbers)} if len(numbers) == 3 else None
