"""Caches the probe's answers, so that an image is not read twice."""

import contextlib
import functools
import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imgkit.facts.request import CANNOT_RUN, Answer, Command, Request
from imgkit.util.cache import Cache
from imgkit.util.files import GUEST

_CACHE = Cache("facts")


class AnswerCache:
    """`subject` is everything but the request that an answer depends on."""

    def __init__(self, subject: object) -> None:
        self._subject = subject

    def get(self, request: Request[Any]) -> Answer[Any] | None:
        """What goes through the entrypoint depends on that too, so it is asked every time."""
        if request.entrypoint:
            return None
        with contextlib.suppress(ValueError, TypeError, KeyError):
            fields = json.loads(_CACHE.read(self._key(request)))
            if not fields["error"] and not isinstance(request.question, Command):
                fields["found"] = request.question.decode(fields["found"])
            return Answer(**fields)
        return None

    def put(self, answers: Iterable[tuple[Request[Any], Answer[Any]]]) -> None:
        for request, answer in answers:
            # Any other error, such as a timeout, may not come again.
            if not request.entrypoint and (not answer.error or answer.error.startswith(CANNOT_RUN)):
                _CACHE.add(self._key(request), json.dumps(vars(answer), default=vars).encode())
        _CACHE.trim()

    def _key(self, request: Request[Any]) -> str:
        question = request.question
        asked = question.argv if isinstance(question, Command) else [question.call, _code(question.gatherer.__module__)]
        key = json.dumps([self._subject, _probe(), asked, dict(request.env), request.python, request.uid])
        return hashlib.sha256(key.encode()).hexdigest()


@functools.cache
def _probe() -> str:
    """With the code that answers for it in an image without Python."""
    paths = [*sorted(GUEST.rglob("*.py")), *sorted(GUEST.parent.glob("image/*.py"))]
    paths += sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


@functools.cache
def _code(module: str) -> str:
    """A gatherer may come from another package."""
    return hashlib.sha256(Path(sys.modules[module].__file__ or "").read_bytes()).hexdigest()
