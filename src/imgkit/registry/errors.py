"""Explains a registry's error responses, and decides which to retry."""

import contextlib
import itertools
import re
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import TypeVar

import requests

from imgkit.util.errors import ReleaseError
from imgkit.util.files import says_full
from imgkit.util.limits import REGISTRY_WAIT_SECONDS
from imgkit.util.progress import Progress

_T = TypeVar("_T")
_FIRST_WAIT = 0.5
_WORDS = 400
_NO_SPACE = re.compile(r'"Err": ?28\b')
# A 500 is as often a lasting fault as a passing one.
TRIES = {408: 5, 429: 5, 500: 3, 502: 5, 503: 5, 504: 5}


class RegistryError(ReleaseError):
    """`status` is 0 where no answer came. `tries` is how often it is worth asking, and `wait` the registry's wish."""

    def __init__(
        self, cause: str, *, status: int = 0, advice: str = "", tries: int = 1, wait: float | None = None
    ) -> None:
        super().__init__(cause, advice=advice)
        self.status, self.tries, self.wait = status, tries, wait

    @property
    def is_refusal(self) -> bool:
        """The registry understood, and would say the same again."""
        return 400 <= self.status < 500 and self.status not in TRIES


class DeniedError(RegistryError):
    """401 or 403. `is_about_login` is false for a 401 that names no way to log in."""

    is_about_login = True


class HiddenError(DeniedError):
    """The login is good, and the registry does not say whether the thing is absent or forbidden.

    Take it for absent only where a wrong guess is harmless, or is asked again before anything rests on it.
    """


def words(response: requests.Response) -> str:
    """What the registry said, on one line."""
    try:
        errors = response.json()["errors"]
        said = "; ".join(
            ": ".join(part for part in map(each.get, ("code", "message", "detail")) if part and isinstance(part, str))
            for each in errors
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        said = re.sub(r"<[^<>]*>", " ", response.text[:10_000])
    return " ".join(said.split()) or response.reason or "no reason given"


def is_full(response: requests.Response) -> bool:
    """The reference registry gives only the number of the system's error, deep in the detail of a 500."""
    return response.status_code == 500 and bool(_NO_SPACE.search(response.text) or says_full(response.text))


def cut_short_advice(what: object) -> str:
    """For a bare 500, which is all that the reference registry says of such a file."""
    return f"If its disk was full when {what} was written, its storage has a file cut short."


def shortened(text: str) -> str:
    return text if len(text) <= _WORDS else text[: _WORDS - 3] + "..."


def asked_wait(response: requests.Response) -> float | None:
    """Retry-After, which is seconds or a date."""
    text = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", text, re.ASCII):
        return float(text)
    with contextlib.suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(text).timestamp() - time(), 0)
    return None


def patiently(action: Callable[[], _T], progress: Progress) -> _T:
    """Repeats `action` from its start while the registry is busy or the connection drops."""
    tries = itertools.count(1)
    while True:
        try:
            return action()
        except RegistryError as error:
            done = next(tries)
            wait = _FIRST_WAIT * 2 ** (done - 1) if error.wait is None else error.wait
            if done >= error.tries or wait > REGISTRY_WAIT_SECONDS:
                error.tries = 1  # so that a caller's own patience does not multiply this one
                raise
            progress.note(f"{error.cause}; trying again in {wait:.3g} s")
            sleep(wait)
