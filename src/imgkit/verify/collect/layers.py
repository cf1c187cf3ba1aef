"""The back end that answers from an image's layers, on this host. Nothing of the image runs."""

from collections.abc import Sequence
from typing import Any

from imgkit.facts.request import CANNOT_RUN, Answer, Question, Request
from imgkit.guest.probe.accounts import account
from imgkit.guest.probe.interpreter import Interpreter
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Tree
from imgkit.util.arch import MACHINES
from imgkit.util.errors import ImgkitError

_MACHINES = MACHINES | {"ppc64le": "powerpc64le"}


class FromLayers:
    """`reason` says why nothing runs. `user` takes the place of the image's."""

    def __init__(self, opened: ImageReader, pythons: Sequence[str], reason: str, user: str = "") -> None:
        self._opened, self._pythons, self._reason = opened, pythons, reason
        self._user = user or opened.image.user

    def answers(self, requests: Sequence[Request[Any]]) -> list[Answer[Any]]:
        def attempt() -> list[Answer[Any]]:
            views: dict[object, Interpreter] = {}
            return [self._answer(each, views) for each in requests]

        return self._opened.settled(attempt)

    def _answer(self, request: Request[Any], views: dict[object, Interpreter]) -> Answer[Any]:
        question = request.question
        if not isinstance(question, Question) or not question.reader:
            return Answer(error=CANNOT_RUN + self._reason)
        tree, key = self._opened.tree(), (request.python, *request.env.items())
        try:
            view = views[key] = views.get(key) or self._view(tree, request)
            found = question.reader(view, *question.args, **question.kwargs)
        except ImgkitError:
            raise
        except Exception as error:  # as in the probe, a gatherer's failure is its answer
            return Answer(error=f"{type(error).__name__}: {error}")
        return Answer(found, only_read=self._reason, unread=list(view.unread))

    def _view(self, tree: Tree, request: Request[Any]) -> Interpreter:
        image, pythons = self._opened.image, [*filter(None, [request.python]), *self._pythons]
        multiarch, home = f"{_MACHINES.get(image.arch, image.arch)}-linux-gnu", account(tree, self._user).home
        return Interpreter(tree, {**image.env, **request.env}, list(dict.fromkeys(pythons)), multiarch, home)
