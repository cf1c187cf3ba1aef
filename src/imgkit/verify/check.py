"""What every check has, and what a check kind must provide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from imgkit import ordering
from imgkit.errors import Place
from imgkit.platforms import Platform
from imgkit.recipe import values
from imgkit.recipe.shape import InvalidError, Text, key

Facts = Mapping[str, Any]


@dataclass(frozen=True)
class Comparison:
    """One expectation beside what was seen. With `advisory`, a miss is a warning and fails nothing."""

    subject: str
    expected: str
    observed: str
    ok: bool
    advisory: bool = False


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


class Test:
    """A check kind: the keys of its recipe entry, the question it asks, and its verdict on the answer."""

    kind: ClassVar[str]
    needs_device: ClassVar[bool] = False

    @property
    def title(self) -> str:
        raise NotImplementedError

    def question(self, platform: Platform) -> Question:
        raise NotImplementedError

    def judge(self, answer: Answer, platform: Platform) -> list[Comparison]:
        raise NotImplementedError

    def validate(self, platform: Platform) -> None:
        """Raise InvalidError for what can be known to be wrong before a build."""

    def through_entrypoint(self) -> "Test":
        """The same test, in a form that an entrypoint cannot pass by ignoring its arguments."""
        return self


@dataclass(frozen=True, kw_only=True)
class Check:
    test: Test
    place: Place
    name: str = key("The title in reports, and a handle for `drop`.", "")
    device: bool = key("Needs the hardware; skipped without --device.", False)
    timeout: float = key("Seconds until it fails.", 120)
    entrypoint: bool = key("Run through the image's entrypoint, to get its environment.", False)
    env: dict[values.EnvName, Text] = key("Variables for this check alone.", {})
    uid: int | None = key("Run as this numeric user, in an image that runs as root.", None)
    arch: values.Arch | None = key("Check on this CPU architecture only.", None)

    def __post_init__(self) -> None:
        if not self.timeout:
            raise InvalidError("'timeout' must be more than 0", at="timeout")

    @property
    def title(self) -> str:
        return self.name or self.test.title

    @property
    def needs_device(self) -> bool:
        return self.device or self.test.needs_device

    @property
    def asked(self) -> Test:
        return self.test.through_entrypoint() if self.entrypoint else self.test

    def request(self, platform: Platform) -> Request:
        question = self.asked.question(platform)
        return Request(question, self.timeout, self.env, self.entrypoint, self.uid, alone=self.needs_device)


def compare_version(subject: str, version: str, specifier: str | None, order: str = "pep440") -> Comparison:
    try:
        ok = not specifier or ordering.satisfies(version, specifier, order)
    except ValueError as error:
        return Comparison(subject, specifier or "", str(error), False)
    return Comparison(subject, specifier or "any version", version, ok)


def brief(text: str, limit: int = 300) -> str:
    """The end of some output, short enough for a table."""
    text = text.strip()
    return "nothing" if not text else text if len(text) <= limit else "..." + text[-limit:]
