"""Finds a platform's devices and mounts on the engine's host, which need not be this one."""

import contextlib
import re
import socket

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.util.errors import EngineError, UsageError
from imgkit.vendors import Platform, hardware

_HOST = "/.imgkit-host"
# Each argument is a pattern. IFS is empty, so that it expands and is not split.
_LIST = """IFS=; for pattern; do for path in $pattern $pattern/*; do
    if [ -c "$path" ]; then echo "$(stat -Lc %g "$path") $path"; elif [ -e "$path" ]; then echo "0 $path"; fi
done; done"""
_ABSENT = re.compile(r"does not exist|no such file", re.IGNORECASE)


def survey(engine: Engine, image: Image, platform: Platform) -> hardware.Attachment:
    wanted = hardware.wanted_paths(platform.run)
    devices = [path for path in wanted if path.startswith("/dev/")]
    present = _devices(engine, image, devices) if devices else {}
    present |= {path: 0 for path in wanted if path not in devices and _exists(engine, image, path)}
    return hardware.attach(platform.run, present)


def gpu_drivers(engine: Engine, image: Image | None) -> str:
    """What the host's kernel says of its GPUs. Another machine is asked through a container of `image`."""
    facts = engine.info()
    if "microsoft" in facts["KernelVersion"].lower():  # WSL gets its GPUs from Windows
        return hardware.HIDDEN
    if facts["Name"] == socket.gethostname():
        return hardware.driver_files_here()
    if image:
        argv = ["sh", "-c", f"LC_ALL=C cat {' '.join(hardware.driver_files())} 2>&1"]
        settings = ContainerSettings(user="0", confined=True)
        with contextlib.suppress(NoSuchProgramError), Container(engine, image, argv, settings) as container:
            container.start()
            code, said, _ = container.finish(60)
            if code in (0, 1):  # cat gives 1 for the files of a vendor that the host lacks
                return said
    raise UsageError(
        f"{facts['Name']} is another machine, and its engine needs the image, with sh and cat, to look for its GPUs",
        advice="Give --pull, or describe the host with --gpu and --driver.",
    )


def _devices(engine: Engine, image: Image, patterns: list[str]) -> dict[str, int]:
    argv = ["sh", "-c", _LIST, "sh", *(_HOST + pattern for pattern in patterns)]
    settings = ContainerSettings(user="0", confined=True, host_mounts=(("/dev", _HOST + "/dev"),))
    with Container(engine, image, argv, settings) as container:
        try:
            container.start()
        except NoSuchProgramError:
            raise EngineError("the image has no sh, which is needed to look for the host's devices") from None
        listed = re.findall(rf"^(\d*) {re.escape(_HOST)}(.+)$", container.finish(60)[1], re.MULTILINE)
    return {path: int(group or 0) for group, path in listed}


class _PodmanContainer(Container):
    """Podman's Docker API would make a folder on the host for a mount that is not there. Its own API refuses."""

    def _create(self) -> None:
        mounts = [
            {"type": "bind", "source": each["Source"], "destination": each["Target"]}
            for each in self._config["HostConfig"]["Mounts"]
        ]
        spec = {"name": self._name, "image": self._config["Image"], "command": ["sh"], "mounts": mounts}
        self._api._raise_for_status(self._api.post(f"{self._api.base_url}/v4.0.0/libpod/containers/create", json=spec))


def _exists(engine: Engine, image: Image, path: str) -> bool:
    """The engine refuses to create a container that mounts what is not there. This one is never started."""
    kind = _PodmanContainer if engine.is_podman else Container
    try:
        with kind(engine, image, ["sh"], ContainerSettings(host_mounts=((path, _HOST),))):
            return True
    except EngineError as error:
        if _ABSENT.search(error.cause) and not error.advice:
            return False
        raise
