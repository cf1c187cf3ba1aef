"""The download of a blob, which goes on where it stopped if its connection drops."""

import re
from collections.abc import Callable, Iterator

import requests

from imgkit.registry.errors import RegistryError
from imgkit.registry.transport import TRIES_AFTER_A_DROP, cause_of
from imgkit.util.limits import MIB
from imgkit.util.text import size_text

_RANGE = re.compile(r"bytes (\d+)-")
_NOT_SATISFIABLE = 416


class Download:
    """`get` asks for the blob once, with the given headers. `size` is what its manifest says, where that is known."""

    def __init__(self, get: Callable[[dict[str, str]], requests.Response], name: str, size: int | None) -> None:
        self._get, self._name, self._size = get, name, size
        self._response: requests.Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._done = 0

    def read(self) -> bytes:
        """The next chunk, or nothing at the end. After a RegistryError, the next call asks for the rest."""
        try:
            if self._response is None:
                self._response = self._ask()
                self._chunks = self._unread(self._response)
            chunk = next(self._chunks, b"")
        except requests.RequestException as error:
            raise self._dropped(cause_of(error)) from None
        # An answer with no Content-Length ends when its connection does.
        if not chunk and self._done < (self._size or 0):
            raise self._dropped(f"it ended before the {self._size:,} bytes that the manifest says")
        self._done += len(chunk)
        return chunk

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
        self._response = None

    def _ask(self) -> requests.Response:
        whole = {"Accept-Encoding": "identity"}  # a range counts the bytes of the encoding
        if self._done:
            try:
                return self._get(whole | {"Range": f"bytes={self._done}-"})
            except RegistryError as error:
                if error.status != _NOT_SATISFIABLE:
                    raise
        return self._get(whole)

    def _unread(self, response: requests.Response) -> Iterator[bytes]:
        """A registry need not support ranges, and may send from an earlier byte."""
        start = 0
        if response.status_code == 206:
            told = _RANGE.match(response.headers.get("Content-Range", ""))
            if not told or (start := int(told[1])) > self._done:
                raise self._dropped("the registry sent another part than was asked for")
        known = self._done - start
        for chunk in response.iter_content(MIB):
            if known < len(chunk):
                yield chunk[known:]
            known = max(known - len(chunk), 0)

    def _dropped(self, cause: str) -> RegistryError:
        self.close()
        return RegistryError(
            f"the download of {self._name} broke off after {size_text(self._done)}: {cause}",
            advice="Run this again.",
            tries=TRIES_AFTER_A_DROP,
        )
