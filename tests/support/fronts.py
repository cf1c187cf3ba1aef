"""A proxy in front of the engine under test, which makes it speak as Docker does from API 1.53.

That engine serves on its socket, to a client that starts with HTTP/2, the same gRPC services as on `/grpc`. So such a
client is joined to `/grpc`, and all that it says is answered by the real BuildKit.
"""

import contextlib
import os
import re
import selectors
import socket
import socketserver
import threading

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection

_UPGRADE = b"POST /grpc HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 0\r\n\r\n"
_PREFACE, _OLD = b"PRI * HTTP/2.0", re.compile(rb"POST (?:/v[\d.]+)?(/grpc|/session) ")
_NOT_FOUND = b'HTTP/1.1 404 Not Found\r\nContent-Length: 28\r\n\r\n{"message":"page not found"}'


class Front(socketserver.ThreadingTCPServer):
    """`http2` is grpc, none, or plain for HTTP/2 without gRPC. `used` has each way that worked."""

    daemon_threads = True

    def __init__(self, version, http2, has_old_endpoints, tls=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.version, self.http2, self.has_old_endpoints, self.tls = version, http2, has_old_endpoints, tls
        self.used, self.url = set(), f"tcp://127.0.0.1:{self.server_address[1]}"
        self.engine = os.environ["DOCKER_HOST"].removeprefix("unix://")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        front, client = self.server, self.request
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as engine, contextlib.ExitStack() as stack:
            client = stack.enter_context(front.tls.wrap_socket(client, server_side=True)) if front.tls else client
            engine.connect(front.engine)
            if not (first := client.recv(1 << 20)).startswith(_PREFACE):
                self._relay(client, engine, first, is_http1=True)
            elif front.http2 == "plain":
                _answer_without_grpc(client, first)
            elif front.http2 == "grpc":
                engine.sendall(_UPGRADE)
                head = b""
                while not head.endswith(b"\r\n\r\n"):
                    head += engine.recv(1)
                front.used.add("socket")
                self._relay(client, engine, first, is_http1=False)
            else:
                client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    def _relay(self, client, engine, data, is_http1):
        """In one thread, which a TLS socket needs."""
        front, source = self.server, client
        with selectors.DefaultSelector() as waiting:
            for each in (client, engine):
                waiting.register(each, selectors.EVENT_READ)
            while data:
                if is_http1 and source is client and (old := _OLD.match(data)):
                    if not front.has_old_endpoints:
                        client.sendall(_NOT_FOUND)
                        return
                    front.used.add(old[1].decode())
                if is_http1 and source is client:
                    data = re.sub(rb"^([A-Z]+ )/v[\d.]+/", rb"\1/", data)
                elif is_http1:
                    data = re.sub(rb'"ApiVersion":"1\.\d\d"', b'"ApiVersion":"%s"' % front.version.encode(), data)
                (engine if source is client else client).sendall(data)
                source = waiting.select()[0][0].fileobj
                data = source.recv(1 << 20)


def _answer_without_grpc(client, data):
    connection = H2Connection(H2Configuration(client_side=False))
    connection.initiate_connection()
    while data:
        for event in connection.receive_data(data):
            if isinstance(event, events.RequestReceived):
                connection.send_headers(event.stream_id, [(":status", "404")], end_stream=True)
        client.sendall(connection.data_to_send())
        data = client.recv(1 << 16)
