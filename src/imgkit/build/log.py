"""Follows a builder's events: writes the log, reports progress, and explains a failure."""

import contextlib
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from imgkit.engine import builders
from imgkit.engine.client import Engine
from imgkit.engine.connection import FULL_ADVICE
from imgkit.engine.dockerfile import Origin
from imgkit.engine.events import BuildRequest, Built, Event, Failed, Finished, Noted, Printed, Started
from imgkit.engine.image import Image
from imgkit.util.credentials import Redactor
from imgkit.util.errors import BuildError, UsageError
from imgkit.util.files import log_folder
from imgkit.util.progress import Progress
from imgkit.verify.report import StepCost

_TAIL_CHARACTERS = 8000
_TAIL_LINES = 25
_LOGS_KEPT = 10
_EXIT = re.compile(r"(?:non-zero code|exit code|exit status):? (\d+)\s*$")
_QUOTED = re.compile(r'\A.*?(executor failed running \[.*\]|process ".*" did not complete successfully): ', re.DOTALL)
_PARSE_ERROR = re.compile(r"(?i)dockerfile parse error (?:on )?line (\d+): ")
_HINTS = {
    r"could not fetch \S*docker/dockerfile": "Mend that line, upgrade the engine, or name a mirror under `# syntax`.",
    r"requires BuildKit|unknown flag: (mount|link|chmod)|unknown instruction: EOF": (
        "This needs BuildKit, and a heredoc needs Docker 23 or a `# syntax=docker/dockerfile:1` line."
    ),
    r"secret \S+:? not found": "Declare it under the recipe's `secrets`, with its ID in lower case as its name.",
    r"no space left on device": FULL_ADVICE,
    r"No usable temporary directory": "Unless the step's user may not write to /tmp, the engine's disk is full.",
    r"Temporary failure (resolving|in name resolution)|Could not resolve host|network bridge not found": (
        "The build cannot reach the network. Try --network host, or set a proxy in the site's settings."
    ),
    r"CERTIFICATE_VERIFY_FAILED|certificate verification failed": (
        "If a proxy signs your traffic, set `ca_bundle` in the site's settings."
    ),
    r"The user requested \(constraint\)|imgkit-pins": (
        "If the step's packages are locked, a pin may no longer fit. Run `imgkit lock --packages`."
    ),
    r"uninstall-no-record-file|distutils installed project": (
        "pip cannot replace a package that apt installed. Install it first with `options: [--ignore-installed]`."
    ),
    r"python[\d.]*: (command )?not found": (
        "This step needs the image's Python. Install it in an earlier step, or name it with `python:`."
    ),
    r"rm: cannot remove .*: Is a directory": "If this step puts a file into that folder, end `to` with /.",
    r"exec format error": "The engine cannot run this CPU's programs. Build on such a host with --context.",
}


class FailedStepError(BuildError):
    def __init__(self, origin: Origin, cause: str, advice: str) -> None:
        super().__init__(cause, place=origin.place, advice=advice)
        self.origin = origin


@dataclass
class _Spent:
    seconds: float = 0.0
    cached: bool = True


def new_log(target: str) -> Path:
    folder = log_folder(target)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for old in sorted(folder.glob("*.log"))[:-_LOGS_KEPT]:
            old.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile(
            dir=folder, prefix=time.strftime("%Y%m%d-%H%M%S-"), suffix=".log", delete=False
        ) as file:
            return Path(file.name)
    except OSError as error:
        raise _unwritable(folder, error) from None


def _unwritable(path: Path, error: OSError) -> UsageError:
    return UsageError(
        f"cannot write the build log in {path}: {error.strerror}", advice="Free space there, or set XDG_STATE_HOME."
    )


class Watch:
    def __init__(self, target: str, request: BuildRequest, log: Path, progress: Progress) -> None:
        self._target, self._path, self._progress = target, log, progress
        self._request, self._instructions = request, request.dockerfile.instructions
        self._redact = Redactor(value.decode(errors="replace") for value in request.secrets.values())
        self._numbers = request.dockerfile.numbers
        self._spent: dict[Origin, _Spent] = {}
        self._started: dict[int, float] = {}
        self._announced: set[Origin] = set()
        self._tails: dict[int | None, str] = defaultdict(str)

    def build(self, engine: Engine, builder: builders.Builder) -> Image:
        with contextlib.closing(builders.build(engine, builder, self._request)) as events:
            made = self._follow(events)
        if not (image := engine.find(made, self._request.arch) if made else None):
            raise engine.lost("build", "its answer ended before the image was made")
        return image

    def _follow(self, events: Iterable[Event]) -> str | None:
        """The image's ID; None if the events stop before any end."""
        image = None
        log = self._path.open("w", encoding="utf-8")
        try:
            for event in events:
                if isinstance(event, Built):
                    image = event.image
                    for last in {each.stage: at for at, each in enumerate(self._instructions)}.values():
                        self._announce(last, log)
                elif isinstance(event, Failed):
                    event = self._located(event)
                    cause = self._cause(event.message)
                    self._write(log, f"=== failed: {cause}\n")
                    raise self._explain(event, cause)
                elif isinstance(event, Noted):
                    self._write(log, f"=== {self._redact(event.text)}\n")
                    self._progress.note(f"{self._target}: {self._redact(event.text)}")
                else:
                    self._note(event, log)
        finally:
            with contextlib.suppress(OSError):
                log.close()
        return image

    def _write(self, log: TextIO, text: str) -> None:
        try:
            log.write(text)
            log.flush()
        except OSError as error:
            raise _unwritable(self._path.parent, error) from None

    def _note(self, event: Started | Printed | Finished, log: TextIO) -> None:
        if isinstance(event, Printed):
            text = self._redact(event.text)
            self._write(log, text)
            self._tails[event.instruction] = (self._tails[event.instruction] + text)[-_TAIL_CHARACTERS:]
            self._progress.output(self._target, text)
            return
        instruction = self._instructions[event.instruction]
        origin = instruction.origin
        if isinstance(event, Started):
            self._started[event.instruction] = time.monotonic()
            if origin not in self._spent:
                self._spent[origin] = _Spent()
            # BuildKit begins every stage's FROM at once, long before that stage's turn.
            if instruction.keyword != "FROM":
                self._announce(event.instruction, log)
        elif event.instruction in self._started:
            self._spent[origin].seconds += time.monotonic() - self._started.pop(event.instruction)
            self._spent[origin].cached &= event.cached or instruction.keyword == "FROM"
            self._tails.pop(event.instruction, None)

    def _announce(self, last: int, log: TextIO) -> None:
        """With all before it in its stage: BuildKit tells of cached steps in any order, and of settings not at all."""
        stage = self._instructions[last].stage
        for origin in (each.origin for each in self._instructions[: last + 1] if each.stage == stage):
            if origin not in self._announced:
                self._announced.add(origin)
                title = f"[{self._numbers[origin]}/{len(self._numbers)}] {origin.title}"
                self._write(log, f"=== {title} ({origin.place})\n")
                self._progress.step(self._target, title)

    def _located(self, failure: Failed) -> Failed:
        """The engine counts the lines of the rendered Dockerfile, which nobody wrote."""
        if failure.instruction is not None or not (found := _PARSE_ERROR.search(failure.message)):
            return failure
        above = [index for index, each in enumerate(self._instructions) if each.line <= int(found[1])]
        return Failed(above[-1], failure.message[found.end() :]) if above else failure

    def _cause(self, message: str) -> str:
        """The builder's own message quotes the whole instruction, with every file that it embeds."""
        code = _EXIT.search(message)
        return f"exit code {code[1]}" if code else self._redact(_QUOTED.sub("", message))[-400:].strip()

    def _explain(self, failure: Failed, cause: str) -> BuildError:
        lines = self._tails[failure.instruction].splitlines()
        if not any(line.startswith("imgkit: patch ") and " failed: " in line for line in lines):  # it shows each hunk
            lines = lines[-_TAIL_LINES:]
        tail = "".join(f"\n  | {line}" for line in lines)
        hints = [hint for sign, hint in _HINTS.items() if re.search(sign, cause + tail, re.IGNORECASE)]
        advice = "\n".join([*hints[:1], f"The full log is {self._path}"])
        if failure.instruction is None:
            return BuildError(f"the build of {self._target} failed: {cause}{tail}", advice=advice)
        origin = self._instructions[failure.instruction].origin
        return FailedStepError(origin, f"step '{origin.title}' failed: {cause}{tail}", advice)

    def costs(self, lineage: set[str], layer_sizes: list[int]) -> tuple[StepCost, ...]:
        """Each instruction but FROM leaves one entry in the history of the stages that the image continues."""
        kept = [each for each in self._instructions if each.stage in lineage and each.keyword != "FROM"]
        sizes: dict[Origin, int] = defaultdict(int)
        for instruction, size in zip(reversed(kept), reversed(layer_sizes), strict=False):
            sizes[instruction.origin] += size
        return tuple(
            StepCost(origin.title, str(origin.place), round(spent.seconds, 2), spent.cached, sizes.get(origin))
            for origin, spent in sorted(self._spent.items())
        )
