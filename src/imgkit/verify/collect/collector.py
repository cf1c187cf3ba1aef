"""Collects facts about an image. It chooses a back end and an environment for each request."""

import contextlib
import copy
import posixpath
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.request import CANNOT_RUN, Answer, Command, Request
from imgkit.guest.probe.environment import Environment
from imgkit.guest.probe.read import file as file_facts
from imgkit.guest.probe.view import search_path
from imgkit.verify.collect.cache import AnswerCache
from imgkit.verify.collect.container import InContainer

if TYPE_CHECKING:
    from imgkit.image.reader import ImageReader
    from imgkit.verify.collect.layers import FromLayers

F = TypeVar("F")
# Tried where neither the user nor the image's command names an interpreter.
PYTHONS = ("python3", "python", "/opt/venv/bin/python", "/opt/conda/bin/python")
# For looking at an image as it was built: as root, with no device, in a container in which no check runs.
LOOKING = ContainerSettings(user="0", confined=True)


class Gathered:
    """`answers` are in the order of the requests, and `gathered[request]` is one of them with its type."""

    def __init__(self, requests: Sequence[Request[Any]], answers: list[Answer[Any]]) -> None:
        self._requests, self.answers = requests, answers

    def __getitem__(self, request: Request[F]) -> Answer[F]:
        return next(answer for each, answer in zip(self._requests, self.answers, strict=True) if each is request)


class Collector:
    """`environment` is that of the image's command, and None while that is not known.

    With no `engine`, nothing runs, and `layers` is the image. `stand_in` gives the engine's image for `image`, where
    that is only made when something has to be asked.
    """

    def __init__(
        self,
        engine: Engine | None,
        image: Image,
        pythons: Sequence[str] = PYTHONS,
        settings: ContainerSettings = LOOKING,
        *,
        environment: Environment | None = None,
        cached: bool = False,
        layers: "ImageReader | None" = None,
        stand_in: Callable[[], AbstractContextManager[Image]] | None = None,
    ) -> None:
        self.image, self.pythons, self.environment = image, pythons, environment
        self._engine, self._layers = engine, layers
        self._added: Mapping[str, str] = {}
        self._container = InContainer(engine, image, settings) if engine else None
        self._stand_in = stand_in or (lambda: contextlib.nullcontext(image))
        # Images that differ only in their labels or their command have the same facts.
        subject = [image.layers, image.arch, image.env, image.user, image.workdir, list(pythons)]
        self._cache = AnswerCache(subject) if cached else None

    @classmethod
    def of(cls, opened: "ImageReader", python: str | None = None, outside: bool = False) -> "Collector":
        """It uses a container where an engine can run the image, and `outside` is off. `python` is the user's word."""
        engine = opened.engine if opened.can_run and not outside else None
        environment = Environment() if python else None
        return cls(engine, opened.image, [python] if python else PYTHONS, environment=environment, layers=opened)

    def started_as(self, image: Image, env: Mapping[str, str]) -> "Collector":
        """For the same files under another command, and with more variables."""
        other = copy.copy(self)
        other.image, other._added = replace(image, env={**image.env, **env}), env
        if self.pythons is PYTHONS or (image.entrypoint, image.cmd) != (self.image.entrypoint, self.image.cmd):
            other.environment = None
        return other

    def unpacked_size(self) -> int:
        if self._engine:
            return self._engine.unpacked_size(self.image)
        return sum(layer.size for layer in self._layers.layers()) if self._layers else 0

    def one(self, request: Request[F]) -> Answer[F]:
        return self.ask([request])[request]

    def ask(self, requests: Sequence[Request[Any]]) -> Gathered:
        placed = [self._placed(each) for each in requests]
        known = {id(each): found for each in placed if self._cache and (found := self._cache.get(each))}
        if new := [each for each in placed if id(each) not in known]:
            with self._stand_in() as image:
                known |= zip(map(id, new), self._collect(image, new), strict=True)
            if self._cache:
                self._cache.put([(each, known[id(each)]) for each in new])
        return Gathered(requests, [known[id(each)] for each in placed])

    def _placed(self, request: Request[Any]) -> Request[Any]:
        """A command, and what goes through the entrypoint, get the image's own variables."""
        if not self.environment or request.as_built or request.entrypoint or isinstance(request.question, Command):
            return replace(request, env={**self._added, **request.env}) if self._added else request
        env = {**self._added, **self.environment.env, **request.env}
        return replace(request, env=env, python=self.environment.python or (self.pythons[0] if "PATH" in env else ""))

    def _collect(self, image: Image, requests: list[Request[Any]]) -> list[Answer[Any]]:
        unasked = Answer[Any](error=CANNOT_RUN + "the image was read from its layers", unasked=True)
        answers = [unasked] * len(requests)
        if self._container:
            answers = self._container.answers(image, requests, self._probe_pythons())
        left = [at for at, each in enumerate(answers) if each.unasked and self._is_readable(requests[at])]
        if left:
            reason = answers[left[0]].error.removeprefix(CANNOT_RUN)
            for at, answer in zip(left, self._read(image, [requests[at] for at in left], reason), strict=True):
                answers[at] = answer
        return answers

    def _probe_pythons(self) -> list[str]:
        """Any of these can start the probe, which runs each gatherer with that gatherer's own."""
        python, env = self.environment or Environment()
        added = [each for each in search_path(env) if each not in search_path(self.image.env)] if "PATH" in env else []
        own = [python] if "/" in python else [posixpath.join(each, python or "python3") for each in added[:2]]
        return list(dict.fromkeys([*self.pythons, *own, *filter(None, [python])]))

    def _is_readable(self, request: Request[Any]) -> bool:
        """An entrypoint may set where libraries and packages are looked for. The layers hold nothing of a mount."""
        question = request.question
        if isinstance(question, Command) or not question.reader:
            return False
        paths = [PurePosixPath(each) for each in question.args if isinstance(each, str)]
        if any(path.is_relative_to(mount.target) for path in paths for mount in request.mounts):
            return False
        return not (request.entrypoint and self.image.entrypoint) or question.gatherer is file_facts.gather

    def _read(self, image: Image, requests: list[Request[Any]], reason: str) -> list[Answer[Any]]:
        from imgkit.engine.containerd import AbsentLayerError
        from imgkit.image.resolve import as_one_layer, in_engine

        if not self._engine:
            assert self._layers
            return self._from(self._layers, reason).answers(requests)
        try:
            self._layers = self._layers or in_engine(self._engine, image)
            return self._from(self._layers, reason).answers(requests)
        except AbsentLayerError:
            self._layers = as_one_layer(self._engine, image)
            return self._from(self._layers, reason).answers(requests)

    def _from(self, opened: "ImageReader", reason: str) -> "FromLayers":
        from imgkit.verify.collect.layers import FromLayers

        return FromLayers(opened, self.pythons, reason, self._container.user if self._container else "")
