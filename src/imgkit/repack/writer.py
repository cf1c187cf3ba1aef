"""Gives a destination the kept layers and the new ones, several at a time."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from imgkit.image import packing
from imgkit.repack.contents import Contents
from imgkit.repack.destinations import Destination, Outgoing
from imgkit.repack.files import File
from imgkit.repack.layer import NewLayer, Scratch
from imgkit.util.cache import Cache

_DIFF_IDS = Cache("packed")
_LAYERS_AT_ONCE = 3


class Writer:
    """A layer is known by its files, and so is hashed once."""

    def __init__(self, contents: Contents, destination: Destination, scratch: Scratch) -> None:
        self._contents, self._destination, self._scratch = contents, destination, scratch
        self._stopped = threading.Event()

    def kept(self, count: int) -> Iterator[Outgoing]:
        """The image's lowest layers, as they are."""
        for at, diff_id in enumerate(self._contents.opened.image.layers[:count]):
            self._destination.add(layer := Outgoing(diff_id, functools.partial(self._contents.tar, at), True))
            yield layer

    def write(
        self, layers: Sequence[Sequence[File]], sizes: Sequence[int], done: Callable[[int], None]
    ) -> list[Outgoing]:
        """The largest are begun first. `done` is told the size of each."""

        def one(number: int) -> Outgoing:
            self._destination.add(layer := self._outgoing(layers[number]))
            done(sizes[number])
            return layer

        with ThreadPoolExecutor(min(packing.CORES + 1, _LAYERS_AT_ONCE)) as pool, self._stopping(pool):
            order = sorted(range(len(layers)), key=lambda number: -sizes[number])
            made = dict(zip(order, pool.map(one, order), strict=True))
        _DIFF_IDS.trim()
        return [made[number] for number in range(len(layers))]

    @contextlib.contextmanager
    def _stopping(self, pool: ThreadPoolExecutor) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._stopped.set()
            pool.shutdown(wait=False, cancel_futures=True)
            raise

    def _outgoing(self, members: Sequence[File]) -> Outgoing:
        layer = NewLayer(self._contents, members, self._scratch)
        diff_id, _, size = _DIFF_IDS.read(key := layer.key).decode().partition(" ")
        if not size.isdigit():
            deque((written := packing.Digest()).of(self._chunks(layer)), maxlen=0)
            diff_id, size = str(written), str(written.size)
            _DIFF_IDS.add(key, f"{diff_id} {size}".encode())
        return Outgoing(diff_id, lambda: (int(size), self._chunks(layer)))

    def _chunks(self, layer: NewLayer) -> Iterator[bytes]:
        for chunk in layer.chunks():
            if self._stopped.is_set():
                raise KeyboardInterrupt
            yield chunk
