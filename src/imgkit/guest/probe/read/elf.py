"""One ELF file's tables, and what would be missing if it were loaded."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from .. import elf, linking, loader
from ..demangle import can_demangle, demangle
from ..view import View

_SHOWN = 20


class Symbols(NamedTuple):
    """How many there are, and the first few, demangled."""

    total: int
    names: list[str]


class Unresolved(NamedTuple):
    """Each library and symbol version with the file that needs it. `loaded` counts the files that would load."""

    libraries: dict[str, str]
    versions: dict[str, str]
    symbols: Symbols
    loaded: int


class ElfFacts(NamedTuple):
    """`exports` and `imports` have the symbols that match each name asked for. `unreadable` says why all is empty."""

    needed: list[str]
    exports: dict[str, Symbols]
    imports: dict[str, Symbols]
    unresolved: Unresolved | None = None
    unreadable: str = ""


def gather(
    view: View,
    location: str,
    exports: Sequence[str],
    imports: Sequence[str],
    after: Sequence[str],
    supplied: Sequence[str],
    given: Sequence[str],
    resolves: bool,
) -> ElfFacts:
    path = view.locate(location) or location
    matches = view.files.glob(path) if "*" in location else [path]
    if len(matches) != 1:
        return ElfFacts([], {}, {}, unreadable=f"{len(matches)} files match")
    try:
        file = elf.read(view, matches[0])
        return ElfFacts(
            file.needed,
            {name: _matching(name, file.symbols.defined) for name in exports},
            {name: _matching(name, file.symbols.required) for name in imports},
            _unresolved(loader.after(view, after), matches[0], supplied, given) if resolves else None,
        )
    except elf.NotElfError as error:
        return ElfFacts([], {}, {}, unreadable=str(error))


def _unresolved(process: loader.Process, path: str, supplied: Sequence[str], given: Sequence[str]) -> Unresolved:
    earlier = list(process.by_name.values())
    order = process.load(path)
    gaps = linking.gaps(process, order, order[:1], supplied, given)
    # A package such as torch loads its libraries for all to see.
    symbols = [name for name in gaps.symbols if not any(name in each.elf.symbols.defined for each in earlier)]
    return Unresolved(gaps.libraries, gaps.versions, _listed(symbols), len(order))


def _listed(symbols: list[str]) -> Symbols:
    return Symbols(len(symbols), [demangle(name) for name in sorted(symbols)[:_SHOWN]])


def _matching(wanted: str, symbols: frozenset[str]) -> Symbols:
    """A plain or mangled name, a pattern with *, or a C++ name with or without its parameters."""
    if wanted in symbols:
        return _listed([wanted])
    if "::" not in wanted and "(" not in wanted:
        found = list(filter(linking.matcher([wanted]), symbols))
        return _listed(found or [name for name in symbols if name.startswith(f"_Z{len(wanted)}{wanted}")])
    if not can_demangle():
        raise LookupError(f"the image has no libstdc++ to read {wanted} with; write its mangled name")
    # Demangling every symbol of a large library takes seconds, and each identifier is in the mangled name as it is.
    words = [
        word
        for word in re.findall(r"\w+", wanted.partition("(")[0].partition("<")[0])
        if word not in ("std", "operator")
    ]
    near = [name for name in symbols if name.startswith("_Z") and (not words or max(words, key=len) in name)]
    is_wanted = re.compile(
        re.escape(_plain(wanted)).replace(r"\*", ".*") if "(" not in wanted else re.escape(_plain(wanted))
    ).fullmatch
    forms = {name: _plain(demangle(name)) for name in near}
    return _listed(
        [name for name, form in forms.items() if is_wanted(form if "(" in wanted else form.partition("(")[0])]
    )


def _plain(name: str) -> str:
    return re.sub(r"\s+|\[abi:\w+\]", "", name)
