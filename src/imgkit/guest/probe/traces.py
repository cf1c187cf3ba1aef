"""Notices what a process has left in the container, in under a millisecond, and takes new files away again.

The engine's own diff reads the whole image, which takes seconds. But an overlay copies every folder above a file
before it changes that file. So a change anywhere shows in the change time of an entry of a folder that is
copied already.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
from typing import Iterable, Iterator

from ..support import read_text

_MOST_ENTRIES = 5000
_SCRATCH_ENTRIES = 500
_KERNELS = ("/proc/", "/sys/", "/dev/pts/")


class Watch:
    """Looks at the entries of `folders`. With None for those it is blind, and takes every process for a writer."""

    def __init__(self, folders: Iterable[str] | None) -> None:
        self.is_blind, self._folders = folders is None, set(folders or ())
        self._before = self._now()
        # On the host's network, sockets are not the container's own.
        self._minds_sockets = bool(self._folders) and not _has_socket()

    def _is_busy(self) -> bool:
        return _has_daemon() or (self._minds_sockets and _has_socket())

    def _now(self) -> dict[str, tuple[int, ...]]:
        found = {path: status for folder in self._folders for path, status in _entries(folder)}
        for folder in self._folders - set(found):
            with contextlib.suppress(OSError):
                found[folder] = os.lstat(folder)
        return {
            path: (0 if stat.S_ISCHR(each.st_mode) else each.st_ctime_ns, each.st_mode, each.st_uid, each.st_gid)
            for path, each in found.items()
            if not (path + "/").startswith(_KERNELS)
        }

    def is_clean(self) -> bool:
        return not self.is_blind and self._now() == self._before and not self._is_busy()

    def restore(self) -> bool:
        """Removes what is new, and says whether all is then as it was."""
        if self.is_clean():
            return True
        if self.is_blind or self._is_busy():
            return False
        import shutil

        for path, (_, mode, *_) in self._now().items():
            if path not in self._before:
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if stat.S_ISDIR(mode) else os.remove(path)
        before, self._before = self._before, self._now()
        return before.keys() == self._before.keys() and all(
            now == before[path] or (path in self._folders and now[1:] == before[path][1:])
            for path, now in self._before.items()
        )


def of_container(probe: str) -> Watch:
    """`probe` is a folder that was put into the container before it started."""
    born = os.stat(probe).st_ctime_ns
    mounts = {_unescaped(row[1]): row for row in map(str.split, read_text("/proc/self/mounts").splitlines())}
    points = [point for point in mounts if not (point + "/").startswith(_KERNELS)]
    # The usual places for caches are looked into, so that what is new there can be taken away.
    scratch = [os.path.realpath(each) for each in ("/tmp", "/var/tmp", os.environ.get("HOME", "/"))]
    caches = [each for top in scratch if top != "/" for each in _below(top, 0, _SCRATCH_ENTRIES, points)[0]]
    folders = {above for path in (*points, *caches, os.getcwd()) for above in _above(path)} | {*caches, os.getcwd()}
    for point in points:
        _, _, kind, options, *_ = mounts[point]
        if "rw" in options.split(","):
            found, is_all = _below(point, born if "overlay" in kind else 0, _MOST_ENTRIES, [*points, probe])
            if not is_all:
                return Watch(None)
            folders.update(found)
    return Watch(folders)


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)


def _above(path: str) -> Iterator[str]:
    while path != "/":
        path = os.path.dirname(path)
        yield path


def _entries(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            with contextlib.suppress(OSError):
                yield os.path.join(folder, name), os.lstat(os.path.join(folder, name))


def _below(top: str, since: int, most: int, but: list[str]) -> tuple[list[str], bool]:
    """The folders from `top` down that changed `since`, until they hold `most` entries; and whether that is all."""
    found = [top]
    for number, folder in enumerate(found):
        for path, status in _entries(folder):
            most -= 1
            if most < 0:
                return found[:number], False
            is_own = path not in but and not (path + "/").startswith(_KERNELS)
            if stat.S_ISDIR(status.st_mode) and status.st_ctime_ns >= since and is_own:
                found.append(path)
    return found, True


def _has_socket() -> bool:
    counts = read_text("/proc/net/sockstat") + read_text("/proc/net/sockstat6")
    return bool(re.search(r"TCP6?: inuse [1-9]", counts))


def _has_daemon() -> bool:
    """A container's orphans become children of its first thread, which starts no process of its own."""
    orphans = read_text("/proc/1/task/1/children").split() if os.getpid() == 1 else []
    return any(read_text(f"/proc/{pid}/cmdline") for pid in orphans)
