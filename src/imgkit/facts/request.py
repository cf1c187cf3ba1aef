"""The probe's requests and answers."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, Generic, ParamSpec, TypeVar, cast

from imgkit.guest.probe.view import View
from imgkit.guest.probe.worker import TABLE
from imgkit.util import serialization

if TYPE_CHECKING:
    from imgkit.engine.mounts import HostFiles

F = TypeVar("F")
P = ParamSpec("P")
CANNOT_RUN = "cannot run: "


@dataclass(frozen=True)
class Question(Generic[F]):
    """A call of a gatherer, whose facts are an F. Unless it only `reads`, it needs a process in the image."""

    gatherer: Callable[..., F]
    reads: bool
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    otherwise: Callable[..., F] | None = None
    is_probed: ClassVar[bool] = True

    @property
    def reader(self) -> Callable[..., F] | None:
        """What answers it from a View, where no process can run."""
        return self.gatherer if self.reads else self.otherwise

    def or_read(self, gatherer: Callable[..., F]) -> "Question[F]":
        """Where no process can run, `gatherer` gets a View and the same arguments, and tells what reading can."""
        return dataclasses.replace(self, otherwise=gatherer)

    @property
    def call(self) -> str:
        """As JSON. Two questions with the same call have the same facts."""
        named = {"module": self.gatherer.__module__, "name": self.gatherer.__qualname__, "reads": self.reads}
        return json.dumps({**named, "args": self.args, "kwargs": self.kwargs}, default=_table)

    def decode(self, data: object) -> F:
        """The facts, in the type that the gatherer is declared to return. Raises ValueError on another shape."""
        return cast(F, serialization.restore(serialization.returned_by(self.gatherer), data))


def read(gatherer: Callable[Concatenate[View, P], F], *args: P.args, **kwargs: P.kwargs) -> Question[F]:
    """Asks a gatherer that only reads the View which it is given."""
    return Question(_findable(gatherer), True, args, kwargs)


def run(gatherer: Callable[P, F], *args: P.args, **kwargs: P.kwargs) -> Question[F]:
    """Asks a gatherer that needs a process in the image."""
    return Question(_findable(gatherer), False, args, kwargs)


def _findable(gatherer: Callable[..., F]) -> Callable[..., F]:
    if not gatherer.__qualname__.isidentifier() or "return" not in gatherer.__annotations__:
        raise TypeError(f"{gatherer.__qualname__} must be a function at the top of its module, with a return type")
    return gatherer


def _table(value: object) -> object:
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"a gatherer cannot be given a {type(value).__name__}")
    return {TABLE: vars(value)}


@dataclass(frozen=True)
class Command:
    """A program to run in place of a gatherer. Its answer has an exit code and output, and no facts."""

    argv: tuple[str, ...]
    # False for what is answered from outside the container.
    is_probed: ClassVar[bool] = True


@dataclass(frozen=True)
class Request(Generic[F]):
    """A gatherer runs in the environment of the image's command, or with `as_built` in that of the recipe's steps.

    `python` is for the collector to fill in.
    """

    question: Question[F] | Command
    timeout: float = 120
    env: Mapping[str, str] = field(default_factory=dict)
    entrypoint: bool = False
    uid: int | None = None
    alone: bool = False
    mounts: tuple["HostFiles", ...] = ()
    as_built: bool = False
    python: str = ""


@dataclass(frozen=True)
class Answer(Generic[F]):
    """`error` says why nothing was found, and `only_read` why it was found in the layers, with no process.

    `unread` then has what the image's Python would have done at its start, and reading could not follow.
    With `unasked`, the error is that the image's Python could not run the probe.
    A `simulated` GPU recorded `gpu_events`, and `gpu_limit` says why a failure may be that GPU's doing.
    """

    found: F | None = None
    error: str = ""
    exit: int | None = None
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    only_read: str = ""
    unread: list[str] = field(default_factory=list)
    unasked: bool = False
    gpu_events: str = ""
    simulated: str = ""
    gpu_limit: str = ""

    @property
    def facts(self) -> F:
        if self.error:
            raise LookupError(f"there are no facts: {self.error}")
        return cast(F, self.found)
