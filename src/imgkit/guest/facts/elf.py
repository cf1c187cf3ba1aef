"""One ELF file's tables, and what would be missing if it were loaded."""

from __future__ import annotations

import glob
import re

from .. import elf, linking, loader
from ..support import Json
from .file import resolve

_SHOWN = 20


def gather(
    path: str,
    exports: list[str],
    imports: list[str],
    after: list[str],
    supplied: list[str],
    given: list[str],
    resolves: bool,
) -> Json:
    real = resolve(path) or path
    matches = glob.glob(real) if "*" in path else [real]
    if len(matches) != 1:
        return {"unreadable": f"{len(matches)} files match"}
    real = matches[0]
    try:
        file = elf.read(real)
        facts = {
            "needed": file.needed,
            "exports": {name: _matching(name, file.symbols.defined) for name in exports},
            "imports": {name: _matching(name, file.symbols.required) for name in imports},
        }
        if resolves:
            process = loader.after(after)
            earlier = list(process.by_name.values())
            order = process.load(real)
            gaps = linking.gaps(process, order, order[:1], supplied, given)
            # A package such as torch loads its libraries for all to see.
            symbols = [name for name in gaps.symbols if not any(name in each.elf.symbols.defined for each in earlier)]
            facts["gaps"] = {**gaps._asdict(), "symbols": _listed(symbols), "loaded": len(order)}
    except elf.NotElfError as error:
        return {"unreadable": str(error)}
    return facts


def _listed(symbols: list[str]) -> Json:
    return {"count": len(symbols), "names": [linking.demangle(name) for name in sorted(symbols)[:_SHOWN]]}


def _matching(wanted: str, symbols: frozenset[str]) -> Json:
    """A plain or mangled name, a pattern with *, or a C++ name with or without its parameters."""
    if wanted in symbols:
        return _listed([wanted])
    if "::" not in wanted and "(" not in wanted:
        found = list(filter(linking.matcher([wanted]), symbols))
        return _listed(found or [name for name in symbols if name.startswith(f"_Z{len(wanted)}{wanted}")])
    if not linking.can_demangle():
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
    forms = {name: _plain(linking.demangle(name)) for name in near}
    return _listed(
        [name for name, form in forms.items() if is_wanted(form if "(" in wanted else form.partition("(")[0])]
    )


def _plain(name: str) -> str:
    return re.sub(r"\s+|\[abi:\w+\]", "", name)
