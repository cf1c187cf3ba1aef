"""A pool of containers of one image, for requests that must be isolated from each other."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.request import Answer, Request

Answers = dict[int, Answer[Any]]  # by the id() of each request
_WIDEST = 8


class ContainerPool:
    def __init__(self, engine: Engine, image: Image, settings: ContainerSettings) -> None:
        self.engine, self.image, self.settings = engine, image, settings
        self._made: list[Container] = []
        self._stopped = False

    def container(self, argv: Sequence[str]) -> Container:
        if self._stopped:
            raise InterruptedError
        self._made.append(container := Container(self.engine, self.image, argv, self.settings))
        return container

    def share(self, requests: list[Request[Any]], serve: Callable[[list[Request[Any]]], Answers]) -> Answers:
        """Gives each lane a part of the requests. Those that need the device to themselves come last, in one lane."""
        together = [each for each in requests if not each.alone]
        found: Answers = {}
        width = self._width(len(together))
        with ThreadPoolExecutor(width) as pool:
            try:
                for answers in pool.map(serve, [together[lane::width] for lane in range(width)]):
                    found |= answers
            except BaseException:
                self._stopped = True
                for container in self._made:
                    container.remove()  # ends what the pool would wait for
                raise
        return found | serve([each for each in requests if each.alone])

    def _width(self, requests: int) -> int:
        """Two lanes for each of the engine's cores, so that none idles while one lane works off its part."""
        return min(2 * self.engine.info()["NCPU"], _WIDEST) if requests > 2 else 2
