"""What a build context holds at one moment: the files that its sources name and its .dockerignore lets through."""

import contextlib
import hashlib
import json
import os
import posixpath
import re
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from imgkit.config import dockerignore
from imgkit.config.build_context import BuildContext, LocalPath
from imgkit.util import limits
from imgkit.util.cache import Cache
from imgkit.util.errors import BuildError, UsageError, suggest

_HASHES = Cache("contexts")
_CHUNK = 1 << 18
_LINKS = 40
# Some file systems count time in steps of two seconds, within which a second write would leave no trace.
_SETTLED_NS = 2 * 10**9


class Item(NamedTuple):
    """`content` is a file's SHA-256, a link's target, and empty for a folder."""

    path: str
    status: os.stat_result
    content: str


@dataclass(frozen=True)
class Snapshot:
    """Each folder comes right before what it holds. `key` names this choice of files on this host."""

    context: BuildContext
    items: tuple[Item, ...]
    digest: str
    key: str

    def chunks(self, item: Item) -> Iterator[bytes]:
        """A file's bytes. Raises BuildError, in place of ending, unless they are the ones that `digest` stands for."""
        seen, left = hashlib.sha256(), item.status.st_size
        with contextlib.suppress(OSError), _opened(self.context.top, item.path) as file:
            while left and (chunk := os.read(file, min(left, _CHUNK))):
                seen.update(chunk)
                left -= len(chunk)
                yield chunk
        if left or seen.hexdigest() != item.content:
            _HASHES.remove(self.key)  # the cached hash may be what is wrong
            raise BuildError(
                f"{self.context.shown / item.path} changed while the build was reading it",
                advice=f"Run this again. If something keeps writing to it, list it in {dockerignore.NAME}.",
            )


def listed(context: BuildContext) -> dict[str, os.stat_result]:
    """The context's paths, with nothing read."""
    walk = _Walk(context)
    try:
        for source in context.sources:
            walk.take(source)
    except OSError as error:
        raise _unreadable(error) from None
    return walk.found


def take(context: BuildContext) -> Snapshot:
    """A file is hashed again only if its size, its inode or one of its times has changed since the last time."""
    names = [os.uname().nodename, str(context.top), sorted({source.path for source in context.sources})]
    key = hashlib.sha256(json.dumps(names).encode()).hexdigest()
    settled, found = time.time_ns() - _SETTLED_NS, listed(context)
    before, now, items = _cached_hashes(key), {}, []
    try:
        for path in sorted(found, key=lambda path: os.fsencode(path).replace(b"/", b"\0")):
            status, content = found[path], ""
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(context.top / path)
            elif stat.S_ISREG(status.st_mode):
                mark = f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                content = before.get(f"{mark} {path}") or _hash(context.top, path)
                if status.st_ctime_ns < settled:
                    now[f"{mark} {path}"] = content
            items.append(Item(path, status, content))
    except OSError as error:
        raise _unreadable(error) from None
    if now != before:
        _HASHES.write(key, json.dumps(now).encode())
    meaning = json.dumps([(item.path, _mode(item.status), item.content) for item in items])
    return Snapshot(context, tuple(items), hashlib.sha256(meaning.encode()).hexdigest(), key)


def _mode(status: os.stat_result) -> int:
    """A link's permissions mean nothing, and differ between systems."""
    return stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else status.st_mode


def _cached_hashes(key: str) -> dict[str, str]:
    try:
        return dict(json.loads(_HASHES.read(key)))
    except (ValueError, TypeError):
        return {}


@contextlib.contextmanager
def _opened(top: Path, path: str) -> Iterator[int]:
    """Should a link or a pipe have taken the file's place, it is neither followed nor waited for."""
    file = os.open(f"{top}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield file
    finally:
        os.close(file)


def _hash(top: Path, path: str) -> str:
    seen = hashlib.sha256()
    with _opened(top, path) as file:
        while chunk := os.read(file, _CHUNK):
            seen.update(chunk)
    return seen.hexdigest()


def _unreadable(error: OSError) -> UsageError:
    return UsageError(
        f"cannot read {error.filename}: {error.strerror}",
        advice=f"If no build needs it, list it in {dockerignore.NAME}.",
    )


class _Walk:
    def __init__(self, context: BuildContext) -> None:
        self._context, self._top = context, str(context.top)
        self._ignore = dockerignore.Ignore.read(
            context.ignore_file, os.path.normpath(context.shown / os.path.relpath(context.ignore_file, context.top))
        )
        self._walked: set[str] = set()
        self.found: dict[str, os.stat_result] = {}

    def take(self, source: LocalPath) -> None:
        matches = list(self._matches("", source.path.split("/"), _LINKS))
        for path in matches:
            self._add(path)
            if os.path.isdir(f"{self._top}/{path}"):
                self._descend(path)
        if source.optional or any(path in self.found or not path for path in matches):
            return
        if line := next(filter(None, map(self._ignore.listing, matches)), None):
            raise UsageError(
                f"{source.name} is left out of the build context by {line.place}",
                place=source.place,
                advice=f"To let it in, end that file with the line !{source.path}",
            )
        folder, name = posixpath.split(source.path)
        if dockerignore.has_wildcard(source.path):
            raise UsageError(f"nothing matches {source.name}", place=source.place)
        advice = "Paths start at the recipe's folder."
        if near := self._names(folder):
            advice = f"{suggest(name, near)} {advice}"
        raise UsageError(f"{source.name} does not exist", place=source.place, advice=advice)

    def _matches(self, folder: str, parts: list[str], links: int) -> Iterator[str]:
        """A link on the way is kept and followed, as if the context were the root of a file system."""
        if not parts:
            yield folder
            return
        part, rest = parts[0], parts[1:]
        if part in ("", ".", ".."):
            yield from self._matches(posixpath.dirname(folder) if part == ".." else folder, rest, links)
            return
        names = {part}
        if dockerignore.has_wildcard(part):
            with contextlib.suppress(ValueError):
                names.update(filter(re.compile(dockerignore.translate(part), re.DOTALL).fullmatch, self._names(folder)))
        for path in (posixpath.join(folder, name) for name in sorted(names)):
            if os.path.islink(whole := f"{self._top}/{path}"):
                self._add(path)
                target = os.readlink(whole)
                if links:
                    yield from self._matches("" if target[0] == "/" else folder, target.split("/") + rest, links - 1)
            elif os.path.exists(whole):
                yield from self._matches(path, rest, links)

    def _names(self, folder: str) -> list[str]:
        whole = f"{self._top}/{folder}"
        return os.listdir(whole) if os.path.isdir(whole) and os.access(whole, os.R_OK) else []

    def _add(self, path: str) -> None:
        if path and not self._ignore.listing(path):
            self._keep(path)

    def _keep(self, path: str) -> None:
        """With the folders above it, even those that are left out themselves."""
        while path and path not in self.found:
            status = os.lstat(f"{self._top}/{path}")
            if stat.S_IFMT(status.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                return
            self.found[path] = status
            path = path.rpartition("/")[0]
        if len(self.found) > limits.CONTEXT_FILES:
            raise UsageError(
                f"the build context {self._context.shown} has more than {limits.CONTEXT_FILES:,} files",
                advice=f"List what no build needs in {dockerignore.NAME}.",
            )

    def _descend(self, start: str) -> None:
        waiting = [start]
        while waiting:
            if (folder := waiting.pop()) in self._walked:
                continue
            self._walked.add(folder)
            whole, prefix = f"{self._top}/{folder}", folder + "/" if folder else ""
            is_left_out = folder and folder not in self.found
            if is_left_out and not (self._ignore.may_keep_below(folder) and os.access(whole, os.R_OK)):
                continue
            with os.scandir(whole) as entries:
                for entry in entries:
                    self._add(prefix + entry.name)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(prefix + entry.name)
