"""Asks about an image as it was built: as root, in a container that has no device and in which no check runs."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.files import Remote, copied
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Question, Request
from imgkit.guest.probe.accounts import account
from imgkit.guest.probe.view import Python, View
from imgkit.verify import bare
from imgkit.verify.gather import Gathered, gather
from imgkit.verify.memory import Memory

PYTHONS = ("python3", "python", "/opt/venv/bin/python", "/opt/conda/bin/python")
_MULTIARCH = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
_SETTINGS = ContainerSettings(user="0", confined=True)


class Reading:
    """`opened` gives the engine's image for `image`, where that is only made when something has to be asked."""

    def __init__(
        self,
        engine: Engine,
        image: Image,
        pythons: Sequence[str],
        remembers: bool = False,
        opened: Callable[[], AbstractContextManager[Image]] | None = None,
    ) -> None:
        self.engine, self.image, self.pythons = engine, image, pythons
        self._opened = opened or (lambda: contextlib.nullcontext(image))
        self._left, self._home = pythons, ""
        # Images that differ only in their labels or their command have the same facts.
        subject = [image.layers, image.arch, image.env, image.user, image.workdir, list(pythons)]
        self._memory = Memory(subject) if remembers else None

    def ask(self, requests: Sequence[Request[Any]]) -> Gathered:
        return self._answered(requests, self._gather)

    def ask_engine(self, requests: Sequence[Request[Any]], copy: bool = False) -> Gathered:
        """Runs the gatherers that only read on this host. Unless they get a `copy`, they can list no folder."""

        def answer(new: list[Request[Any]]) -> list[Answer[Any]]:
            python = Python("", (), _MULTIARCH.get(self.image.arch, ""), ())
            with self._opened() as image, self._container(image) as container, TemporaryDirectory() as folder:
                view = View(copied(container, Path(folder)) if copy else Remote(container), self.image.env, python)
                return [_read(view, each) for each in new]

        # Apart from the probe's answers to the same questions.
        marked = [replace(each, env={"read by": "the engine"}) for each in requests]
        return Gathered(requests, self._answered(marked, answer).answers)

    def _answered(
        self, requests: Sequence[Request[Any]], answer: Callable[[list[Request[Any]]], list[Answer[Any]]]
    ) -> Gathered:
        """`answer` is asked for what is not remembered."""
        known = {id(each): found for each in requests if self._memory and (found := self._memory.recall(each))}
        if new := [each for each in requests if id(each) not in known]:
            for each, found in zip(new, answer(new), strict=True):
                known[id(each)] = found
                # Any other error, such as a timeout, may not come again.
                if self._memory and (not found.error or found.error.startswith(bare.CANNOT_RUN)):
                    self._memory.remember(each, found)
            if self._memory:
                self._memory.trim()
        return Gathered(requests, [known[id(each)] for each in requests])

    def _container(self, image: Image) -> Container:
        """One that is never started, for the engine to read from."""
        return Container(self.engine, image, ["sh"], _SETTINGS)

    def _gather(self, requests: list[Request[Any]]) -> list[Answer[Any]]:
        with self._opened() as image:
            if not self.image.runs_as_root and "HOME" not in self.image.env:
                # Python finds the packages that were installed for the user by this variable.
                if not self._home:
                    with self._container(image) as container:
                        self._home = account(Remote(container), self.image.user).home
                requests = [replace(each, env={"HOME": self._home, **each.env}) for each in requests]
            answers = gather(self.engine, image, requests, self._left, _SETTINGS).answers
        if any(each.error.startswith(bare.CANNOT_RUN) for each in answers):
            self._left = ()
        return answers


def _read(view: View, request: Request[Any]) -> Answer[Any]:
    question = request.question
    if not isinstance(question, Question) or not question.reads:
        return Answer(error=f"{bare.CANNOT_RUN}the image has no Python")
    return Answer(question.gatherer(view, *question.args, **question.kwargs))
