"""Every expected failure: one class an exit code, caught once in `imgkit.cli`."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imgkit.util import limits


class Place(NamedTuple):
    """Where something was written."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class ImgkitError(Exception):
    """A cause, the place it was found, and the next step."""

    exit_code = 1

    def __init__(self, cause: str, *, place: Place | None = None, advice: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place
        self.advice = advice

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\n{self.advice}" if self.advice else text


class CheckError(ImgkitError):
    """A check failed."""

    exit_code = 1


class UsageError(ImgkitError):
    """The command line, a recipe or another input is wrong."""

    exit_code = 2

    @property
    def errors(self) -> "tuple[UsageError, ...]":
        """Each of the mistakes that it reports."""
        return (self,)


class LimitError(UsageError):
    """An input is too large to read on, so no further mistake is looked for."""


class _SeveralError(UsageError):
    """Its own cause, place and advice are those of the first."""

    def __init__(self, errors: Sequence[UsageError], has_more: bool) -> None:
        super().__init__(errors[0].cause, place=errors[0].place, advice=errors[0].advice)
        self._errors, self.has_more = tuple(errors), has_more

    @property
    def errors(self) -> tuple[UsageError, ...]:
        return self._errors

    def __str__(self) -> str:
        count = f"{'More than ' if self.has_more else ''}{len(self._errors)} errors."
        return "\n".join([*map(str, self._errors), count])


class Faults:
    """Gathers the mistakes in an input, each once. `with faults:` notes the block's UsageError, and goes on below."""

    def __init__(self, known: Iterable[UsageError] = ()) -> None:
        self._found = {str(error): error for error in known}
        self.count = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if not isinstance(error, UsageError) or isinstance(error, LimitError) or getattr(error, "has_more", False):
            return False
        self.add(error)
        return True

    def add(self, error: UsageError) -> None:
        self.count += 1
        for each in error.errors:
            self._found.setdefault(str(each), each)
        if len(self._found) > limits.ERRORS_SHOWN:
            raise _SeveralError(self.found[: limits.ERRORS_SHOWN], has_more=True)

    @property
    def found(self) -> tuple[UsageError, ...]:
        """File by file, from the top."""
        places = {error: error.place or Place("") for error in self._found.values()}
        files = list(dict.fromkeys(place.file for place in places.values()))
        return tuple(sorted(places, key=lambda error: (files.index(places[error].file), places[error].line)))

    def raise_any(self) -> None:
        if self._found:
            raise self.found[0] if len(self._found) == 1 else _SeveralError(self.found, has_more=False)


class EngineError(ImgkitError):
    """No container engine answers."""

    exit_code = 3


class BuildError(ImgkitError):
    """A build or a patch failed."""

    exit_code = 4


class ReleaseError(ImgkitError):
    """A release was refused, or a registry failed."""

    exit_code = 5


INTERRUPTED = 130


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice for a word that is not among `choices`."""
    known = sorted(choices)
    if close := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."
