"""What every check has, and what a check kind must provide."""

from dataclasses import dataclass
from typing import ClassVar

from imgkit.base.errors import Place
from imgkit.config import values
from imgkit.config.shape import InvalidError, Text, key
from imgkit.facts.asking import Answer, Question, Request
from imgkit.facts.comparison import Comparison
from imgkit.platforms import Platform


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
