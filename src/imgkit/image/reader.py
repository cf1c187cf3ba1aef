"""An image that is open for reading from outside. No layer is read until something needs it."""

import contextlib
import io
import json
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, Any, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import cache, history, scan
from imgkit.image.blobs import Blob, Unpacking
from imgkit.image.copies import Copies
from imgkit.image.entries import DamagedError, Entry
from imgkit.image.layer_index import Layer, UnkeptError
from imgkit.image.rootfs import Tree
from imgkit.image.source import MISSHAPEN, Addressed, Source
from imgkit.registry.manifest import Descriptor
from imgkit.registry.reference import Reference
from imgkit.util import limits
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.util.errors import ImgkitError, UsageError
from imgkit.util.progress import Progress
from imgkit.util.text import escaped, size_text

_FIRST_SECONDS, _EVERY_SECONDS = 2, 5
T = TypeVar("T")
_WIDTH, _TRIALS = 4, 4


class Meter:
    """`total` is 0 where it is not known."""

    def __init__(self, progress: Progress, name: str, verb: str, layers: int, total: int) -> None:
        self._progress, self._name, self._lock = progress, name, threading.Lock()
        self._task = f"{verb} {layers} layer{'s' * (layers > 1)}"
        self._total, self._done = total, 0
        self._due = time.monotonic() + _FIRST_SECONDS

    def add(self, size: int) -> None:
        with self._lock:
            self._done += size
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + _EVERY_SECONDS
                of = f" of {size_text(self._total)}" if self._total else ""
                self._progress.step(self._name, f"{self._task}: {size_text(self._done)}{of}")


@dataclass(frozen=True)
class Step:
    """`number` counts the entries of the image's history from 1, and `position` its layers from 0.

    In a repacked image a step has a part of each layer that has files of its own.
    """

    number: int
    instruction: str
    layer: Layer
    position: int


class ImageReader:
    """`engine` is the one that holds the image, if that is where it is read. Only there can anything run.

    `image.size` is that of the stored layers where there is no engine; the layers themselves tell the unpacked size.
    One in a registry has its `reference`. `copies` takes those of its layers that are read while it is set.
    """

    def __init__(
        self, name: str, image: Image, source: Source, engine: Engine | None = None, progress: Progress | None = None
    ) -> None:
        self.name, self.image, self.engine = name, image, engine
        self._source, self._progress = source, progress or Progress()
        self.reference: Reference | None = None
        self.copies: Copies | None = None
        self._layers: dict[str, Layer] = {}
        self._tree: Tree | None = None
        self._fetched: dict[str, IO[bytes]] = {}
        self._wishes: dict[str, set[str]] | None = None

    @property
    def can_run(self) -> bool:
        """Whether it is in an engine that has its CPU. An emulator may be absent, and is slower than reading."""
        return bool(self.engine and self.engine.arch == self.image.arch)

    @property
    def digests(self) -> tuple[str, ...]:
        """Of its layers, as its source names them."""
        return tuple(self._source.digests)

    @property
    def stored_sizes(self) -> list[int] | None:
        """Of each layer as a registry or an archive has it, where that is known."""
        sizes = self._source.sizes
        return [sizes[digest] for digest in self._source.digests] if sizes else None

    def stored_blobs(self) -> dict[str, Descriptor]:
        """By the digest that they unpack to, the blobs that `stored` can give."""
        if not isinstance(source := self._source, Addressed):
            return {}
        pairs = zip(self.image.layers, source.digests, strict=False)
        return {
            unpacked: Descriptor(source.media_types[digest], digest, source.sizes[digest])
            for unpacked, digest in pairs
            if digest in source.media_types
        }

    def stored(self, digest: str) -> Iterator[bytes]:
        """A blob as it is. Whoever stores it checks its digest."""
        with self._reading(f"the layer {digest[:19]} of {self.name}"):
            for blob in self._source.blobs([digest]):
                yield from blob.chunks

    def config(self) -> dict[str, Any]:
        with self._reading(self.name):
            return dict(json.loads(self.config_bytes()))

    def config_bytes(self) -> bytes:
        """The OCI config. An engine on the older store gives it only with the layers, so ask for those first."""
        digest = (self.image.identity.config or "").removeprefix("sha256:")
        with self._reading(self.name):
            if self.engine and digest and (file := cache.file(digest)):
                with file:
                    return file.read()
            body = self._source.config()
            if self.engine and digest:
                cache.keep_file(digest, io.BytesIO(body))
            return body

    def layers(self) -> list[Layer]:
        """The lowest first."""
        digests = self._source.digests
        for digest in dict.fromkeys(digests):
            if digest not in self._layers and (found := cache.layer(digest)):
                with self._reading(self.name):
                    self._hold(found)
        if wanted := [digest for digest in dict.fromkeys(digests) if digest not in self._layers]:
            self._stream(wanted, self._scan, "reading")
        # Here and not as it streams past, since a layer in the cache may have come with another config.
        for digest, named in zip(digests, self.image.layers, strict=False):
            self._refuse_other_content(digest, self._layers[digest].diff_id, named)
        return [self._layers[digest] for digest in digests]

    def read_layers(self, numbers: Sequence[int], read: Callable[[Unpacking], T]) -> dict[int, T]:
        """What `read` makes of these layers, by their numbers from 0. It must read to the end. Nothing is cached."""
        digests = {number: self._source.digests[number] for number in numbers}
        results: dict[str, tuple[T, str]] = {}

        def one(blob: Unpacking, _wanted: Sequence[str]) -> None:
            found = read(blob)
            results[blob.digest] = found, blob.diff_id

        self._stream(list(dict.fromkeys(digests.values())), one, "reading")
        for number, digest in digests.items():
            self._refuse_other_content(digest, results[digest][1], self.image.layers[number])
        return {number: results[digest][0] for number, digest in digests.items()}

    def copy(self, digest: str) -> None:
        """Sees to it that `copies` has this layer. Several threads may ask at once."""

        def read(blob: Unpacking, _wanted: Sequence[str]) -> None:
            for _ in blob:
                pass

        copies = self.copies
        assert copies
        with contextlib.nullcontext() if digest in copies else copies.lock:
            if digest not in copies:
                copies.wanted = {*copies.wanted, digest}
                # An export takes as long for one layer as for all.
                others = () if self._source.side_by_side else (each for each in copies.wanted if each not in copies)
                self._stream(list({digest, *others}), read, "reading")

    def _refuse_other_content(self, digest: str, diff_id: str, named: str) -> None:
        if diff_id not in ("", named):
            with self._reading(f"the layer {digest[:19]} of {self.name}"):
                raise DamagedError(f"it unpacks to {diff_id[:19]}, and the image's config names {named[:19]}")

    def steps(self) -> list[Step]:
        """The entries of the history that wrote files, in their order. What is secret in ENV is blanked in them."""
        layers, redact, found = self.layers(), Redactor(secrets_among(self.image.env)), []
        with self._reading(self.name):
            entries = (config := self.config()).get("history") or ()
            for position, (own, entry) in enumerate(history.of_layers(config, len(layers))):
                group = history.Group.of(entry)
                is_repacked = group and all(0 < step < own for step in group.steps.values())
                parts = _parts(layers[position], group) if group and is_repacked else {own: layers[position]}
                for number, part in parts.items():
                    instruction = (entry if number == own else entries[number - 1]).get("created_by", "")
                    found.append(Step(number, str(instruction), part, position))
        shown = {text: redact(text) for text in {each.instruction for each in found}}
        return [
            replace(each, instruction=shown[each.instruction]) for each in sorted(found, key=lambda each: each.number)
        ]

    def tree(self) -> Tree:
        """The finished image's files. Every caller gets the same one, and may add nothing to it."""
        if not self._tree:
            tree = self.empty_tree()
            for layer in self.layers():
                tree.add(layer)
            self._tree = tree
        return self._tree

    def empty_tree(self) -> Tree:
        """To `add` the layers to, one by one."""
        return Tree(self._fetch, self.image.workdir, self.image.user)

    def settled(self, job: Callable[[], T]) -> T:
        """What `job` gives once it has read every file that it wants. It must be safe to run again.

        Outside this, a tree fetches a layer again for each file that was not kept. Here such a file fails to open,
        the result is thrown away, and one pass fetches all that the run wanted.
        """
        for _ in range(_TRIALS):
            wishes: dict[str, set[str]] = {}
            self._wishes = wishes
            try:
                found = job()
                if not wishes:
                    return found
            except Exception:
                if not wishes:
                    raise
            finally:
                self._wishes = None
            self._extract(wishes)
        return job()

    def _fetch(self, layer: Layer, entry: Entry) -> IO[bytes]:
        if entry.sha256 not in self._fetched and (file := cache.file(entry.sha256)):
            return file
        if entry.sha256 not in self._fetched:
            if self._wishes is not None:
                self._wishes.setdefault(layer.digest, set()).add(entry.sha256)
                raise UnkeptError(0, "it was not read", entry.path)
            self._extract({layer.digest: {entry.sha256}})
            return self._fetch(layer, entry)
        file = open(os.dup(self._fetched[entry.sha256].fileno()), "rb")  # noqa: SIM115
        file.seek(0)
        return file

    def _scan(self, blob: Unpacking, wanted: Sequence[str]) -> None:
        layer = scan.scan(blob)
        if layer.digest in wanted:
            cache.keep_layer(layer)
            self._hold(layer)

    def _hold(self, layer: Layer) -> None:
        self._layers[layer.digest] = layer
        if sum(len(each.entries) for each in list(self._layers.values())) > limits.IMAGE_ENTRIES:
            raise DamagedError(f"the image's layers have more than {limits.IMAGE_ENTRIES:,} entries")

    def _extract(self, wishes: Mapping[str, set[str]]) -> None:
        files = ((entry, wanted) for digest, wanted in wishes.items() for entry in self._layers[digest].entries)
        paths = {entry.path for entry, wanted in files if entry.sha256 in wanted}

        def keep(sha256: str, file: IO[bytes]) -> None:
            if not cache.keep_file(sha256, file):
                self._fetched[sha256] = open(os.dup(file.fileno()), "rb")  # noqa: SIM115

        self._stream(
            list(wishes), lambda blob, _: scan.extract(blob, paths, keep), f"reading {escaped(min(paths))} from"
        )

    def _stream(self, wanted: Sequence[str], read: Callable[[Unpacking, Sequence[str]], None], verb: str) -> None:
        meter = Meter(
            self._progress, self.name, verb, len(wanted), sum(self._source.sizes.get(each, 0) for each in wanted)
        )
        stopped, seen = threading.Event(), set()

        def arrived(size: int) -> None:
            if stopped.is_set():
                raise InterruptedError
            meter.add(size)

        def one(blob: Blob) -> None:
            with self._reading(
                f"the layer {blob.digest[:19]} of {self.name}" if blob.digest else f"a layer of {self.name}"
            ):
                unpacking = Unpacking(blob, arrived)
                with self.copies.taking(unpacking, blob.digest) if self.copies else contextlib.nullcontext():
                    read(unpacking, wanted)
            seen.add(unpacking.digest)

        with self._reading(self.name), cache.growing():
            if self._source.side_by_side:
                _side_by_side(one, list(self._source.blobs(wanted)), stopped)
            else:
                for blob in self._source.blobs(wanted):
                    one(blob)
            if absent := [digest for digest in wanted if digest not in seen]:
                raise DamagedError(f"it has no layer with the digest {absent[0][:19]}")

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        with reading(what, self._source.error):
            yield


def _parts(layer: Layer, group: history.Group) -> dict[int, Layer]:
    """A repacked layer's files by the step that wrote them, each with the folders above it."""
    parents = {each.path.rpartition("/")[0] for each in layer.entries}
    paths: dict[int, set[str]] = {}
    for path in (each.path for each in layer.entries if each.path not in parents):
        own = paths.setdefault(group.step_of(path), set())
        while path and path not in own:
            own.add(path)
            path = path.rpartition("/")[0]
    return {step: layer.part([each for each in layer.entries if each.path in own]) for step, own in paths.items()}


@contextlib.contextmanager
def reading(what: str, error: type[ImgkitError]) -> Iterator[None]:
    """Turns whatever is wrong with an image's bytes into `error`."""
    try:
        yield
    except DamagedError as cause:
        raise error(f"cannot read {what}: {escaped(str(cause))}") from None
    except OSError as cause:
        advice = "" if cause.filename else "Its largest library must fit in $TMPDIR."
        raise UsageError(f"cannot read {what}: {cause.strerror or cause}", advice=advice) from None
    except MISSHAPEN as cause:
        raise error(f"cannot read {what}: its manifest or its config is not valid ({cause!r:.200})") from None


def _side_by_side(work: Callable[[Blob], None], blobs: list[Blob], stopped: threading.Event) -> None:
    """The first failure stops the rest. Nothing waits for them, since one may hang on a silent registry."""
    ended: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    waiting = iter(blobs)

    def lane() -> None:
        try:
            for blob in waiting:
                work(blob)
            ended.put(None)
        except BaseException as error:
            ended.put(error)

    lanes = [threading.Thread(target=lane, daemon=True) for _ in blobs[:_WIDTH]]
    try:
        for each in lanes:
            each.start()
        for _ in lanes:
            if error := ended.get():
                raise error
    finally:
        stopped.set()
