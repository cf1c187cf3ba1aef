"""What the probe is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Facts = Mapping[str, Any]


class Question(NamedTuple):
    """The gatherer in `imgkit.guest.facts`, and its arguments."""

    kind: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Request:
    question: Question
    timeout: float = 120
    env: Mapping[str, str] = field(default_factory=dict)
    entrypoint: bool = False
    uid: int | None = None
    alone: bool = False


@dataclass(frozen=True)
class Answer:
    """`error` says why there are no facts."""

    facts: Facts = field(default_factory=dict)
    error: str = ""
    exit: int | None = None
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0
