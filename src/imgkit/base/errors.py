"""Every expected failure: one class an exit code, caught once in `imgkit.cli`."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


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
