import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from imgkit.checks.check import Scope, Test
from imgkit.checks.command import compare_output
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, Text, key
from imgkit.config.embedded import RecipeTree
from imgkit.config.values import Json
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer
from imgkit.facts.service import Exit, Health, Life, Query, Reply, Serve, Stop, signal_name
from imgkit.util import limits
from imgkit.util.text import brief, some

UrlPath = Annotated[str, Pattern(r"/.*", "a path that starts with /, such as /health")]
Method = Annotated[str, Pattern(r"[A-Za-z]+", "a method such as POST")]
_SHELLS = ("sh", "bash", "dash", "ash", "zsh")


def _escaped(path: str) -> str:
    return quote(path, safe="/?&=%:@!$'()*+,;[]")


@dataclass(frozen=True, kw_only=True)
class ServiceFile:
    source: RecipeTree = key("A file or folder of the recipe.", name="from")
    to: values.AbsolutePath = key("Its path in the container. A file keeps its name if this ends in /.")

    def placed(self) -> Iterator[tuple[str, bytes]]:
        for file in self.source.files:
            name = file.name if self.source.is_folder else posixpath.basename(file.name) * self.to.endswith("/")
            yield posixpath.normpath(posixpath.join(self.to, name)), file.data


@dataclass(frozen=True, kw_only=True)
class ServiceRequest:
    shorthand = "path"
    path: UrlPath = key("Its path and query.")
    method: Method | None = key("By default GET, or POST with `json`.", None)
    json: Json | None = key("What to send, as JSON.", None)
    status: int | None = key("The status to expect; by default any from 200 to 299.", None)
    body: values.Regex | None = key("A regular expression to find in the response.", None)

    def __post_init__(self) -> None:
        if self.status is not None and not 200 <= self.status <= 599:
            raise InvalidError(f"{self.status} is not a status from 200 to 599", at="status")

    @property
    def query(self) -> Query:
        method = (self.method or ("POST" if self.json else "GET")).upper()
        return Query(method, _escaped(self.path), self.json.text if self.json else None)

    def compare(self, reply: Reply, scope: Scope) -> list[Comparison]:
        subject, expected = f"{self.query.method} {self.path}", str(self.status or "2xx")
        if reply.error or reply.status is None:
            return [Comparison(subject, expected, _told(reply), False)]
        ok = reply.status == self.status if self.status else 200 <= reply.status < 300
        part = f"first {limits.CHECK_OUTPUT_BYTES:,} bytes" if reply.cut else "body"
        return [
            Comparison(subject, expected, str(reply.status) if ok else _told(reply), ok),
            *compare_output(f"{subject} {part}", self.body, reply.body, scope),
        ]


@dataclass(frozen=True, kw_only=True)
class ServiceTest(Test[Life]):
    """Start the image as `docker run` would, wait until it is ready, send requests, and stop it."""

    kind = "service"
    shorthand = "port"
    args: tuple[Text, ...] = key("Arguments in place of the image's own command.", ())
    port: int | None = key("The TCP port that it must listen on; by default the only one that it exposes.", None)
    ready: UrlPath | None = key("A path that answers once it is ready; by default, the port accepts.", None)
    requests: tuple[ServiceRequest, ...] = key("HTTP requests, sent in this order.", ())
    stops_within: float = key("Seconds in which it must end after its stop signal.", 10)
    files: tuple[ServiceFile, ...] = key(
        "Small files to copy in, beside the image's own. For a model, use `mounts`.", ()
    )

    def __post_init__(self) -> None:
        if self.port is not None and not 0 < self.port < 65536:
            raise InvalidError(f"{self.port} is not a port from 1 to 65535", at="port")
        if not self.stops_within:
            raise InvalidError("'stops_within' must be more than 0", at="stops_within")

    @property
    def title(self) -> str:
        return f"service on port {self.port}" if self.port else "service"

    @property
    def starts_image(self) -> bool:
        return not self.args

    def question(self, scope: Scope) -> Serve:
        return Serve(
            self.args,
            port=self.port,
            ready=self.ready and _escaped(self.ready),
            queries=tuple(request.query for request in self.requests),
            stops_within=self.stops_within,
            files=dict(pair for file in self.files for pair in file.placed()),
        )

    def judge(self, answer: Answer[Life], scope: Scope) -> list[Comparison]:
        return list(self._compare(answer.facts, scope))

    def _compare(self, life: Life, scope: Scope) -> Iterator[Comparison]:
        if life.lost_child:
            yield Comparison("process", "keeps its children", life.lost_child, False)
            return
        if life.died:
            yield Comparison("process", "keeps running", _death(life.died, life), False)
            if not life.ready:
                return
        yield _listening(life)
        if life.inside.on(life.port):
            yield self._readiness(life)
        if not life.ready:
            return
        for request, reply in zip(self.requests, life.replies, strict=False):
            yield from request.compare(reply, scope)
        if unsent := len(self.requests) - len(life.replies):
            yield Comparison("requests", "all are sent", f"{unsent} more could not be sent", False)
        if life.health:
            yield _health(life.health)
        if life.stop:
            yield self._stopping(life.stop, life)

    def _readiness(self, life: Life) -> Comparison:
        expected = f"{self.ready} answers" if self.ready else "the port accepts a connection"
        if life.ready:
            return Comparison("ready", expected, f"after {life.waited:.1f} s", True)
        last = f"; last: {_told(life.readiness)}" if life.readiness else ""
        cure = "Correct `ready`, or raise `timeout` if the log shows it still loading."
        return Comparison("ready", expected, f"never became ready in {life.waited:.0f} s{last}. {cure}", False)

    def _stopping(self, stop: Stop, life: Life) -> Comparison:
        expected, program = f"within {self.stops_within:g} s of {stop.signal}", life.inside.program
        if stop.exit:
            code = stop.exit.code
            if code == 0 or (code > 128 and signal_name(code - 128) == stop.signal):
                return Comparison("stops", expected, f"after {stop.seconds:.1f} s", True)
            observed = f"it stopped, but {stop.exit}, which a cluster records as a failure"
            return Comparison("stops", expected, observed, False, advisory=True)
        if stop.signal in life.inside.handled:
            cause = f"catches the stop signal {stop.signal}, and still ran after {self.stops_within:g} s"
            cure = "Make it end its work and pass the signal on, or raise `stops_within`."
        else:
            cause = f"ignores the stop signal {stop.signal}: the kernel drops one for which PID 1 has no handler"
            cure = "Handle the signal, start it under an init such as tini, or set a STOPSIGNAL that it handles."
        if program in _SHELLS or program.endswith(".sh"):
            cure = "A shell passes no signal on: start the server with `exec`, or write the command as a list."
        return Comparison("stops", expected, f"PID 1 ({program}) {cause}. {cure}", False)


def _told(reply: Reply) -> str:
    if reply.status is None:
        return reply.error
    return f"{reply.status}, and then {reply.error}" if reply.error else f"{reply.status} with {brief(reply.body)}"


def _death(ended: Exit, life: Life) -> str:
    cures = {
        0: "A server must stay in the foreground, and the command must be the one that starts it.",
        126: "A program that it starts is not executable: see its log.",
        127: "A program or a library that it needs is missing: see its log.",
        132: "It has instructions that this CPU lacks: build it for an older one.",
    }
    cure = cures.get(ended.code, "Its log may say why; it has no network, so it cannot download anything.")
    cure = "Give the engine more memory, or load less." if ended.out_of_memory else cure
    said = f": {life.cause.rstrip('.')}" if life.cause else ""
    return f"the process {ended} {'after' if life.ready else 'before'} it was ready{said}. {cure}"


def _listening(life: Life) -> Comparison:
    subject, expected = f"port {life.port}", "listens on every address"
    own = life.inside.on(life.port)
    if not own:
        if others := [str(each) for each in life.inside.listeners]:
            observed = f"after {life.waited:.0f} s it listens on another port: {some(others)}"
            cure = "Make `port` and the server agree, or raise `timeout` if the log shows it still loading."
        else:
            observed = f"never became ready: nothing listens after {life.waited:.0f} s"
            cure = "See in its log what it waits for, or raise `timeout`."
        return Comparison(subject, expected, f"{observed}. {cure}", False)
    if own[0].is_private:
        observed = f"it listens on {' and '.join(each.address for each in own)} only"
        cure = "Nothing outside the container can reach that: bind 0.0.0.0, as with --host 0.0.0.0."
        return Comparison(subject, expected, f"{observed}. {cure}", False)
    if life.ipv6_only:
        observed = "it listens on IPv6 only. A published port and most clusters use IPv4: bind 0.0.0.0 too."
        return Comparison(subject, expected, observed, False, advisory=True)
    return Comparison(subject, expected, str(own[0]), True)


def _health(health: Health) -> Comparison:
    if health.code == 0:
        return Comparison("HEALTHCHECK", "passes", "passed", True)
    how = health.output if health.code is None else f"exit code {health.code}, with {brief(health.output)}"
    if health.lacks_program:
        cure = "The image lacks a program that it runs: install that, or use one that it has."
    else:
        cure = "Correct it; or, if the server needs longer, set `ready` or give the HEALTHCHECK a start period."
    tries = "once" if health.tries == 1 else f"{health.tries} times"
    return Comparison("HEALTHCHECK", "passes", f"`{brief(health.command)}` failed {tries}: {how}. {cure}", False)
