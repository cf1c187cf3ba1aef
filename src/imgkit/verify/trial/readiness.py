"""Waits until a command has ended, has answered or has settled, and no longer."""

import math
import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from imgkit.facts.processes import Activity
from imgkit.facts.service import Query, Reply
from imgkit.facts.simulation import since_compiling
from imgkit.verify.trial.session import REFUSED, Session
from imgkit.verify.trial.supervisors import is_restarting

_IDLE_SECONDS, _QUIET_SECONDS, _BEFORE_ASKING_SECONDS = 2, 0.3, 0.1
# A worker that polls is at work now and then.
_BUSY_SHARE = 0.25
# For a server that answers while something of it is still busy, and may always be.
_AFTER_ANSWER_SECONDS = 15
# A pause of up to this length may be a step of the start. A longer one is taken for a worker's.
_PAUSE_SECONDS = 10
# Ports that the kernel chose, and those of torch's rendezvous, join a program's own parts, which a request may upset.
_FIRST_EPHEMERAL, _RENDEZVOUS = 32768, (29400, 29500)
_MOST_PORTS = 8
# A server that polls its GPU never comes to rest.
_ANNOUNCED = re.compile(r"(?i)\b(?:running|listening) (?:on|at):? http://\S+:(\d{2,5})\b")


@dataclass(frozen=True)
class Answered:
    """`line` is where the log stood when the request was sent, and `at` when the reply was seen."""

    port: int
    reply: Reply
    line: int
    at: float
    seconds: float
    request: str = "GET /"


@dataclass(frozen=True)
class Settled:
    answer: Answered | None = None
    is_busy: bool = False


def settle(
    session: Session, ports: Sequence[int], is_lost: Callable[[], bool], given: Answered | None, is_ready: bool = False
) -> Settled:
    """`ports` are those that it is meant to serve on. `is_lost` says that nothing more is to be waited for.

    A command that has `given` an answer is not asked again. One that `is_ready` by its probes need give none.
    """
    asking, pauses = _Asking(session, ports), _Pauses(session.activity)
    until = session.age + _AFTER_ANSWER_SECONDS if is_ready else math.inf
    while not session.ended() and not is_lost() and session.age < until:
        with session.activity.changed:
            answer = given or asking.answer()
            is_served = answer and answer.reply.status not in (None, 502, 503) and (not ports or answer.port in ports)
            is_steady = not is_restarting(session.activity)
            if answer and is_served:
                waited = time.monotonic() - answer.at
                is_calm = waited > _QUIET_SECONDS and is_idle(session.activity, _QUIET_SECONDS)
                is_late = waited > _AFTER_ANSWER_SECONDS and since_compiling(session.activity) > _AFTER_ANSWER_SECONDS
                if (is_calm and is_steady and pauses.are_over(only="sleep")) or is_late:
                    break
            elif is_steady and is_idle(session.activity, _IDLE_SECONDS) and pauses.are_over():
                break
        if session.left <= 0:
            return Settled(answer, is_busy=True)
        session.ended(within=0.05)
    answer = given or asking.answer()
    if answer and not given and answer.reply.status == 502 and not session.ended():
        # A proxy is often up before what is behind it.
        line, reply = session.activity.line_count, session.ask(answer.port, Query("GET", "/"), _IDLE_SECONDS)
        session.ended(within=_QUIET_SECONDS)
        answer = Answered(answer.port, reply, line, time.monotonic(), session.age) if reply.status else answer
    return Settled(answer)


def is_public(port: int) -> bool:
    return port < _FIRST_EPHEMERAL and port not in _RENDEZVOUS


def is_idle(activity: Activity, seconds: float) -> bool:
    """It goes by the agent's samples alone, so that an engine that is slow to deliver them changes nothing."""
    count = round(seconds * 20)
    busy = [each.busy for each in activity.samples][-count:]
    return len(busy) == count and sum(busy) <= _BUSY_SHARE * count and not any(busy[-2:])


class _Asking:
    """Sends GET / to each port, once. One that neither the image nor its log names waits for the command to rest."""

    def __init__(self, session: Session, ports: Sequence[int]) -> None:
        self._session, self._ports = session, ports
        self._sent: dict[int, tuple[Future[Reply], int]] = {}
        self._answers: dict[int, Answered] = {}
        self._announced: set[int] = set()
        self._read = 0

    def answer(self) -> Answered | None:
        """The most telling one so far."""
        session, activity = self._session, self._session.activity
        words = " ".join(activity.main.runs.argv)
        new, self._read = activity.lines(self._read), activity.line_count
        self._announced.update(int(port) for line in new for port in _ANNOUNCED.findall(line))
        for port in {each.port for each in activity.inside.listeners} - self._sent.keys():
            may_ask = is_public(port) and len(self._sent) < _MOST_PORTS
            is_named = port in self._ports or re.search(rf"(\s--port[ =]|:){port}\b", words) or port in self._announced
            if is_named or (may_ask and is_idle(activity, _BEFORE_ASKING_SECONDS)):
                self._sent[port] = (session.ask_meanwhile(port, Query("GET", "/")), activity.line_count)
        for port, (reply, line) in self._sent.items():
            if port not in self._answers and reply.done() and reply.result() is not REFUSED:
                self._answers[port] = Answered(port, reply.result(), line, time.monotonic(), session.age)
        return max(
            self._answers.values(),
            key=lambda each: (each.reply.status is not None, each.port in self._ports),
            default=None,
        )


class _Pauses:
    """A short sleep is waited out, unless the command has run nothing new since the last, and so is in a loop."""

    def __init__(self, activity: Activity) -> None:
        self._activity, self._until = activity, 0.0
        self._seen: set[tuple[str, ...]] | None = None

    def are_over(self, only: str = "") -> bool:
        processes, now = self._activity.processes, time.monotonic()
        if now < self._until:
            return False
        sleeps = self._activity.samples[-1].sleeps.items()
        own = (left for pid, left in sleeps if not only or (pid in processes and processes[pid].runs.name == only))
        longest = max((left for left in own if left <= _PAUSE_SECONDS), default=0)
        run = {each.runs.argv for each in processes.values()}
        if longest and (self._seen is None or not run <= self._seen):
            self._seen, self._until = run, now + longest + _QUIET_SECONDS
        return now >= self._until
