"""One HTTP request over a connection that is already open, spoken by the standard library."""

import http.client
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from imgkit.facts.service import Query, Reply
from imgkit.util import limits
from imgkit.util.tars import ChunkReader


@dataclass
class _Socket:
    sendall: Callable[[bytes], None]
    received: Iterable[bytes]

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(ChunkReader(self.received))

    def close(self) -> None:
        """The connection belongs to the caller."""


def exchange(send: Callable[[bytes], None], received: Iterable[bytes], port: int, query: Query) -> Reply:
    """Redirections are not followed, and a body is read no further than the limit."""
    connection = http.client.HTTPConnection("localhost", port)
    connection.sock = _Socket(send, received)
    connection.auto_open = False  # or it could fall back on a port of this host
    headers = {"Accept": "*/*", "Connection": "close", "User-Agent": "imgkit"}
    headers |= {} if query.json is None else {"Content-Type": "application/json"}
    status = None
    try:
        connection.request(query.method, query.path, query.json, headers)
        response = connection.getresponse()
        status = response.status
        body = response.read(limits.CHECK_OUTPUT_BYTES + 1)
    except OSError:
        return Reply(status, error="it closed the connection without an answer")
    except http.client.IncompleteRead:
        return Reply(status, error="the body broke off")
    except (http.client.HTTPException, ValueError) as error:
        return Reply(status, error=f"its answer is not plain HTTP/1: {str(error)[:100]!r}")
    cut = len(body) > limits.CHECK_OUTPUT_BYTES
    text = body[: limits.CHECK_OUTPUT_BYTES].decode(errors="replace")
    return Reply(status, text, cut, "the body broke off" if response.length and not cut else "")
