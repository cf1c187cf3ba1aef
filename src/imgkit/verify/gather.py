"""Puts the probe into one container and collects its answers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from imgkit.base import limits
from imgkit.base.files import GUEST
from imgkit.base.text import brief
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request
from imgkit.verify import bare

_FOLDER = "/.imgkit-probe"
_START = f"import sys; sys.path.append({_FOLDER!r}); from imgkit_probe import probe; probe.main()"
_OLDEST = (3, 8)
_GUARD = f"import sys; sys.version_info >= {_OLDEST} or sys.exit('imgkit: too old: ' + sys.version.split()[0]); "


@dataclass(frozen=True)
class Gathered:
    """`python` is the interpreter that ran the probe; None in an image that has none."""

    answers: list[Answer] = field(default_factory=list)
    python: str | None = None


def gather(
    engine: Engine, image: Image, requests: Sequence[Request], pythons: Sequence[str], settings: ContainerSettings
) -> Gathered:
    """One answer for each request, in order."""
    files = _probe_files(image, requests)
    reason = f"the image has no {' or '.join(pythons)}"
    for python in pythons:
        try:
            with Container(engine, image, [python, "-I", "-B", "-c", _GUARD + _START], settings) as container:
                container.put(files)
                container.start()
                code, stdout, stderr = container.finish(sum(request.timeout for request in requests) + 60)
                if stderr.startswith("imgkit: too old: "):
                    reason = f"the image's {python} is {stderr.split()[-1]}, and the probe needs 3.8"
                    continue
                answers = _answers(stdout, len(requests), f"the probe ended with {code}: {brief(stderr)}")
                return Gathered([bare.fill_in(container, answer) for answer in answers], python)
        except NoSuchProgramError:
            continue
    return Gathered(bare.gather(engine, image, requests, settings, reason))


def _probe_files(image: Image, requests: Sequence[Request]) -> dict[str, bytes]:
    files = {
        f"{_FOLDER}/imgkit_probe/{path.relative_to(GUEST).as_posix()}": path.read_bytes()
        for path in GUEST.rglob("*.py")
    }
    listed = [{**vars(request), **request.question._asdict(), "question": None} for request in requests]
    plan = {"entrypoint": image.entrypoint, "output_limit": limits.CHECK_OUTPUT_BYTES, "requests": listed}
    return files | {f"{_FOLDER}/plan.json": json.dumps(plan).encode()}


def _answers(stdout: str, count: int, fault: str) -> list[Answer]:
    answers = [Answer(error=fault)] * count
    for line in stdout.split("\n"):
        # Site hooks of the image print here too, and a killed probe leaves half a line.
        if (start := line.find('{"number": ')) >= 0 and line.endswith("}"):
            try:
                fields = json.loads(line[start:])
            except ValueError:
                continue
            number = fields.pop("number")
            answers[number] = replace(Answer(), **fields)
    return answers
