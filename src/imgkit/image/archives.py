"""Images on disk or in a stream: what `docker save` writes, compressed or not, and OCI layouts."""

import functools
import itertools
import json
import posixpath
import re
import tarfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from imgkit.image import tar
from imgkit.image.blobs import Blob, is_packed, unpacked
from imgkit.image.entries import DamagedError
from imgkit.image.source import DIGEST, Addressed, Described, Source, describe
from imgkit.registry.identity import Identity
from imgkit.registry.manifest import OCI_INDEX, Manifest, digest_of
from imgkit.util import limits
from imgkit.util.errors import ImgkitError, UsageError

_NAMED = re.compile(r"/(?:blobs/sha256/)?([0-9a-f]{64})(?:\.tar)?")
_NAMES = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_LISTS = ("index.json", "manifest.json")


@dataclass
class Streamed:
    """A layer is told by its member's name, or else by reading it.

    Unless `as_stored`, `digests` are those of the unpacked layers. `body` is the config, once it has come past.
    """

    chunks: Callable[[], Iterable[bytes]]
    digests: Sequence[str]
    config_digest: str | None
    error: type[ImgkitError]
    as_stored: bool
    body: bytes = b""
    sizes: Mapping[str, int] = field(default_factory=dict)
    side_by_side: bool = False

    def config(self) -> bytes:
        for _ in () if self.body else self.blobs(()):
            pass
        if not self.body:
            raise DamagedError("its export has no config")
        return self.body

    def blobs(self, wanted: Collection[str]) -> Iterator[Blob]:
        stream = tar.Stream(self.chunks())
        for entry in tar.members(stream):
            if entry.type != "file" or entry.path.endswith(("/VERSION", "/oci-layout")):
                continue
            start = stream.read(min(entry.size, 512))
            if is_document(start) and entry.size <= limits.IMAGE_DOCUMENT_BYTES:
                self._notice(start + stream.read(entry.size - len(start)))
                continue
            named = "sha256:" + found[1] if (found := _NAMED.fullmatch(entry.path)) else None
            digest = named if named in self.digests else None
            if digest in wanted or (wanted and not digest and not self.as_stored):
                rest = map(bytes, stream.pieces(entry.size - len(start)))
                yield Blob(digest, entry.size, itertools.chain([start], rest))

    def _notice(self, document: bytes) -> None:
        if digest_of(document) == self.config_digest if self.config_digest else b'"diff_ids"' in document:
            self.body = document


def is_document(start: bytes) -> bool:
    return start.lstrip()[:1] in (b"{", b"[") and b"\0" not in start


class _Member(NamedTuple):
    size: int
    chunks: Callable[[], Iterator[bytes]]


_Members = Callable[[str], _Member | None]


def on_disk(name: str) -> tuple[Path, str] | None:
    """The path in PATH or PATH:NAME, and the name of one of its images. None for what is rather a reference."""
    for end in (len(name), *(found.start() for found in re.finditer(":", name))):
        path = Path(name[:end])
        # `debian` stays a reference beside a file of that name.
        is_archive = path.is_file() and ("/" in name[:end] or "." in name[:end])
        if end and (is_archive or any((path / each).is_file() for each in _LISTS)):
            return path, name[end + 1 :]
    if name.startswith(("/", ".", "~")) or re.fullmatch(r"[^:]*\.(tar|tgz|tar\.\w+)", name):
        cause = "is a folder with no index.json, so it is no OCI layout" if Path(name).is_dir() else "is no file"
        raise UsageError(f"{name} {cause}", advice="Name an image, an archive from `docker save`, or an OCI layout.")
    return None


def open_archive(path: Path, name: str, arch: str | None) -> tuple[Described, Source]:
    is_stream = path.is_file() and is_packed(next(_range(path, 0, 16), b""))
    members = (_in_stream if is_stream else _in_archive if path.is_file() else _in_folder)(path)

    def member(name: str) -> _Member:
        if not (found := members(posixpath.normpath("/" + name))):
            raise DamagedError(f"it lacks {name}")
        return found

    def document(name: str) -> bytes:
        if member(name).size > limits.IMAGE_DOCUMENT_BYTES:
            raise DamagedError(f"its {name} has more than {limits.IMAGE_DOCUMENT_BYTES // limits.MIB} MiB")
        return b"".join(member(name).chunks())

    def has(digest: str) -> bool:
        return bool(members(_blob(digest)))

    def part(digest: str) -> bytes:
        if digest_of(data := document(_blob(digest)[1:])) != digest:
            raise DamagedError(f"its part {digest[:19]} has other bytes than that digest says")
        return data

    if as_stored := bool(members("/index.json")):
        top = _in_index(json.loads(document("index.json")), name, has)
        found = describe(top if isinstance(top, Manifest) else Manifest(OCI_INDEX, part(top)), arch, part, part, has)
        places = {digest: _blob(digest)[1:] for digest, _ in found.layers}
    elif members("/manifest.json"):
        listed = _one([(each.get("RepoTags") or [], each) for each in json.loads(document("manifest.json"))], name)
        config = document(listed["Config"])
        pairs = list(zip(json.loads(config)["rootfs"]["diff_ids"] or (), listed["Layers"] or (), strict=True))
        found = Described(Identity(digest_of(config)), config, [(each, member(at).size) for each, at in pairs])
        places = dict(pairs)
    else:
        raise DamagedError("it has no index.json and no manifest.json; `docker save` writes one, and `export` does not")
    digests, sizes = [digest for digest, _ in found.layers], dict(found.layers)
    if is_stream:
        whole = functools.partial(_unpacked, path)
        return found, Streamed(whole, digests, found.identity.config, UsageError, as_stored, found.config, sizes)

    def blob(digest: str) -> Blob:
        return Blob(digest if as_stored else None, sizes[digest], member(places[digest]).chunks())

    return found, Addressed(found.config, digests, sizes, blob, UsageError, media_types=found.media_types)


def _blob(digest: str) -> str:
    if not DIGEST.fullmatch(digest):
        raise ValueError(f"{digest!r:.80} is no digest")
    return "/blobs/" + digest.replace(":", "/")


def _in_index(index: dict[str, Any], name: str, has: Callable[[str], bool]) -> Manifest | str:
    """A layout's index lists images by name, or the architectures of one."""
    by_names: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for each in index["manifests"] or ():
        notes = each.get("annotations") or {}
        if has(each["digest"]) and "io.containerd.manifest.subject" not in notes:
            by_names.setdefault(tuple(notes[key] for key in _NAMES if key in notes), []).append(each)
    listed = _one([(list(names), each) for names, each in by_names.items()], name)
    return listed[0]["digest"] if len(listed) == 1 else Manifest.of(OCI_INDEX, manifests=listed)


def _one(images: list[tuple[list[str], Any]], name: str) -> Any:
    """`name` is a whole name, or its end, such as the tag."""
    chosen = [
        each for names, each in images if not name or any(re.search(rf"(^|[/:]){re.escape(name)}$", n) for n in names)
    ]
    digests = {repr([one.get("digest") for one in each] if isinstance(each, list) else each) for each in chosen}
    if len(digests) != 1:
        has = ", ".join(names[0] for names, _ in images if names) or "none with a name"
        raise DamagedError(f"it has {'several images' if chosen else 'no such image'}; PATH:NAME chooses among {has}")
    return chosen[0]


def _range(path: Path, start: int, size: int) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        while size and (chunk := file.read(min(size, limits.MIB))):
            size -= len(chunk)
            yield chunk


def _unpacked(path: Path) -> Iterator[bytes]:
    return unpacked(_range(path, 0, path.stat().st_size))


def _in_folder(folder: Path) -> _Members:
    def member(name: str) -> _Member | None:
        if not (path := folder / name[1:]).is_file():
            return None
        return _Member(size := path.stat().st_size, functools.partial(_range, path, 0, size))

    return member


def _in_archive(path: Path) -> _Members:
    found, links = {}, {}
    try:
        with tarfile.open(path, "r:") as archive:
            for each in archive:
                name = posixpath.normpath("/" + each.name)
                if each.isfile():
                    found[name] = _Member(each.size, functools.partial(_range, path, each.offset_data, each.size))
                elif each.issym():
                    links[name] = each.linkname
    except tarfile.TarError:
        raise DamagedError("it is cut short" if found else "it is not a tar archive") from None
    return _with_links(found, links)


def _in_stream(path: Path) -> _Members:
    """A first pass, for the documents alone: which image is meant is known only at the end."""
    found, links, room = {}, {}, 16 * limits.IMAGE_DOCUMENT_BYTES
    stream = tar.Stream(_unpacked(path))
    for entry in tar.members(stream):
        if entry.type == "file":
            data = stream.read(min(entry.size, 512))
            if is_document(data) and entry.size <= limits.IMAGE_DOCUMENT_BYTES:
                data += stream.read(entry.size - len(data))
            if (room := room - len(data) - 512) < 0:
                raise DamagedError("it has too many files to be an archive of images")
            found[entry.path] = _Member(entry.size, functools.partial(iter, [data]))
        elif entry.type == "link":
            links[entry.path] = entry.link
    return _with_links(found, links)


def _with_links(found: dict[str, _Member], links: dict[str, str]) -> _Members:
    """An engine writes a layer that comes twice as a link."""
    targets = {name: posixpath.normpath(posixpath.join(posixpath.dirname(name), to)) for name, to in links.items()}
    return lambda name: found.get(targets.get(name, name))
