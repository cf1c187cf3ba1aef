"""Builds on one of buildx's builders, such as a remote or a Kubernetes one, and brings the image into the engine."""

import base64
import contextlib
import csv
import io
import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from imgkit.engine import context_tar
from imgkit.engine.buildkit.progress import Trace, Vertex
from imgkit.engine.client import Engine
from imgkit.engine.events import BuildRequest, Built, Event, Failed
from imgkit.engine.image import Image
from imgkit.registry.reference import Reference
from imgkit.util.errors import UsageError
from imgkit.util.files import unnamed

_BUILDX = ("docker", "buildx")


def refuse_unknown(name: str) -> None:
    try:
        asked = subprocess.run([*_BUILDX, "inspect", f"--builder={name}"], capture_output=True, text=True)
        said = asked.stderr.strip().partition("\n")[0].removeprefix("ERROR: ") if asked.returncode else ""
    except OSError as error:
        said = f"cannot run docker: {error.strerror}"
    if said:
        raise UsageError(
            f"no builder is named '{name}': {said}",
            advice="Choose from: auto, buildkit, classic, and what `docker buildx ls` shows.",
        )


def build(engine: Engine, name: str, request: BuildRequest) -> Iterator[Event]:
    trace, said = Trace(request.dockerfile, named_bases=True), []
    with contextlib.ExitStack() as files, ThreadPoolExecutor(2) as pool:
        argv = [*_BUILDX, "build", f"--builder={name}", *_flags(name, request, files), "-"]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe) as child, engine.stoppable(child.terminate):
            assert child.stdin and child.stdout and child.stderr
            try:
                sent = pool.submit(_send, context_tar.tar(request.dockerfile.text.encode(), request.files), child.stdin)
                loaded = pool.submit(_load, engine, child.stdout)
                for line in child.stderr:
                    if line.startswith(b"{"):
                        yield from trace.follow(*_status(json.loads(line)))
                    else:
                        said.append(line.decode(errors="replace").strip())
                child.wait()
            finally:
                child.terminate()
            sent.result()
            # An engine that stops reading makes buildx fail too, and is the cause.
            if child.returncode and not (loaded.exception() and "broken pipe" in " ".join(said)):
                errors = [line.removeprefix("ERROR: ") for line in said if line.startswith("ERROR: ")]
                yield Failed(trace.failed, errors[-1] if errors else " ".join(said) or "buildx was stopped")
            else:
                yield Built(next(iter(loaded.result()), ""))


def _flags(name: str, request: BuildRequest, files: contextlib.ExitStack) -> Iterator[str]:
    yield from ("--progress=rawjson", "--provenance=false", "--sbom=false", f"--file={context_tar.DOCKERFILE}")
    yield f"--platform=linux/{request.arch}"
    yield "--output=type=docker,dest=-" if request.keeps_image else "--output=type=cacheonly"
    yield from (f"--build-arg={argument}={value}" for argument, value in request.arguments.items())
    for base, image in request.bases.items():
        yield f"--build-context={base}=docker-image://{_in_a_registry(base, image, name)}"
    for secret, value in request.secrets.items():
        # `docker` passes no open file on to its plugin.
        path = f"/proc/{os.getpid()}/fd/{files.enter_context(unnamed(value)).fileno()}"
        yield f"--secret={_csv({'id': secret, 'src': path})}"
    if request.no_cache:
        yield "--no-cache"
    if request.network:
        yield f"--network={request.network}"
    if request.network == "host":
        yield "--allow=network.host"
    if request.cache:
        yield from (f"--cache-from=type=registry,ref={place}" for place in request.cache.reads)
        yield f"--cache-to={_csv(dict(request.cache.writes))}"


def _csv(fields: dict[str, str]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="").writerow(f"{key}={value}" for key, value in fields.items())
    return text.getvalue()


def _in_a_registry(base: str, image: Image, builder: str) -> Reference:
    """By digest, so that it is the engine's very image. By its own name, a local one would be asked of Docker Hub."""
    reference = Reference.parse(base)
    if digest := reference.digest or (not reference.is_own and image.digest_in(reference)):
        return reference.at(digest)
    for known in map(Reference.parse, image.digests):
        if not known.is_own:
            return known
    raise UsageError(
        f"the builder '{builder}' cannot get the base {base}, which only the engine has",
        advice="Push that image to a registry that the builder reaches, and name it there with --base.",
    )


def _send(chunks: Iterable[bytes], pipe: IO[bytes]) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.writelines(chunks)


def _load(engine: Engine, pipe: IO[bytes]) -> list[str]:
    """The engine is asked only once the image comes, which may be hours from now."""
    with pipe:
        if not (first := pipe.read(1)):
            return []
        return engine.load(chunk for part in ([first], iter(lambda: pipe.read(1 << 20), b"")) for chunk in part)


def _status(fields: dict[str, Any]) -> tuple[list[Vertex], list[tuple[str, bytes]]]:
    logs = [(each["vertex"], base64.b64decode(each.get("data", ""))) for each in fields.get("logs") or ()]
    vertexes = [
        Vertex(
            each["digest"],
            each.get("name", ""),
            "started" in each,
            "completed" in each,
            "cached" in each,
            each.get("error", ""),
        )
        for each in fields.get("vertexes") or ()
    ]
    return vertexes, logs
