"""Which step installed, changed or removed a package or a collective library."""

import csv
import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import IO

from imgkit.base import patterns
from imgkit.base.credentials import Redactor
from imgkit.base.ordering import Scheme
from imgkit.base.text import some
from imgkit.guest.probe import distributions, owners
from imgkit.guest.support import canonical
from imgkit.insight.changes import kind_of
from imgkit.oci import layers
from imgkit.platforms import Collective, Platforms

_DPKG = "/var/lib/dpkg/status"
_METADATA = re.compile(r"(.*)/([^/]+)\.(?:dist-info/(?:METADATA|(RECORD))|egg-info(?:/PKG-INFO)?)")
_TEXT_BYTES = 16 << 20
_TITLE = re.compile(r"-c : '((?:[^']|'\"'\"')*)' ")
_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class Event:
    """`version` is that after the step, and None where the step removed it."""

    step: int
    instruction: str
    action: str
    version: str | None
    where: str
    detail: str = ""


def blame(export: Iterable[bytes], name: str, known: Platforms) -> list[Event]:
    tables = [(each.collective, each.version_order) for each in known.values() if each.collective]
    order: Scheme
    table, order = next(
        (pair for pair in tables if name.lower() == pair[0].name or _is_named(name, pair[0])), (None, "pep440")
    )
    subject = _Library(table) if table else _Package(name)
    events: list[Event] = []
    files: dict[str, str] = {}
    before: Mapping[str, str] = {}
    for step in layers.steps(export, subject.read):
        earlier, files = files, step.layer.apply(files)
        after, instruction = subject.versions(files), _brief(step.instruction)
        for where in sorted({*before, *after}):
            old, new = before.get(where), after.get(where)
            if old != new:
                action = "installed" if old is None else kind_of(old, new, "debian" if where == "dpkg" else order)
                events.append(Event(step.number, instruction, action, new, where))
            elif touched := subject.touched(where, earlier, files):
                events.append(Event(step.number, instruction, "changed", new, where, some(touched, 2)))
        before = after
    return events


class _Package:
    def __init__(self, name: str) -> None:
        self._name, self._canonical = name, canonical(name)
        self._written = 0

    def read(self, path: str, open_file: Callable[[], IO[bytes]]) -> str | None:
        if path == _DPKG:
            return owners.dpkg_versions(_text(open_file)).get(self._name, "")
        found = _METADATA.fullmatch(path)
        if found and canonical(found[2]).startswith(self._canonical):
            text = _text(open_file)
            if found[3]:
                return text
            is_own = canonical(distributions.header(text, "Name")) == self._canonical
            return distributions.header(text, "Version") if is_own else None
        # Any of these may turn out to be the package's. The number tells one writing of it from the next.
        self._written += 1
        return f"#{self._written}" if "-packages/" in path and not path.endswith(".pyc") else None

    def _metadata(self, files: Mapping[str, str]) -> Iterable[tuple[str, str, str]]:
        for path, value in files.items():
            if not value.startswith("#") and (found := _METADATA.fullmatch(path)) and not found[3]:
                yield found[1], path, value

    def versions(self, files: Mapping[str, str]) -> dict[str, str]:
        found = {"dpkg": files[_DPKG]} if files.get(_DPKG) else {}
        for site, _, version in self._metadata(files):
            found[site] = f"{found[site]} and {version}" if site in found else version
        return found

    def touched(self, where: str, earlier: Mapping[str, str], files: Mapping[str, str]) -> list[str]:
        records = [posixpath.dirname(path) + "/RECORD" for site, path, _ in self._metadata(files) if site == where]
        rows = [row for record in records for row in csv.reader(files.get(record, "").splitlines()) if row]
        return [row[0] for row in rows if earlier.get(f"{where}/{row[0]}") != files.get(f"{where}/{row[0]}")]


class _Library:
    def __init__(self, table: Collective) -> None:
        self._table = table
        self._version_files = [(re.sub(r"\$\w+", "*", each.file), each.pattern) for each in table.version if each.file]

    def read(self, path: str, open_file: Callable[[], IO[bytes]]) -> str | None:
        for pattern, version in self._version_files:
            if fnmatchcase(path, pattern) and (found := patterns.search(version, _text(open_file), _SEARCH_SECONDS)):
                return f"{found.groups[0]}\n"
        if self._version_files or not _is_named(path, self._table) or not path.startswith(self._table.under or "/"):
            return None
        hasher, banner, tail, file = hashlib.sha256(), None, b"", open_file()
        while block := file.read(1 << 20):
            hasher.update(block)
            if self._table.banner and not banner:
                banner = patterns.search(self._table.banner, (tail + block).decode("latin-1"), _SEARCH_SECONDS)
                tail = block[-200:]
        digest = "sha256:" + hasher.hexdigest()[:12]
        return f"{banner.groups[0] if banner else digest}\n{digest}"

    def versions(self, files: Mapping[str, str]) -> dict[str, str]:
        """By folder, since a system package has the version in the file's name."""
        return {posixpath.dirname(path): value.partition("\n")[0] for path, value in sorted(files.items())}

    def touched(self, where: str, earlier: Mapping[str, str], files: Mapping[str, str]) -> list[str]:
        return [
            posixpath.basename(path)
            for path in files
            if posixpath.dirname(path) == where and earlier.get(path) != files[path]
        ]


def _is_named(path: str, table: Collective) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in table.files)


def _text(open_file: Callable[[], IO[bytes]]) -> str:
    return open_file().read(_TEXT_BYTES).decode(errors="replace")


def _brief(instruction: str) -> str:
    """imgkit starts each RUN with its step's title."""
    if title := _TITLE.search(instruction):
        return title[1].replace("'\"'\"'", "'")
    text = re.sub(r"^/bin/sh -c #\(nop\) +| # buildkit$", "", instruction)
    text = re.sub(r"^(RUN )?(\|\d+ .*?)?/bin/(ba)?sh -c ", "RUN ", text, flags=re.DOTALL)
    return Redactor()(" ".join(text.split()))[:2000] or "an imported file system"
