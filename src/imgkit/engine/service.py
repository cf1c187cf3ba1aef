"""A container that is started as `docker run` would start it."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from docker.errors import APIError

from imgkit.engine.attached import frames
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.engine.keeper import kept
from imgkit.oci.tars import tar_of

_NANOSECONDS = 1e9
_LOG_BYTES = 64 * 1024
_NO_COMMAND = re.compile(r"no command (specified|or entrypoint)", re.I)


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


class ServiceContainer(Container):
    """It has no network, even on a platform that asks for the host's. Its own name resolves to `address`."""

    def __init__(
        self,
        engine: Engine,
        image: Image,
        args: Sequence[str],
        env: Mapping[str, str],
        address: str,
        settings: ContainerSettings,
    ) -> None:
        super().__init__(engine, image, (), replace(settings, network="none"))
        own = {key: self._config[key] for key in ("Image", "User", "Labels", "HostConfig")}
        self._config = own | {
            "Cmd": list(args) or None,
            "Env": [f"{name}={value}" for name, value in env.items()],
            "Hostname": self._name,
        }
        self._config["HostConfig"] |= {
            "NetworkMode": "none",
            "ExtraHosts": [f"{self._name}:{address}"],
            "Init": False,
            # A server that prints without end must not fill the engine's disk.
            "LogConfig": {"Type": "json-file", "Config": {"max-size": "4m", "max-file": "2"}},
        }

    def __enter__(self) -> "ServiceContainer":
        with contextlib.ExitStack() as stack:
            stack.enter_context(kept(self._engine.context, self._name))
            super().__enter__()
            stack.enter_context(self._stack)
            self._stack = stack.pop_all()
        return self

    def _create(self) -> None:
        try:
            super()._create()
        except APIError as error:
            if _NO_COMMAND.search(str(error.explanation)):
                raise NoSuchProgramError("the image has no entrypoint and no command") from None
            raise

    def remove(self) -> None:
        self._kill()  # Podman would first wait for it to stop
        super().remove()

    def add(self, files: Mapping[str, bytes]) -> None:
        """Anyone may read and run them. None takes the place of a folder."""
        query, data = {"path": "/", "noOverwriteDirNonDir": "true"}, tar_of(files, 0o755, folders=False)
        with self._engine.asking("copy files into a container"):
            try:
                list(self._engine.chunks("PUT", f"/containers/{self._name}/archive", params=query, data=data))
            except APIError as error:
                raise UncheckableError(f"files cannot be put in its container: {error.explanation}") from None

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

    def log(self) -> str:
        """The end of both outputs, in the order of their lines. It is killed first, or the log might have no end."""
        self._kill()
        end = b""
        with self._engine.asking("read a container's log"):
            for _, data in frames(
                self._engine.chunks("GET", f"/containers/{self._name}/logs?stdout=1&stderr=1&tail=200")
            ):
                end = (end + data)[-_LOG_BYTES:]
        return end.decode(errors="replace")
