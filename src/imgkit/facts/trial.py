"""The result of a trial. Each report holds one: add fields, never change them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from imgkit.facts.model_memory import ModelMemory
from imgkit.facts.request import Answer
from imgkit.facts.service import Life
from imgkit.guest.probe.accounts import Account
from imgkit.guest.probe.environment import Environment
from imgkit.guest.probe.programs import Program
from imgkit.simulator import SimulatedGpu
from imgkit.util.limits import MIB
from imgkit.util.text import some

Outcome = Literal["ran", "failed", "incomplete", "skipped"]


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """One start on a simulated GPU, and what it `reached` there.

    `compiled` counts the runs of each compiler. `downloads` are the addresses or hosts that it could not reach.
    `device_memory` is the most bytes that one process held, and `unanswered` are the calls with no true answer.
    """

    gpu: str
    driver: str = ""
    outcome: Outcome = "ran"
    seconds: float = 0.0
    reached: tuple[str, ...] = ()
    compiled: dict[str, int] = field(default_factory=dict)
    compile_seconds: float = 0.0
    downloads: tuple[str, ...] = ()
    device_memory: int = 0
    unanswered: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        runs = ", ".join(f"{count} × {name}" for name, count in self.compiled.items())
        parts = [
            ", ".join(self.reached) or "never asked for the GPU",
            f"took {-(-self.device_memory // MIB):,} MiB of its memory" * bool(self.device_memory),
            f"compiled for {self.compile_seconds:g} s ({runs})" * bool(runs),
            f"tried to reach {some(self.downloads)}" * bool(self.downloads),
            f"had no answer to {some(self.unanswered)}" * bool(self.unanswered),
        ]
        return f"{self.gpu}{f', driver {self.driver}' * bool(self.driver)}: {'; '.join(filter(None, parts))}"


@dataclass(frozen=True, kw_only=True)
class Trial:
    """`reached` says how far it got, `cause` why no further, and `log` has the lines of its output that decided.

    An incomplete one `needs` a device, the network, a mount, a variable, an argument, input, memory, a privilege or
    time, and `supply` says how to give that. With `finished`, it exited with 0 or answered a request.

    `subject` is the mount, variable or memory that it stopped for. A failed one `writes` folders that need a volume,
    and `patch` is the YAML that gives a pod those.
    `simulated` has each start on a simulated GPU, and the other fields are of the one that went worst.
    `dry_run` names the handlers and the scripts in which a dry run found no fault, and `unreached` the places
    of their code that it left out, the largest first.
    """

    outcome: Outcome
    reached: str
    cause: str = ""
    log: str = ""
    needs: str = ""
    supply: str = ""
    warnings: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    finished: bool = False
    seconds: float = 0.0
    subject: str = ""
    writes: tuple[str, ...] = ()
    patch: str = ""
    model_memory: ModelMemory | None = None
    simulated: tuple[Simulation, ...] = ()
    dry_run: tuple[str, ...] = ()
    unreached: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        said = ": ".join(filter(None, (self.reached, self.cause.rstrip(".?"))))
        return f"{said}. {self.supply}" if self.supply else said

    def redacted(self, redact: Callable[[str], str]) -> "Trial":
        return replace(
            self,
            reached=redact(self.reached),
            cause=redact(self.cause)[:600],
            log="\n".join(redact(line)[:400] for line in self.log.splitlines()),
            warnings=tuple(redact(each)[:600] for each in self.warnings),
            command=tuple(map(redact, self.command)),
            simulated=tuple(replace(each, downloads=tuple(map(redact, each.downloads))) for each in self.simulated),
        )


@dataclass(frozen=True)
class TrialRun:
    """`program` does the command's work, if it got that far; with `is_other`, another command showed where it would.

    `service` is the answer for a `service` check. It was started as `user`, on `gpu`.
    Where they were asked for, `changes` are
    the paths that it changed, each with whether it is new.
    """

    trial: Trial
    program: Program | None = None
    service: Answer[Life] | None = None
    is_other: bool = False
    user: Account | None = None
    gpu: SimulatedGpu | None = None
    changes: dict[str, bool] = field(default_factory=dict)
    supervised: tuple[Program, ...] = ()
    has_granted_access: bool = False

    @classmethod
    def of_bare(cls, command: tuple[str, ...]) -> "TrialRun":
        reached = f"its command is a bare {Program(command).name}" if command else "it has no command"
        return cls(Trial(outcome="ran", reached=reached, command=command))

    @property
    def is_bare(self) -> bool:
        """Whether the command comes to a shell or a Python with nothing to run."""
        return (self.program or Program(self.trial.command or ("sh",))).is_prompt

    def environment(self, images: Mapping[str, str]) -> Environment:
        if not (program := self.program):
            return Environment()
        # The engine sets HOME for the user that it starts, as it does for the probe.
        env = {name: value for name, value in program.env.items() if name != "HOME" or program.ids}
        return Environment.of(program.argv[0] * program.is_python, program.folder, env, images)
