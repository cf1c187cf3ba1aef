"""Builds through the docker command. Secrets need a BuildKit session, which the Engine API alone cannot give."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from imgkit.base.errors import EngineError
from imgkit.engine.client import Engine
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.events import BuildRequest, Built, Event, Failed, Finished, Printed, Started, instruction_of

_LINE = re.compile(r"#(\d+) (?:\d+\.\d+ (?P<output>.*)|(?P<status>.*))", re.DOTALL)
_ADVICE = "Builds with secrets or a site's CA bundle need the docker command with its buildx plugin."


def build(engine: Engine, request: BuildRequest) -> Iterator[Event]:
    with tempfile.TemporaryDirectory(prefix="imgkit-") as folder:
        work = Path(folder)
        (work / "context").mkdir()
        (work / "context" / "Dockerfile").write_bytes(request.dockerfile.text.encode())
        argv = ["docker", *(["--context", engine.context] if engine.context else []), "build", "--progress=plain"]
        argv += [f"--iidfile={work / 'id'}", *(["--no-cache"] if request.no_cache else [])]
        argv += [f"--platform=linux/{request.arch}"] if request.arch != engine.arch else []
        argv += [f"--network={request.network}"] if request.network else []
        # By name alone, so that a proxy's password is in no process's arguments.
        argv += [
            f"--build-arg={name}" if "proxy" in name.lower() else f"--build-arg={name}={value}"
            for name, value in request.arguments.items()
        ]
        for name, value in request.secrets.items():
            (work / f"secret-{name}").write_bytes(value)
            argv += [f"--secret=id={name},src={work}/secret-{name}"]
        env = {**os.environ, "DOCKER_BUILDKIT": "1", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        env |= {name: value for name, value in request.arguments.items() if "proxy" in name.lower()}
        env.pop("BUILDX_BUILDER", None)  # the image has to land in this engine
        try:
            child = subprocess.Popen(
                [*argv, str(work / "context")],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise EngineError(f"cannot run docker: {error.strerror}", advice=_ADVICE) from None
        reader = _Reader(request.dockerfile)
        with child, engine.stoppable(child.terminate):
            try:
                assert child.stdout
                yield from reader.read(iter(lambda: child.stdout.readline(1 << 16), b""))  # type: ignore[union-attr]
                child.wait()
            finally:
                child.terminate()
        if child.returncode == 0:
            yield Built((work / "id").read_text().strip())
        elif reader.has_begun:
            yield Failed(reader.failed, reader.fault or reader.said[-1])
        else:
            raise EngineError("docker build did not start: " + " ".join(reader.said), advice=_ADVICE)


class _Reader:
    """Reads `--progress=plain`."""

    def __init__(self, dockerfile: Dockerfile) -> None:
        self._dockerfile = dockerfile
        self._vertexes: dict[str, int | None] = {}
        self.failed: int | None = None
        self.fault = ""
        self.said = [""]

    @property
    def has_begun(self) -> bool:
        return bool(self._vertexes)

    def read(self, lines: Iterable[bytes]) -> Iterator[Event]:
        for data in lines:
            line = data.decode(errors="replace").rstrip("\n")
            if not (found := _LINE.fullmatch(line)):
                self.said = [*self.said[-3:], line[:300]] if line.strip() else self.said
                continue
            index, status = self._vertexes.get(found[1]), found["status"]
            if status is None:
                yield Printed(index, found["output"] + "\n")
            elif found[1] not in self._vertexes:
                index = self._vertexes[found[1]] = instruction_of(status, self._dockerfile)
                if index is not None:
                    yield Started(index)
            elif status.startswith("ERROR") and not self.fault:
                self.failed, self.fault = index, status
            elif index is not None and status.startswith(("DONE ", "CACHED")):
                yield Finished(index, status == "CACHED")
