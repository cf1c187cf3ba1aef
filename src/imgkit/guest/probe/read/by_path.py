"""Libraries that a package loads itself, through ctypes or torch.ops, and the functions that it binds in them."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Mapping, NamedTuple, Sequence

from .. import distributions, elf, import_time, linking, loader
from ..view import View
from . import extensions

_BINDING = re.compile(r"wrap|bind|ctypes|ffi|generated|native|(^|_)(c?api|lib)|^__init__")
_BEFORE = ("lib", "/", "'", '"')
_TORCH = ("libc10.so", "libtorch.so", "libtorch_cpu.so")


class Binding(NamedTuple):
    """`source` looks up `functions` when it is imported, and none of the `copies` of its library has them."""

    source: str
    package: str
    copies: list[str]
    functions: list[str]


def loader_of(view: View, library: str) -> str:
    """The source, beside the library or in a package above it, whose import cannot do without it.

    Operators count even where a failure is caught: the package then breaks at its first call, far from the cause.
    """
    site, folder = extensions.site_of(view, library), posixpath.dirname(library)
    stem = re.sub("^lib", "", posixpath.basename(library).partition(".")[0])
    # Parsing is slow, so the name must first be seen within quotes.
    ends = re.compile(re.escape(stem) + r"""(\.so|\.?['"*])""").finditer
    while site and folder != site:
        for source, text in view.once(_loading_sources, folder).items():
            if any(text[max(each.start() - 3, 0) : each.start()].endswith(_BEFORE) for each in ends(text)):
                loading = import_time.read(view, source)
                if import_time.is_named(library, loading.tried if _has_operators(view, library) else loading.names):
                    return source
        folder = posixpath.dirname(folder)
    return ""


def _loading_sources(view: View, folder: str) -> dict[str, str]:
    texts = {path: view.files.text(path) for path in view.files.glob("*.py", folder)}
    return {path: text for path, text in texts.items() if _loads(text)}


def _loads(text: str) -> bool:
    # Searching for plain words first is many times quicker.
    return any(word in text for word in ("CDLL", "LoadLibrary", "dlopen", "load_")) and bool(
        import_time.LOADS.search(text)
    )


def _has_operators(view: View, library: str) -> bool:
    with contextlib.suppress(elf.NotElfError):
        return any(name in _TORCH for name in elf.read(view, library).needed)
    return False


def bindings(view: View, by_name: Mapping[str, Sequence[str]], is_supplied: linking.Matcher) -> list[Binding]:
    found = []
    for source in _binding_sources(view):
        wanted: dict[str, set[str]] = {}
        for name, function in import_time.read(view, source).functions:
            wanted.setdefault(name, set()).add(function)
        for name, functions in wanted.items():
            copies = sorted({view.files.real(path) for path in by_name.get(name, ())})
            if copies and not is_supplied(name) and (absent := _absent(view, copies, functions)):
                found.append(Binding(source, _owner(view, source), copies, sorted(absent)))
    return found


def _absent(view: View, copies: list[str], functions: set[str]) -> set[str]:
    """Which copy a binding finds is up to its own code, so the one that has the most is taken."""
    try:
        orders = [loader.Process(view).load(path) for path in copies]
        return min((functions.difference(*(each.elf.symbols.defined for each in order)) for order in orders), key=len)
    except elf.NotElfError:
        return set()


def _binding_sources(view: View) -> list[str]:
    """Reading every source would take seconds. Bindings lie near the top of a package, under a telling name."""
    found = []
    for site in {posixpath.dirname(each.folder) for each in distributions.installed(view)}:
        for path in (path for pattern in ("*.py", "*/*.py") for path in view.files.glob(pattern, site)):
            if _BINDING.search(posixpath.basename(path)):
                text = view.files.text(path)
                if ".so" in text and ("_libraries[" in text or "CDLL" in text or "LoadLibrary" in text):
                    found.append(path)
    return sorted(found)


def _owner(view: View, source: str) -> str:
    name = posixpath.basename(source)
    owning = (
        each for each in distributions.installed(view) if source in distributions.recorded(view, each.folder, name)
    )
    return next((each.name for each in owning), "")
