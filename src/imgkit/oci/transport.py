"""HTTP to one registry, with the user's `docker login` for it."""

import base64
import re
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from imgkit.base.credentials import Redactor
from imgkit.base.errors import ReleaseError
from imgkit.oci import logins
from imgkit.oci.reference import HUB, allows_http, is_loopback

_TIMEOUT, _BRIEF_TIMEOUT = (15, 600), (2, 5)
_CERTIFICATES = Path("/etc/docker/certs.d")


class Transport:
    def __init__(self, registry: str, brief: bool = False) -> None:
        self.registry = registry
        self._timeout = _BRIEF_TIMEOUT if brief else _TIMEOUT
        self._host = "registry-1.docker.io" if registry == HUB else registry
        self._root = f"https://{self._host}"
        self._authorizations: dict[str, str] = {}
        self._session = requests.Session()
        retry = Retry(
            2,
            connect=1,
            other=0,
            backoff_factor=0.3,
            status_forcelist=(429, 502, 503, 504),
            allowed_methods=("GET", "HEAD"),
            raise_on_status=False,
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=0 if brief else retry))
        # Proxies and certificates are read from the environment once, and ~/.netrc never.
        settings = self._session.merge_environment_settings(self._root, {}, None, None, None)
        self._session.trust_env = False
        self._session.proxies = {} if is_loopback(registry) else dict(settings["proxies"] or {})
        self._session.verify = next(map(str, sorted((_CERTIFICATES / registry).glob("*.crt"))), settings["verify"])

    def request(self, method: str, repository: str, path: str, **options: Any) -> requests.Response:
        """`path` is under the repository, or a Location that the registry gave. Only 404 is left to the caller."""
        try:
            response = self._send(method, repository, path, options)
            if response.status_code == 401 and self._authorize(repository, response):
                response = self._send(method, repository, path, options)
        except requests.RequestException as error:
            raise self.lost(error) from None
        if response.status_code in (401, 403):
            raise self._denied(repository)
        if not response.ok and response.status_code != 404:
            said = Redactor()(" ".join(response.text.split())[:300])
            raise ReleaseError(f"{self.registry} answered {response.status_code} for {repository}: {said}")
        return response

    def lost(self, error: BaseException) -> ReleaseError:
        while inner := error.__cause__ or error.__context__:
            error = inner
        cause = Redactor()(getattr(error, "strerror", None) or str(error))
        return ReleaseError(
            f"the registry {self.registry} does not answer: {cause}", advice="Run this again once it does."
        )

    def _denied(self, repository: str) -> ReleaseError:
        return ReleaseError(
            f"{self.registry} denies access to {repository}",
            advice=f"Check the name, and the password given to `docker login {self.registry}`.",
        )

    def _send(self, method: str, repository: str, path: str, options: dict[str, Any]) -> requests.Response:
        url = urljoin(f"{self._root}/v2/{repository}/", path)
        headers = dict(options.get("headers", {}))
        authorization = self._authorizations.get(repository) or self._authorizations.get("")
        if authorization and urlsplit(url).netloc == self._host:
            headers["Authorization"] = authorization
        if hasattr(options.get("data"), "seek"):
            options["data"].seek(0)
        sent: dict[str, Any] = {**options, "headers": headers}
        try:
            return self._session.request(method, url, timeout=self._timeout, **sent)
        except requests.exceptions.SSLError:
            if path.startswith("https:") or not url.startswith("https:") or not allows_http(self.registry):
                raise
            self._root = f"http://{self._host}"
            return self._send(method, repository, path, options)

    def _authorize(self, repository: str, refusal: requests.Response) -> bool:
        scheme, _, rest = refusal.headers.get("WWW-Authenticate", "").partition(" ")
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', rest))
        login = logins.find(self.registry)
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
            granted = self._session.post(challenge["realm"], data=form, timeout=self._timeout)
        else:
            granted = self._session.get(challenge["realm"], params=query, headers=basic, timeout=self._timeout)
        if granted.ok:
            tokens = granted.json()
            self._authorizations[repository] = f"Bearer {tokens.get('token') or tokens.get('access_token')}"
        return granted.ok
