"""Local aliases for a build's bases, so that BuildKit asks no registry about them.

With the containerd store, BuildKit asks a base's registry once in every build, even when it is told to prefer the
engine's image, and then ignores the answer. Offline that is a long wait, and online it tells Docker Hub a private name.
"""

import contextlib
import hashlib
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping

from docker.errors import APIError

from imgkit.engine.connection import Connection
from imgkit.engine.container import is_running
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.events import BuildRequest

# Nothing can listen on port 0, and no proxy is asked for loopback.
REPOSITORY = "127.0.0.1:0/imgkit-base"
_ORPHANED_AFTER = 24 * 3600
_FLAGS = re.compile(r"\w+(?: --\S+)* (\S+)")
_NAMING = {"FROM": r"\S+$", "COPY": r"(?<=from=)\S+", "RUN": r"(?<=from=)[^\s,\"]+"}


@contextlib.contextmanager
def dockerfile(engine: Connection, request: BuildRequest) -> Iterator[str]:
    """The Dockerfile's text, with each base under a tag that lasts for this build."""
    bases = {name: image for name, image in request.bases.items() if image.identity.manifest}
    tags = {name: f"{int(time.time())}-{os.urandom(4).hex()}_{_host()}_{os.getpid()}" for name in bases}
    try:
        for name, image in bases.items():
            engine.api.tag(image.id, REPOSITORY, tags[name])
        yield _renamed(request.dockerfile, {name: f"{REPOSITORY}:{tag}" for name, tag in tags.items()})
    finally:
        with contextlib.suppress(OSError):  # the engine is lost
            for tag in (*tags.values(), *(_orphans(engine) if tags else ())):
                with contextlib.suppress(APIError):
                    engine.api.remove_image(f"{REPOSITORY}:{tag}", noprune=True)


def _renamed(dockerfile: Dockerfile, names: Mapping[str, str]) -> str:
    """The rendering puts every image's name on its instruction's first line, before or right after the last flag."""
    lines = dockerfile.text.split("\n")
    for each in dockerfile.instructions:
        if each.keyword in _NAMING and (found := _FLAGS.match(line := lines[each.line - 1])):
            end = found.end() if each.keyword == "FROM" else found.start(1)
            part = re.sub(_NAMING[each.keyword], lambda name: names.get(name[0], name[0]), line[:end])
            lines[each.line - 1] = part + line[end:]
    return "\n".join(lines)


def _orphans(engine: Connection) -> list[str]:
    """Those of a run that was killed: here, or long ago. A build needs its own only while it starts."""
    names = [name for image in engine.api.images(REPOSITORY) for name in image["RepoTags"] or ()]
    found = (re.fullmatch(rf"{re.escape(REPOSITORY)}:((\d+)-\w+?(?:_{_host()}_(\d+))?)", name) for name in names)
    old = time.time() - _ORPHANED_AFTER
    return [tag[1] for tag in found if tag and (int(tag[2]) < old or (tag[3] and not is_running(int(tag[3]))))]


def _host() -> str:
    """This one, and the processes that can be seen from here, in a form that fits into a tag."""
    seen = os.stat("/proc/self/ns/pid").st_ino if os.path.exists("/proc/self/ns/pid") else 0
    return hashlib.sha256(f"{socket.gethostname()}:{seen}".encode()).hexdigest()[:12]
