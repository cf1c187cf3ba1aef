"""What every check has, and what a check kind must provide."""

import math
import signal
import time
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Generic, Literal, TypeVar

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Text, key
from imgkit.config.mounts import Mount
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Command, Question, Request
from imgkit.util.errors import Place
from imgkit.vendors import Platform, Platforms

F = TypeVar("F")

NOTHING = "nothing was compared"


@dataclass(frozen=True)
class Scope:
    """The recipe's platform, and all that are in reach. `deadline` is when the check's time is up."""

    platform: Platform
    known: Platforms
    deadline: float = math.inf
    _: KW_ONLY
    # The Python packages that the recipe names, and the timeout of the check that is asking.
    packages: frozenset[str] = frozenset()
    timeout: float = 120

    @property
    def seconds_left(self) -> float:
        """For a search. A check that used up its time in the image still gets a moment."""
        return max(self.deadline - time.monotonic(), 0.5)


class Test(Generic[F]):
    """A check kind: the keys of its recipe entry, the question it asks, and its verdict on the facts, an F."""

    kind: ClassVar[str]
    needs_device: ClassVar[bool] = False
    # A kind that does many things gives each the check's timeout, and takes this many times that in all.
    rounds: ClassVar[int] = 1

    @property
    def title(self) -> str:
        return self.kind

    @property
    def starts_image(self) -> bool:
        """Whether it runs the image's own command, as `docker run IMAGE` does."""
        return False

    @property
    def relies_on(self) -> tuple[str, ...]:
        """What it checks: names of packages, modules and programs, and locations. A rule's fault in these counts."""
        return ()

    def question(self, scope: Scope) -> Question[F] | Command:
        raise NotImplementedError

    def judge(self, answer: Answer[F], scope: Scope) -> list[Comparison]:
        raise NotImplementedError

    def validate(self, scope: Scope) -> None:
        """Raise InvalidError for what can be known to be wrong before a build."""

    def through_entrypoint(self) -> "Test[Any]":
        """The same test, in a form that an entrypoint cannot pass by ignoring its arguments."""
        return self


@dataclass(frozen=True, kw_only=True)
class Check:
    test: Test[Any]
    place: Place
    name: str = key("The title in reports, and a handle for `drop`.", "")
    device: bool | Literal["simulated"] = key("Needs the hardware, and --device; or gets a simulated GPU.", False)
    timeout: float = key("Seconds until it fails.", 120)
    entrypoint: bool = key("Run through the image's entrypoint, to get its environment.", False)
    env: dict[values.EnvName, Text] = key("Variables for this check alone.", {})
    uid: int | None = key("Run as this numeric user, as `docker run -u` would.", None)
    mounts: tuple[Mount, ...] = key("Files and folders to mount read-only, such as a model.", ())
    arch: values.Arch | None = key("Check on this CPU architecture only.", None)

    def __post_init__(self) -> None:
        if not self.timeout:
            raise InvalidError("'timeout' must be more than 0", at="timeout")
        if self.is_simulated and (self.test.needs_device or self.test.kind == "size"):
            raise InvalidError(f"a simulated GPU shows nothing to a check of the kind '{self.test.kind}'", at="device")

    @property
    def title(self) -> str:
        return self.name or self.test.title

    @property
    def needs_device(self) -> bool:
        return not self.is_simulated and bool(self.device or self.test.needs_device)

    @property
    def is_simulated(self) -> bool:
        return self.device == "simulated"

    @property
    def asked(self) -> Test[Any]:
        return self.test.through_entrypoint() if self.entrypoint else self.test

    def request(self, scope: Scope) -> Request[Any]:
        question = self.asked.question(replace(scope, timeout=self.timeout))
        timeout = self.timeout * self.test.rounds
        return Request(
            question, timeout, self.env, self.entrypoint, self.uid, alone=self.needs_device or self.is_simulated
        )

    def judge(self, answer: Answer[Any], scope: Scope) -> list[Comparison]:
        """A check that could not run, or that compared nothing, fails."""
        if answer.error:
            return [Comparison(self.test.kind, "completes", answer.error, False)]
        scope = replace(scope, deadline=time.monotonic() + self.timeout - answer.seconds)
        nothing = Comparison(self.test.kind, "compares something", NOTHING, False)
        comparisons = list(self.asked.judge(answer, scope)) or [nothing]
        if answer.exit and isinstance(self.asked.question(scope), Question):
            comparisons.append(Comparison("exit", "clean", _crash(answer.exit), False))
        return comparisons


def _crash(code: int) -> str:
    how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"ended with {code}"
    return f"the process {how} as it exited. Mend the exit handler or the destructor of what it loaded."
