"""HTTP to one registry, with the user's `docker login` for it."""

import base64
import re
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from imgkit.registry import auth, errors, tls
from imgkit.registry.errors import DeniedError, RegistryError
from imgkit.registry.reference import HUB
from imgkit.util.credentials import Redactor
from imgkit.util.limits import REGISTRY_WAIT_SECONDS

_TIMEOUT, _BRIEF_TIMEOUT = (15, 600), (2, 5)
TRIES_AFTER_A_DROP = 3


class Transport:
    """Each request is tried once. `root` is a mirror's URL."""

    def __init__(
        self, registry: str, settings: Callable[[], tls.EngineSettings], brief: bool = False, root: str = ""
    ) -> None:
        self.registry = registry
        self._settings = settings
        self._timeout = _BRIEF_TIMEOUT if brief else _TIMEOUT
        self._root = root.rstrip("/") or f"https://{'registry-1.docker.io' if registry == HUB else registry}"
        self._route: tls.Route | None = None
        self._authorizations: dict[str, str] = {}
        self._login: auth.Login | None = None

    def request(self, method: str, repository: str, path: str, **options: Any) -> requests.Response:
        """`path` is under the repository, or a Location that the registry gave. Only 404 is left to the caller."""
        try:
            response = self._send(method, repository, path, options)
            if response.status_code == 401 and self._is_own(response.url) and self._authorize(repository, response):
                response = self._send(method, repository, path, options)
            if response.ok or response.status_code == 404:
                return response
            error = self.refusal(repository, response)
        except requests.RequestException as lost:
            raise self.lost(lost) from None
        if method == "HEAD" and error.tries == 1:  # which has no body for the registry's words
            with self.request("GET", repository, path, **options | {"stream": True}) as response:
                return response
        raise error

    def admits(self, repository: str) -> bool:
        """Whether the registry takes the user's login, or needs none."""
        authorization = self._authorization(repository) if self._login else {}
        try:
            return self._through("GET", "/v2/", headers=authorization).ok
        except requests.RequestException as lost:
            raise self.lost(lost) from None

    def refusal(self, repository: str, response: requests.Response) -> RegistryError:
        secrets = [*(self._login or ())[1:], *(each.partition(" ")[2] for each in list(self._authorizations.values()))]
        status, said = response.status_code, errors.shortened(Redactor(secrets)(errors.words(response)))
        cause = f"{self.registry} answered {status} for {repository}: {said}"
        if status == 401:
            advice = f"Check the name, and the password given to `docker login {self.registry}`."
            denial = DeniedError(f"{self.registry} denies access to {repository}: {said}", status=401, advice=advice)
            denial.is_about_login = "WWW-Authenticate" in response.headers or not self._is_own(response.url)
            return denial
        if status == 403:
            is_anonymous = bool(self._authorizations) and not self._login
            return DeniedError(cause, status=403, advice=f"Run `docker login {self.registry}`." * is_anonymous)
        if errors.is_full(response):
            cause = f"the registry {self.registry} cannot write to {repository}: its disk is full"
            return RegistryError(cause, status=status, advice="Run this again once it has room.")
        tries, wait = errors.TRIES.get(status, 1), errors.asked_wait(response)
        if tries > 1 and wait and wait > REGISTRY_WAIT_SECONDS:
            return RegistryError(
                cause, status=status, advice=f"It asks for a wait of {wait:.0f} s. Run this again then."
            )
        return RegistryError(cause, status=status, tries=tries, wait=wait)

    def lost(self, error: BaseException) -> RegistryError:
        cause, said = _innermost(error), cause_of(error)
        if self._route or not isinstance(cause, ssl.SSLError) or isinstance(cause, ssl.SSLEOFError):
            is_passing = not isinstance(cause, TimeoutError if self._route else ConnectionRefusedError | TimeoutError)
            return RegistryError(
                f"the registry {self.registry} does not answer{_by_proxy(error)}: {said}",
                advice="Run this again once it does.",
                tries=TRIES_AFTER_A_DROP if is_passing else 1,
            )
        folder = tls.folders(self.registry)[0]
        if isinstance(cause, ssl.SSLCertVerificationError):
            said, advice = cause.verify_message, f"Put its authority's certificate in {folder}/ca.crt."
        elif _is_alert(cause):
            advice = f"If it wants a client certificate, you must be able to read {folder}/client.cert and client.key."
        else:
            advice = (
                "If it speaks plain HTTP, list it in the engine's insecure-registries, or IMGKIT_INSECURE_REGISTRIES."
            )
        return RegistryError(f"there is no secure connection to {self.registry}: {said}", advice=advice)

    def _is_own(self, url: str) -> bool:
        """And not the storage that it redirects to."""
        own, other = urlsplit(self._route.root if self._route else self._root), urlsplit(urljoin(self._root, url))
        default = {"https": ":443", "http": ":80"}[own.scheme]
        return own.netloc.removesuffix(default) == other.netloc.removesuffix(default)

    def _authorization(self, repository: str) -> dict[str, str]:
        value = self._authorizations.get(repository) or self._authorizations.get("")
        return {"Authorization": value} if value else {}

    def _send(self, method: str, repository: str, path: str, options: dict[str, Any]) -> requests.Response:
        url = urljoin(f"{urlsplit(self._root).path}/v2/{repository}/", path)
        headers = options.get("headers", {}) | (self._authorization(repository) if self._is_own(url) else {})
        return self._through(method, url, **options | {"headers": headers})

    def _through(self, method: str, url: str, **options: Any) -> requests.Response:
        """The first route that gets any answer is kept."""
        failure: requests.ConnectionError | None = None
        for route in [self._route] if self._route else tls.routes(self._root, self._settings):
            if failure and route.root.startswith("http:") and _is_alert(_innermost(failure)):
                break
            if hasattr(options.get("data"), "seek"):
                options["data"].seek(0)
            try:
                response = route.session.request(method, urljoin(route.root, url), timeout=self._timeout, **options)
            except requests.ConnectionError as error:
                failure = error
            else:
                self._route = route
                return response
        assert failure
        raise failure

    def _authorize(self, repository: str, refusal: requests.Response) -> bool:
        scheme, _, rest = refusal.headers.get("WWW-Authenticate", "").partition(" ")
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', rest))
        login = self._login = auth.find(self.registry)
        pair = f"{login.username}:{login.password}".encode() if login else b""
        basic = {"Authorization": "Basic " + base64.b64encode(pair).decode()} if login else {}
        if scheme.lower() != "bearer" or "realm" not in challenge:
            self._authorizations[""] = basic.get("Authorization", "")
            return bool(login)
        actions = "pull" if refusal.request.method in ("GET", "HEAD") else "pull,push"
        scopes = challenge.get("scope", f"repository:{repository}:{actions}").split()
        query = {"service": challenge.get("service", ""), "scope": scopes}
        if login and login.token:
            form = query | {"grant_type": "refresh_token", "refresh_token": login.token, "client_id": "imgkit"}
            granted = self._through("POST", challenge["realm"], data=form)
        else:
            granted = self._through("GET", challenge["realm"], params=query, headers=basic)
        if not granted.ok:
            raise self.refusal(repository, granted)
        try:
            tokens = dict(granted.json())
        except (ValueError, TypeError):
            raise RegistryError(f"the login service of {self.registry} gave no token", status=200) from None
        self._authorizations[repository] = f"Bearer {tokens.get('token') or tokens.get('access_token')}"
        return True


def cause_of(error: BaseException) -> str:
    """Why a request failed, in the system's words."""
    cause = _innermost(error)
    return Redactor()(getattr(cause, "strerror", None) or str(cause))


def _innermost(error: BaseException) -> BaseException:
    """The first error of the system's. What lies below that is only what was being handled when it came."""
    while isinstance(error, requests.RequestException) or not isinstance(error, OSError):
        held = (each for each in error.args if isinstance(each, BaseException))  # urllib3 wraps some without raising
        if not (inner := error.__cause__ or error.__context__ or next(held, None)):
            break
        error = inner
    return error


def _is_alert(error: BaseException) -> bool:
    """The other side speaks TLS, and turned us down."""
    return isinstance(error, ssl.SSLError) and "ALERT" in str(error)


def _by_proxy(error: BaseException) -> str:
    """A proxy that is down would pass for a registry that is."""
    if not isinstance(error, requests.exceptions.ProxyError) or not error.request:
        return ""
    url = error.request.url or ""
    proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)) or ""
    return f" through the proxy {proxy.rpartition('@')[2].rpartition('//')[2].rstrip('/')}"
