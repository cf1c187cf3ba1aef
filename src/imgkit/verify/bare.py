"""Answers what can be answered in an image without Python: commands through `sh`, files through the engine."""

import time
from collections.abc import Sequence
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

CANNOT_RUN = "cannot run: "
_TEXT_BYTES = 16 * limits.MIB


def gather(
    engine: Engine, image: Image, requests: Sequence[Request[Any]], settings: ContainerSettings, reason: str
) -> list[Answer[Any]]:
    # A shell that waits on its open input keeps the container alive.
    with Container(engine, image, ["sh"], settings) as container, ThreadPoolExecutor(4) as pool:
        try:
            container.start()
            shell = True
        except NoSuchProgramError:
            shell = False

        def answer(request: Request[Any]) -> Answer[Any]:
            started = time.monotonic()
            lack: Answer[Any] = Answer(error=CANNOT_RUN + reason + ("" if shell else ", and no sh"))
            found = _answer(container, image, shell, request, reason) or lack
            return replace(found, seconds=time.monotonic() - started)

        try:
            together = {id(each): pool.submit(answer, each) for each in requests if not each.alone}
            done = {number: future.result() for number, future in together.items()}
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            container.remove()  # ends the commands that the pool would wait for
            raise
        return [answer(each) if each.alone else done[id(each)] for each in requests]


def fill_in(container: Container, request: Request[Any], answer: Answer[Any]) -> Answer[Any]:
    """Hash, through the engine, the manifest's files that the image's user may not read."""
    if answer.error or isinstance(request.question, Command) or request.question.gatherer is not manifest_facts.gather:
        return answer
    facts: manifest_facts.ManifestFacts = answer.facts
    for file in facts["files"].values():
        if file.get("unreadable"):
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
    ran = container.execute(argv, request.env, request.uid, request.timeout, limits.CHECK_OUTPUT_BYTES)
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
