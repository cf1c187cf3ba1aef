"""Answers what can be answered in an image without Python: commands through `sh`, files through the engine."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from imgkit.base import limits
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request
from imgkit.guest import manifest
from imgkit.guest.owners import dpkg_versions
from imgkit.guest.support import Json

_TEXT_BYTES = 16 * limits.MIB


def gather(
    engine: Engine, image: Image, requests: Sequence[Request], settings: ContainerSettings, reason: str
) -> list[Answer]:
    # A shell that waits on its open input keeps the container alive.
    with Container(engine, image, ["sh"], settings) as container, ThreadPoolExecutor(4) as pool:
        try:
            container.start()
            shell = True
        except NoSuchProgramError:
            shell = False

        def answer(request: Request) -> Answer:
            kind, arguments = request.question
            started = time.monotonic()
            if kind == "command" and shell:
                found = _command(container, image, request)
            elif kind == "file" and not arguments["path"].startswith("package:"):
                found = Answer(_file(container, image, shell, **arguments))
            elif kind == "stack":
                status = _text(container, "/var/lib/dpkg/status")
                found = Answer({"os": _text(container, "/etc/os-release"), "system_packages": dpkg_versions(status)})
            elif kind == "manifest":
                found = _manifest(container, reason)
            else:
                found = Answer(error=f"cannot run: {reason}" + ("" if shell else ", and no sh"))
            return replace(found, seconds=time.monotonic() - started)

        try:
            together = {id(each): pool.submit(answer, each) for each in requests if not each.alone}
            done = {number: future.result() for number, future in together.items()}
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            container.remove()  # ends the commands that the pool would wait for
            raise
        return [answer(each) if each.alone else done[id(each)] for each in requests]


def fill_in(container: Container, answer: Answer) -> Answer:
    """Hash, through the engine, the manifest's files that the image's user may not read."""
    files = answer.facts.get("files")
    for file in files.values() if isinstance(files, dict) else ():
        if isinstance(file, dict) and file.get("unreadable"):
            found = container.read(file["path"], 0)
            file["sha256"] = found.sha256 if found else None
    return answer


def _command(container: Container, image: Image, request: Request) -> Answer:
    argv = [*(image.entrypoint if request.entrypoint else ()), *request.question.arguments["argv"]]
    ran = container.execute(argv, request.env, request.uid, request.timeout, limits.CHECK_OUTPUT_BYTES)
    return Answer(error=ran.fault, exit=ran.code, stdout=ran.stdout, stderr=ran.stderr)


def _file(container: Container, image: Image, shell: bool, path: str, hashed: bool, text_limit: int) -> Json:
    found = container.read(path, text_limit, hashed)
    if not found:
        return {"type": "absent"}
    executable = bool(found.mode & (0o111 if image.runs_as_root else 0o001))
    if shell and not image.runs_as_root:
        executable = container.execute(["sh", "-c", 'test -x "$0"', path], {}, None, 30, 1024).code == 0
    facts = {"type": found.type, "mode": found.mode, "executable": executable, "sha256": found.sha256}
    return {**facts, "size": found.size, "text": found.start.decode(errors="replace")}


def _text(container: Container, path: str) -> str:
    found = container.read(path, _TEXT_BYTES, hashed=False)
    return found.start.decode(errors="replace") if found else ""


def _manifest(container: Container, reason: str) -> Answer:
    text = _text(container, manifest.PATH)
    files: Json = {}
    for location in manifest.locations(text):
        if location.startswith("package:"):
            files[location] = {"path": None, "error": f"cannot be found: {reason}"}
        else:
            file = container.read(location, 0)
            files[location] = {"path": location, "sha256": file.sha256 if file else None}
    return Answer({"text": text, "files": files})
