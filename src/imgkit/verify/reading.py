"""Asks about an image as it was built: as root, in a container that has no device and in which no check runs."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from imgkit.base import limits
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.asking import CANNOT_RUN, Answer, Request
from imgkit.guest.probe.accounts import listed
from imgkit.verify.gather import Gathered, gather
from imgkit.verify.memory import Memory

if TYPE_CHECKING:
    from imgkit.layers.opened import Opened

PYTHONS = ("python3", "python", "/opt/venv/bin/python", "/opt/conda/bin/python")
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
        self._lack = self._home = ""
        # Images that differ only in their labels or their command have the same facts.
        subject = [image.layers, image.arch, image.env, image.user, image.workdir, list(pythons)]
        self._memory = Memory(subject) if remembers else None

    def unpacked_size(self) -> int:
        return self.engine.unpacked_size(self.image)

    def ask(self, requests: Sequence[Request[Any]]) -> Gathered:
        known = {id(each): found for each in requests if self._memory and (found := self._memory.recall(each))}
        if new := [each for each in requests if id(each) not in known]:
            for each, found in zip(new, self._gather(new), strict=True):
                known[id(each)] = found
                # Any other error, such as a timeout, may not come again.
                if self._memory and (not found.error or found.error.startswith(CANNOT_RUN)):
                    self._memory.remember(each, found)
            if self._memory:
                self._memory.trim()
        return Gathered(requests, [known[id(each)] for each in requests])

    def _gather(self, requests: list[Request[Any]]) -> list[Answer[Any]]:
        with self._opened() as image:
            if not self.image.runs_as_root and "HOME" not in self.image.env:
                # Python finds the packages that were installed for the user by this variable.
                if not self._home:
                    with Container(self.engine, image, ["sh"], _SETTINGS) as container:
                        passwd = container.read("/etc/passwd", 16 * limits.MIB, hashed=False)
                    self._home = listed(
                        passwd.start.decode(errors="replace") if passwd else "", "", self.image.user
                    ).home
                requests = [replace(each, env={"HOME": self._home, **each.env}) for each in requests]
            answers = gather(self.engine, image, requests, self.pythons, _SETTINGS, self._lack).answers
        self._lack = next((each.only_read for each in answers if each.only_read), self._lack)
        return answers


class OutsideReading:
    """The same from the image's layers, where no engine can run it."""

    def __init__(self, opened: "Opened", pythons: Sequence[str]) -> None:
        from imgkit.verify.outside import FromLayers

        self._opened, self._layers = opened, FromLayers(opened, pythons, "the image was read from its layers")
        self.image = opened.image

    def unpacked_size(self) -> int:
        return sum(layer.size for layer in self._opened.layers())

    def ask(self, requests: Sequence[Request[Any]]) -> Gathered:
        return Gathered(requests, self._layers.answers(requests))


AnyReading = Reading | OutsideReading


def reading_of(opened: "Opened", python: str | None = None, outside: bool = False) -> AnyReading:
    """The probe answers where an engine can run the image, it has Python, and `outside` is off. Else its layers do."""
    pythons = [python] if python else PYTHONS
    return (
        Reading(opened.engine, opened.image, pythons)
        if opened.engine and opened.can_run and not outside
        else OutsideReading(opened, pythons)
    )
