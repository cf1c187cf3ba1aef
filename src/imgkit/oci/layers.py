"""Reads an image's layers from the engine's export as a stream, keeping only what a reader asks for."""

import functools
import gzip
import io
import json
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import zstandard

from imgkit.base.errors import EngineError
from imgkit.oci.tars import ChunkReader

_BLOCK = 1 << 16
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"

Reader = Callable[[str, Callable[[], IO[bytes]]], str | None]


@dataclass
class Layer:
    """`removed` has the paths that go with all below them; one that ends in / keeps the folder itself."""

    kept: dict[str, str] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)

    def apply(self, files: dict[str, str]) -> dict[str, str]:
        """`files` of the layers below, as this one leaves them."""
        exact, below = set(self.removed), tuple(path.rstrip("/") + "/" for path in self.removed)
        return {
            path: value for path, value in files.items() if path not in exact and not path.startswith(below)
        } | self.kept


@dataclass(frozen=True)
class Step:
    """`number` counts the entries of the image's history from 1."""

    number: int
    instruction: str
    layer: Layer


def steps(export: Iterable[bytes], read: Reader) -> list[Step]:
    """`read` gets each regular file's path and a way to open it, and returns what to keep, or None."""
    layers: dict[str, Layer] = {}
    documents: dict[str, Any] = {}
    links: dict[str, str] = {}
    try:
        # The export names its layers' order only at its end.
        for member, tar in _members(io.BufferedReader(ChunkReader(export), _BLOCK)):
            if member.issym():
                links[member.name] = posixpath.normpath(posixpath.join(posixpath.dirname(member.name), member.linkname))
            elif member.isfile() and member.size and not member.name.endswith("VERSION"):
                file: Any = tar.extractfile(member)
                if file.peek(1)[:1] in b"{[" and b"\0" not in file.peek(512)[:512]:
                    documents[member.name] = json.loads(file.read())
                else:
                    layers[member.name] = _layer(_unpacked(file), read)
        listed = documents["manifest.json"][0]
        ordered = [layers[links.get(name, name)] for name in listed["Layers"]]
        history = documents[listed["Config"]].get("history") or []
    except (
        tarfile.TarError,
        KeyError,
        ValueError,
        EOFError,
        gzip.BadGzipFile,
        zlib.error,
        zstandard.ZstdError,
    ) as error:
        raise EngineError(f"cannot read the engine's export of the image: {error!r}") from None
    made = [
        (number, entry.get("created_by", "")) for number, entry in enumerate(history, 1) if not entry.get("empty_layer")
    ]
    if len(made) != len(ordered):  # a squashed or hand-made image
        made = [(number, f"layer {number}") for number in range(1, len(ordered) + 1)]
    return [Step(*entry, layer) for entry, layer in zip(made, ordered, strict=True)]


def _unpacked(file: io.BufferedReader) -> Any:
    """The containerd store exports layers as the registry had them. Either kind may be of many parts."""
    start = file.peek(4)[:4]
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if start == b"\x28\xb5\x2f\xfd" or start[1:] == b"\x2a\x4d\x18":  # a frame, or one to skip
        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return file


def _members(file: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, tarfile.TarFile]]:
    with tarfile.open(fileobj=file, mode="r|", bufsize=_BLOCK) as tar:
        while member := tar.next():
            yield member, tar
            tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header


def _layer(file: IO[bytes], read: Reader) -> Layer:
    layer = Layer()
    for member, tar in _members(file):
        path = posixpath.normpath("/" + member.name)
        folder, name = posixpath.split(path)
        if name.startswith(_WHITEOUT):
            layer.removed.append(posixpath.join(folder, "" if name == _OPAQUE else name.removeprefix(_WHITEOUT)))
        elif member.issym():
            layer.removed.append(path)
        elif member.islnk():
            if (target := posixpath.normpath("/" + member.linkname)) in layer.kept:
                layer.kept[path] = layer.kept[target]
        elif member.isfile():
            kept = read(path, functools.partial(_open, tar, member))
            if kept is not None:
                layer.kept[path] = kept
    return layer


def _open(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tar.extractfile(member) or io.BytesIO()
