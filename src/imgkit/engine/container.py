"""A container that lives for one job, and is removed whatever happens."""

import contextlib
import hashlib
import io
import math
import os
import posixpath
import re
import signal
import socket
import tarfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from docker.errors import APIError, NotFound

from imgkit import simulator
from imgkit.engine.connection import Connection
from imgkit.engine.image import Image
from imgkit.engine.mounts import FilledVolume, HostFiles, empty_volume
from imgkit.engine.stream import STDERR, Attached, frames
from imgkit.util import limits
from imgkit.util.errors import CheckError
from imgkit.util.tars import ChunkReader, tar_of
from imgkit.vendors.hardware import CDI_GPUS, Attachment

LABEL = "imgkit.temporary"
# What a frame costs beside its data, so that a flood of short lines is bounded too.
_FRAME_BYTES = 128
_ENTRIES_LOOKED_AT = 50
_ADDED = 1
_VOLUMES = "/.imgkit-volumes"
_GPUS = {"count": -1, "capabilities": [["gpu"]]}
# Podman drops any other request without a word.
_CDI_GPUS = {"driver": "cdi", "device_ids": [CDI_GPUS]}
_NO_PROGRAM = re.compile(
    r"executable file .*not found|exec: .*(no such file|permission denied|is a directory)|not a directory", re.I
)

_NO_GPUS = re.compile(r"could not select device driver|unresolvable CDI devices|failed to discover GPU vendor")
_IMAGES_FAULT = re.compile(
    r"unable to find (user|group)|no matching entries in (passwd|group) file|[ug]ids and gids must be in range"
    r"|cannot mkdir: .* is not a directory|chdir to cwd .* failed|workdir .*(is not a directory|does not exist)",
    re.I,
)


class UnstartableError(CheckError):
    """No container of the image can start, because of its user or its working folder."""


class NoSuchProgramError(Exception):
    """The image lacks the program that the container was to start."""


class Security(NamedTuple):
    """A pod's further groups, the capabilities that it adds and drops, and whether a program may gain privileges."""

    groups: tuple[int, ...] = ()
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    escalates: bool = True


@dataclass(frozen=True)
class ContainerSettings:
    """`confined` is for looking at an image: no capability but that of reading any file, and little of anything.

    `memory` and `shared_memory` are in bytes. `host_mounts` are paths of the engine's host, and `mounts` of this one.
    With a pod's `security`, an `attachment` gives its devices, and none of its platform's rights or shared memory.
    In a trial, `hosts` resolve to an address that has no route.
    """

    network: str = "none"
    user: str | None = None
    attachment: Attachment | None = None
    confined: bool = False
    host_mounts: tuple[tuple[str, str], ...] = ()
    mounts: tuple[HostFiles, ...] = ()
    memory: int | None = None
    processes: int | None = None
    shared_memory: int | None = None
    read_only: bool = False
    tmpfs: tuple[str, ...] = ()
    gpu: simulator.SimulatedGpu | None = None
    volumes: tuple[FilledVolume, ...] = ()
    security: Security | None = None
    workdir: str = ""
    hostname: str = ""
    hosts: tuple[str, ...] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        """Each path at which something is mounted."""
        own = (*self.tmpfs, *(target for _, target in self.host_mounts))
        return (*own, *(each.target for each in self.mounts), *(each.target for each in self.volumes))


class Ran(NamedTuple):
    fault: str
    code: int | None
    stdout: str
    stderr: str


class FoundFile(NamedTuple):
    """What is no regular file has no hash and no bytes."""

    sha256: str | None
    start: bytes


class Container:
    def __init__(self, engine: Connection, image: Image, argv: Sequence[str], settings: ContainerSettings) -> None:
        self._engine, self._api, self._mounts = engine, engine.api, settings.mounts
        # The runtime would give a real tmpfs the mode of the folder that it covers, which the user may not write.
        self._image, self._volumes = image, (*settings.volumes, *(FilledVolume(path, {}) for path in settings.tmpfs))
        self._gpu_files = settings.gpu.files(image.arch) if settings.gpu else {}
        # Named here, so that it can be removed even if the answer to its creation never arrives.
        self._name = f"imgkit-{os.urandom(8).hex()}"
        self._stack = contextlib.ExitStack()
        self._platform = f"linux/{image.arch}" if image.identity.index else None
        self._config: dict[str, Any] = {
            "Image": image.id,
            "Entrypoint": list(argv[:1]),
            "Cmd": list(argv[1:]),
            "User": settings.user or "",
            "OpenStdin": True,
            "StopSignal": "SIGKILL",  # Podman stops a container gently before it removes it
            "Labels": {LABEL: owner()},
            "Healthcheck": {"Test": ["NONE"]},
            "HostConfig": _host_config(engine, settings),
        }

    def __enter__(self) -> "Container":
        with contextlib.ExitStack() as stack:
            if self._volumes:
                self._config["HostConfig"]["Mounts"] += self._filled(stack)
            stack.callback(self.remove)
            stack.enter_context(self._engine.stoppable(self.remove))
            with self._asking("create a container"), _uninterrupted():
                remove_orphans(self._api)
                self._create()
            for mount in (each for each in self._mounts if not each.can_bind(self._engine)):
                self._upload(mount.unpacked_in, mount.tar())
            if self._gpu_files:
                self._upload(simulator.FOLDER, tar_of(self._gpu_files, 0o777))  # any user appends to the events
            self._stack = stack.pop_all()
        return self

    def _filled(self, stack: contextlib.ExitStack) -> list[dict[str, Any]]:
        """The engine copies nothing into a read-only mount, and mounts no single file of a volume.

        So a container that never starts holds the files in a volume, and they are bound from the engine's host.
        """
        holder = Container(self._engine, self._image, ["true"], ContainerSettings())
        holder._config["HostConfig"]["Mounts"].append(empty_volume(_VOLUMES))
        stack.enter_context(holder)
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
            for number, volume in enumerate(self._volumes):
                volume.add_to(tar, str(number))
        holder._upload(_VOLUMES, data.getvalue())
        with self._asking("inspect a container"):
            mounts = self._api.inspect_container(holder._name)["Mounts"]
        top = next(each["Source"] for each in mounts if each["Destination"] == _VOLUMES)
        return [
            {"Type": "bind", "Source": f"{top}/{number}", "Target": each.target, "ReadOnly": each.read_only}
            for number, each in enumerate(self._volumes)
        ]

    def _create(self) -> None:
        self._api.create_container_from_config(self._config, self._name, self._platform)

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def remove(self) -> None:
        with contextlib.suppress(OSError), _uninterrupted():
            self._api.remove_container(self._name, v=True, force=True)

    def gpu_events(self) -> str:
        found = self.read(simulator.EVENTS, limits.MIB, hashed=False) if self._gpu_files else None
        return found.start.decode(errors="replace") if found else ""

    def put(self, files: Mapping[str, bytes], mode: int = 0o644) -> None:
        with self._asking("copy the probe into a container"):
            self._api.put_archive(self._name, "/", tar_of(files, mode))

    def _upload(self, folder: str, tar: bytes | Iterator[bytes]) -> None:
        """No file takes the place of a folder."""
        query = {"path": folder, "noOverwriteDirNonDir": "true"}
        with self._asking("copy files into a container"):
            list(self._engine.chunks("PUT", f"/containers/{self._name}/archive", params=query, data=tar))

    def start(self) -> None:
        with self._asking("start a container"):
            self._api.start(self._name)

    @contextlib.contextmanager
    def _asking(self, action: str) -> Iterator[None]:
        """Tells the image's faults from the engine's."""
        with self._engine.asking(action):
            try:
                yield
            except APIError as error:
                if found := _IMAGES_FAULT.search(said := str(error.explanation)):
                    advice = "Create that user or folder in a step, or correct `user` or `workdir`."
                    raise UnstartableError(f"the image cannot start: {said[found.start() :]}", advice=advice) from None
                if _NO_GPUS.search(said):
                    advice = "Install the NVIDIA container toolkit there. Podman also needs its CDI specification."
                    raise CheckError(f"the engine cannot attach the GPUs: {said}", advice=advice) from None
                if action.startswith("start") and _NO_PROGRAM.search(said):
                    raise NoSuchProgramError(error.explanation) from None
                raise

    def finish(self, timeout: float, greeting: tuple[bytes, float] = (b"", math.inf)) -> tuple[int, str, str]:
        """Its exit code and both outputs. It is killed past `timeout`, or if it prints without end.

        `greeting` is what it must print first, and within how many seconds.
        """
        word, patience = greeting
        watchdogs = [threading.Timer(min(each, threading.TIMEOUT_MAX), self._kill) for each in (patience, timeout)]
        for each in watchdogs:
            each.daemon = True
            each.start()
        data, size = [], 0
        try:
            with self._engine.asking("run a container"):
                path = f"/containers/{self._name}/logs?stdout=1&stderr=1&follow=1"
                for frame in frames(self._engine.chunks("GET", path)):
                    if word in frame[1]:
                        watchdogs[0].cancel()
                    data.append(frame)
                    if (size := size + len(frame[1]) + _FRAME_BYTES) > limits.PROBE_OUTPUT_BYTES:
                        self._kill()
                        break
                code = self._api.wait(self._name, timeout=None)["StatusCode"]
        finally:
            for each in watchdogs:
                each.cancel()
        return (code, *_outputs(data))

    def _kill(self) -> None:
        with contextlib.suppress(OSError):
            self._api.kill(self._name)

    @contextlib.contextmanager
    def attach(
        self, argv: Sequence[str], env: Mapping[str, str], timeout: float, fed: bool = True
    ) -> Iterator[Attached]:
        """A command, while it runs. Its output ends at the time limit; what still runs then ends with the container."""
        with self._engine.asking("run a command"):
            made = self._api.exec_create(self._name, list(argv), stdin=fed, environment=dict(env))["Id"]
            with self._engine.upgraded(f"/exec/{made}/start", protocol="tcp", body={"Tty": False}) as wire:
                attached = Attached(made, wire)
                watchdog = threading.Timer(min(timeout, threading.TIMEOUT_MAX), attached.give_up)
                watchdog.daemon = True
                watchdog.start()
                try:
                    yield attached
                finally:
                    watchdog.cancel()

    def execute(self, argv: Sequence[str], env: Mapping[str, str], timeout: float, limit: int) -> Ran:
        received, size = [], 0
        with self.attach(argv, env, timeout, fed=False) as attached:
            for stream, data in attached.frames:
                received.append((stream, data))
                if (size := size + len(data)) > limit:
                    return Ran(f"printed more than {limit:,} bytes", None, *_outputs(received))
            while (code := self._api.exec_inspect(attached.id)["ExitCode"]) is None and not attached.late.wait(0.02):
                pass  # a command may close its output before it ends
            fault = f"timed out after {timeout:g} s" if attached.late.is_set() else ""
        return Ran(fault, code, *_outputs(received))

    def export(self) -> Iterator[bytes]:
        """All its files, as a tar stream."""
        with self._engine.asking("export a container's files"):
            yield from self._engine.chunks("GET", f"/containers/{self._name}/export")

    def export_folder(self, path: str) -> Iterator[bytes]:
        """What is in a folder, which may be a mount, as a tar stream."""
        with self._engine.asking(f"read {path}"):
            yield from self._engine.chunks("GET", f"/containers/{self._name}/archive", params={"path": f"{path}/."})

    def may_have_changed(self) -> bool:
        """Whether its files differ from the image's. The engine does not look into volumes."""
        with self._engine.asking("compare a container with its image"):
            return bool(self._api.inspect_container(self._name)["Mounts"] or self._api.diff(self._name))

    def has_files(self, folder: str) -> bool:
        """Hidden ones, such as .gitkeep, do not count."""
        with self.archive(folder) as tar:
            members = (each for each, _ in zip(tar or (), range(_ENTRIES_LOOKED_AT), strict=False))
            return any(not each.isdir() and "/." not in each.name for each in members)

    def changes(self) -> dict[str, bool]:
        """The paths that differ from the image's, each with whether it is new."""
        with self._engine.asking("compare a container with its image"):
            return {each["Path"]: each["Kind"] == _ADDED for each in self._api.diff(self._name) or ()}

    def read(self, path: str, keep: int, hashed: bool = True) -> FoundFile | None:
        """What is at `path`, through any links, with its first `keep` bytes. Needs nothing of the image."""
        for _ in range(40):
            with self.archive(path) as tar:
                if not tar:
                    return None
                member = next(iter(tar))
                if not member.issym():
                    return _describe(tar, member, keep, hashed)
            path = posixpath.join(posixpath.dirname(path), member.linkname)
        return None

    @contextlib.contextmanager
    def archive(self, path: str) -> Iterator[tarfile.TarFile | None]:
        """What is at `path` and below it, as a stream. None where nothing is."""
        with self._engine.asking(f"read {path}"), contextlib.ExitStack() as stack:
            try:
                chunks = self._engine.chunks("GET", f"/containers/{self._name}/archive", params={"path": path})
                stack.enter_context(contextlib.closing(chunks))
                tar = stack.enter_context(tarfile.open(fileobj=ChunkReader(chunks), mode="r|"))
            except APIError as error:
                if not isinstance(error, NotFound) and "not a directory" not in str(error.explanation):
                    raise
                tar = None
            yield tar


def remove_orphans(api: Any) -> None:
    """Those of a run on this host that was killed, or that lost its engine."""
    for each in api.containers(all=True, filters={"label": LABEL, "status": ["created", "exited"]}):
        if is_orphan(each["Labels"][LABEL]):
            with contextlib.suppress(APIError):
                api.remove_container(each["Id"], v=True)


def owner() -> str:
    """For the label or the note of something that this process is to remove again."""
    return f"{socket.gethostname()}:{os.getpid()}"


def is_orphan(label: str) -> bool:
    """Whether that owner was a process of this host, and is gone."""
    host, _, pid = label.rpartition(":")
    return host == socket.gethostname() and not is_running(int(pid))


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _describe(tar: tarfile.TarFile, member: tarfile.TarInfo, keep: int, hashed: bool) -> FoundFile:
    file = tar.extractfile(member) if member.isfile() else None
    if not file:
        return FoundFile(None, b"")
    start = file.read(keep)
    hasher = hashlib.sha256(start)
    while hashed and (block := file.read(1 << 20)):
        hasher.update(block)
    return FoundFile(hasher.hexdigest() if hashed else None, start)


def _outputs(received: Sequence[tuple[int, bytes]]) -> tuple[str, str]:
    stdout = b"".join(data for stream, data in received if stream != STDERR)
    stderr = b"".join(data for stream, data in received if stream == STDERR)
    return stdout.decode(errors="replace"), stderr.decode(errors="replace")


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits for this request, or the engine would finish it after we have gone."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda number, _: arrived.append(number)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def _host_config(engine: Connection, settings: ContainerSettings) -> Any:
    mounts = [(source, target, True) for source, target in settings.host_mounts]
    # What prints without end must fill neither the engine's disk nor this host's memory.
    log = {"type": "json-file", "config": {"max-size": f"{limits.PROBE_OUTPUT_BYTES // limits.MIB}m"}}
    options: dict[str, Any] = {"network_mode": settings.network, "log_config": log}
    options |= {"shm_size": settings.shared_memory, "read_only": settings.read_only}
    memory, processes = settings.memory, settings.processes
    if settings.confined:
        options |= {"cap_drop": ["ALL"], "cap_add": ["DAC_OVERRIDE"], "security_opt": ["no-new-privileges"]}
        memory, processes = limits.PROBE_MEMORY_BYTES, limits.PROBE_PROCESSES
    options |= {"mem_limit": memory, "memswap_limit": memory, "pids_limit": processes}
    if settings.gpu:
        options |= {"devices": [f"/dev/null:{path}:rw" for path in settings.gpu.devices]}
    if attached := settings.attachment:
        run = attached.settings
        mounts += [(path, path, path not in run.writable) for path in attached.mounts]
        options |= {
            "devices": [f"{path}:{path}:rwm" for path in attached.devices],
            "group_add": list(attached.groups),
            "cap_add": list(run.capabilities),
            "security_opt": list(run.security),
            "ulimits": [{"name": name, "soft": int(size), "hard": int(size)} for name, size in run.ulimits.items()],
            "device_requests": [_CDI_GPUS if engine.is_podman else _GPUS] if run.gpus else None,
            "privileged": run.privileged,
            "ipc_mode": run.ipc,
            "shm_size": run.shm_size,
            "network_mode": run.network or settings.network,
        }
    if security := settings.security:
        options |= {
            "group_add": [*options.get("group_add", ()), *map(str, security.groups)],
            "cap_add": list(security.added),
            "cap_drop": list(security.dropped),
            "security_opt": [] if security.escalates else ["no-new-privileges"],
            "privileged": False,
            "ipc_mode": "private",
            "shm_size": settings.shared_memory,
        }
    listed = [
        {"Type": "bind", "Source": source, "Target": target, "ReadOnly": locked} for source, target, locked in mounts
    ]
    listed += filter(None, (each.mount(engine) for each in settings.mounts))
    listed += [empty_volume(simulator.FOLDER)] * bool(settings.gpu)
    return engine.api.create_host_config(mounts=listed, **options)
