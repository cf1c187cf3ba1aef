"""Answers what can be answered in an image without Python: commands through `sh`, and the rest from its layers."""

import functools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from imgkit.base import limits
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import CANNOT_RUN, Answer, Command, Request
from imgkit.guest.probe.read import file as file_facts
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.verify import room
from imgkit.verify.lanes import Answers, Lanes

# A shell that waits on its open input keeps the container alive.
_WAIT = ("sh",)
# What the engine's diff leaves out: a third process, and shared memory.
_NO_TRACE = 'set -- /proc/[0-9]*; [ $# = 2 ] || exit; cd /dev/shm; for f in * .[!.]*; do [ ! -e "$f" ] || exit; done'


def gather(lanes: Lanes, requests: list[Request[Any]], pythons: Sequence[str], reason: str) -> Answers:
    image = replace(lanes.image, user=lanes.settings.user or lanes.image.user)
    commands = [each for each in requests if isinstance(each.question, Command)]
    reads = [each for each in requests if not isinstance(each.question, Command)]
    found = _run(lanes, image, commands, reason) if commands else {}
    # An entrypoint may set where libraries and packages are looked for.
    for each in (each for each in reads if each.entrypoint and image.entrypoint):
        if getattr(each.question, "gatherer", None) is not file_facts.gather:
            found[id(each)] = Answer(error=CANNOT_RUN + reason)
    if reads := [each for each in reads if id(each) not in found]:
        from imgkit.engine.containerd import AbsentLayerError
        from imgkit.layers.opening import as_one_layer, in_engine
        from imgkit.verify.outside import FromLayers

        try:
            answers = FromLayers(in_engine(lanes.engine, image), pythons, reason).answers(reads)
        except AbsentLayerError:
            answers = FromLayers(as_one_layer(lanes.engine, image), pythons, reason).answers(reads)
        found |= zip(map(id, reads), answers, strict=True)
    return found


def _run(lanes: Lanes, image: Image, requests: list[Request[Any]], reason: str) -> Answers:
    """If the commands leave a trace, each runs again in its own container."""

    def answer(container: Container, shell: bool, request: Request[Any]) -> Answer[Any]:
        if not shell or not isinstance(request.question, Command):
            return Answer(error=f"{CANNOT_RUN}{reason}, and no sh")
        started = time.monotonic()
        return replace(_command(container, image, request, request.question), seconds=time.monotonic() - started)

    def apart(commands: list[Request[Any]]) -> Answers:
        found = {}
        for command in commands:
            with lanes.container(_WAIT) as container:
                found[id(command)] = answer(container, _start(container), command)
                room.refuse_if_failed(container, [found[id(command)]])
        return found

    commands = [each for each in requests if not each.alone]
    with lanes.container(_WAIT) as container, ThreadPoolExecutor(4) as pool:
        shell = _start(container)
        try:
            answers = pool.map(functools.partial(answer, container, shell), commands)
            found = dict(zip(map(id, commands), answers, strict=True))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            container.remove()  # ends the commands that the pool would wait for
            raise
        if len(commands) > 1 and shell and not _is_clean(container):
            found = {}
        room.refuse_if_failed(container, found.values())
    return found | lanes.share([each for each in requests if id(each) not in found], apart)


def _start(container: Container) -> bool:
    try:
        container.start()
    except NoSuchProgramError:
        return False
    return True


def _is_clean(container: Container) -> bool:
    return container.execute(["sh", "-c", _NO_TRACE], {}, 30, 1024).code == 0 and not container.may_have_changed()


def fill_in(engine: Engine, image: Image, request: Request[Any], answer: Answer[Any]) -> Answer[Any]:
    """Hash, through the engine, the manifest's files that the image's user may not read."""
    if answer.error or isinstance(request.question, Command) or request.question.gatherer is not manifest_facts.gather:
        return answer
    facts: manifest_facts.ManifestFacts = answer.facts
    if unreadable := [file for file in facts["files"].values() if file.get("unreadable")]:
        with Container(engine, image, _WAIT, ContainerSettings()) as container:
            for file in unreadable:
                found = container.read(file["path"] or "", 0)
                file["sha256"] = found.sha256 if found else None
    return answer


def _command(container: Container, image: Image, request: Request[None], command: Command) -> Answer[None]:
    argv = [*(image.entrypoint if request.entrypoint else ()), *command.argv]
    ran = container.execute(argv, request.env, request.timeout, limits.CHECK_OUTPUT_BYTES)
    return Answer(error=ran.fault, exit=ran.code, stdout=ran.stdout, stderr=ran.stderr)
