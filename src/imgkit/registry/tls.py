"""The ways in which a registry may be reached: those that Docker would take."""

import ipaddress
import os
import re
import socket
import ssl
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning

from imgkit.registry.reference import allows_http, is_loopback
from imgkit.util.errors import ReleaseError
from imgkit.util.files import config_home, docker_home

_CONNECTIONS = 16


@dataclass(frozen=True)
class EngineSettings:
    """What an engine is told about registries. `mirrors` are URLs that stand in for Docker Hub."""

    insecure_names: tuple[str, ...] = ()
    insecure_networks: tuple[str, ...] = ()
    mirrors: tuple[str, ...] = ()

    def is_insecure(self, host: str) -> bool:
        if host in self.insecure_names or not self.insecure_networks:
            return host in self.insecure_names
        try:
            found = socket.getaddrinfo(urlsplit(f"//{host}").hostname, None)
        except OSError:
            return False
        networks = [ipaddress.ip_network(text, strict=False) for text in self.insecure_networks]
        return any(ipaddress.ip_address(each[4][0]) in network for each in found for network in networks)


class Route(NamedTuple):
    root: str
    session: requests.Session


def routes(root: str, settings: Callable[[], EngineSettings]) -> Iterator[Route]:
    """Safest first. The engine is asked for its `settings` only once the safe ones have failed."""
    scheme, host = urlsplit(root)[:2]
    if scheme == "https":
        if not allows_http(host):
            yield from (_route(root, context) for context in _contexts(host, verified=True))
            if not settings().is_insecure(host):
                return
        name = re.escape(urlsplit(root).hostname or "")
        warnings.filterwarnings("ignore", f".* host '{name}'", InsecureRequestWarning)
        yield from (_route(root, context) for context in _contexts(host, verified=False))
    yield _route(re.sub("^https", "http", root), None)


def folders(host: str) -> list[Path]:
    """Those of Docker's daemon, of Docker Desktop, of rootless Docker, and of Podman."""
    own = config_home()
    tops = (Path("/etc/docker"), docker_home(), own / "docker", Path("/etc/containers"), own / "containers")
    return [top / "certs.d" / host for top in tops]


def _files(host: str, pattern: str) -> list[Path]:
    """A folder or a key may be for root alone, and the registry may not even ask for it."""
    readable = (folder for folder in folders(host) if os.access(folder, os.R_OK | os.X_OK))
    return [path for folder in readable for path in sorted(folder.glob(pattern))]


def _contexts(host: str, verified: bool) -> Iterator[ssl.SSLContext]:
    """One for each client certificate, since a context offers only one."""
    owned: list[Path | None] = [path for path in _files(host, "*.cert") if _has_readable_key(path)]
    for certificate in owned or [None]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if verified:
            context.load_default_certs()
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            for path in _files(host, "*.crt") if verified else ():
                context.load_verify_locations(path)
            if certificate:
                path = certificate
                context.load_cert_chain(path, path.with_suffix(".key"), password="")
        except OSError as error:
            raise ReleaseError(
                f"{path} cannot be used: {error.strerror or error}",
                advice="Files there are PEM: authorities in *.crt, and a client's pair in NAME.cert and NAME.key.",
            ) from None
        yield context


def _has_readable_key(certificate: Path) -> bool:
    key = certificate.with_suffix(".key")
    if not key.exists():
        raise ReleaseError(f"{certificate} has no {key.name} beside it", advice="An authority's file ends in .crt.")
    return os.access(key, os.R_OK)


def _route(root: str, context: ssl.SSLContext | None) -> Route:
    session = requests.Session()
    # Proxies and certificates are read from the environment once, and ~/.netrc never.
    given = session.merge_environment_settings(root, {}, None, None, None)
    session.trust_env = False
    session.proxies = {} if is_loopback(urlsplit(root).netloc) else dict(given["proxies"] or {})
    session.verify = False if context and context.verify_mode == ssl.CERT_NONE else given["verify"]
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Adapter(context))
    return Route(root, session)


class _Adapter(HTTPAdapter):
    """requests adds its own bundle, or REQUESTS_CA_BUNDLE, to the authorities that the context has."""

    def __init__(self, context: ssl.SSLContext | None) -> None:
        super().__init__(pool_maxsize=_CONNECTIONS)
        self._context = context

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self._context}
