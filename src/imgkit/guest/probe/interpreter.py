"""An image's Python, worked out from its files as the interpreter and its `site` module would at start."""

from __future__ import annotations

import ast
import contextlib
import posixpath
import re
from typing import Iterator, Mapping, Sequence

from .files import NOT_THE_IMAGE, Files, search
from .view import Module, Python, View

_VERSIONED = re.compile(r"python(3\.\d+t?)[a-z]*")
_SITE = re.compile(r"^(?!.*(-packages|/pkgs)/).*/(site|dist)-packages$")
_FINDER = re.compile(r"import (__editable___\w+_finder)\b")
# What these run at start does not change where a package is found.
_HARMLESS = ("distutils-precedence.pth", "_virtualenv.pth", "-nspkg.pth", "coverage.pth", "coloredlogs.pth")


def version_pattern(minor: str) -> str:
    """Finds an interpreter's own version among its bytes."""
    return rf"({re.escape(minor)}\.\d\d?(?:(?:a|b|rc)\d)?\+?)\x00"


class Interpreter(View):
    """The image as the first of `pythons` that it has would see it.

    `unread` has what that Python would run at start, which may change where it finds a package.
    """

    def __init__(self, files: Files, env: Mapping[str, str], pythons: Sequence[str], multiarch: str, home: str) -> None:
        super().__init__(files, env, Python("", (), multiarch, ()))
        self.unread: list[str] = []
        self._home = env.get("HOME", home)
        self._path: list[str] = []
        self._editable: dict[str, str] = {}
        for program in filter(None, map(self.which, pythons)):
            if found := self._python(program):
                self.python = found
                return
            self.unread.append(program)
        # With no interpreter to say which count, all do. A program may embed Python, or the host may bring one.
        for folder in filter(None, env.get("PYTHONPATH", "").split(":")):
            self._add(folder)
        for folder in (folder for folder, _ in files.walk("/", NOT_THE_IMAGE) if _SITE.search(folder)):
            self._add(folder)
        self.unread += [f"no {' or '.join(pythons)}"] * bool(self._path and not self.unread)
        self.python = self.python._replace(path=tuple(self._path), suffixes=(".abi3.so", ".so", ".py", ".pyc"))

    def put_first(self, folders: Sequence[str]) -> None:
        """In the place of the working folder, as for a script."""
        rest = [each for each in self.python.path if each]
        self.python = self.python._replace(path=(*folders, *rest))

    def find_module(self, name: str) -> Module | None:
        """setuptools installs some editable packages through a finder, which is asked after the search path."""
        found: Module | None = Module(None, self.python.path)
        parts = name.split(".")
        for depth, part in enumerate(parts, 1):
            found = found and self._find(part, found.folders)
            if not found and (mapped := self._editable.get(".".join(parts[:depth]))):
                found = self._find(posixpath.basename(mapped), [posixpath.dirname(mapped)])
        return found

    def _python(self, program: str) -> Python | None:
        files = self.files
        program = self._behind_pyenv(program)
        real, folder = files.real(program), posixpath.dirname(program)
        texts = (files.text(f"{each}/pyvenv.cfg") for each in (folder, posixpath.dirname(folder)))
        venv = dict(re.findall(r"(?m)^\s*([\w-]+)\s*=\s*(.*?)\s*$", next(filter(None, texts), "")))
        named = _VERSIONED.fullmatch(posixpath.basename(real))
        stated = re.match(r"3\.\d+", venv.get("version") or venv.get("version_info") or "")
        pattern = f"python{named[1] if named else stated[0] if stated else '3.*'}"
        library = self._library(real, venv, pattern) if files.is_elf(real) else None
        if not library:
            return None
        above, name = posixpath.split(library)
        prefix, tag = posixpath.dirname(above), name[len("python") :]
        given = self.env["PYTHONPATH"].split(":") if self.env.get("PYTHONPATH") else []
        for each in (*given, f"{above}/python{tag.replace('.', '')}.zip", library, f"{library}/lib-dynload"):
            self._add(each)
        own, shares = posixpath.dirname(folder), venv.get("include-system-site-packages", "true").lower() == "true"
        sites = [*self._sites(own, library, True)] if venv else []
        if shares and not self.env.get("PYTHONNOUSERSITE"):
            sites.append(f"{self.env.get('PYTHONUSERBASE') or self._home + '/.local'}/lib/{name}/site-packages")
        sites += self._sites(prefix, library, bool(venv)) if shares else ()
        for site in dict.fromkeys(filter(files.is_folder, sites)):
            self._add_site(posixpath.normpath(site))
        abi, multiarch = self._abi(library, tag)
        suffixes = (f".{abi}.so", *[".abi3.so"] * (not tag.endswith("t")), ".so", ".py", ".pyc")
        start = () if self.env.get("PYTHONSAFEPATH") else ("",)
        return Python(self._version(real, above, tag), (*start, *self._path), multiarch, suffixes)

    def _behind_pyenv(self, program: str) -> str:
        root, is_shim, name = program.rpartition("/shims/")
        chosen = (self.env.get("PYENV_VERSION", "").replace(":", " ") or self.files.text(f"{root}/version")).split()
        places = (f"{root}/versions/{each}{more}/bin/{name}" for each in chosen if is_shim for more in ("", ".*"))
        return next((found[-1] for place in places if (found := self.files.glob(place))), program)

    def _library(self, real: str, venv: Mapping[str, str], pattern: str) -> str | None:
        """The standard library's folder, searched for from the interpreter upwards."""
        start = self.files.real(venv["home"]) if venv.get("home") else posixpath.dirname(real)
        prefixes = [each[: end.start()] for each in (start + "/", real) for end in reversed([*re.finditer("/", each)])]
        # An interpreter that does not find it so falls back on where it was built to be.
        prefixes = [home] if (home := self.env.get("PYTHONHOME", "").partition(":")[0]) else [*prefixes, "/usr/local"]
        for prefix in sorted(prefixes, key=lambda each: not each):  # / comes last, since /lib is mostly /usr/lib
            for each in ("lib", "lib64"):
                for found in self.files.glob(f"{each}/{pattern}/os.py*", prefix or "/"):
                    return posixpath.dirname(found)
        return None

    def _sites(self, prefix: str, library: str, in_venv: bool) -> Iterator[str]:
        """Debian and Fedora each patch `site`."""
        source, (above, name) = self.files.text(library + "/site.py"), posixpath.split(library)
        libs = dict.fromkeys((posixpath.basename(above), "lib"))
        if "dist-packages" in source:
            yield from [f"{prefix}/lib/{name}/site-packages"] * in_venv
            yield from (
                f"{prefix}/{each}/dist-packages" for each in (f"local/lib/{name}", "lib/python3", f"lib/{name}")
            )
            return
        prefixes = ["/usr/local", prefix] if "RPM_BUILD_ROOT" in source and prefix == "/usr" else [prefix]
        yield from (f"{each}/{lib}/{name}/site-packages" for each in prefixes for lib in libs)

    def _add(self, folder: str) -> None:
        folder = posixpath.normpath(posixpath.join(self.files.real("."), folder))
        self._path += [folder] * (folder not in self._path)

    def _add_site(self, site: str) -> None:
        self._add(site)
        for path in self.files.glob("*.pth", site):
            for line in (line.rstrip() for line in self.files.text(path).splitlines()):
                if finder := _FINDER.match(line):
                    self._editable.update(self._mapping(f"{site}/{finder[1]}.py"))
                elif line.startswith(("import ", "import\t")):
                    self.unread += [path] * (path not in self.unread and not path.endswith(_HARMLESS))
                elif line and line[0] != "#" and self.files.glob(folder := posixpath.join(site, line)):
                    self._add(folder)

    def _mapping(self, finder: str) -> dict[str, str]:
        found = re.search(r"(?m)^MAPPING\b.*?= *(\{.*\})$", self.files.text(finder))
        with contextlib.suppress(ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
            return {str(name): str(path) for name, path in ast.literal_eval(found[1] if found else "").items()}
        self.unread.append(finder)
        return {}

    def _abi(self, library: str, tag: str) -> tuple[str, str]:
        """The tag in its extensions' names, and the system that it was built for."""
        names = [*self.files.names(library + "/lib-dynload"), *self.files.names(library)]
        own = rf"\.(cpython-{tag.replace('.', '')}m?-([\w-]+))\.so$"
        if found := next(filter(None, (re.search(own, name) for name in names)), None):
            return found[1], found[2]
        found = next(filter(None, (re.fullmatch(r"_sysconfigdata_.*?_(\w+?-linux-\w+)\.py", n) for n in names)), None)
        multiarch = re.sub("^linux_", "", found[1]) if found else self.python.multiarch
        return f"cpython-{tag.replace('.', '')}-{multiarch}", multiarch

    def _version(self, real: str, libraries: str, tag: str) -> str:
        """From the interpreter's own bytes, or its library's. Only the minor version, where neither has it."""
        minor = tag.rstrip("t")
        shared = [
            path for each in ("", "*-linux-*/") for path in self.files.glob(f"{each}libpython{tag}*.so*", libraries)
        ]
        for path in filter(self.files.is_file, (real, *shared)):
            if self.files.is_elf(path) and (found := self.files.scan(path, search, version_pattern(minor))):
                return found[1]
        return minor
