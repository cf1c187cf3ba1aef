"""Decides a trial's outcome from what the command's processes did and printed."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from imgkit.engine.image import Image
from imgkit.engine.mounts import HostFiles
from imgkit.facts import error_causes, tracebacks
from imgkit.facts.error_causes import FAULT, Cause, Setting
from imgkit.facts.processes import Activity, Process
from imgkit.facts.service import Exit
from imgkit.facts.simulation import Events
from imgkit.facts.tracebacks import Entry
from imgkit.facts.trial import Trial
from imgkit.util.text import brief
from imgkit.vendors import Platforms
from imgkit.verify.trial import addresses, advice, shell_scripts, supervisors, unexplained
from imgkit.verify.trial.observed import Death, Observed
from imgkit.verify.trial.readiness import Answered

_LAST_LINES, _SHOWN_LINES, _READ_LINES = 15, 4, 1500
# By SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, with which one process ends another on purpose.
_ENDED_ON_PURPOSE = (129, 130, 137, 141, 143)
_CRASHED = (132, 134, 135, 136, 139)
_SIGBUS, _KILLED = 135, 137
_PASS_OUTPUT_ON = ("tee", "cat", "sed", "awk", "logger")
_TRIES = 3
_OF_SOFTWARE = re.compile(r"(?i)module|import|not found|no such file|shared object|denied")
_USAGE = re.compile(r"(?i)\W*(error\b[^:]*:\s+|\S+: )?usage:")
# Such an error only passes on that another process has failed, whose own error is further up.
_PASSES_ON = re.compile(
    r"(?i)CalledProcessError|ChildFailedError|HaltServer|root cause above|ProcessExited|BrokenProcessPool"
    r"|\b(worker|child|subprocess|process|engine)\b.{0,60}\b(died|failed|exited|terminated)"
)
_IN_THREAD = re.compile(r"Exception in thread|Task exception was never retrieved|^future: <Task")
_NOT_SPAWNED = re.compile(r"spawnerr: (can't find command|command at .* is (not executable|a directory)|no permission)")
_GAVE_UP = re.compile(r"\b(ERROR|CRITICAL|FATAL)\b|(?i:\bfailed\b)")
_FALLS_BACK = re.compile(r"(?i)fall(ing|s)?.?back|\busing\b|\bon (the )?CPU|continuing|instead|ignor(ed|ing)")
_OPTIONAL = re.compile(r"(Import|ModuleNotFound)Error")
_ERROR = re.compile(r"(?i)error|fatal|fail|cannot|can't|panic|emerg|denied|not found|no such|exception|abort")
_URL = re.compile(r"https?://\S+")
_SUPPLY = {
    "device": "The rest needs the hardware.",
    "network": "It needs the network, which a trial never has: to see more, point it at something local with "
    "`trial.env` or `try -e`, or mount a file that it fetches.",
    "mount": "Mount {} with `trial.mounts` or `-v`.",
    "variable": "Set {} with `trial.env` or `try -e`.",
    "argument": "Give it arguments with `trial.args`, or after the `--` of `try`.",
    "memory": "It needs more {} than this host gave it.",
    "privilege": "It needs a capability or a limit that only the cluster gives it.",
    "time": "Raise `trial.timeout` or `try --timeout` to see more.",
}
_UNNAMED = {"variable": "what it asks for", "memory": "memory"}
UNEXPLAINED = "If only the cluster has what it lacks, supply that under `trial`, or skip the trial with a reason."


def setting_of(image: Image, known: Platforms, env: Mapping[str, str], mounts: Sequence[HostFiles]) -> Setting:
    volumes = (*image.more.get("volumes", ()), *(each.target for each in mounts))
    return Setting(known, {**image.env, **env}, image.workdir, volumes)


def diagnose(seen: Observed) -> Trial:
    """Evidence that the image is at fault wins, then the command's own death, then that of a child that it needs."""
    deaths = [_on_gpu(each, seen.on_gpu) for each in (*_own_death(seen), *lost_children(seen), *_errors(seen))]
    deaths += (*_others(seen), *shell_scripts.absent_programs(seen), *shell_scripts.blanked_variables(seen))
    deaths.sort(key=lambda each: each.cause != FAULT)
    trial = _alive(seen)
    if deaths and not (deaths[0].cause and deaths[0].cause.need and _is_served(seen)):
        trial = outcome_of(deaths[0], seen.limited)
    elif deaths:
        trial = replace(trial, warnings=(*trial.warnings, outcome_of(deaths[0], seen.limited).text))
    trial = replace(trial, seconds=round(seen.seconds, 2))
    return _with_simulation(trial, seen.on_gpu, seen.activity) if seen.on_gpu else trial


def _on_gpu(death: Death, events: Events | None) -> Death:
    """A simulated GPU causes deaths of its own, and explains others."""
    if not events:
        return death
    cause, note = events.judge("\n".join((death.said, *death.lines)), death.cause, death.has_crashed)
    return death._replace(cause=cause, note=note)


def _with_simulation(trial: Trial, events: Events, activity: Activity) -> Trial:
    """A program that waits, or that went on without the GPU, may have done so for want of a true answer."""
    if trial.outcome == "ran" and (events.is_shut_out or (events.of("unanswered") and not trial.finished)):
        trial = replace(trial, outcome="incomplete", needs="device", supply=events.limit, finished=False)
    if trial.outcome == "ran" and (refusal := events.refusal()):
        trial = replace(trial, warnings=(*trial.warnings, refusal.rstrip(".")))
    summary = replace(events.summary(activity), outcome=trial.outcome, seconds=trial.seconds)
    return replace(trial, reached=f"on {events.gpu}, {trial.reached}", simulated=(summary,))


def outcome_of(death: Death, limited: Sequence[str] = ()) -> Trial:
    trial = Trial(outcome="failed", reached=death.what, cause=death.said, log="\n".join(death.lines))
    need, subject = death.cause or FAULT
    subject = subject or _UNNAMED.get(need or "", "")
    trial = replace(trial, subject=subject)
    if need and not (need == "memory" and subject in limited):
        return replace(trial, outcome="incomplete", needs=need, supply=death.note or _SUPPLY[need].format(subject))
    return replace(trial, supply=death.note or advice.on(trial.log) if death.cause else UNEXPLAINED)


def _is_served(seen: Observed) -> bool:
    answer = seen.settled.answer
    if seen.probed:
        return seen.probed.is_ready and not seen.exit
    return bool(answer and not seen.exit and answer.reply.status and answer.reply.status < 500)


def read(lines: Sequence[str], setting: Setting, what: str) -> Death:
    """From the end of what a process printed, back to the first line or traceback that tells why it died."""
    entries = tracebacks.entries(lines[-_READ_LINES:])
    plain, last = 0, None
    for entry in reversed(entries):
        plain += not entry.is_traceback
        if entry.is_traceback or plain <= _LAST_LINES:
            if cause := error_causes.explain(entry, setting):
                return Death(what, cause, entry.summary, entry.shown)
            last = entry if entry.is_traceback else last
            if entry.is_traceback and not _PASSES_ON.search(entry.chain[0].text):
                break
        elif not last and not any(_PASSES_ON.search(each.summary) for each in entries[-_LAST_LINES:]):
            break
    if last:
        return Death(what, None, last.summary, last.shown)
    # Some errors take several lines and have no traceback, as pydantic's when they are caught and printed.
    whole = Entry(
        [
            tracebacks.Raised(
                message=[each.summary for each in entries[-_LAST_LINES:] if not error_causes.is_aside(each)]
            )
        ]
    )
    errors = [each for each in entries[-_LAST_LINES:] if _ERROR.search(_URL.sub("", each.summary))] or entries
    if usage := next((each for each in entries if _USAGE.match(each.summary)), None):
        errors = [usage, *(each for each in errors[-1:] if each is not usage and "error" in each.summary.lower())]
    shown = [each.summary for each in errors[-_SHOWN_LINES:]]
    cause = Cause("argument") if usage else error_causes.explain_settings(whole)
    return Death(what, cause, shown[-1] if shown else "it printed nothing", shown)


def _name(process: Process) -> str:
    return brief(process.runs.name or "its command", 60)


def _death_of(process: Process, ended: Exit, what: str, seen: Observed) -> Death:
    if ended.out_of_memory:
        return Death(what, Cause("memory"), "the kernel killed it for want of memory")
    is_main = process is seen.activity.main
    lines = seen.activity.lines(process.first_line, None if is_main else process.last_line)
    lines = supervisors.output_of(process, seen.activity, seen.log_of) if process.is_supervised else lines
    death = read(lines, seen.setting, what)
    if not (death.cause and death.cause.need) and not _OF_SOFTWARE.search(death.said):
        death = death._replace(cause=unexplained.unset_in_a_template(seen) or death.cause)
    if not death.cause and ended.code not in _CRASHED:
        death = death._replace(cause=unexplained.cause_of(process, death, seen))
    if ended.code == _SIGBUS and not death.cause and "shared memory" in seen.limited:
        return death._replace(cause=Cause("memory", "shared memory"))
    return death._replace(has_crashed=ended.code in _CRASHED)


def _own_death(seen: Observed) -> Iterator[Death]:
    if seen.exit and seen.exit.code:
        process, ended = seen.activity.main, seen.exit
        # A shell, an init or a runner ends as its child did, and what came before that child is beside the point.
        while (child := _last_child(process, seen)) and child.code == ended.code and not process.runs.is_python:
            process = child
        yield _death_of(process, ended, f"{_name(process)} {ended} after {seen.seconds:.1f} s", seen)


def _last_child(parent: Process, seen: Observed) -> Process | None:
    children = (
        each for each in seen.activity.processes.values() if each.parent is parent and each.ended > parent.began
    )
    return max(children, key=lambda each: each.ended, default=None)


def lost_children(seen: Observed) -> Iterator[Death]:
    """The deaths of those that the command cannot do without."""
    processes = list(seen.activity.processes.values())
    failed = [each for each in processes[1:] if each.code and each.code not in _ENDED_ON_PURPOSE and each.parent]
    tries = Counter(each.runs.argv for each in failed)
    for child in {(each.runs.argv, each.code, each.background): each for each in failed}.values():
        assert child.parent and child.code
        is_silent = child.last_line == child.first_line and child.code not in _CRASHED and not child.is_supervised
        is_shells = child.started_by.is_shell and not child.background
        is_worker = child.runs.is_python and child.started_by.is_python
        is_service = child.background or child.is_supervised
        if is_silent or (child.is_probe and not child.background) or not (is_service or is_worker or is_shells):
            continue
        who = f"its child {_name(child)}" if child.program else f"a child of {_name(child)}"
        ended = Exit(child.code)
        death = _death_of(child, ended, f"{who}{', in the background,' * child.background} {ended}", seen)
        repeats = tries[child.runs.argv] >= _TRIES
        if is_service:
            has_recovered = death.cause != FAULT and not repeats and supervisors.runs_again(child, seen.activity)
            is_needed = not has_recovered and not _is_tolerated(child, seen)
        elif is_worker:
            is_own = not child.program or "multiprocessing" in " ".join(child.runs.argv)
            is_needed = is_own and (death.cause == FAULT or (repeats and not _is_served(seen)))
        else:
            is_needed = _stops_script(child, death, repeats, seen)
        if is_needed:
            yield death
    yield from _killed_after_an_error(processes, seen)


def _killed_after_an_error(processes: Sequence[Process], seen: Observed) -> Iterator[Death]:
    """A server whose worker has failed may kill the rest and then itself. As PID 1, it then exits with 0, or hangs."""
    killed = [each for each in processes if each.code == _KILLED and not each.out_of_memory and each.runs.is_python]
    workers = [each for each in killed if each.started_by.is_python]
    if workers and not seen.settled.answer and not (seen.exit and seen.exit.code):
        first = min(workers, key=lambda each: each.ended)
        lines = seen.activity.lines(0, first.last_line)[-_READ_LINES:]
        has_gone_on = seen.activity.line_count > first.last_line + _SHOWN_LINES
        has_gone_on |= any(each.forked > first.ended for each in processes)
        has_gone_on |= any(each.code is None for each in processes if each.parent is first.parent and each.program)
        if not has_gone_on and any(each.is_traceback for each in tracebacks.entries(lines)[-_SHOWN_LINES:]):
            yield read(lines, seen.setting, f"{_name(first.parent or first)} killed its workers after an error")


def _stops_script(child: Process, death: Death, repeats: bool, seen: Observed) -> bool:
    """Whether a script needs a command that it ran, though it went on after that command's death."""
    if repeats and not seen.exit and not seen.settled.answer and (child.program or child.code in (126, 127)):
        return bool(death.cause)  # it waits in a loop for what will never come
    if not child.program or child.runs.is_shell or _is_tolerated(child, seen):
        return False
    later = [each for each in seen.activity.processes.values() if each.program and each.began > child.ended]
    was_last = bool(seen.exit and not seen.exit.code) and not later
    is_broken = death.cause == FAULT and (child.runs.is_python or child.code == 127)
    return is_broken or (was_last and child.runs.is_python)


def _is_tolerated(child: Process, seen: Observed) -> bool:
    """Whether the script that ran it tests it, as with `||` or `if`."""
    text, name = unexplained.script_of(child.started_by, seen), re.escape(child.runs.name)
    return bool(re.search(rf"\b(if|elif|while|until)\s[^;\n]*{name}|{name}[^;\n]*\|\|", text.replace("\\\n", " ")))


def _errors(seen: Observed) -> Iterator[Death]:
    """The faults that end only a thread or a request."""
    activity, answer = seen.activity, seen.settled.answer
    entries = tracebacks.entries(activity.lines()[-_READ_LINES:])
    for entry in (each for each in entries if _IN_THREAD.search(each.heading)):
        if error_causes.explain(entry, seen.setting) == FAULT:
            yield Death("one of its threads died", FAULT, entry.summary, entry.shown)
    if answer and (error := error_of(answer, seen)) and error.cause == FAULT:
        yield error
    # A shell starts no process for a program that it does not find, so only the log shows such a loop.
    absent = [each for each in entries[-_SHOWN_LINES:] if each.summary.endswith("not found")]
    is_loop = not (seen.exit or answer) and absent[1:] and absent[0].summary == absent[1].summary
    if is_loop and error_causes.explain(absent[0], seen.setting) == FAULT:
        yield Death("it waits for a program that it cannot run", FAULT, absent[0].summary, absent[0].shown)
    for entry in (each for each in entries if _NOT_SPAWNED.search(each.summary)):
        yield Death("its supervisor cannot start a program", FAULT, entry.summary, entry.shown)
    last = entries[-1] if entries and seen.exit and not seen.exit.code else None
    if last and last.is_traceback and _has_given_up(last):
        cause = error_causes.explain(last, seen.setting)
        yield Death("it logged an error, did nothing more, and exited with 0", cause, last.summary, last.shown)


def _has_given_up(last: Entry) -> bool:
    has_gone_on = _FALLS_BACK.search(last.heading) or _OPTIONAL.match(last.summary)
    return bool(_GAVE_UP.search(last.heading)) and not has_gone_on


def _others(seen: Observed) -> Iterator[Death]:
    """What ends no process, and still means that the image does not work."""
    activity = seen.activity
    if (probed := seen.probed) and probed.what and not probed.is_ready:
        # Its log may show what it waits for, or why the probe's request fails.
        last = read(activity.lines(), seen.setting, probed.what)
        is_told = last.cause and (not probed.cause or last.cause.need == "network")
        yield last if is_told else Death(probed.what, probed.cause, probed.said, activity.lines()[-2:])
    if seen.health and seen.health.lacks_program:
        yield Death("its HEALTHCHECK cannot run", FAULT, brief(seen.health.output), [seen.health.command])
    if seen.health and seen.health.code and (wrong := addresses.wrong_health_address(seen.health, seen)):
        yield Death("its HEALTHCHECK cannot pass", FAULT, wrong, [seen.health.command])
    if seen.exit and not seen.exit.code and (left := _left_behind(seen)):
        cause = "a container ends with its first process, so the server must stay in the foreground"
        yield Death(f"it started {_name(left)} in the background, and exited", FAULT, cause)
    exposed = [each for each in activity.inside.listeners if each.port in seen.ports]
    if exposed and not seen.exit and all(each.is_private for each in activity.inside.listeners):
        cause = "nothing outside the container can reach that: bind 0.0.0.0, as with --host 0.0.0.0"
        yield Death(f"it exposes port {exposed[0].port}, and listens on {exposed[0].address} only", FAULT, cause)
    elif server := addresses.on_loopback_by_default(seen):
        cause = "that is its default, and nothing outside the container can reach it: give it --host or --bind 0.0.0.0"
        yield Death(f"{server} listens on {activity.inside.listeners[0]} only", FAULT, cause)


def error_of(answer: Answered, seen: Observed) -> Death | None:
    """Why the request failed. A server may also drop the connection, with a traceback in its log."""
    status = answer.reply.status
    lines = seen.activity.lines(answer.line)
    if (status or 0) >= 500 or (status is None and any(each.is_traceback for each in tracebacks.entries(lines))):
        death = read(lines, seen.setting, f"{answer.request} on port {answer.port} got {status or 'no answer'}")
        if status == 502 and (upstream := addresses.absent_upstream(lines, seen)):
            return death._replace(cause=FAULT, said=f"nginx passes it to {upstream}, where nothing listens")
        if not death.cause and (_is_before_the_application(lines) or _is_within_a_library(lines)):
            return death._replace(cause=FAULT)
        return death if death.lines else death._replace(said=brief(answer.reply.body))
    return None


def _is_within_a_library(lines: Sequence[str]) -> bool:
    """A call that its library no longer takes. FastAPI has checked the request, so that is not the cause."""
    last = next((each.chain[0] for each in reversed(tracebacks.entries(lines)) if each.is_traceback), None)
    if not last or "None" in last.text or not last.text.startswith("TypeError"):
        return False
    return "-packages/" in last.frames[-1][0] and any("/fastapi/routing.py" in each[0] for each in last.frames)


def _is_before_the_application(lines: Sequence[str]) -> bool:
    """Whether the server cannot even call it, as where a WSGI server is given an ASGI application."""
    raised = (each.chain[0] for each in tracebacks.entries(lines) if each.is_traceback)
    return any(re.match(r"TypeError: \S*__call__\(\) (missing|takes)", each.text) for each in raised)


def _left_behind(seen: Observed) -> Process | None:
    """What was started last and still ran at the end: by a shell with &, or by a server that makes itself a daemon."""
    main, others = seen.activity.main, list(seen.activity.processes.values())[1:]
    living = [each for each in others if each.code is None or each.ended > main.ended]
    for each in (each for each in living if each.runs.name not in _PASS_OUTPUT_ON):
        has_worked = any(other.program and other.ended > each.forked and other not in living for other in others)
        if main.runs.is_shell and not has_worked and each.forked > main.began:
            return each
        if seen.ports and not each.program and not each.runs.is_shell:
            return each
    return None


def _alive(seen: Observed) -> Trial:
    """The outcome if no death counts."""
    answer, warnings = seen.settled.answer, tuple(_warnings(seen))
    if seen.probed and seen.probed.is_ready and not seen.exit:
        return Trial(outcome="ran", reached=seen.probed.what, finished=True, warnings=seen.probed.warnings)
    if seen.exit:
        return Trial(outcome="ran", reached=f"exited with 0 after {seen.seconds:.1f} s", finished=True)
    if answer and answer.reply.status:
        reached = f"{answer.request} on port {answer.port} got {answer.reply.status} after {answer.seconds:.1f} s"
        if answer.reply.status == 404 and answer.request == "GET /":
            reached = f"it answered on port {answer.port} after {answer.seconds:.1f} s"
        error = error_of(answer, seen)
        log = "\n".join(error.lines) if error else ""
        return Trial(outcome="ran", reached=reached, finished=not error, warnings=warnings, log=log)
    last = read(seen.activity.lines(), seen.setting, f"it still waited after {seen.seconds:.0f} s")
    if seen.activity.keeps_failing_to_connect and not seen.activity.inside.listeners and not last.cause:
        last = last._replace(cause=Cause("network"))
    if last.cause and last.cause.need == "network" and not answer:
        return outcome_of(last)
    if seen.settled.is_busy and not answer:
        busy = Death(f"it was still busy after {seen.seconds:.0f} s", Cause("time"), "", seen.activity.lines()[-2:])
        return outcome_of(busy)
    naps = [each for each in seen.activity.processes.values() if each.runs.name == "sleep" and each.code == 0]
    if naps[1:] and seen.ports and seen.activity.main.runs.is_shell and not seen.activity.inside.listeners:
        return outcome_of(last._replace(cause=Cause("time"), note="Supply what its script waits for."))
    ports = sorted({each.port for each in seen.activity.inside.listeners})
    reached = f"settled, and still ran after {seen.seconds:.1f} s" + (
        f", listening on port {ports[0]}" if ports else ""
    )
    return Trial(outcome="ran", reached=reached, warnings=warnings)


def _warnings(seen: Observed) -> Iterator[str]:
    answer, listeners = seen.settled.answer, seen.activity.inside.listeners
    if answer and (error := error_of(answer, seen)):
        yield f"{error.what}: {error.said}"
    if answer and answer.reply.status and all(each.is_private for each in listeners):
        yield f"it listens on {listeners[0].address if listeners else 'loopback'} only, which nothing outside can reach"
    elif seen.ports and not any(each.port in seen.ports for each in listeners):
        where = f"on port {answer.port}" if answer else "on none"
        yield f"it exposes port {seen.ports[0]}, and listens {where}"
    if seen.health and seen.health.code != 0:
        yield f"its HEALTHCHECK failed: {brief(seen.health.output)}"
