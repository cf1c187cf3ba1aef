"""The back end that puts the probe into a container. Each request sees the image as it is.

One container serves all, unless a request is for another user or has mounts, or leaves something behind.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from imgkit import simulator
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError
from imgkit.engine.image import Image
from imgkit.facts.request import CANNOT_RUN, Answer, Command, Request
from imgkit.guest.probe.accounts import listed
from imgkit.guest.probe.main import READY, SPOILED
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.util import limits
from imgkit.util.text import brief
from imgkit.verify import disk_space
from imgkit.verify.collect import no_python, probe
from imgkit.verify.collect.pool import Answers, ContainerPool

_FOLDER = "/.imgkit-probe"
_SPARE_SECONDS = 60


class _NoProbeError(Exception):
    """This interpreter cannot run the probe."""


class InContainer:
    """An answer is `unasked` where the image has no Python that could give it."""

    def __init__(self, engine: Engine, image: Image, settings: ContainerSettings) -> None:
        self._engine, self._settings, self._built = engine, settings, image
        self._unfit: dict[str, str] = {}
        self._home = ""

    @property
    def user(self) -> str:
        """Whose rights the answers go by, if not the image's own user's."""
        return "" if self._settings.confined else self._settings.user or ""

    def answers(self, image: Image, requests: Sequence[Request[Any]], pythons: Sequence[str]) -> list[Answer[Any]]:
        requests = [self._with_home(image, each) for each in requests]
        if self._settings.gpu:
            requests = [
                replace(each, env={**each.env, **simulator.variables({**image.env, **each.env})}) for each in requests
            ]
        found: Answers = {}
        for uid, mounts in dict.fromkeys((each.uid, each.mounts) for each in requests):
            # Only the engine knows the groups and the HOME that `docker run -u` gives.
            settings = replace(self._settings, mounts=mounts, user=self._settings.user if uid is None else str(uid))
            alike = [each for each in requests if (each.uid, each.mounts) == (uid, mounts)]
            found |= self._in_lanes(ContainerPool(self._engine, image, settings), alike, pythons)
        return [self._with_unreadable(image, each, found[id(each)]) for each in requests]

    def _with_home(self, image: Image, request: Request[Any]) -> Request[Any]:
        """Root finds the packages that were installed for the image's user by that user's HOME."""
        if self._settings.user != "0" or not self._settings.confined or self._built.runs_as_root:
            return request
        if not self._home and "HOME" not in self._built.env:
            with Container(self._engine, image, ["sh"], self._settings) as container:
                passwd = container.read("/etc/passwd", 16 * limits.MIB, hashed=False)
            self._home = listed(passwd.start.decode(errors="replace") if passwd else "", "", self._built.user).home
        return replace(request, env={"HOME": self._home, **request.env}) if self._home else request

    def _in_lanes(self, lanes: ContainerPool, requests: list[Request[Any]], pythons: Sequence[str]) -> Answers:
        for python in (each for each in pythons if each not in self._unfit):
            try:
                return _with_probe(lanes, requests, python)
            except NoSuchProgramError:
                self._unfit[python] = ""
            except _NoProbeError as error:
                self._unfit[python] = str(error)
        reason = next(filter(None, self._unfit.values()), f"the image has no {' or '.join(pythons)}")
        commands = [each for each in requests if isinstance(each.question, Command)]
        unasked: Answers = {id(each): Answer(error=CANNOT_RUN + reason, unasked=True) for each in requests}
        return unasked | (no_python.answers(lanes, commands, reason) if commands else {})

    def _with_unreadable(self, image: Image, request: Request[Any], answer: Answer[Any]) -> Answer[Any]:
        """Hashes, through the engine, the manifest's files that the image's user may not read."""
        if answer.error or getattr(request.question, "gatherer", None) is not manifest_facts.gather:
            return answer
        facts: manifest_facts.ManifestFacts = answer.facts
        if unreadable := [file for file in facts["files"].values() if file.get("unreadable")]:
            with Container(self._engine, image, ["sh"], ContainerSettings()) as container:
                for file in unreadable:
                    found = container.read(file["path"] or "", 0)
                    file["sha256"] = found.sha256 if found else None
        return answer


def _with_probe(lanes: ContainerPool, requests: list[Request[Any]], python: str) -> Answers:
    def in_turn(left: list[Request[Any]]) -> Answers:
        found: Answers = {}
        while left := [each for each in left if id(each) not in found]:
            found |= _probe(lanes, left, python, in_turn=True)
        return found

    found = _probe(lanes, requests, python, in_turn=False)
    return found | lanes.share([each for each in requests if id(each) not in found], in_turn)


def _probe(lanes: ContainerPool, requests: list[Request[Any]], python: str, in_turn: bool) -> Answers:
    """The answers that one container can give."""
    files = probe.files(requests, lanes.image.entrypoint, contained=True, in_turn=in_turn)
    limit = (max if lanes.settings.confined else sum)(each.timeout for each in requests) + _SPARE_SECONDS
    with lanes.container(probe.argv(python, _FOLDER)) as container:
        container.put({f"{_FOLDER}/{name}": data for name, data in files.items()})
        container.start()
        code, stdout, stderr = container.finish(limit, (READY.encode(), _SPARE_SECONDS))
        if stderr.startswith(probe.TOO_OLD):
            raise _NoProbeError(f"the image's {python} is {stderr.split()[-1]}, and the probe needs 3.8")
        if READY not in stdout:
            disk_space.refuse_full_disk(container)
            raise _NoProbeError(
                f"the image's {python} cannot run the probe: {brief(stderr.strip().split(chr(10))[-1])}"
            )
        fault = Answer[Any](error=f"the probe ended with {code}: {brief(stderr)}", unasked=lanes.settings.confined)
        answers = dict(zip(map(id, requests), probe.answers(stdout, requests, fault), strict=True))
        given = {key: answer for key, answer in answers.items() if answer is not fault}
        found = given if code == SPOILED and (given or not in_turn) else answers
        disk_space.refuse_if_failed(container, found.values())
        return {key: replace(each, gpu_events=container.gpu_events()) for key, each in found.items()}
