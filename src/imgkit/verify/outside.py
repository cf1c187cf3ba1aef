"""Answers requests from an image's layers, on this host. Nothing of the image runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from imgkit.base.errors import ImgkitError
from imgkit.facts.asking import CANNOT_RUN, Answer, Question, Request
from imgkit.guest.probe.accounts import account
from imgkit.layers.opened import Opened
from imgkit.layers.python import Outside
from imgkit.layers.tree import Tree


class FromLayers:
    """`reason` says why nothing runs."""

    def __init__(self, opened: Opened, pythons: Sequence[str], reason: str) -> None:
        self._opened, self._pythons, self._reason = opened, pythons, reason

    def answers(self, requests: Sequence[Request[Any]]) -> list[Answer[Any]]:
        def attempt() -> list[Answer[Any]]:
            views: dict[object, Outside] = {}
            return [self._answer(each, views) for each in requests]

        return self._opened.settled(attempt)

    def _answer(self, request: Request[Any], views: dict[object, Outside]) -> Answer[Any]:
        question = request.question
        if not isinstance(question, Question) or not question.reader:
            return Answer(error=CANNOT_RUN + self._reason)
        tree, key = self._opened.tree(), tuple(request.env.items())
        try:
            view = views[key] = views.get(key) or self._view(tree, request.env)
            found = question.reader(view, *question.args, **question.kwargs)
        except ImgkitError:
            raise
        except Exception as error:  # as in the probe, a gatherer's failure is its answer
            return Answer(error=f"{type(error).__name__}: {error}")
        return Answer(found, only_read=self._reason, unread=list(view.unread))

    def _view(self, tree: Tree, env: Mapping[str, str]) -> Outside:
        image = self._opened.image
        return Outside(tree, {**image.env, **env}, self._pythons, image.arch, account(tree, image.user).home)
