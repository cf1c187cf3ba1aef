"""Answers what can be answered in an image without Python: commands through `sh`, files through the engine."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from imgkit.base import limits
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Command, Request
from imgkit.guest import manifest
from imgkit.guest.probe import owners
from imgkit.guest.probe.read import file as file_facts
from imgkit.guest.probe.read.stack import OS_RELEASE, Installed
from imgkit.guest.probe.run import manifest as manifest_facts
from imgkit.guest.probe.run.collective import gather_stack
from imgkit.verify.lanes import Answers, Lanes

CANNOT_RUN = "cannot run: "
_TEXT_BYTES = 16 * limits.MIB
# A shell that waits on its open input keeps the container alive.
_WAIT = ("sh",)
# What the engine's diff leaves out: a third process, and shared memory.
_NO_TRACE = 'set -- /proc/[0-9]*; [ $# = 2 ] || exit; cd /dev/shm; for f in * .[!.]*; do [ ! -e "$f" ] || exit; done'


def gather(lanes: Lanes, requests: list[Request[Any]], reason: str) -> Answers:
    """Files are read before any command runs. If the commands leave a trace, each runs again in its own container."""
    image = replace(lanes.image, user=lanes.settings.user or lanes.image.user)

    def answer(container: Container, shell: bool, request: Request[Any]) -> Answer[Any]:
        started = time.monotonic()
        lack: Answer[Any] = Answer(error=CANNOT_RUN + reason + ("" if shell else ", and no sh"))
        found = _answer(container, image, shell, request, reason) or lack
        return replace(found, seconds=time.monotonic() - started)

    def apart(commands: list[Request[Any]]) -> Answers:
        found = {}
        for command in commands:
            with lanes.container(_WAIT) as container:
                found[id(command)] = answer(container, _start(container), command)
        return found

    reads = [each for each in requests if not isinstance(each.question, Command)]
    commands = [each for each in requests if isinstance(each.question, Command) and not each.alone]
    with lanes.container(_WAIT) as container, ThreadPoolExecutor(4) as pool:
        shell = _start(container)
        serve = functools.partial(answer, container, shell)
        try:
            found = dict(zip(map(id, reads), pool.map(serve, reads), strict=True))
            ran = dict(zip(map(id, commands), pool.map(serve, commands), strict=True))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            container.remove()  # ends the commands that the pool would wait for
            raise
        if len(commands) < 2 or not shell or _is_clean(container):
            found |= ran
    return found | lanes.share([each for each in requests if id(each) not in found], apart)


def _start(container: Container) -> bool:
    try:
        container.start()
    except NoSuchProgramError:
        return False
    return True


def _is_clean(container: Container) -> bool:
    return container.execute(["sh", "-c", _NO_TRACE], {}, None, 30, 1024).code == 0 and not container.may_have_changed()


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


def _answer(container: Container, image: Image, shell: bool, request: Request[Any], reason: str) -> Answer[Any] | None:
    question = request.question
    if isinstance(question, Command):
        return _command(container, image, request, question) if shell else None
    if question.gatherer is file_facts.gather and not question.args[0].startswith("package:"):
        return Answer(_file(container, image, shell, *question.args))
    if question.gatherer is gather_stack:
        system_packages = owners.dpkg_versions(_text(container, owners.DPKG_STATUS))
        return Answer(Installed(_text(container, OS_RELEASE), "", {}, system_packages, None, {}, {}))
    return _manifest(container, reason) if question.gatherer is manifest_facts.gather else None


def _command(container: Container, image: Image, request: Request[None], command: Command) -> Answer[None]:
    argv = [*(image.entrypoint if request.entrypoint else ()), *command.argv]
    ran = container.execute(argv, request.env, None, request.timeout, limits.CHECK_OUTPUT_BYTES)
    return Answer(error=ran.fault, exit=ran.code, stdout=ran.stdout, stderr=ran.stderr)


def _file(
    container: Container, image: Image, shell: bool, path: str, hashed: bool, text_limit: int
) -> file_facts.FileFacts:
    found = container.read(path, text_limit, hashed)
    if not found:
        return file_facts.FileFacts("absent")
    executable = bool(found.mode & (0o111 if image.runs_as_root else 0o001))
    if shell and not image.runs_as_root:
        executable = container.execute(["sh", "-c", 'test -x "$0"', path], {}, None, 30, 1024).code == 0
    text = found.start.decode(errors="replace")
    return file_facts.FileFacts(found.type, found.mode, executable, found.size, found.sha256, text)


def _text(container: Container, path: str) -> str:
    found = container.read(path, _TEXT_BYTES, hashed=False)
    return found.start.decode(errors="replace") if found else ""


def _manifest(container: Container, reason: str) -> Answer[manifest_facts.ManifestFacts]:
    text = _text(container, manifest.PATH)
    files: dict[str, manifest_facts.FileNow] = {}
    for location in manifest.locations(text):
        if location.startswith("package:"):
            files[location] = {"path": None, "error": f"cannot be found: {reason}"}
        else:
            file = container.read(location, 0)
            files[location] = {"path": location, "sha256": file.sha256 if file else None}
    return Answer({"text": text, "files": files, "versions": {}})
