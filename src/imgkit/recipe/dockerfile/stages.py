"""The stages of a user's Dockerfile that a target needs, and what they take from outside."""

import functools
import posixpath
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from imgkit.config.build_context import LocalPath
from imgkit.config.values import Arch
from imgkit.recipe.dockerfile.parser import Block, Parsed, Statement, expand
from imgkit.registry.reference import Reference
from imgkit.util.errors import Place, UsageError

SCRATCH = "scratch"
# It stands for the value of a variable that only the base or the build can know.
UNKNOWN = "\0"
_NATIVE = tuple((arch, arch) for arch in get_args(Arch))
_REMOTE = re.compile(r"[a-z]+://|\w+@[\w.-]+:")


@dataclass(frozen=True, kw_only=True)
class OwnDockerfile:
    """`base` takes the place of the image under the target. `wanted` are the stages that the recipe's steps copy from.

    A FROM can depend on the CPU. `cpus` has the pairs of the image's and the engine's that are considered.
    """

    parsed: Parsed
    ignore_file: Path
    target: str
    args: Mapping[str, str]
    base: str = ""
    wanted: tuple[str, ...] = ()
    cpus: tuple[tuple[str, str], ...] = _NATIVE
    given: Mapping[str, str] = field(default_factory=dict)

    def on(self, cpus: tuple[str, str] | None, given: Mapping[str, str]) -> "OwnDockerfile":
        """As one build reads it, with the arguments of its command line."""
        narrowed = replace(self, cpus=(cpus,) if cpus else self.cpus, given=given)
        for block in (block for block in narrowed.blocks if given and block not in self.blocks):
            raise UsageError(
                f"with these build arguments the image needs stage '{block.name}', which the recipe knows nothing of",
                place=block.statements[0].place,
                advice="Give the argument under `args` of `dockerfile`, with a var for its value, and use --set.",
            )
        return narrowed

    @property
    def whole(self) -> "OwnDockerfile":
        """As the recipe has it, whichever build reads it."""
        return replace(self, cpus=_NATIVE, given={}) if self.given or self.cpus != _NATIVE else self

    @functools.cached_property
    def _readings(self) -> list["_Reading"]:
        return [_Reading(self, *pair) for pair in self.cpus]

    @functools.cached_property
    def blocks(self) -> list[Block]:
        """Those that are built. As BuildKit does, imgkit leaves the others out."""
        return [block for block in self.parsed.blocks if any(block.name in each.starts for each in self._readings)]

    @property
    def statements(self) -> list[Statement]:
        return [statement for block in self.blocks for statement in block.statements]

    @functools.cached_property
    def images(self) -> dict[str, Place]:
        """Those that it starts from, copies from or mounts, each with a line that names it."""
        return {name: place for each in self._readings for name, place in each.images.items()}

    @property
    def lineage(self) -> list[Block]:
        """The target, then the stages that it continues."""
        return self._readings[0].lineage

    @property
    def root(self) -> str:
        """The image under the target."""
        return self._readings[0].starts[self.lineage[-1].name]

    def start_of(self, block: Block) -> str | None:
        """The image or stage that its FROM names; None where that depends on the CPU."""
        starts = {each.starts[block.name] for each in self._readings if block.name in each.starts}
        return starts.pop() if len(starts) == 1 else None

    @property
    def triggers(self) -> dict[str, list[str]]:
        """For each stage, the keywords of the instructions that the ONBUILD lines of its parent run in it."""
        left = {
            block.name: [each.effect.keyword for each in block.statements if each.keyword == "ONBUILD"]
            for block in self.blocks
        }
        return {block.name: left.get(self.start_of(block) or "", []) for block in self.blocks}

    def arguments_at(self, stage: str, count: int) -> list[str]:
        """The build arguments that a stage has after so many of its statements."""
        [block] = [block for block in self.blocks if block.name == stage]
        parents = [each for each in self.blocks if each.name == self.start_of(block)]
        above = [name for each in parents for name in self.arguments_at(each.name, len(each.statements))]
        own = [name for each in block.statements[:count] if each.keyword == "ARG" for name, _ in each.assignments]
        return list(dict.fromkeys(above + own))

    def source_of(self, name: str) -> str:
        """The image or stage that a `from` names."""
        return self._readings[0].source(name)

    def arch_of(self, image: str) -> str | None:
        """Its architecture, if every FROM that names it has a --platform."""
        archs = self._readings[0].archs.get(image, set())
        return next(iter(archs)) if len(archs) == 1 else None

    @property
    def user(self) -> str | None:
        """The target's last USER, which may hold UNKNOWN."""
        return self._readings[0].user()

    def names_set(self, keyword: Literal["ENV", "LABEL"]) -> set[str]:
        """The variables or the labels of the image that it gives a value."""
        settings = (each for block in self.lineage for each in block.effects if each.keyword == keyword)
        return {name.strip("\"'") for each in settings for name, _ in each.assignments}

    @property
    def arguments(self) -> set[str]:
        """The build arguments that it declares, in any stage."""
        every = [*self.parsed.head, *(each for block in self.parsed.blocks for each in block.statements)]
        return {name for each in every if each.keyword == "ARG" for name, _ in each.assignments}

    @property
    def secrets(self) -> dict[str, str]:
        """The IDs that its steps mount, each with the name that it has under a recipe's `secrets`."""
        mounts = (mount for each in self.statements for mount in each.effect.mounts if mount.get("type") == "secret")
        ids = {_source(mount, "id") or posixpath.basename(_target(mount)) for mount in mounts}
        return {each: re.sub(r"[^a-z0-9]{2,}|[^\w.]", "-", each.lower()).strip("._-") for each in sorted(ids)}

    @functools.cached_property
    def sources(self) -> tuple[LocalPath, ...]:
        """What it can read of its context."""
        return sources_in(self.statements)

    @property
    def meaning(self) -> object:
        """Comments, and stages that are not built, do not count."""
        every = [*self.parsed.head, *self.whole.statements]
        return [self.parsed.syntax, self.base, [[each.keyword, each.flags, each.rest, each.heredocs] for each in every]]


def sources_in(statements: Iterable[Statement]) -> tuple[LocalPath, ...]:
    found = ((word, each.place) for each in statements for word in _taken(each.effect))
    return tuple(LocalPath(_widened(word), word, place, optional=True) for word, place in found)


def _source(mount: Mapping[str, str], *other_names: str) -> str:
    return next(filter(None, map(mount.get, ("source", "src", *other_names))), "")


def _target(mount: Mapping[str, str]) -> str:
    return next(filter(None, map(mount.get, ("target", "dst", "destination"))), "")


def _taken(statement: Statement) -> Iterator[str]:
    if statement.keyword in ("COPY", "ADD") and not statement.flag("from"):
        yield from (word for word in statement.words[:-1] if not word.startswith("<<") and not _REMOTE.match(word))
    for mount in statement.mounts:
        if mount.get("type", "bind") == "bind" and not mount.get("from"):
            yield _source(mount) or "."


def _widened(word: str) -> str:
    """A pattern for all that a source can be, whatever its variables hold."""
    certain, *rest = re.split(r"\$|\*\*", word, maxsplit=1)
    return posixpath.normpath(f"/{expand(certain, lambda _: None)}{'*' * len(rest)}").lstrip("/") or "."


class _Reading:
    """The Dockerfile for one CPU. `starts` has the image or stage that each needed stage starts from."""

    def __init__(self, own: OwnDockerfile, arch: str, engine_arch: str) -> None:
        self._given = {**own.args, **own.given}
        self._blocks = {block.name: block for block in own.parsed.blocks}
        self._numbers = {name: number for number, name in enumerate(self._blocks)}
        self._globals: dict[str, str | None] = {}
        for side, cpu in (("TARGET", arch), ("BUILD", engine_arch)):
            parts = {"PLATFORM": f"linux/{cpu}", "OS": "linux", "ARCH": cpu, "VARIANT": ""}
            self._globals |= {side + name: value for name, value in parts.items()}
        for name, value in (pair for each in own.parsed.head if each.keyword == "ARG" for pair in each.assignments):
            default = self._globals.get(name) if value is None else expand(value, self._globals.get)
            self._globals[name] = self._given.get(name, default)
        self.lineage = [self._blocks[own.target]]
        while (start := self._start(self.lineage[-1])) in self._blocks:
            self.lineage.append(self._blocks[start])
        self._base, self._root = own.base, start
        self.starts: dict[str, str] = {}
        self.images: dict[str, Place] = {}
        self.archs: dict[str, set[str | None]] = {}
        waiting = [own.target, *own.wanted]
        while waiting:
            if (name := waiting.pop()) not in self.starts:
                waiting += self._visit(self._blocks[name])

    def _visit(self, block: Block) -> list[str]:
        """Returns the stages that it needs."""
        first, start = block.statements[0], self._start(block)
        is_root = start == self._root and (start != SCRATCH or block is self.lineage[-1])
        start = self.starts[block.name] = self._base if self._base and is_root else start
        cpu = re.match(r"linux/(\w+)", expand(first.flag("platform"), self._globals.get))
        needs = [(start, first, cpu[1] if cpu else None)]
        for each in block.statements:
            needs += [(self.source(name), each, None) for name in each.froms]
        for name, statement, arch in needs:
            if name not in self._blocks and name != SCRATCH:
                self.images.setdefault(_checked(name, statement), statement.place)
                self.archs.setdefault(name, set()).add(arch)
        return [name for name, _, _ in needs if name in self._blocks]

    def _start(self, block: Block) -> str:
        name = expand(block.statements[0].words[0], self._globals.get)
        if self._numbers.get(name.lower(), len(self._numbers)) < self._numbers[block.name]:
            return name.lower()
        return f"{name}:latest" if name in self._blocks else name  # `FROM node AS node` starts from the image

    def source(self, name: str) -> str:
        if name.isascii() and name.isdigit() and int(name) < len(self._blocks):
            return list(self._blocks)[int(name)]
        return name.lower() if name.lower() in self._blocks else name

    def user(self) -> str | None:
        user, env = None, dict[str, str]()
        for block in reversed(self.lineage):
            scope = ChainMap(env, arguments := dict[str, str]())
            for each in block.effects:
                value_of = functools.partial(_value, dict(scope))
                user = expand(each.rest, value_of) if each.keyword == "USER" else user
                for name, value in each.assignments if each.keyword in ("ARG", "ENV") else ():
                    default = self._globals.get(name) or "" if value is None else expand(value, value_of)
                    if each.keyword == "ENV":
                        env[name] = default
                    else:
                        arguments[name] = self._given.get(name, default)
        return user


def _value(scope: Mapping[str, str], name: str) -> str:
    return scope.get(name, UNKNOWN)


def _checked(image: str, statement: Statement) -> str:
    try:
        Reference.parse(image)
    except UsageError as error:
        unset = "Give its build arguments under `args` of `dockerfile`, or to `init` with --build-arg."
        advice = unset if "$" in statement.rest else error.advice
        raise UsageError(f"{error.cause}, nor a stage", place=statement.place, advice=advice) from None
    return image
