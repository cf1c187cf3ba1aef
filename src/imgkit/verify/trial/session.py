"""One start of an image's command, while it lasts: waiting for it, sending it requests, and reading its files."""

import contextlib
import http.client
import io
import itertools
import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace

from imgkit import agent, simulator
from imgkit.engine.agent_container import AgentContainer
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.engine.stream import STDOUT
from imgkit.facts.processes import Activity
from imgkit.facts.service import OWN_ADDRESS, Exit, Health, Query, Reply
from imgkit.kubernetes.model import Pod
from imgkit.util import limits
from imgkit.util.errors import EngineError
from imgkit.util.tars import ChunkReader

REFUSED = Reply(error="the connection was refused")
_LOOPBACKS = {"0.0.0.0": ["127.0.0.1"], "::": ["127.0.0.1", "::1"]}
_HEALTH_PAUSE = 2
_SCRIPT_BYTES = 256 * limits.KIB


@dataclass
class _Socket:
    sendall: Callable[[bytes], None]
    received: Iterable[bytes]

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(ChunkReader(self.received))

    def close(self) -> None:
        """The connection belongs to the caller."""


def exchange(send: Callable[[bytes], None], received: Iterable[bytes], port: int, query: Query) -> Reply:
    """Redirections are not followed, and a body is read no further than the limit."""
    connection = http.client.HTTPConnection("localhost", port)
    connection.sock = _Socket(send, received)
    connection.auto_open = False  # or it could fall back on a port of this host
    headers = {"Accept": "*/*", "Connection": "close", "User-Agent": "imgkit"}
    headers |= {} if query.json is None else {"Content-Type": "application/json"}
    given = {name.title(): value for name, value in query.headers}
    status = None
    try:
        connection.request(query.method, query.path, query.json, headers | given)
        response = connection.getresponse()
        status = response.status
        body = response.read(limits.CHECK_OUTPUT_BYTES + 1)
    except OSError:
        return Reply(status, error="it closed the connection without an answer")
    except http.client.IncompleteRead:
        return Reply(status, error="the body broke off")
    except (http.client.HTTPException, ValueError) as error:
        return Reply(status, error=f"its answer is not plain HTTP/1: {str(error)[:100]!r}")
    cut = len(body) > limits.CHECK_OUTPUT_BYTES
    text = body[: limits.CHECK_OUTPUT_BYTES].decode(errors="replace")
    return Reply(status, text, cut, "the body broke off" if response.length and not cut else "")


@dataclass(frozen=True, kw_only=True)
class Start:
    """How the command is started. `args` take the place of the image's CMD, and `files` are copied in first.

    Of a `pod`, the probes and the ports are used here. The rest is already in the other fields.
    """

    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 120
    settings: ContainerSettings = ContainerSettings()
    files: Mapping[str, bytes] = field(default_factory=dict)
    traced: bool = True
    open_input: bool = False
    pod: Pod | None = None
    lists_changes: bool = False

    def on(self, gpu: simulator.SimulatedGpu | None) -> "Start":
        return replace(self, settings=replace(self.settings, gpu=gpu))

    def command(self, image: Image) -> tuple[str, ...]:
        return (*image.entrypoint, *(self.args or image.cmd))


class Session:
    """`activity` grows in the background."""

    def __init__(self, container: AgentContainer, timeout: float) -> None:
        self.container, self.declared, self._timeout = container, container.declared(), timeout
        self.activity = Activity()
        self.ipv6_only = False
        self._is_over = False
        self._exit: Exit | None = None
        self._began = time.monotonic()

    def _start(self, output: Iterator[bytes]) -> None:
        def read() -> None:
            with contextlib.suppress(OSError, ValueError):  # the connection is closed under it at the end
                for data in output:
                    self.activity.feed(data)
            self.activity.close()
            with self.activity.changed:
                self._is_over = True
                self.activity.changed.notify_all()

        threading.Thread(target=read, daemon=True).start()
        self.container.start()
        self._began = time.monotonic()

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    @property
    def left(self) -> float:
        return self._timeout - self.age

    def until(self, condition: Callable[[], object], seconds: float) -> None:
        """Waits until the condition holds, or the command has ended."""
        with self.activity.changed:
            self.activity.changed.wait_for(
                lambda: self._is_over or condition(), min(max(seconds, 0), threading.TIMEOUT_MAX)
            )

    def ended(self, within: float = 0) -> Exit | None:
        self.until(lambda: False, within)
        while self._is_over and not self._exit:  # the engine hears of the end a moment later
            if ended := self.container.ended():
                was_killed = any(each.out_of_memory for each in self.activity.processes.values())
                self._exit = Exit(ended.code, ended.out_of_memory or (was_killed and ended.code != 0))
            else:
                time.sleep(0.02)
                if self.left < -60:
                    raise EngineError("the engine stopped sending a container's output")
        return self._exit

    def ask(self, port: int, query: Query | None, seconds: float) -> Reply:
        """With no query, it only connects."""
        for listener in self.activity.inside.on(port)[:1]:
            for number, host in enumerate(_LOOPBACKS.get(listener.address, [listener.address])):
                self.ipv6_only = number > 0
                if (reply := self._ask_at(host, port, query, seconds)) is not REFUSED:
                    return reply
        return REFUSED

    def ask_meanwhile(self, port: int, query: Query) -> Future[Reply]:
        """A port need not speak HTTP, and may never answer. The request ends with the container."""
        reply: Future[Reply] = Future()

        def ask() -> None:
            with contextlib.suppress(EngineError, OSError, KeyboardInterrupt):
                reply.set_result(self.ask(port, query, max(self.left, 1)))

        threading.Thread(target=ask, daemon=True).start()
        return reply

    def _ask_at(self, host: str, port: int, query: Query | None, seconds: float) -> Reply:
        with self.container.attach([agent.PATH, "connect", host, str(port)], {}, seconds) as relay:
            received = (data for stream, data in relay.frames if stream == STDOUT)
            first = next(received, b"")
            if not first.startswith(agent.CONNECTED):
                reply = REFUSED
            elif query:
                reply = exchange(relay.send, itertools.chain([first[len(agent.CONNECTED) :]], received), port, query)
            else:
                reply = Reply()
            if relay.late.is_set():
                what = "no answer came" if reply.status is None else "the body did not end"
                return Reply(reply.status, error=f"{what} in {seconds:.0f} s, within the check's `timeout`")
        return reply

    def health(self, patient: bool) -> Health | None:
        """Runs the HEALTHCHECK. If `patient`, as often as the engine would, but without waiting out its interval.

        Failures in the start period do not count.
        """
        check, failures, health = self.declared.healthcheck, 0, None
        for tries in itertools.count(1) if check else ():
            assert check
            counts = self.age >= check.start_period
            ran = self.container.execute(
                check.argv, {}, min(check.timeout, max(self.left, 1)), limits.CHECK_OUTPUT_BYTES
            )
            if ran.code != 0 and self.ended(0.2):
                break
            code, output = (None, ran.fault) if ran.fault else (ran.code, ran.stdout + ran.stderr)
            health = Health(shlex.join(check.argv), code, output, tries)
            failures += counts
            if code == 0 or not patient or failures >= check.retries or self.left <= 0:
                break
            if health.lacks_program and tries >= check.retries:  # no start period brings a missing program
                break
            time.sleep(max(min(check.interval, _HEALTH_PAUSE, self.left), 0))
        return health

    def text_of(self, path: str) -> str:
        found = self.container.read(path, _SCRIPT_BYTES, hashed=False)
        return found.start.decode(errors="replace") if found else ""

    def log_of(self, path: str) -> str:
        return self.container.tail(path, _SCRIPT_BYTES).decode(errors="replace")


@contextlib.contextmanager
def started(engine: Engine, image: Image, start: Start) -> Iterator[Session]:
    # The entrypoints of the built-in recipes then go on without a device.
    env = {} if start.settings.attachment else {"IMGKIT_SKIP_DEVICE_CHECK": "1"}
    env |= {**start.env, **({} if start.traced else {"IMGKIT_NO_TRACING": "1"})}
    env |= simulator.variables({**image.env, **env}) if start.settings.gpu else {}
    container = AgentContainer(engine, image, start.command(image), env, OWN_ADDRESS, start.settings)
    if start.open_input:
        container.keep_input_open()
    with container:
        if start.files:
            container.add(start.files)
        with container.output() as output:
            session = Session(container, start.timeout)
            session._start(output)
            yield session
