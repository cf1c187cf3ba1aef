from __future__ import annotations
import glob
import hashlib
import json
import os
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from typing import Any
STATE, CHANGES = "held.json", "changes"
_LIBRARY = r"\.so(?:\.\d+)*$"
def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
def _read(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
def _digest(path: str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            hasher.update(block)
    return hasher.hexdigest()
def _stamp(path: str) -> list[int]:
    return [os.stat(path).st_size, int(os.stat(path).st_mtime)]
def search_path() -> list[str]:
    own = os.path.dirname(os.path.abspath(__file__))
    return list(dict.fromkeys(os.path.realpath(each) for each in sys.path if each not in ("", own)))
def installed(path: list[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for site in path:
        here: dict[str, dict[str, str]] = {}
        for folder in sorted(glob.glob(glob.escape(site) + "/*-info")):
            text = (_read(folder, "METADATA") or _read(folder, "PKG-INFO") or _read(folder)).partition("\n\n")[0]
            headers = dict(re.findall(r"^(Name|Version): *(.*?)\s*$", text, re.MULTILINE))
            if "Name" in headers:
                here.setdefault(canonical(headers["Name"]), {})[folder] = headers.get("Version", "")
        found = {**here, **found}
    return found
def _origin(module: str, folders: list[str]) -> str | None:
    top, _, rest = module.partition("/")
    if "." in top:
        return next((os.path.realpath(each) for each in folders if os.path.isfile(os.path.join(each, top))), None)
    spec = PathFinder.find_spec(top, folders)
    if spec is None or not rest:
        return os.path.realpath(os.path.dirname(spec.origin)) if spec and spec.origin else None
    inside = spec.submodule_search_locations if spec.origin else [os.path.join(each, top) for each in folders]
    return _origin(rest, list(inside or []))
def _modules(site: str, files: list[str]) -> dict[str, str]:
    endings = "|".join(map(re.escape, [".py", *EXTENSION_SUFFIXES]))
    code = re.compile(rf"((?:\w+/)*?(?!__)\w+)(?:/__init__)?(?:{endings})|((?:\w+/)*[^/]+{_LIBRARY})")
    found = {}
    for match in filter(None, map(code.fullmatch, files)):
        path = os.path.join(site, match[0])
        if os.path.isfile(path) and os.path.getsize(path):
            found[match[1] or match[2]] = os.path.realpath(os.path.dirname(path))
    return {
        name: folder
        for name, folder in found.items()
        if not any(name[: slash.start()] in found for slash in re.finditer("/", name))
    }
def snapshot(name: str, versions: dict[str, str], path: list[str], as_it_is: bool) -> dict[str, Any]:
    folder = next(iter(versions))
    site = os.path.dirname(folder)
    listed = [line.rsplit(",", 2)[0].strip('"') for line in _read(folder, "RECORD").splitlines()]
    files = [os.path.normpath(os.path.join(site, file)) for file in listed]
    modules: dict[str, Any] = _modules(site, listed)
    if not modules:
        tops = _read(folder, "top_level.txt").split() or [name.replace("-", "_")]
        modules = {top: _origin(top, path) for top in set(tops) - {file.partition("/")[0] for file in listed}}
        for top, origin in modules.items():
            if origin and os.path.basename(origin) == top:
                files += [os.path.join(inner, file) for inner, _, names in os.walk(origin) for file in names]
    modules = {each: modules[each] for each in modules if canonical(each.partition("/")[0]) == name} or modules
    if as_it_is:
        modules = {module: _origin(module, path) for module in modules}
    libraries = [file for file in files if re.search(_LIBRARY, file) and os.path.isfile(file)]
    return {
        "version": versions[folder],
        "versions": list(versions.values()),
        "modules": {module: origin for module, origin in modules.items() if origin},
        "libraries": {file: {"stamp": _stamp(file), "sha256": _digest(file)} for file in libraries},
    }
def change(name: str, held: dict[str, Any], versions: dict[str, str], path: list[str], since: float) -> str | None:
    package = f"{name} {held['version']}"
    if not versions:
        return f"{package} was removed"
    for version in versions.values():
        if version not in held.get("versions", [held["version"]]):
            return f"{name} went from {held['version']} to {version}"
    for module, origin in held.get("modules", {}).items():
        now = _origin(module, path)
        if now != origin:
            return f"{module}, of {package}, " + (f"is hidden by a copy in {now}" if now else "was removed or hidden")
    for file, library in held["libraries"].items():
        if not os.path.isfile(file):
            return f"{file}, of {package}, was removed"
        moved = _stamp(file) != library["stamp"]
        written = max(os.stat(file).st_ctime_ns, os.lstat(file).st_ctime_ns) >= since and os.access(file, os.R_OK)
        if (moved or written) and _digest(file) != library["sha256"]:
            return f"{file}, of {package}, was replaced"
        library["stamp"] = _stamp(file)
    return None
def load(home: str) -> tuple[dict[str, Any], dict[str, str]]:
    state = {canonical(name): held for name, held in json.loads(_read(home, STATE) or "{}").items()}
    lines = [line for file in sorted(glob.glob(f"{glob.escape(home)}/{CHANGES}*")) for line in _read(file).splitlines()]
    return state, dict(map(json.loads, lines))
def main(home: str, step: str, *names: str) -> int:
    path, log = search_path(), os.path.join(home, CHANGES)
    present, (state, changed) = installed(path), load(home)
    before, since = json.dumps(state), os.stat(log).st_ctime_ns
    with open(log, "a", encoding="utf-8") as file:
        for name in sorted({*state, *present} - set(changed)):
            is_new = name not in state
            if is_new:
                state[name] = snapshot(name, present[name], path, as_it_is=not step)
            found = change(name, state[name], present.get(name, {}), path, float("inf") if is_new else since)
            if found:
                changed[name] = f"step '{step}' changed a held package: {found}"
                file.write(json.dumps([name, changed[name]]) + "\n")
    if json.dumps(state) != before:
        with open(os.path.join(home, STATE), "w", encoding="utf-8") as file:
            json.dump(state, file)
    os.utime(log)
    faults = [changed[name] for name in map(canonical, names) if name in changed]
    for fault in faults and [*faults, "pin it in that step, use no_deps, or take it out of 'hold'."]:
        sys.stdout.buffer.write(f"imgkit: {fault}\n".encode(errors="replace"))
    return 4 if faults else 0
if __name__ == "__main__":
    sys.exit(main(os.path.dirname(os.path.abspath(__file__)), *sys.argv[1:]))
