"""The modules to import so as to prove that packages load."""

from __future__ import annotations

import re
from typing import Sequence

from .. import distributions
from ..distributions import Distribution, canonical
from ..view import View
from . import extensions

_STRAY = re.compile(
    r"tests?|testing|docs?|examples?|benchmarks?|scripts|tools|build|third_party|.*__mypyc|__editable.*"
)


def modules(view: View, named: Sequence[str], excepted: Sequence[str], also_compiled: bool = True) -> dict[str, str]:
    """Each module with its package: for those `named`, by either kind of name, and for those with compiled code."""
    left_out, wanted = set(map(canonical, excepted)), set(map(canonical, named))
    found: dict[str, str] = {}
    for name, each in sorted(distributions.in_use(view).items()):
        if name not in left_out and (also_compiled or name in wanted):
            tops = view.once(_tops, each)
            if name in wanted or any(canonical(top) in wanted for top in tops) or any(tops.values()):
                found.update(dict.fromkeys(of_package(view, each), name))
    for name in (name.replace("-", "_") for name in sorted(wanted - set(distributions.in_use(view)))):
        module = view.find_module(name) if name.isidentifier() else None
        if module and module.origin:
            found.setdefault(name, canonical(name))
    return {
        module: package
        for module, package in found.items()
        if not any(canonical(".".join(module.split(".")[: n + 1])) in left_out for n in range(module.count(".") + 1))
    }


def of_package(view: View, distribution: Distribution) -> list[str]:
    tops = view.once(_tops, distribution)
    compiled = [top for top, is_compiled in tops.items() if is_compiled]
    own = [top for top in tops if canonical(top) == distribution.name]
    # A package imports its own bare extension, after whatever that needs.
    public = [top for top in tops if not top.startswith("_")]
    packages = [top for top in compiled if (module := view.find_module(top)) and module.folders]
    return list(dict.fromkeys([*own, *packages] or [top for top in compiled if top in public] or public or compiled))


def _tops(view: View, distribution: Distribution) -> dict[str, bool]:
    """Its outermost modules and packages below any namespace, each with whether it has compiled code."""
    found: dict[str, bool] = {}
    for path in distributions.recorded(view, distribution.folder):
        is_native = ".so" in path and distributions.is_native(path)
        top = _top(view, path, is_native) if is_native or path.endswith(".py") else ""
        if top:
            found[top] = found.get(top, False) or is_native
    if found:
        return found
    # An egg, a system package or an editable install lists no code.
    listed = view.files.text(distribution.folder + "/top_level.txt").split() or [distribution.name.replace("-", "_")]
    elsewhere = {name: view.find_module(name) for name in listed if name.isidentifier() and not _STRAY.fullmatch(name)}
    return {
        name: _has_native(view, each.origin, each.folders) for name, each in elsewhere.items() if each and each.origin
    }


def _top(view: View, path: str, is_native: bool) -> str:
    """A .pth file may have put a folder within the distribution on Python's path, and names then start there."""
    site = extensions.site_of(view, path)
    parts = path[len(site) + 1 :].split("/") if site else []
    above = (parts[:depth] for depth in range(1, len(parts)))
    names = next((each for each in above if view.once(_is_package, "/".join([site or "", *each]))), None)
    if not names and parts and (extensions.is_extension(view, path) if is_native else len(parts) == 1):
        names = [*parts[:-1], parts[-1].partition(".")[0]]
    return ".".join(names) if names and all(map(str.isidentifier, names)) and not _STRAY.fullmatch(names[0]) else ""


def _is_package(view: View, folder: str) -> bool:
    return view.files.is_file(folder + "/__init__.py")


def _has_native(view: View, origin: str, folders: Sequence[str]) -> bool:
    below = (name for top in folders for _, names in view.files.walk(top) for name in names if ".so" in name)
    return distributions.is_native(origin) or any(map(distributions.is_native, below))
