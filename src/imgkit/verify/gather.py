"""Puts the probe into one container and collects its answers."""

from collections.abc import Sequence
from typing import Any, TypeVar

from imgkit.base.text import brief
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request
from imgkit.verify import bare, probe

F = TypeVar("F")
_FOLDER = "/.imgkit-probe"


class Gathered:
    """`answers` are in the order of the requests, and `gathered[request]` is one of them with its type."""

    def __init__(self, requests: Sequence[Request[Any]], answers: list[Answer[Any]]) -> None:
        self._requests, self.answers = requests, answers

    def __getitem__(self, request: Request[F]) -> Answer[F]:
        return next(answer for each, answer in zip(self._requests, self.answers, strict=True) if each is request)


def gather(
    engine: Engine, image: Image, requests: Sequence[Request[Any]], pythons: Sequence[str], settings: ContainerSettings
) -> Gathered:
    files = {f"{_FOLDER}/{name}": data for name, data in probe.files(requests, image.entrypoint).items()}
    reason = f"the image has no {' or '.join(pythons)}"
    for python in pythons:
        try:
            with Container(engine, image, probe.argv(python, _FOLDER), settings) as container:
                container.put(files)
                container.start()
                code, stdout, stderr = container.finish(sum(request.timeout for request in requests) + 60)
                if stderr.startswith(probe.TOO_OLD):
                    reason = f"the image's {python} is {stderr.split()[-1]}, and the probe needs 3.8"
                    continue
                answers = probe.answers(stdout, requests, f"the probe ended with {code}: {brief(stderr)}")
                return Gathered(
                    requests, [bare.fill_in(container, *pair) for pair in zip(requests, answers, strict=True)]
                )
        except NoSuchProgramError:
            continue
    return Gathered(requests, bare.gather(engine, image, requests, settings, reason))
