"""Libraries that a wheel brings, where the loader would give a package another copy."""

from __future__ import annotations

import contextlib
import posixpath
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence

from .. import distributions, elf, linking, loader, owners
from ..files import search
from ..owners import Owner
from ..view import View
from . import extensions

if TYPE_CHECKING:
    from ..tables import Library

_PRELOADERS = ("load_nvidia_dynamic_lib", ".load_library()", "preload_libraries")


class Copy(NamedTuple):
    """`said` is what its version functions give, and `banner` what its bytes say. `needs` are what it links.

    `toolkit` is the major version that it says it was built with, or 0.
    """

    path: str
    owners: list[Owner]
    needs: list[str]
    banner: str
    said: dict[str, list[int]]
    toolkit: int


class Shadow(NamedTuple):
    """`package` gets `loads` for `name`, by `how`, and not one of `wheels`.

    With `preloads`, its own code names the library, and may load a wheel's copy by its path first.
    """

    package: str
    name: str
    needer: str
    how: str
    loads: Copy
    wheels: list[Copy]
    preloads: bool


class Shadows(NamedTuple):
    """`requires` has every package's requirements, where anything is shadowed."""

    found: list[Shadow]
    requires: dict[str, list[str]]
    machine: str


def gather(
    view: View, libraries: Sequence[Library], ask: Callable[[str, Sequence[str]], dict[str, list[int]]] | None = None
) -> Shadows:
    """`ask` calls a file's version functions. Only a process in the image can give one."""
    in_wheels, offered = owners.of_wheels(view), _offered(view)
    found = []
    for package, paths in in_wheels.items():
        process, roots = loader.Process(view), _roots(view, package, paths)
        if package == "torch" or any(name.startswith(("libc10", "libtorch")) for name in _needed(view, roots)):
            process.load_all(loader.torch_first(view))
        order = process.load_all(roots)
        own = {view.files.real(path) for path in paths}
        wanted = {name: each for each in reversed(order) if each.elf.path in own for name in each.elf.needed}
        # What torch links only through another of its wheels, such as cuBLASLt, is pinned just the same.
        wanted = {**{name: each for each in order for name in each.elf.needed if package == "torch"}, **wanted}
        for name, needer in wanted.items():
            loads, copies = process.by_name.get(name), offered.get(name, [])
            if not loads or not copies or (loads.elf.path in copies and len(copies) == 1):
                continue
            table = next((each for each in libraries if linking.matcher(each.files)(name)), None)
            others = [path for path in copies if path != loads.elf.path and (table or path not in own)]
            if others and loads.elf.path not in own and (table or loads.elf.path not in copies):
                loaded, *wheels = (_copy(view, path, table, ask) for path in (loads.elf.path, *others))
                preloads = package != "torch" and "PRELOAD" not in loads.how.upper() and _preloads(view, package, name)
                how = loader.cause(view, loads.path, loads.how)
                found.append(Shadow(package, name, needer.elf.path, how, loaded, wheels, preloads))
    in_use = distributions.in_use(view) if found else {}
    requires = {name: distributions.requirements(view, each.folder) for name, each in in_use.items()}
    return Shadows(found, requires, view.python.machine)


def _offered(view: View) -> dict[str, list[str]]:
    """The real paths of the wheels' libraries, by the name under which they are linked."""
    found: dict[str, list[str]] = {}
    for path in (path for paths in owners.of_wheels(view).values() for path in paths if view.files.is_file(path)):
        copies = found.setdefault(posixpath.basename(path), [])
        copies += [real for real in [view.files.real(path)] if real not in copies]
    return found


def _roots(view: View, package: str, paths: list[str]) -> list[str]:
    """What Python loads: torch's first libraries, or extension modules and libraries of operators."""
    if package == "torch":
        return loader.torch_first(view)
    plain = [path for path in paths if not posixpath.basename(path).startswith("lib")]
    return plain + [path for path in paths if path not in plain and "libc10.so" in _needed(view, [path])]


def _needed(view: View, paths: list[str]) -> list[str]:
    found = []
    for path in paths:
        with contextlib.suppress(elf.NotElfError):
            found += elf.read(view, path).needed
    return found


def _preloads(view: View, package: str, name: str) -> bool:
    folder = distributions.in_use(view)[package].folder
    signs = (name.partition(".so")[0] + ".so", *_PRELOADERS)
    sources = (path for path in distributions.recorded(view, folder, ".py") if path.endswith(".py"))
    near = (path for path in sources if path[len(extensions.site_of(view, path) or "") :].count("/") <= 3)
    return any(sign in text for text in map(view.files.text, near) for sign in signs)


def _copy(
    view: View, path: str, table: Library | None, ask: Callable[[str, Sequence[str]], dict[str, list[int]]] | None
) -> Copy:
    banner, said = "", {}
    if table and table.banner:
        banner = view.once(_banner, path, table.banner)
    if table and ask:
        with contextlib.suppress(elf.NotElfError):
            defined = elf.read(view, path).symbols.defined
            functions = tuple(name for name in (table.built_with, *table.functions) if name in defined)
            said = dict(view.once(_said, ask, path, functions)) if functions else {}
    toolkit = said.pop(table.built_with, [0])[0] // 1000 if table else 0
    return Copy(path, owners.native_files(view).get(path, []), _needed(view, [path]), banner, said, toolkit)


def _said(
    view: View, ask: Callable[[str, Sequence[str]], dict[str, list[int]]], path: str, functions: tuple[str, ...]
) -> dict[str, list[int]]:
    return ask(path, functions)


def _banner(view: View, path: str, pattern: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        return next(iter(view.files.scan(path, search, pattern)), "")
    return ""
