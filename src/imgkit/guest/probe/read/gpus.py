"""The files that need a GPU's code or runtime, and the image's own copies of a driver."""

from __future__ import annotations

import contextlib
import posixpath
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Container, Iterator, Mapping, Sequence

from .. import elf, gpu_code, gpu_vendors, linking, loader, owners
from ..gpu_code import Group
from ..view import View
from . import drivers, gpu_libraries, inventory

if TYPE_CHECKING:
    from ..tables import Vendor

# The system's own programs and modules are many, and none has GPU code.
_SYSTEM_MODULES = re.compile(r"/(gconv|lib-dynload|perl[\w-]*)/")
# ROCm keeps this folder beside the one of the libraries whose code it has.
_PACKS = "/.kpack"
_PLUG_INS = re.compile(r"/(ucx|ucc|openmpi\d?|libfabric|hwloc)/")
_NO_PROGRAMS = ("/etc/", "/var/", "/usr/share/", "/usr/include/", "/usr/lib/", "/usr/libexec/", "/usr/sbin/")


@dataclass(frozen=True)
class Binary:
    """A library, a program, or a folder of kernels. A program may choose at run time among those of one `family`.

    `runtime` is the major version of the toolkit that it links, or that it is. `unread` counts modules.
    `lacks` are the toolkit's libraries that a package's only GPU library needs, and that the image does not have.
    `zstd` has the targets that are packed with that, and `links` which of torch and the vendor's `libraries` it needs.
    """

    path: str
    platform: str
    family: str
    package: str = ""
    is_vendors: bool = False
    runtime: str = ""
    groups: tuple[Group, ...] = ()
    unread: int = 0
    lacks: tuple[str, ...] = ()
    zstd: tuple[str, ...] = ()
    links: tuple[str, ...] = ()


@dataclass(frozen=True)
class Library:
    """A copy of one of the vendor's libraries that the table lists. `version` is empty where it does not tell."""

    path: str
    platform: str
    name: str
    version: str
    package: str = ""


@dataclass(frozen=True)
class DriverCopy:
    """`kind` is stub, compat or copy. `how` puts it before the host's; else only the container runtime does."""

    path: str
    platform: str
    kind: str
    version: str = ""
    how: str = ""
    package: str = ""


def gather(view: View, vendors: Mapping[str, Vendor]) -> tuple[list[Binary], list[DriverCopy], list[Library]]:
    image = inventory.find(view)
    reader = _Reader(view, vendors)
    found = [each for path in _files(view, image) for each in reader.binaries(path)]
    found = [reader.with_lacks(each, image.by_name) for each in found]
    found += (each for folder in image.folders for each in reader.kernels(folder))
    process = loader.Process(view)
    of_torch = {posixpath.dirname(each.elf.path) for each in process.load_all(loader.torch_first(view))}
    process.load_all(each.path for each in found if not each.is_vendors)
    copies = [each for name in vendors for each in reader.copies(name, process.files, image.by_name)]
    return _without_idle_toolkits(found, of_torch), copies, list(reader.libraries(image.libraries))


def first_platform(view: View, vendors: Mapping[str, Vendor]) -> str:
    """That of the first file with GPU code or a runtime. Empty if there is none."""
    reader = _Reader(view, vendors)
    found = []
    for each in (each for path in _files(view, inventory.find(view)) for each in reader.binaries(path)):
        if each.groups:
            return each.platform
        found.append(each)
    return next(iter(platforms_among(found)), "")


def platforms_among(binaries: Sequence[Binary]) -> list[str]:
    """MPI's plug-ins bring a vendor's runtime into images that have no use for a GPU."""
    plugged = {each.platform for each in binaries if _PLUG_INS.search(each.path)}
    linking_ones = (each for each in binaries if each.runtime and not _PLUG_INS.search(each.path))
    used = {each.path for each in linking_ones if not (each.is_vendors and each.platform in plugged)}
    return [each.platform for each in binaries if each.groups or each.path in used]


def _files(view: View, image: inventory.Found) -> Iterator[str]:
    """Its libraries, and then its programs."""
    yield from (path for path in image.libraries if not _SYSTEM_MODULES.search(path))
    for path in (path for path in image.plain if not path.startswith(_NO_PROGRAMS)):
        with contextlib.suppress(OSError):
            status = None if view.files.is_link(path) else view.files.status(path)
            if status and status.type == "file" and status.mode & 0o111:
                yield path


def _without_idle_toolkits(found: list[Binary], of_torch: set[str]) -> list[Binary]:
    """Where torch brings the vendor's code, another copy of the toolkit says nothing of what will run."""
    code = [each for each in found if each.is_vendors and each.groups]
    idle = {
        each.path
        for each in code
        if not each.path.replace(_PACKS, "/lib").startswith(tuple(folder + "/" for folder in of_torch))
    }
    return found if len(idle) == len(code) else [each for each in found if each.path not in idle]


class _Reader:
    def __init__(self, view: View, vendors: Mapping[str, Vendor]) -> None:
        self._view, self._vendors = view, vendors
        self._tables = {name: each.gpus for name, each in vendors.items()}
        self._is_own = {
            name: linking.matcher([*each.gpus.own, *(folder + "/*" for folder in each.folders)])
            for name, each in vendors.items()
        }
        self._is_kernels = {name: linking.matcher(each.kernel_folders) for name, each in self._tables.items()}

    def binaries(self, path: str) -> Iterator[Binary]:
        try:
            file = elf.read(self._view, path)
        except elf.NotElfError:
            return
        by_version = next((name for name, each in self._tables.items() if each.oldest and self._is_own[name](path)), "")
        code = gpu_code.GpuCode() if by_version else gpu_code.read(self._view, path)
        names = " ".join([file.soname or ""] if by_version else [file.soname or "", *file.needed])
        runtimes = {name: re.search(table.runtime, names) for name, table in self._tables.items()}
        # Code of which nothing can be read may be any vendor's.
        is_anyones = code.unread and not code.groups and not any(runtimes.values())
        for name, table in self._tables.items():
            runtime = runtimes[name]
            groups = tuple(each for each in code.groups if re.match(table.code, each.targets[0]))
            if runtime or groups or is_anyones:
                facts = replace(self._binary(path, name), groups=groups, unread=code.unread, zstd=code.zstd)
                needed = [each.replace("libc10", "libtorch") for each in file.needed]
                stems = {
                    "torch": "libtorch",
                    **{key: each.file.partition(".")[0] for key, each in table.libraries.items()},
                }
                links = tuple(key for key, stem in stems.items() if any(each.startswith(stem) for each in needed))
                yield replace(facts, runtime=runtime[1] if runtime else "", links=links)

    def libraries(self, paths: Sequence[str]) -> Iterator[Library]:
        """A wheel's file has only the major version in its name."""
        for platform, table in self._tables.items():
            for name, library in table.libraries.items():
                for path in filter(linking.matcher(["*/" + library.file]), paths):
                    package = self._package(path)
                    is_own = name.lower() in package.partition(" ")[0]
                    found = re.match(r"\d{1,9}\.\d{1,9}", _version(path) or package.partition(" ")[2] * is_own)
                    yield Library(path, platform, name, found[0] if found else "", package)

    def with_lacks(self, file: Binary, present: Container[str]) -> Binary:
        if file.is_vendors or file.path not in gpu_libraries.only_ones(self._view):
            return file
        vendor = self._vendors[file.platform]
        of_driver = vendor.driver.files if vendor.driver else ()
        needed = (name for name in elf.read(self._view, file.path).needed if name not in of_driver)
        linked = [name for name in needed if self._is_own[file.platform]("/" + name) and name not in present]
        opened = gpu_libraries.absent_by_name(self._view, file.path, [vendor.gpus.runtime], present)
        return replace(file, lacks=tuple(dict.fromkeys([*linked, *opened])))

    def kernels(self, folder: str) -> Iterator[Binary]:
        for vendor in gpu_vendors.every() if folder.endswith(_PACKS) else ():
            for pack, listed in vendor.packs(self._view.files.names(folder)).items():
                for name in (name for name, table in self._tables.items() if re.match(table.code, listed[0])):
                    yield replace(self._binary(f"{folder}/{pack}", name), groups=(Group(tuple(listed), "", 1),))
        for name, table in self._tables.items():
            if self._is_kernels[name](folder):
                targets = sorted(set(re.findall(table.targets, " ".join(self._view.files.names(folder)))))
                if targets:
                    yield replace(self._binary(folder, name), groups=(Group(tuple(targets), "", 1),))

    def copies(
        self, name: str, loaded: list[loader.Loaded], by_name: Mapping[str, Sequence[str]]
    ) -> Iterator[DriverCopy]:
        vendor = self._vendors[name]
        hiding = drivers.hiding(self._view, [vendor.driver], loaded, by_name, vendor.folders) if vendor.driver else []
        for each in hiding:
            yield DriverCopy(each.path, name, each.kind, _version(each.real), each.setting, self._package(each.real))
        for real in dict.fromkeys(
            self._view.files.real(path) for each in vendor.gpus.compat for path in self._view.files.glob(each)
        ):
            if _version(real) and all(each.real != real for each in hiding):
                yield DriverCopy(real, name, "compat", _version(real), "", self._package(real))

    def _binary(self, path: str, platform: str) -> Binary:
        if self._is_own[platform](path):
            return Binary(path, platform, platform, self._package(path), True)
        return Binary(path, platform, self._family(path), self._package(path))

    def _package(self, path: str) -> str:
        return next((f"{each.name} {each.version}" for each in owners.native_files(self._view).get(path, ())), "")

    def _family(self, path: str) -> str:
        """Its package, else the top folder of its Python package, else its name. Digits tell builds of one apart."""
        if re.fullmatch(r"lib(torch|c10)(_\w+)?\.so", posixpath.basename(path)):  # conda keeps these elsewhere
            return "torch"
        top, folder = "", posixpath.dirname(path)
        while folder != "/":
            if self._view.files.is_file(folder + "/__init__.py") or folder.rpartition("/")[0].endswith("-packages"):
                top = folder
            folder = posixpath.dirname(folder)
        package = self._package(path).partition(" ")[0]
        return re.sub(r"\d+a?", "", package or posixpath.basename(top or path))


def _version(path: str) -> str:
    found = re.search(r"\.so\.(\d{1,9}(\.\d{1,9}){1,3})$", path)
    return found[1] if found else ""
