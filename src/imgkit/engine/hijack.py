"""A connection of imgkit's own to the engine, for the protocols that docker-py does not speak."""

import contextlib
import http.client
import os
import socket
import ssl
from typing import IO, Any, NamedTuple, Protocol
from urllib.parse import urlsplit

import requests
import urllib3

_CONNECT_SECONDS = 60


class Stream(Protocol):
    def receive(self) -> bytes:
        """Empty at the end."""

    def send(self, data: bytes) -> None: ...


class Answer(NamedTuple):
    status: int
    reason: str
    body: bytes


class Wire:
    """It leads where `api`, which is docker-py's client, connects to, and with its certificates.

    Over TLS the engine must agree to `protocol`, if one is given. Raises ConnectionError if it cannot be made.
    """

    def __init__(self, api: Any, protocol: str = "", timeout: float | None = None) -> None:
        try:
            self._socket = _connect(api, protocol)
        except OSError as error:
            raise ConnectionError(error.strerror or str(error)) from error
        self._socket.settimeout(timeout)
        self._reader = self._socket.makefile("rb")
        self._response: http.client.HTTPResponse | None = None

    def ask(self, request: requests.PreparedRequest, more: list[tuple[str, str]]) -> Answer:
        """One request in HTTP/1. After a 101, all that follows the answer's headers is left to `receive`."""
        headers = [("Host", urlsplit(request.url or "").netloc), *request.headers.items(), *more]
        lines = [f"{request.method} {request.path_url} HTTP/1.1", *(f"{name}: {value}" for name, value in headers)]
        self.send("\r\n".join([*lines, "", ""]).encode("latin-1") + bytes(request.body or b""))  # type: ignore[arg-type]
        # It is kept, since it would close the reader when it goes.
        response = self._response = http.client.HTTPResponse(self)  # type: ignore[arg-type]
        response.begin()
        return Answer(response.status, response.reason, b"" if response.status == 101 else response.read(1 << 16))

    def makefile(self, *_: object) -> IO[bytes]:
        """For http.client, so that what it reads ahead is not lost."""
        return self._reader

    def receive(self) -> bytes:
        return self._reader.read1(1 << 18)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def hang_up(self) -> None:
        shut_down(self._socket)

    def close(self) -> None:
        self.hang_up()
        if self._response:
            self._response.close()
        self._reader.close()
        self._socket.close()


def shut_down(connected: Any) -> None:
    """Ends a read that waits in another thread. `connected` has the `fileno` of a socket, unless it is closed."""
    closed = contextlib.suppress(OSError, ValueError, AttributeError)
    with closed, socket.socket(fileno=os.dup(connected.fileno())) as own:
        own.shutdown(socket.SHUT_RDWR)


def _connect(api: Any, protocol: str) -> socket.socket:
    url = urlsplit(api.base_url)
    with contextlib.ExitStack() as failing:
        if url.scheme == "http+docker":
            made = failing.enter_context(socket.socket(socket.AF_UNIX))
            made.settimeout(_CONNECT_SECONDS)
            made.connect(api.get_adapter(api.base_url).socket_path)
        elif url.scheme == "http":
            made = failing.enter_context(_tcp(url.hostname or "", url.port or 80, None))
        else:
            settings = api.merge_environment_settings(api.base_url, {}, None, None, None)
            proxy = requests.utils.select_proxy(api.base_url, settings["proxies"])
            plain = failing.enter_context(_tcp(url.hostname or "", url.port or 443, proxy))
            context = _tls(settings["verify"], settings["cert"], protocol)
            made = failing.enter_context(secure := context.wrap_socket(plain, server_hostname=url.hostname))
            if protocol and secure.selected_alpn_protocol() != protocol:
                raise ConnectionError(f"it does not offer {protocol} in its TLS handshake")
        failing.pop_all()
    return made


def _tcp(host: str, port: int, proxy: str | None) -> socket.socket:
    if proxy:
        through = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        connection = http.client.HTTPConnection(through.hostname or "", through.port or 80, _CONNECT_SECONDS)
        login = ":".join(requests.utils.get_auth_from_url(through.geturl()))
        connection.set_tunnel(host, port, urllib3.make_headers(proxy_basic_auth=login if through.username else None))
    else:
        connection = http.client.HTTPConnection(host, port, _CONNECT_SECONDS)
    connection.connect()
    made: socket.socket = connection.sock
    return made


def _tls(verify: bool | str, own: tuple[str, str] | None, protocol: str) -> ssl.SSLContext:
    """`verify` and `own` are as requests takes them."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if verify:
        authority = verify if isinstance(verify, str) else requests.utils.DEFAULT_CA_BUNDLE_PATH
        context.load_verify_locations(*((None, authority) if os.path.isdir(authority) else (authority, None)))
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if own:
        context.load_cert_chain(*own)
    context.set_alpn_protocols([protocol or "http/1.1"])
    return context
