"""Puts the probe into a container and collects its answers. Each request sees the image as it is.

One container serves all, unless a request is for another user, or leaves something behind.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from imgkit.base.text import brief
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request
from imgkit.guest.probe.main import SPOILED
from imgkit.verify import bare, probe, room
from imgkit.verify.lanes import Answers, Lanes

F = TypeVar("F")
_FOLDER = "/.imgkit-probe"


class Gathered:
    """`answers` are in the order of the requests, and `gathered[request]` is one of them with its type."""

    def __init__(self, requests: Sequence[Request[Any]], answers: list[Answer[Any]]) -> None:
        self._requests, self.answers = requests, answers

    def __getitem__(self, request: Request[F]) -> Answer[F]:
        return next(answer for each, answer in zip(self._requests, self.answers, strict=True) if each is request)


class _NoProbeError(Exception):
    """This interpreter cannot run the probe."""


def gather(
    engine: Engine,
    image: Image,
    requests: Sequence[Request[Any]],
    pythons: Sequence[str],
    settings: ContainerSettings,
    lack: str = "",
) -> Gathered:
    """`lack` says why none of `pythons` can run the probe, where that is known already."""
    found: Answers = {}
    for uid in dict.fromkeys(request.uid for request in requests):
        # Only the engine knows the groups and the HOME that `docker run -u` gives.
        own = settings if uid is None else replace(settings, user=str(uid))
        found |= _as_one_user(Lanes(engine, image, own), [each for each in requests if each.uid == uid], pythons, lack)
    return Gathered(requests, [bare.fill_in(engine, image, each, found[id(each)]) for each in requests])


def _as_one_user(lanes: Lanes, requests: list[Request[Any]], pythons: Sequence[str], lack: str) -> Answers:
    reason = lack or f"the image has no {' or '.join(pythons)}"
    for python in () if lack else pythons:
        try:
            return _with_probe(lanes, requests, python)
        except NoSuchProgramError:
            continue
        except _NoProbeError as error:
            reason = str(error)
    return bare.gather(lanes, requests, pythons, reason)


def _with_probe(lanes: Lanes, requests: list[Request[Any]], python: str) -> Answers:
    def in_turn(left: list[Request[Any]]) -> Answers:
        found: Answers = {}
        while left := [each for each in left if id(each) not in found]:
            found |= _probe(lanes, left, python, in_turn=True)
        return found

    found = _probe(lanes, requests, python, in_turn=False)
    return found | lanes.share([each for each in requests if id(each) not in found], in_turn)


def _probe(lanes: Lanes, requests: list[Request[Any]], python: str, in_turn: bool) -> Answers:
    """The answers that one container can give."""
    files = probe.files(requests, lanes.image.entrypoint, contained=True, in_turn=in_turn)
    with lanes.container(probe.argv(python, _FOLDER)) as container:
        container.put({f"{_FOLDER}/{name}": data for name, data in files.items()})
        container.start()
        code, stdout, stderr = container.finish(sum(request.timeout for request in requests) + 60)
        if stderr.startswith(probe.TOO_OLD):
            raise _NoProbeError(f"the image's {python} is {stderr.split()[-1]}, and the probe needs 3.8")
        fault = f"the probe ended with {code}: {brief(stderr)}"
        answers = dict(zip(map(id, requests), probe.answers(stdout, requests, fault), strict=True))
        given = {key: answer for key, answer in answers.items() if answer.error != fault}
        found = given if code == SPOILED and (given or not in_turn) else answers
        room.refuse_if_failed(container, found.values())
    return found
