"""Sends files to BuildKit by fsutil's DiffCopy: all are listed, and the engine asks for those that it lacks."""

import hashlib
import json
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from imgkit.config.context_snapshot import Item, Snapshot
from imgkit.engine.buildkit.protobuf import Message, encode

# From fsutil's wire.proto and stat.proto, and Go's os.FileMode.
_STAT, _REQUEST, _DATA, _FINISH = range(4)
_TYPE, _PACKET_STAT, _ID, _PACKET_DATA = range(1, 5)
_PATH, _MODE, _SIZE, _MODIFIED, _LINK = 1, 2, 5, 6, 7
_KINDS = {stat.S_IFDIR: 1 << 31, stat.S_IFLNK: 1 << 27, stat.S_IFREG: 0}
_SPECIAL = {stat.S_ISUID: 1 << 23, stat.S_ISGID: 1 << 22, stat.S_ISVTX: 1 << 20}
_PACKET_BYTES = 1 << 18
_MILLISECOND, _SECOND = 10**6, 10**9

FINISHED = encode({_TYPE: _FINISH})


class Offered(NamedTuple):
    stat: bytes
    chunks: Callable[[], Iterable[bytes]]


def of_text(name: str, data: bytes) -> Offered:
    parts = [data[start : start + _PACKET_BYTES] for start in range(0, len(data), _PACKET_BYTES)]
    return Offered(encode({_PATH: name, _MODE: 0o644, _SIZE: len(data), _MODIFIED: time.time_ns()}), lambda: parts)


def of_item(snapshot: Snapshot, item: Item) -> Offered:
    mode = item.status.st_mode
    in_go = _KINDS[stat.S_IFMT(mode)] | mode & 0o777 | sum(bit for own, bit in _SPECIAL.items() if mode & own)
    described = {
        _PATH: os.fsencode(item.path),
        _LINK: os.fsencode(item.content) if stat.S_ISLNK(mode) else b"",
    }
    counted = {_MODE: in_go, _SIZE: 0 if stat.S_ISDIR(mode) else item.status.st_size, _MODIFIED: _modified(item)}
    return Offered(encode(described) + encode(counted), partial(snapshot.chunks, item))


def _modified(item: Item) -> int:
    """The engine keeps its copy of a file whose size and time are the same, whatever is in it.

    So where the time was set by a program, or counts whole seconds, its fraction is made from the content. Any other
    time keeps its milliseconds: files that were written in one tick of the clock can change places with their folders.
    """
    modified = max(item.status.st_mtime_ns, 0)
    if not stat.S_ISREG(item.status.st_mode):
        return modified
    unit = _MILLISECOND if modified == item.status.st_ctime_ns and modified % _SECOND else _SECOND
    return modified - modified % unit + int(item.content, 16) % unit


def shared_key(snapshot: Snapshot) -> str:
    """The name under which the engine keeps its copy of a context for the next build.

    When a folder of that copy gets another mode, BuildKit keeps the old checksum, and takes the COPY from its cache.
    So two snapshots share a key only if they agree on every folder that both have. A new folder with the usual mode
    keeps the key, and with it the files that were sent.
    """
    modes = {item.path: item.status.st_mode for item in snapshot.items if stat.S_ISDIR(item.status.st_mode)}
    usual = Counter(modes.values()).most_common(1)[0][0] if modes else stat.S_IFDIR | 0o755
    unusual = {path: mode for path, mode in modes.items() if mode != usual}
    return hashlib.sha256(json.dumps([snapshot.key, usual, unusual]).encode()).hexdigest()


def listing(files: Iterable[Offered]) -> Iterator[bytes]:
    for file in files:
        yield encode({_TYPE: _STAT, _PACKET_STAT: file.stat})
    yield encode({_TYPE: _STAT})


def wanted(request: Message) -> int | None:
    """The number of the file that the engine asks for; None if it has had enough."""
    return request.integer(_ID) if request.integer(_TYPE) == _REQUEST else None


def content(number: int, file: Offered) -> Iterator[bytes]:
    for chunk in file.chunks():
        yield encode({_TYPE: _DATA, _ID: number, _PACKET_DATA: chunk})
    yield encode({_TYPE: _DATA, _ID: number})
