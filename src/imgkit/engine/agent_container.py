"""A container that runs the image's own command as `docker run` would, under the agent."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from docker.errors import APIError

from imgkit import agent
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.engine.mounts import empty_volume
from imgkit.engine.reaper import kept
from imgkit.engine.stream import Attached
from imgkit.util.errors import EngineError
from imgkit.util.files import says_full
from imgkit.util.tars import tar_of

_NANOSECONDS = 1e9


class UncheckableError(Exception):
    """The check cannot be made, which says nothing of the server."""


class Healthcheck(NamedTuple):
    argv: list[str]
    interval: float
    timeout: float
    start_period: float
    retries: int


class Declared(NamedTuple):
    """What the image says of itself. `ports` are those that it exposes for TCP."""

    ports: list[int]
    stop_signal: str
    healthcheck: Healthcheck | None


class Ended(NamedTuple):
    code: int
    out_of_memory: bool


class AgentContainer(Container):
    """It has no network, even on a platform that asks for the host's. Its own name resolves to `address`."""

    def __init__(
        self,
        engine: Engine,
        image: Image,
        command: Sequence[str],
        env: Mapping[str, str],
        address: str,
        settings: ContainerSettings,
    ) -> None:
        super().__init__(engine, image, (), replace(settings, network="none"))
        # The pods of a StatefulSet or an indexed Job take their rank from the end of their name.
        self._arch, hostname = image.arch, settings.hostname or f"{self._name}-0"
        own = {key: self._config[key] for key in ("Image", "User", "Labels", "HostConfig")}
        self._config = own | {
            "Entrypoint": [agent.PATH, "watch"],
            "Cmd": list(command),
            "Env": [f"{name}={value}" for name, value in env.items()],
            "Hostname": hostname,
            "WorkingDir": settings.workdir,
        }
        self._config["HostConfig"] |= {
            "NetworkMode": "none",
            "ExtraHosts": [f"{hostname}:{address}", *(f"{each}:198.51.100.1" for each in settings.hosts)],
            "Init": False,
            "LogConfig": {"Type": "none"},
        }
        # The engine copies nothing into a read-only root.
        self._agent_in = agent.FOLDER if settings.read_only else "/"
        self._config["HostConfig"]["Mounts"] += [empty_volume(agent.FOLDER)] * settings.read_only

    def __enter__(self) -> "AgentContainer":
        with contextlib.ExitStack() as stack:
            stack.enter_context(kept(self._engine.context, self._name))
            super().__enter__()
            stack.enter_context(self._stack)
            files = {agent.PATH.removeprefix(self._agent_in): agent.program(self._arch)}
            self._upload(self._agent_in, tar_of(files, 0o755))
            self._stack = stack.pop_all()
        return self

    def keep_input_open(self) -> None:
        """Before it is entered. Nothing is ever written there, so a command that reads it waits."""
        self._config["OpenStdin"] = True

    def remove(self) -> None:
        self._kill()  # Podman would first wait for it to stop
        super().remove()

    def add(self, files: Mapping[str, bytes]) -> None:
        """Anyone may read and run them. None takes the place of a folder."""
        try:
            self._upload("/", tar_of(files, 0o755, folders=False))
        except EngineError as error:
            if says_full(error.cause) or not error.cause.startswith("the engine cannot"):
                raise
            raise UncheckableError(f"files cannot be put in its container: {error.cause.partition(': ')[2]}") from None

    @contextlib.contextmanager
    def output(self) -> Iterator[Iterator[bytes]]:
        """All that it prints, until it ends. Enter this before the start."""
        with contextlib.ExitStack() as stack:
            with self._engine.asking("attach to a container"):
                path = f"/containers/{self._name}/attach?stream=1&stdout=1&stderr=1"
                wire = stack.enter_context(self._engine.upgraded(path, protocol="tcp"))
            yield (data for _, data in Attached(self._name, wire).frames)

    def tail(self, path: str, size: int) -> bytes:
        """The end of a file. Nothing for a link, since a log may be one to the container's own output."""
        end = b""
        with self.archive(path) as tar:
            file = tar.extractfile(member) if tar and (member := next(iter(tar))).isfile() else None
            while file and (block := file.read(size)):
                end = (end + block)[-size:]
        return end

    def declared(self) -> Declared:
        with self._engine.asking("inspect a container"):
            config = self._api.inspect_container(self._name)["Config"]
        ports = [int(found[1]) for name in config.get("ExposedPorts") or () if (found := re.match(r"(\d+)/tcp", name))]
        check = config.get("Healthcheck") or {}
        form, *words = check.get("Test") or ["NONE"]
        healthcheck = Healthcheck(
            [*(config.get("Shell") or ["/bin/sh", "-c"]), *words] if form == "CMD-SHELL" else words,
            (check.get("Interval") or 0) / _NANOSECONDS or 30,
            (check.get("Timeout") or 0) / _NANOSECONDS or 30,
            (check.get("StartPeriod") or 0) / _NANOSECONDS,
            check.get("Retries") or 3,
        )
        return Declared(sorted(ports), str(config.get("StopSignal") or "SIGTERM"), healthcheck if words else None)

    def ended(self) -> Ended | None:
        with self._engine.asking("inspect a container"):
            state = self._api.inspect_container(self._name)["State"]
        return None if state["Running"] else Ended(state["ExitCode"], bool(state.get("OOMKilled")))

    def signal(self, name: str) -> None:
        with self._engine.asking("signal a container"):
            try:
                self._api.kill(self._name, name)
            except APIError:
                if not self.ended():
                    raise
