"""What would be missing if a library were loaded."""

from __future__ import annotations

import fnmatch
import re
from typing import Callable, Iterable, Iterator, NamedTuple

from .loader import Loaded, Process

PYTHON_SYMBOLS = ("Py*", "_Py*")
Matcher = Callable[[str], object]


class Gaps(NamedTuple):
    """Each library, version and symbol that nothing supplies, with the file that wants it."""

    libraries: dict[str, str]
    versions: dict[str, str]
    symbols: dict[str, str]


def matcher(patterns: Iterable[str]) -> Matcher:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)").match


def gaps(
    process: Process, order: list[Loaded], judged: list[Loaded], supplied: Iterable[str], symbols: Iterable[str]
) -> Gaps:
    """The gaps of `judged`, among the libraries of `order`. The host supplies the libraries and symbols given."""
    is_supplied, is_given = matcher(supplied), matcher([*PYTHON_SYMBOLS, *symbols])
    found = Gaps({}, {}, {})
    for each in order:
        found.libraries.update(
            {name: each.path for name in each.elf.needed if name not in process.by_name and not is_supplied(name)}
        )
    for each in judged:
        for version, provider in absent_versions(process, each):
            found.versions[f"{version} in {provider.path}"] = each.path
        wanted = set(each.elf.symbols.required)
        for provider in (*process.preloaded, *order):
            wanted = wanted - provider.elf.symbols.defined if wanted else wanted
        found.symbols.update({name: each.path for name in sorted(wanted) if not is_given(name)})
    return found


def absent_versions(process: Process, file: Loaded) -> Iterator[tuple[str, Loaded]]:
    """Each version of symbols that it needs, with the library that should have it and does not. musl checks none."""
    for name, version in () if process.musl else file.elf.needed_versions:
        provider = process.by_name.get(name)
        if provider and provider.elf.versions and version not in provider.elf.versions:
            yield version, provider
