"""Runs commands through `sh`, in an image that has no Python for the probe."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from imgkit.engine.container import Container, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.request import CANNOT_RUN, Answer, Command, Request
from imgkit.util import limits
from imgkit.verify import disk_space
from imgkit.verify.collect.pool import Answers, ContainerPool

# A shell that waits on its open input keeps the container alive.
_WAIT = ("sh",)
# What the engine's diff leaves out: a third process, and shared memory.
_NO_TRACE = 'set -- /proc/[0-9]*; [ $# = 2 ] || exit; cd /dev/shm; for f in * .[!.]*; do [ ! -e "$f" ] || exit; done'


def answers(lanes: ContainerPool, requests: list[Request[Any]], reason: str) -> Answers:
    """If the commands leave a trace, each runs again in its own container."""

    def answer(container: Container, shell: bool, request: Request[Any]) -> Answer[Any]:
        if not shell or not isinstance(request.question, Command):
            return Answer(error=f"{CANNOT_RUN}{reason}, and no sh")
        started = time.monotonic()
        return replace(_command(container, lanes.image, request, request.question), seconds=time.monotonic() - started)

    def apart(commands: list[Request[Any]]) -> Answers:
        found = {}
        for command in commands:
            with lanes.container(_WAIT) as container:
                found[id(command)] = answer(container, _start(container), command)
                disk_space.refuse_if_failed(container, [found[id(command)]])
        return found

    commands = [each for each in requests if not each.alone]
    with lanes.container(_WAIT) as container, ThreadPoolExecutor(4) as pool:
        shell = _start(container)
        try:
            given = pool.map(functools.partial(answer, container, shell), commands)
            found = dict(zip(map(id, commands), given, strict=True))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            container.remove()  # ends the commands that the pool would wait for
            raise
        if len(commands) > 1 and shell and not _is_clean(container):
            found = {}
        disk_space.refuse_if_failed(container, found.values())
    return found | lanes.share([each for each in requests if id(each) not in found], apart)


def _start(container: Container) -> bool:
    try:
        container.start()
    except NoSuchProgramError:
        return False
    return True


def _is_clean(container: Container) -> bool:
    return container.execute(["sh", "-c", _NO_TRACE], {}, 30, 1024).code == 0 and not container.may_have_changed()


def _command(container: Container, image: Image, request: Request[None], command: Command) -> Answer[None]:
    argv = [*(image.entrypoint if request.entrypoint else ()), *command.argv]
    ran = container.execute(argv, request.env, request.timeout, limits.CHECK_OUTPUT_BYTES)
    return Answer(
        error=ran.fault, exit=ran.code, stdout=ran.stdout, stderr=ran.stderr, gpu_events=container.gpu_events()
    )
