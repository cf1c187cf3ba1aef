"""What a trial saw, and the deaths in that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imgkit.facts.error_causes import Cause, Setting
from imgkit.facts.processes import Activity
from imgkit.facts.service import Exit, Health
from imgkit.facts.simulation import Events
from imgkit.verify.trial.probes import Probed
from imgkit.verify.trial.readiness import Settled


@dataclass(frozen=True, kw_only=True)
class Observed:
    """`ports` are those that it is meant to serve on. `limited` has the kinds of memory whose size the user chose.

    `log_of` reads a file's end, anew each time.
    """

    activity: Activity
    setting: Setting
    exit: Exit | None = None
    settled: Settled = Settled()
    seconds: float = 0.0
    ports: Sequence[int] = ()
    health: Health | None = None
    probed: Probed | None = None
    limited: Sequence[str] = ()
    has_sidecar: bool = False
    log_of: Callable[[str], str] = lambda _: ""
    on_gpu: Events | None = None


class Death(NamedTuple):
    """`what` happened, and `said` is the error's first line. `cause` is None where nothing explains it.

    A `note` takes the place of the usual advice.
    """

    what: str
    cause: Cause | None
    said: str = ""
    lines: Sequence[str] = ()
    note: str = ""
    has_crashed: bool = False
