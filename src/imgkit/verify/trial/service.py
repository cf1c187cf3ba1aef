"""Uses a command that has been started as a service, and records its life. checks/service.py judges the record."""

from collections.abc import Callable
from dataclasses import replace

from imgkit.engine.agent_container import UncheckableError
from imgkit.facts.service import Life, Query, Serve, Stop, signal_name
from imgkit.util.errors import EngineError
from imgkit.verify.trial.session import Session

_READY_SECONDS = 10


def port_of(serve: Serve, exposed: list[int]) -> int:
    if not serve.port and len(exposed) != 1:
        listed = ", ".join(map(str, exposed)) or "none"
        raise UncheckableError(f"name a `port`, since the image does not expose exactly one; it has {listed}")
    return serve.port or exposed[0]


def use(session: Session, serve: Serve, life: Life, is_lost: Callable[[], bool]) -> None:
    """Waits until it is ready, and sends the requests."""
    try:
        _await_ready(session, serve, life, is_lost)
        for query in serve.queries if life.ready else ():
            if session.left > 0:
                life.replies += (session.ask(life.port, query, session.left),)
    except EngineError:
        # Nothing runs in a container that has ended, and the engine hears of the end a moment later.
        if not session.ended(3):
            raise
    # A server that dies of a request closes the connection before the engine knows.
    session.ended(1 if any(reply.error for reply in life.replies) else 0)


def _await_ready(session: Session, serve: Serve, life: Life, is_lost: Callable[[], bool]) -> None:
    while not session.ended() and not is_lost():
        session.until(lambda: session.activity.inside.on(life.port), min(session.left, 0.5))
        life.inside = session.activity.inside
        if life.inside.on(life.port) and not session.ended():
            # One request that hangs must not use up the time, but a slow answer must get its turn.
            patience = min(max(_READY_SECONDS, session.age), max(session.left, 1))
            life.readiness = reply = session.ask(
                life.port, Query("GET", serve.ready) if serve.ready else None, patience
            )
            life.ready, life.ipv6_only = reply.is_ready if serve.ready else not reply.error, session.ipv6_only
        life.waited = session.age
        if life.ready or session.left <= 0:
            return
        session.ended(min(0.1 + session.age / 10, 2, session.left) if life.readiness else 0)


def stop(session: Session, serve: Serve, life: Life) -> None:
    # A server may open its sockets one by one, and set its signal handlers last.
    now = session.activity.inside
    life.inside = replace(now, listeners=tuple(sorted({*life.inside.listeners, *now.listeners})))
    session.container.signal(session.declared.stop_signal)
    sent = session.age
    ended = session.ended(serve.stops_within)
    life.stop = Stop(signal_name(session.declared.stop_signal), session.age - sent, ended)
