"""What a step kind answers, and what it renders with."""

import abc
import dataclasses
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from imgkit.config.build_context import LocalPath
from imgkit.config.embedded import RecipeFile
from imgkit.steps.pip_commands import PipCommand
from imgkit.util.text import some


class Entry(NamedTuple):
    """An entry of the image's manifest. The fingerprint tells it from an older one of the same name."""

    kind: str
    name: str
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Packages:
    """The packages that a step names: Python's by their canonical names, and the system's.

    `replaces` says whose installed files it may overwrite: nobody's, those that it installs, or any package's.
    """

    installs: frozenset[str] = frozenset()
    patches: frozenset[str] = frozenset()
    system: frozenset[str] = frozenset()
    replaces: Literal["none", "named", "any"] = "none"


class Output(Protocol):
    """The Dockerfile at one step. A command is one line of sh; a line that is indented continues the one above."""

    @property
    def python(self) -> str:
        """The image's interpreter, as a shell word."""

    @property
    def mounts(self) -> bool:
        """Whether the caches that `run` asks for are mounted."""

    @property
    def traces(self) -> bool:
        """Whether it may add what helps to explain a failure. A Dockerfile that people review has none of that."""

    @property
    def nonce(self) -> str:
        """Text that differs in each build, where the commit of a tracked ref is unknown."""

    @property
    def constraints(self) -> str | None:
        """The file that has the step's package pins during its `run`, if it has any."""

    def run(self, *commands: str, caches: Sequence[str] = ()) -> None:
        """Adds the step's RUN, with its secrets, its `arch` and the watch on held packages."""

    def instruction(self, text: str) -> None:
        """Adds any other instruction."""

    def watch(self) -> None:
        """Has held packages looked at, after instructions that may change them with no RUN."""

    def tool(self, name: str, /, **values: str | Sequence[str] | None) -> str:
        """The commands that run one of the step's `tools`. None is left out, and a sequence is a line an item."""

    def commit(self, url: str, ref: str | None) -> str | None:
        """The commit that a tracked ref is pinned to."""

    def pinned(self, image: str) -> str:
        """One of the step's `images`, with the digest that it is pinned to."""

    def lend(self, local: LocalPath) -> str:
        """Gives the next `run` one of the step's `local_paths`, and returns the shell word for it there."""

    def has_records(self, stage: str) -> bool:
        """Whether that stage has entries for the manifest."""


class Action(abc.ABC):
    """What a step does. A kind is a frozen dataclass whose fields are its keys."""

    kind: ClassVar[str]
    # It gets the site's mirrors and certificates, and may ask for secrets.
    downloads: ClassVar[bool] = False
    # It does its work in a RUN, so it needs a shell and can depend on the CPU.
    runs: ClassVar[bool] = True
    # It passes `Output.constraints` on to pip and uv, so that the packages which it installs can be locked.
    takes_constraints: ClassVar[bool] = False
    # A report says that its files are "as recorded".
    files_are: ClassVar[str] = "recorded"

    @property
    @abc.abstractmethod
    def title(self) -> str:
        """One line, for progress and reports."""

    @abc.abstractmethod
    def render(self, out: Output) -> None:
        """Adds its instructions, with every file that it embeds."""

    @property
    @abc.abstractmethod
    def asserts(self) -> tuple[Entry, ...]:
        """The entries that an image must have to be verified. A kind that leaves nothing to prove returns none."""

    @property
    def recorded(self) -> bool:
        """Whether it adds to the manifest."""
        return bool(self.asserts)

    @property
    def meaning(self) -> object:
        """All that decides what it does to the image, as JSON data."""
        return meaning_of(self)

    @property
    def reason(self) -> str:
        return ""

    @property
    def tools(self) -> tuple[str, ...]:
        """The modules of `imgkit.guest.tools` that it runs."""
        return ()

    @property
    def named_packages(self) -> Packages:
        return Packages()

    @property
    def named_files(self) -> tuple[str, ...]:
        """The paths in the image of files that it asks for one by one. A credential there is meant to ship."""
        return ()

    @property
    def pip_commands(self) -> tuple[PipCommand, ...]:
        """Those that it is known to run."""
        return ()

    @property
    def users_script(self) -> str:
        """The shell text that the recipe itself gives."""
        return ""

    @property
    def conda_prefix(self) -> str:
        """The conda environment that it creates, whose files a lock then pins in place of Python packages."""
        return ""

    @property
    def arguments(self) -> Mapping[str, str]:
        """The build arguments that it reads, with their defaults."""
        return {}

    @property
    def sets(self) -> dict[str, str]:
        """The variables of the image that it gives a value, as they are written."""
        return {}

    @property
    def stages(self) -> tuple[str, ...]:
        """The earlier stages that it takes files from."""
        return ()

    @property
    def images(self) -> tuple[str, ...]:
        """The images that it takes files from."""
        return ()

    @property
    def local_paths(self) -> tuple[LocalPath, ...]:
        """What it takes from the build context."""
        return ()

    @property
    def tracked(self) -> tuple[tuple[str, str], ...]:
        """The git repositories and refs that it follows."""
        return ()

    @property
    def trees(self) -> tuple[str, ...]:
        """The folders that it fetches source into."""
        return ()

    def entry(self, name: str) -> Entry:
        """An entry that changes whenever the step's meaning does."""
        return Entry(self.kind, name, fingerprint(self.meaning))


def meaning_of(value: Any, without: Iterable[str] = ()) -> Any:
    """`value` as JSON data. A key at its default is left out, so that a new key changes no older recipe's hash."""
    if isinstance(value, RecipeFile):
        return hashlib.sha256(value.data).hexdigest()
    if isinstance(value, LocalPath):
        return value.path
    if isinstance(value, dict):
        return [[name, meaning_of(item)] for name, item in value.items()]
    if isinstance(value, tuple):
        return [_named(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    fields = sorted(dataclasses.fields(value), key=lambda field: field.name)
    return {
        field.name: meaning_of(own)
        for field in fields
        if field.name not in without and (own := getattr(value, field.name)) != field.default and own != {}
    }


def _named(item: Any) -> Any:
    """Among several files, the name says where each goes."""
    return [item.name, meaning_of(item)] if isinstance(item, RecipeFile) else meaning_of(item)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def few(words: Sequence[str]) -> str:
    return some(words, between=" ")
