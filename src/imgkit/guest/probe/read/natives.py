"""Every native library in the image, and what each would miss if it were loaded."""

from __future__ import annotations

import contextlib
import os
import re
from typing import TYPE_CHECKING, Container, Iterator, NamedTuple, Sequence

from .. import distributions, elf, gpu_code, linking, loader, musl, owners
from ..demangle import demangle
from ..gpu_code import GpuCode
from ..loader import Loaded
from ..owners import Owner
from ..view import View
from . import by_path, damage, drivers, extensions, gpu_libraries, inventory, rdma
from .by_path import Binding
from .drivers import Hiding
from .extensions import Foreign
from .rdma import Verbs

if TYPE_CHECKING:
    from ..tables import Driver

_OF_RUNTIMES = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|ld-)")
_FEW = 0.25
_IN_SITE = re.compile(r"/(site|dist)-packages/")


class Version(NamedTuple):
    """A version of symbols that the library at `provider` lacks, and the newest of that family which it has."""

    name: str
    provider: str
    newest: str
    how: str


class Native(NamedTuple):
    """What a file lacks, if something loads it. If nothing does, `unused` has the libraries that it would lack.

    `loaded_by` is the Python source that loads it by its path. `numpy_1` says that it was compiled against NumPy 1.
    Importing `module` loads it. `sole` says of what it is its package's only one. An extension that `is_optional` is
    one of many in a published wheel, which imports without it. `opens` are absent libraries that it opens by name.
    """

    path: str
    owners: tuple[Owner, ...] = ()
    damaged: str = ""
    libraries: tuple[str, ...] = ()
    versions: tuple[Version, ...] = ()
    symbols: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    loaded_by: str = ""
    foreign: Foreign | None = None
    numpy_1: bool = False
    gpu_code: GpuCode | None = None
    module: str = ""
    sole: str = ""
    is_optional: bool = False
    opens: tuple[str, ...] = ()

    @property
    def package(self) -> str | None:
        """The name and version of the one that it came with."""
        return next((f"{each.name} {each.version}" for each in self.owners), None)


class Stray(NamedTuple):
    """A library off the loader's path, and the file that needs it. `listed_in` is an ld.so.conf that has its folder.

    `stops_torch` says that torch cannot be imported without it, and would not find it by itself.
    """

    path: str
    needer: str
    stops_torch: bool
    listed_in: str


class Natives(NamedTuple):
    """`torch_code` is the GPU code of torch's own libraries, read only where another file has some."""

    files: list[Native]
    elsewhere: list[Stray]
    bindings: list[Binding]
    hiding: list[Hiding]
    verbs: list[Verbs]
    torch_code: GpuCode


def gather(
    view: View,
    supplied: Sequence[str],
    given: Sequence[str],
    vendor_folders: Sequence[str],
    host_drivers: Sequence[Driver],
    torch_finds_wheels: Sequence[str],
    optional: Sequence[str],
    runtimes: Sequence[str],
) -> Natives:
    files, by_name, conda_prefixes, _, _ = inventory.find(view)
    owned = owners.with_conda(view, conda_prefixes)
    process = _Lenient(view, by_name, linking.matcher(supplied))
    of_torch = {each.elf.path for each in process.load_all(loader.torch_first(view))}
    for_torch = set(process.elsewhere) - _found_by_torch(view, process.elsewhere, torch_finds_wheels)
    found: dict[str, Native] = {}

    def judge(root: str, module: str = "") -> None:
        try:
            order = process.load(root)
            for each in order:
                if each.elf.path not in found:
                    found[each.elf.path] = _judged(process, order, each, supplied, given, files)._replace(module=module)
        except elf.NotElfError as error:
            found[root] = Native(root, damaged=str(error))

    is_vendors = linking.matcher(folder + "/*" for folder in vendor_folders)
    is_optional = linking.matcher(optional)
    in_packages = {
        path for path in files if _IN_SITE.search(path) or any(each.kind == "wheel" for each in owned.get(path, ()))
    }
    in_packages -= {path for path in in_packages if _is_put_there(view, path, owned)}
    # What a program loads itself: an extension module, or a library that the image's author put there.
    # Packages come first, so that they do not get what only an unrelated library's search path leads to.
    for path in sorted(
        (path for path in files if "/lib-dynload/" not in path), key=lambda path: path not in in_packages
    ):
        if path not in in_packages:
            if not (path in owned or is_vendors(path)):
                judge(path)
        elif extensions.is_extension(view, path):
            foreign = extensions.foreign(view, path)
            if foreign:
                found[path] = Native(path, foreign=foreign)
            elif not (is_optional(path) and process.absent(path)):
                judge(path, extensions.module_of(view, path))
    for path in loader.torch_first(view):
        judge(view.files.real(path), "torch")
    for path in (path for path in files if path in in_packages and path not in found and not is_vendors(path)):
        source = by_path.loader_of(view, path)
        if source:
            judge(path)
            found[path] = found[path]._replace(loaded_by=source)
    for path, sole in _sole_ones(view, in_packages).items():
        if path not in found and not is_vendors(path) and not is_optional(path):
            judge(path)
            found[path] = found[path]._replace(sole=sole)
    for path in gpu_libraries.only_ones(view) & found.keys():
        found[path] = found[path]._replace(opens=gpu_libraries.absent_by_name(view, path, runtimes, by_name))
    for path in _optional_ones(view, found):
        found[path] = found[path]._replace(is_optional=True)

    for path in (path for path in in_packages & set(found) if not found[path].foreign):
        code = gpu_code.read(view, path) if path not in of_torch and _is_loaded_by_python(view, found[path]) else None
        found[path] = found[path]._replace(
            numpy_1=extensions.is_for_numpy_1(view, path), gpu_code=code if code and code.modules else None
        )
    for path in (path for path in files if path not in found):
        found[path] = Native(path, unused=process.absent(path))
    return Natives(
        [found[path]._replace(owners=tuple(owned.get(path, ()))) for path in files],
        [
            Stray(path, needer, path in for_torch, loader.configured(view).get(os.path.dirname(path), ""))
            for path, needer in process.elsewhere.items()
        ],
        by_path.bindings(view, by_name, process.is_supplied),
        drivers.hiding(view, host_drivers, process.files, by_name, vendor_folders),
        rdma.verbs(view, by_name),
        _torch_code(view, of_torch) if any(each.gpu_code for each in found.values()) else GpuCode(),
    )


def _is_put_there(view: View, path: str, owned: Container[str]) -> bool:
    """A plain library on Python's path that no package lists, in a folder that no package without a list may own."""
    site = extensions.site_of(view, path)
    if not site or path in owned or extensions.is_extension(view, path):
        return False
    top = distributions.canonical(path[len(site) + 1 :].partition("/")[0])
    unlisted = (each for each in distributions.installed(view) if not distributions.recorded(view, each.folder, "/"))
    return _IN_SITE.search(site + "/") is not None and not any(top.startswith(each.name) for each in unlisted)


def _sole_ones(view: View, in_packages: set[str]) -> dict[str, str]:
    """A package that is nothing but a vendor's library has no code that would load it."""
    found = dict.fromkeys(gpu_libraries.only_ones(view), "GPU library")
    for name, paths in owners.of_wheels(view).items():
        if len(real := set(map(view.files.real, paths))) == 1 and not name.startswith("nvidia-"):
            found[real.pop()] = "library"
    return {path: sole for path, sole in sorted(found.items()) if path in in_packages}


def _optional_ones(view: View, found: dict[str, Native]) -> Iterator[str]:
    """A wheel that was built elsewhere may have extensions for several back ends, of which a few are absent."""
    in_use = distributions.in_use(view)
    for name, listed in owners.of_wheels(view).items():
        own = [found[path] for path in map(view.files.real, listed) if path in found]
        broken = [each for each in own if each.libraries or each.symbols]
        if not broken or len(broken) > _FEW * len(own):
            continue
        shipped = set(map(os.path.basename, listed))
        if re.search(r"Tag: .*-(many|musl)linux", view.files.text(in_use[name].folder + "/WHEEL")):
            graphs = damage.graphs(view, in_use[name])
            imported = {view.files.real(each.path) for _, graph in graphs for each in graph.reached.values()}
            for each in (each for each in broken if each.path not in imported):
                # Symbols that nothing was linked for are those of a package that the user may import first.
                links_more = any(not _OF_RUNTIMES.match(needed) for needed in elf.read(view, each.path).needed)
                is_absent = not shipped.intersection(each.libraries) if each.libraries else not links_more
                if is_absent and extensions.is_extension(view, each.path):
                    yield each.path


class _Lenient(loader.Process):
    """Takes a library from anywhere in the image, since a package may load it by its path beforehand."""

    def __init__(self, view: View, by_name: dict[str, list[str]], is_supplied: linking.Matcher) -> None:
        self._everywhere, self.is_supplied = by_name, is_supplied
        self.elsewhere: dict[str, str] = {}
        self._named: dict[str, Loaded] = {}
        super().__init__(view)

    def load(self, path: str, how: str = "named") -> list[Loaded]:
        """A library that is only tried does not take its name from the copy that the loader would find."""
        name = elf.read(self.view, path).soname
        is_new = name and name not in self.by_name
        order = super().load(path, how)
        if name and is_new and how == "named" and not any(name in each.elf.needed for each in order):
            self._named.setdefault(name, order[0])
            self.by_name.pop(name, None)
        return order

    def absent(self, path: str) -> tuple[str, ...]:
        """What it links, and neither the image nor the host has."""
        with contextlib.suppress(elf.NotElfError):
            needed = [name for name in elf.read(self.view, path).needed if not (self.musl and musl.is_itself(name))]
            return tuple(name for name in needed if name not in self._everywhere and not self.is_supplied(name))
        return ()

    def _search(self, name: str, needer: Loaded) -> Loaded | None:
        found = super()._search(name, needer)
        if found or self.is_supplied(name):
            return found
        if name in self._named:
            return self.by_name.setdefault(name, self._named[name])
        # A wheel's copy first, as that is the one which a package would load.
        for path in sorted(self._everywhere.get(name, []), key=lambda path: not _is_on_python_path(self.view, path)):
            with contextlib.suppress(elf.NotElfError):
                if elf.read(self.view, path).machine == needer.elf.machine:
                    self.by_name[name] = self._admit(path, elf.read(self.view, path), "elsewhere", ())
                    self.elsewhere[path] = needer.path
                    return self.by_name[name]
        return None


def _is_on_python_path(view: View, path: str) -> bool:
    return extensions.site_of(view, path) is not None


def _is_loaded_by_python(view: View, file: Native) -> bool:
    return bool(file.loaded_by) or extensions.is_extension(view, file.path)


def _found_by_torch(view: View, strays: dict[str, str], signs: Sequence[str]) -> set[str]:
    """Where the loader fails, some builds of torch look through the wheels on Python's path."""
    source = view.files.text(view.locate("package:torch/__init__.py") or "") if strays else ""
    return {path for path in strays if _is_on_python_path(view, path) and any(each in source for each in signs)}


def _torch_code(view: View, loaded: set[str]) -> GpuCode:
    """That of its largest library. NVIDIA's and AMD's own, which it may bundle, keep their code in other places too."""
    own = (gpu_code.read(view, path) for path in sorted(loaded) if os.path.basename(path).startswith("libtorch"))
    return max(own, key=lambda each: each.modules, default=GpuCode())


def _judged(
    process: _Lenient,
    order: list[Loaded],
    each: Loaded,
    supplied: Sequence[str],
    given: Sequence[str],
    files: list[str],
) -> Native:
    gaps = linking.gaps(process, order, [each], supplied, given)
    # Where a library is missing, so are its symbols.
    wanted = set(() if gaps.libraries else gaps.symbols)
    # Another library may have been loaded for all to see. Another copy of one that is linked cannot be.
    linked = {other.elf.soname or other.path for other in order}
    for path in files:
        if not wanted:
            break
        with contextlib.suppress(elf.NotElfError):
            other = elf.read(process.view, path)
            if other.soname not in linked:
                wanted = wanted - other.symbols.defined
    return Native(
        each.elf.path,
        libraries=tuple(name for name in each.elf.needed if name in gaps.libraries),
        versions=tuple(
            Version(name, by.path, _newest(name, by.elf.versions), loader.cause(process.view, by.path, by.how))
            for name, by in linking.absent_versions(process, each)
        ),
        symbols=tuple(demangle(name) for name in sorted(wanted)),
    )


def _newest(wanted: str, versions: set[str]) -> str:
    family = re.compile(re.escape(wanted.partition("_")[0]) + r"_[\d.]+")
    return max(filter(family.fullmatch, versions), key=lambda name: [*map(int, re.findall(r"\d+", name))], default="")
