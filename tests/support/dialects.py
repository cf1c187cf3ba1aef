"""What other registries do where Debian's does not, for `servers.proxy`. Each follows a public bug report."""

import base64
import itertools
import json
import re
import threading
from collections import Counter, defaultdict
from urllib.parse import parse_qs, urlsplit

from support.servers import PASSWORD, USER

INDEX = "application/vnd.oci.image.index.v1+json"
_LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def parts(request):
    """The repository, the kind of thing that is asked for, and its name."""
    found = re.fullmatch(r"/v2/(.+)/(manifests|blobs|tags|referrers)/(.*)", urlsplit(request.path).path)
    return found.groups() if found else ("", "", "")


def is_read(request):
    return request.command in ("GET", "HEAD")


def is_imgkits(request):
    return request.headers["User-Agent"].startswith("python")


def writes(request, tag):
    return request.command == "PUT" and parts(request)[1] == "manifests" and re.fullmatch(tag, parts(request)[2])


def refuse(request, status, code, message, **headers):
    body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
    return request.reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def challenge(request):
    return f'Bearer realm="http://{request.headers["Host"]}/token",service="test"'


def tokens(request):
    """Only the test user gets one."""
    given = request.headers["Authorization"]
    if request.path.startswith("/token"):
        if given == _LOGIN or parse_qs(request.data.decode()).get("password") == [PASSWORD]:
            return request.reply(200, b'{"token": "granted", "access_token": "granted"}')
        return refuse(request, 401, "UNAUTHORIZED", "Invalid username or password")
    if given != "Bearer granted":
        return refuse(request, 401, "UNAUTHORIZED", "authentication required", WWW_Authenticate=challenge(request))
    return False


def only_image_configs(request):
    """Alibaba's: cnrancher/hangar 238."""
    kind = json.loads(request.data).get("config", {}).get("mediaType") if writes(request, ".*") else None
    known = (None, "application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json")
    return kind not in known and refuse(request, 403, "DENIED", f"unknown manifest class for {kind}")


class Referrers:
    """The referrers API. With `by_config` it is Harbor's, which lists the config's type: goharbor/harbor 19867."""

    def __init__(self, by_config=False):
        self._by_config, self._listed = by_config, defaultdict(dict)

    def __call__(self, request):
        repository, kind, name = parts(request)
        if kind == "referrers":
            listed = {"schemaVersion": 2, "manifests": list(self._listed[repository, name].values())}
            return request.reply(200, json.dumps(listed).encode(), {"Content-Type": INDEX})
        if not writes(request, ".*") or "subject" not in (fields := json.loads(request.data)):
            return False
        status, body, headers = request.passed()
        digest, subject = headers["Docker-Content-Digest"], fields["subject"]["digest"]
        entry = {"digest": digest, "artifactType": fields["artifactType"], "annotations": fields["annotations"]}
        entry |= {"artifactType": fields["config"]["mediaType"]} if self._by_config else {}
        self._listed[repository, subject][digest] = entry
        return request.reply(status, body, headers | {"OCI-Subject": subject})


def referrers_answer(status, challenged=False):
    """Artifactory's 406: google/go-containerregistry 2026. Harbor's 401, with no challenge: goharbor/harbor 18305."""

    def intercept(request):
        headers = {"WWW_Authenticate": challenge(request)} if challenged else {}
        return parts(request)[1] == "referrers" and refuse(request, status, "UNSUPPORTED", "no such route", **headers)

    return intercept


def empty_referrers(request):
    """It says 200, and keeps no list: sigstore/sigstore-js 1187."""
    return parts(request)[1] == "referrers" and request.reply(200, b'{"manifests": []}')


def hides_new_repositories(registry):
    """Quay's: whatever is read of a repository without a tag is denied, even with a good token.

    Only imgkit's own requests get this, since the engine's pushes are Docker's affair.
    """

    def intercept(request):
        repository, kind, name = parts(request)
        is_lookup = is_imgkits(request) and is_read(request) and repository
        if not is_lookup or registry.ask("GET", f"{repository}/tags/list").ok:
            return False
        if name.startswith("sha256:") and kind != "referrers" and request.passed()[0] == 200:
            return False
        said = "access to the requested resource is not authorized"
        return refuse(request, 401, "UNAUTHORIZED", said, WWW_Authenticate=challenge(request))

    return intercept


def denies_absent_tags(request):
    """Artifactory's: google/go-containerregistry 1691 and sigstore/cosign 2973. The engine is spared here too."""
    is_lookup = is_imgkits(request) and is_read(request) and parts(request)[1] in ("manifests", "blobs")
    if is_lookup and request.passed()[0] == 404:
        return refuse(request, 403, "UNAUTHORIZED", "The client does not have permission for manifest")
    return False


def immutable(registry, but="nightly|latest", status=412):
    """Harbor's 412, as in goharbor/harbor 17332. Amazon's says 400. It decides in one step, as they do."""
    lock = threading.Lock()

    def intercept(request):
        repository, _, tag = parts(request)
        if not writes(request, r"[^:]*") or re.fullmatch(but, tag):
            return False
        with lock:
            if registry.digest(repository, tag):
                return refuse(request, status, "PRECONDITION", f"'{repository}:{tag}' configured as immutable")
            return request.reply(*request.passed())

    return intercept


def busy_at_first():
    """Each kind of request is turned away the first time, for each name."""
    seen = Counter()

    def intercept(request):
        repository, kind, name = parts(request)
        key = request.command, repository, kind, "uploads" if name.startswith("uploads") else name
        seen[key] += 1
        status = 429 if len(seen) % 2 else 503
        return kind and seen[key] == 1 and refuse(request, status, "TOOMANYREQUESTS", "slow down", Retry_After="0.01")

    return intercept


def drops_a_location(times=1):
    """A 202 that does not say where the upload goes. The engine is spared."""
    count = itertools.count()

    def intercept(request):
        return request.command == "POST" and is_imgkits(request) and next(count) < times and request.reply(202)

    return intercept


def paged_tags(registry, size, link=True, more=()):
    """`more` are listed beside the registry's own."""

    def intercept(request):
        repository, kind, _ = parts(request)
        if kind != "tags":
            return False
        last = parse_qs(urlsplit(request.path).query).get("last", [""])[0]
        own = registry.ask("GET", f"{repository}/tags/list").json().get("tags") or []
        rest = sorted(tag for tag in (*own, *more) if tag > last)
        onward = f'</v2/{repository}/tags/list?n={size}&last={rest[size - 1]}>; rel="next"' if rest[size:] else ""
        return request.reply(
            200, json.dumps({"tags": rest[:size]}).encode(), {"Link": onward} if onward and link else {}
        )

    return intercept


class Log(list):
    """Each request, as its method and `parts`."""

    def __call__(self, request):
        self.append((request.command, *parts(request)))
