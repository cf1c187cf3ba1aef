"""Runs a pod's probes as the kubelet would, until they have passed or will not."""

import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from imgkit.facts.error_causes import FAULT, Cause
from imgkit.facts.service import Health, Query, Reply
from imgkit.kubernetes.model import Pod, Probe
from imgkit.util import limits
from imgkit.util.errors import EngineError
from imgkit.util.text import brief, some
from imgkit.verify.trial.readiness import Answered, is_idle, is_public
from imgkit.verify.trial.session import Session

_ANSWER_SECONDS = 10
# A command that has been idle for this long will not open another port or add a route.
_SETTLED_SECONDS = 8
# One that says that it is not ready yet may wait on a timer, which cannot be seen.
_PATIENCE_SECONDS = 30
_WORKERS_PAUSE = 2


@dataclass(frozen=True)
class Miss:
    """With `is_wrong`, the probe asks for what the command does not offer. With `is_final`, waiting cannot help."""

    said: str
    is_wrong: bool = False
    is_final: bool = False


@dataclass(frozen=True)
class Probed:
    """`what` became of the probes. Where one has not passed, `said` is its last miss, and `cause` explains that.

    `what` is empty if the command died first.
    """

    what: str
    is_ready: bool = False
    answer: Answered | None = None
    said: str = ""
    cause: Cause | None = None
    warnings: tuple[str, ...] = ()


def wait(session: Session, pod: Pod, is_lost: Callable[[], bool]) -> Probed:
    answer, warnings, began = None, [], 0.0
    for probe in pod.probes:
        found = _wait_for(session, probe, pod, is_lost)
        if isinstance(found, Probed):
            return found
        answer = found or answer
        if 0 < probe.allows < session.age - began:
            took = f"its {probe.name} allows {probe.allows} s, and passed only after {session.age - began:.0f} s here"
            warnings.append(f"{took}; the kubelet would have ended the container")
        began = session.age if probe.name == "startupProbe" else began
    last = next((each for each in pod.probes if each.name == "readinessProbe"), pod.probes[0])
    passed = f"its {last.name}, {_asks(last)}, passed after {session.age:.1f} s"
    return Probed(passed, True, answer, warnings=tuple(warnings))


def _asks(probe: Probe) -> str:
    return (
        brief(shlex.join(probe.argv), 80)
        if probe.argv
        else f"{f'GET {probe.path} on ' * bool(probe.path)}port {probe.port}"
    )


def _wait_for(session: Session, probe: Probe, pod: Pod, is_lost: Callable[[], bool]) -> Answered | Probed | None:
    """What has passed gives its answer, if it got one."""
    what = f"its {probe.name}, {_asks(probe)}, does not pass"
    while not session.ended() and not is_lost():
        with session.activity.changed:
            rests, line = _rests(session), session.activity.line_count
        try:
            found = _try(session, probe)
        except EngineError:
            if not session.ended(3):
                raise
            break
        if isinstance(found, Reply):
            answer = Answered(int(probe.port), found, line, time.monotonic(), session.age, f"its {probe.name}")
            return answer if found.status else None
        if session.ended(0.2 * found.is_final):
            break
        has_waited = found.is_wrong or session.age > max(probe.allows, _PATIENCE_SECONDS)
        if found.is_final or (rests and has_waited) or session.left <= 0:
            is_slow = not is_idle(session.activity, 1) or (not found.is_wrong and probe.allows > session.age)
            failed = Probed(what, said=found.said, cause=FAULT if found.is_wrong else None)
            if not found.is_final and not (rests and has_waited) and is_slow:
                return replace(failed, what=f"{what} yet after {session.age:.0f} s", cause=Cause("time"))
            is_others = pod.has_sidecar and isinstance(probe.port, int) and probe.port not in (0, *pod.ports)
            return replace(failed, cause=Cause("network")) if is_others else failed
        session.ended(min(0.1 + session.age / 5, 2, session.left))
    ended = session.ended()
    return Probed(what, said="the command has exited with 0", cause=FAULT) if ended and not ended.code else Probed("")


def _rests(session: Session) -> bool:
    """A sleep that ends within the trial may be a step of the start."""
    sleeps = (left for each in list(session.activity.samples)[-1:] for left in each.sleeps.values())
    return is_idle(session.activity, _SETTLED_SECONDS) and not any(
        _WORKERS_PAUSE < left < session.left for left in sleeps
    )


def _try(session: Session, probe: Probe) -> Reply | Miss:
    patience = min(_ANSWER_SECONDS, max(session.left, 1))
    if probe.argv:
        ran = session.container.execute(probe.argv, {}, patience, limits.CHECK_OUTPUT_BYTES)
        health = Health("", ran.code, ran.fault or ran.stdout + ran.stderr, 1)
        said = f"it exits with {ran.code}" + f": {brief(health.output)}" * bool(health.output.strip())
        return Reply() if ran.code == 0 else Miss(ran.fault or said, health.lacks_program, health.lacks_program)
    if isinstance(probe.port, str):
        return Miss(f"the container has no port named {probe.port}", True, True)
    listeners = [each for each in session.activity.inside.listeners if is_public(each.port)]
    if not (own := session.activity.inside.on(probe.port)):
        others = some([str(each) for each in listeners])
        return Miss(f"the command listens on {others or 'no port'}", bool(listeners))
    if own[0].is_private and not probe.is_local:
        return Miss(f"the command listens on {own[0]} only, and the kubelet asks the pod's address: bind 0.0.0.0", True)
    reply = session.ask(probe.port, Query("GET", probe.path, headers=probe.headers) if probe.path else None, patience)
    if reply.is_ready if probe.path else not reply.error:
        return reply
    return Miss(f"it gets {reply.status}" if reply.status else reply.error, reply.status in (401, 403, 404, 405))
