"""Starts an image as a service, and records its life. checks/service.py judges the record."""

import itertools
import shlex
import time
from dataclasses import replace
from typing import Any

from imgkit.base import limits
from imgkit.base.errors import EngineError
from imgkit.base.text import brief
from imgkit.engine.attached import STDOUT
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, NoSuchProgramError, UnstartableError
from imgkit.engine.image import Image
from imgkit.engine.service import Healthcheck, ServiceContainer, UncheckableError
from imgkit.facts.asking import Answer, Request
from imgkit.facts.service import (
    OWN_ADDRESS,
    PROC_FILES,
    Exit,
    Health,
    Inside,
    Life,
    Query,
    Reply,
    Serve,
    Stop,
    signal_name,
)
from imgkit.relay import programs
from imgkit.relay.assembler import CPUS
from imgkit.verify import room
from imgkit.verify.exchange import exchange

_FOLDER = "/.imgkit-relay"
_PRINTER = f"{_FOLDER}/print"
_LOOPBACKS = {"0.0.0.0": ["127.0.0.1"], "::": ["127.0.0.1", "::1"]}
_REFUSED = Reply(error="the connection was refused")
# The engine's own work, such as starting a relay, is not the server's slowness.
_ENGINE_SECONDS = 30
_READY_SECONDS = 10
_HEALTH_PAUSE = 2
_SETTLE_SECONDS = 2
_LISTING_BYTES = 16 * limits.MIB


def answer(engine: Engine, image: Image, request: Request[Any], settings: ContainerSettings) -> Answer[Life]:
    """Its `stdout` is the service's log. Only a device check gets the devices in `settings`."""
    serve, began = request.question, time.monotonic()
    assert isinstance(serve, Serve)
    if image.arch not in CPUS:
        return Answer(error=f"a service can be checked on {' and '.join(CPUS)}, and this image is for {image.arch}")
    user = None if request.uid is None else str(request.uid)
    settings = ContainerSettings(user=user, attachment=settings.attachment if request.alone else None)
    try:
        with ServiceContainer(engine, image, serve.argv, request.env, OWN_ADDRESS, settings) as container:
            try:
                found = Answer(_Watch(container, image.arch, serve, request.timeout).life())
            except UncheckableError as error:
                found = Answer(error=str(error))
            found = replace(found, stdout=container.log())
            room.refuse_full_disk(container)
    except NoSuchProgramError as error:
        found = Answer(Life(refusal=str(error).rpartition("exec: ")[2].removesuffix(": unknown")))
    except UnstartableError as error:
        found = Answer(error=error.cause)
    return replace(found, seconds=time.monotonic() - began)


class _Watch:
    def __init__(self, container: ServiceContainer, arch: str, serve: Serve, timeout: float) -> None:
        self._container, self._arch, self._serve, self._timeout = container, arch, serve, timeout
        self._declared = container.declared()
        if not serve.port and len(self._declared.ports) != 1:
            exposed = ", ".join(map(str, self._declared.ports)) or "none"
            raise UncheckableError(f"name a `port`, since the image does not expose exactly one; it has {exposed}")
        self._life = Life(port=serve.port or self._declared.ports[0])
        self._connectors: set[str] = set()
        container.add({**serve.files, _PRINTER: programs.printer(PROC_FILES, arch)})
        container.start()
        self._began = time.monotonic()

    @property
    def _age(self) -> float:
        return time.monotonic() - self._began

    @property
    def _left(self) -> float:
        return self._timeout - self._age

    def life(self) -> Life:
        life = self._life
        try:
            self._await_ready()
            if life.ready:
                self._use()
        except (EngineError, UncheckableError):
            # Nothing runs in a container that has ended, and the engine hears of the end a moment later.
            if not self._await_end(3):
                raise
        # A server that dies of a request closes the connection before the engine knows.
        life.died = self._await_end(1 if any(reply.error for reply in life.replies) else 0)
        if life.ready and not life.died:
            self._stop()
        return life

    def _await_end(self, seconds: float) -> Exit | None:
        deadline = self._age + seconds
        while not (ended := self._container.ended()) and self._age < deadline:
            time.sleep(0.05)
        return Exit(*ended) if ended else None

    def _look(self) -> None:
        ran = self._container.execute([_PRINTER], {}, _ENGINE_SECONDS, _LISTING_BYTES)
        if ran.fault or ran.code != 0:
            raise UncheckableError(f"imgkit's relay cannot run in it: {ran.fault or brief(ran.stdout + ran.stderr)}")
        self._life.inside = Inside.read(ran.stdout)

    def _await_ready(self) -> None:
        life, path = self._life, self._serve.ready
        while not self._container.ended():
            self._look()
            if life.inside.on(life.port):
                # One request that hangs must not use up the time, but a slow answer must get its turn.
                patience = min(max(_READY_SECONDS, self._age), max(self._left, 1))
                reply = self._ask(Query("GET", path) if path else None, patience)
                life.ready = reply.is_ready if path else not reply.error
                life.readiness = reply
            life.waited = self._age
            if life.ready or self._left <= 0:
                return
            time.sleep(max(min(0.1 + self._age / 10, 2, self._left), 0))

    def _use(self) -> None:
        life = self._life
        for query in self._serve.queries:
            if self._left <= 0:
                break
            life.replies += (self._ask(query, self._left),)
        if not self._serve.ready and not self._serve.queries:
            # An open port proves little: gunicorn, for one, listens before its workers import anything.
            self._await_end(_SETTLE_SECONDS)
        if self._declared.healthcheck:
            self._check_health(self._declared.healthcheck)
        # A server may open its sockets one by one, and set its signal handlers last.
        before = life.inside
        self._look()
        life.inside = replace(life.inside, listeners=tuple(sorted({*before.listeners, *life.inside.listeners})))

    def _ask(self, query: Query | None, seconds: float) -> Reply:
        """With no query, it only connects."""
        address = self._life.inside.on(self._life.port)[0].address
        for number, host in enumerate(_LOOPBACKS.get(address, [address])):
            self._life.ipv6_only = number > 0
            if (reply := self._ask_at(host, query, seconds)) is not _REFUSED:
                return reply
        return _REFUSED

    def _ask_at(self, host: str, query: Query | None, seconds: float) -> Reply:
        program, port = f"{_FOLDER}/connect-{host}", self._life.port
        if program not in self._connectors:
            self._container.add({program: programs.connector(host, port, self._arch)})
            self._connectors.add(program)
        with self._container.attach([program], {}, seconds) as relay:
            received = (data for stream, data in relay.frames if stream == STDOUT)
            first = next(received, b"")
            if not first.startswith(programs.CONNECTED):
                reply = _REFUSED
            elif query:
                reply = exchange(relay.send, itertools.chain([first[len(programs.CONNECTED) :]], received), port, query)
            else:
                reply = Reply()
            if relay.late.is_set():
                what = "no answer came" if reply.status is None else "the body did not end"
                return Reply(reply.status, error=f"{what} in {seconds:.0f} s, within the check's `timeout`")
        return reply

    def _check_health(self, check: Healthcheck) -> None:
        """As the engine would, but without waiting out its interval. Failures in the start period do not count."""
        failures = 0
        for tries in itertools.count(1):
            counts = self._age >= check.start_period
            seconds = min(check.timeout, max(self._left, 1))
            ran = self._container.execute(check.argv, {}, seconds, limits.CHECK_OUTPUT_BYTES)
            if ran.code != 0 and self._await_end(0.2):
                return
            code, output = (None, ran.fault) if ran.fault else (ran.code, ran.stdout + ran.stderr)
            self._life.health = Health(shlex.join(check.argv), code, output, tries)
            failures += counts
            if code == 0 or failures >= check.retries or self._left <= 0:
                return
            if code in (126, 127) and tries >= check.retries:  # no start period brings a missing program
                return
            time.sleep(max(min(check.interval, _HEALTH_PAUSE, self._left), 0))

    def _stop(self) -> None:
        self._container.signal(self._declared.stop_signal)
        sent = self._age
        ended = self._await_end(self._serve.stops_within)
        self._life.stop = Stop(signal_name(self._declared.stop_signal), self._age - sent, ended)
