"""Every copy of a collective library, the one that would load, and what the files say of each one's version."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence

from .. import elf, linking, loader, owners, vendor
from ..files import search
from ..owners import Owner
from ..vendor import Stated
from ..view import View

if TYPE_CHECKING:
    from ..tables import Built, Collective


class Said(NamedTuple):
    """What a library's version function gave, or why it cannot be loaded. With neither, it has no such function."""

    code: int | None = None
    fault: str | None = None


class CopyFacts(NamedTuple):
    """`said` is None where it was not asked. `version` is then its version file's, or else its banner's."""

    path: str
    owners: list[Owner]
    foreign: bool
    said: Said | None
    version: str | None
    header: Stated | None


class Choice(NamedTuple):
    """The copy that loads, and the loader's rule behind that."""

    path: str
    how: str


class Copies(NamedTuple):
    """`wants` is the name by which the consumer needs the library, and `built` the version recorded at build time."""

    consumer: str | None
    consumer_found: bool
    wants: str | None
    loads: Choice | None
    copies: list[CopyFacts]
    built: str | None


def gather(
    view: View,
    library: Collective,
    consumer: str | None = None,
    after: Sequence[str] = (),
    built: Built | None = None,
    ask: Callable[[str, str, list[str]], Said] | None = None,
) -> Copies:
    """`ask` calls a file's function, with the folders to search. Only a process in the image can give one."""
    is_named = linking.matcher(library.files)
    who: str | None = consumer or "torch"
    natives = loader.natives_of(view, consumer or "torch")
    running = loader.after(view, after)
    order = running.load_all(natives or [])
    used = [each for each in (*running.preloaded, *order) if is_named(posixpath.basename(each.path))]
    wanted = [name for each in order for name in each.elf.needed if is_named(name)]
    paths, loads = paths_of(view, library), None
    if used and wanted:
        used = [running.by_name[wanted[0]]] if wanted[0] in running.by_name else used
        loads = Choice(used[0].elf.path, used[0].how)
        paths = list(dict.fromkeys([loads.path, *paths]))
    elif not consumer and not wanted and paths:
        who, loads = None, _by_name(view, paths)
    copies = []
    for path in paths:
        near = [posixpath.dirname(each.path) for each in order] if used and path == used[0].elf.path else []
        said = ask(path, library.symbol, [*loader.library_path(view), *near]) if ask and library.symbol else None
        copies.append(_describe(view, path, library, said))
    found = re.search(built.pattern, view.files.text(view.locate(built.file) or ""), re.MULTILINE) if built else None
    return Copies(who, natives is not None, wanted[0] if wanted else None, loads, copies, found[1] if found else None)


def paths_of(view: View, library: Collective) -> list[str]:
    files, is_named = view.files, linking.matcher(library.files)
    torch = view.package_folder("torch")
    folders = [*loader.library_path(view), *loader.default_folders(view), "/usr/local/lib"]
    folders += [torch + "/lib"] if torch else []
    folders += [path for folder in library.folders for path in vendor.expand(view, folder)]
    paths = [path for folder in folders for name in library.files for path in files.glob(name, within=folder)]
    paths += [path for listed in loader.cache(view).values() for path in listed]
    paths += [path for path, _ in owners.listed(view)]
    real = (files.real(path) for path in paths if is_named(posixpath.basename(path)) and files.is_file(path))
    return list(dict.fromkeys(real))


def _by_name(view: View, paths: list[str]) -> Choice | None:
    """What a program with no search path of its own gets, or else the only copy."""
    for path in paths:
        with contextlib.suppress(elf.NotElfError):
            for found, how in loader.candidates(view, elf.read(view, path).soname or posixpath.basename(path)):
                if view.files.real(found) in paths:
                    return Choice(view.files.real(found), how)
    return Choice(paths[0], "being the only copy") if len(paths) == 1 else None


def _describe(view: View, path: str, library: Collective, said: Said | None) -> CopyFacts:
    version = None
    if not library.symbol:
        try:
            elf.read(view, path)
            stated = vendor.find_version(view, library.version)
            version = stated.version if stated else None
        except elf.NotElfError as error:
            said = Said(fault=str(error))
    elif library.banner and (not said or said.code is None):
        version = _banner(view, path, library.banner)
    foreign = library.under is not None and not path.startswith(view.files.real(library.under) + "/")
    header = _header(view, path, library.header) if library.header else None
    return CopyFacts(path, owners.native_files(view).get(path, []), foreign, said, version, header)


def _banner(view: View, path: str, pattern: str) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        return next(iter(view.files.scan(path, search, pattern)[1:]), None)
    return None


def _header(view: View, library: str, name: str) -> Stated | None:
    """The header of the same installation: beside lib/, or beside lib/<triplet>/."""
    prefix = posixpath.dirname(posixpath.dirname(library))
    prefix = posixpath.dirname(prefix) if posixpath.basename(prefix) == "lib" else prefix
    path = posixpath.join(prefix, "include", name)
    macros = r"^\s*#\s*define\s+NCCL_(MAJOR|MINOR|PATCH)\s+(\d+)"
    numbers = dict(re.findall(macros, view.files.text(path), re.MULTILINE))
    return Stated("{MAJOR}.{MINOR}.{PATCH}".format(**numbers), path) if len(numbers) == 3 else None
