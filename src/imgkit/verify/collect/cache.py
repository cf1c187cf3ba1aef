"""Answers that only an image decides, kept so that it is not read twice."""

import contextlib
import functools
import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imgkit.facts.request import CANNOT_RUN, Answer, Command, Request
from imgkit.util import limits
from imgkit.util.errors import UsageError
from imgkit.util.files import GUEST, state_folder, trim, write_whole


class Cache:
    """`subject` is all that decides the answers beside the questions. A file that cannot be read is a miss."""

    def __init__(self, subject: object) -> None:
        self._subject, self._folder = subject, state_folder() / "facts"

    def get(self, request: Request[Any]) -> Answer[Any] | None:
        """What goes through the entrypoint depends on that too, so it is asked every time."""
        if request.entrypoint:
            return None
        path = self._path(request)
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            fields = json.loads(path.read_bytes())
            if not fields["error"] and not isinstance(request.question, Command):
                fields["found"] = request.question.decode(fields["found"])
            path.touch()
            return Answer(**fields)
        return None

    def put(self, answers: Iterable[tuple[Request[Any], Answer[Any]]]) -> None:
        for request, answer in answers:
            # Any other error, such as a timeout, may not come again.
            if not request.entrypoint and (not answer.error or answer.error.startswith(CANNOT_RUN)):
                with contextlib.suppress(UsageError):
                    write_whole(self._path(request), json.dumps(vars(answer), default=vars))
        trim(self._folder, limits.REMEMBERED_FACTS_BYTES)

    def _path(self, request: Request[Any]) -> Path:
        question = request.question
        asked = question.argv if isinstance(question, Command) else [question.call, _code(question.gatherer.__module__)]
        key = json.dumps([self._subject, _probe(), asked, dict(request.env), request.python, request.uid])
        return self._folder / hashlib.sha256(key.encode()).hexdigest()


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
