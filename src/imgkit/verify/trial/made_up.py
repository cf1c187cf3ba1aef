"""Starts a command again with a made-up value for what it lacked, to see whether it then shows a fault of the image."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from imgkit.facts import error_causes
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe import absent_parts
from imgkit.verify.trial import shell_scripts
from imgkit.verify.trial.diagnosis import UNEXPLAINED
from imgkit.verify.trial.session import Start

# A command that died sooner is worth another start.
_SECONDS = 30
_WORD, _FOLDER = "imgkit-placeholder", "/tmp/."
_MOST_VARIABLES, _MOST_SUBCOMMANDS = 6, 4
# With no network, these are as good as the real ones, and choose nothing.
_VALUES = {
    re.compile(
        r"(KEY|TOKEN|SECRET|PASSWORD|HOST|HOSTNAME|SQL_SERVER|DB_SERVER|USER|USERNAME|BUCKET|(DB|DATABASE)_NAME)$"
    ): _WORD,
    re.compile(r"_PORT$"): "8000",
    re.compile(r"REDIS\w*_UR[LI]$"): f"redis://{_WORD}",
    re.compile(r"BROKER_UR[LI]$"): f"memory://{_WORD}",
    re.compile(r"(^|_)((API|BASE|WEBHOOK|SERVICE|CALLBACK|UPSTREAM|BACKEND)_URL|ENDPOINT(_URL)?)$"): f"http://{_WORD}",
}
_CANNOT_RUN = re.compile(
    r"bad interpreter|required file not found|\\r'|\.sh: Permission denied|Bad substitution|\d: Syntax error"
    r"|\d: (?!exec: )[\w.+-]+: (command )?not found"
)
_OF_THE_IMAGE = re.compile(r"/(etc|usr|app|var/(log|lib|cache|run)|run)/")
_UPSTREAM = re.compile(r'host not found in upstream "([\w.-]+)')
_MISSTARTED = re.compile(r"(?i)loopback|127\.0\.0\.1 only|unrecognized (argument|option)|no such option")
_LABEL = re.compile(r"""(?m)(?:^|\bin|;;)\s*\(?["']?([a-z][\w-]*)["']?(?:\s*\|[^)\n]*)?\)""")
_OPEN_INPUT = "It reads its standard input: give it some, as with `sh -c 'echo ... | COMMAND'` in `trial.args`."

Again = Callable[[Start], Trial]


def arguments_for(script: str, log: str, given: Sequence[str]) -> list[tuple[str, ...]]:
    """As many as a shell script counts or the usage in `log` shows, after each of the script's subcommands."""
    choice = re.search(r"""(?s)\bcase +"?\$\{?1\b\S* (in\b.*?)\besac""", script)
    firsts = [[each] for each in _LABEL.findall(choice[1])[:_MOST_SUBCOMMANDS]] if choice and not given else []
    shown = [
        re.findall(r"<[^>]*>|\S+", re.sub(r"\[.*\]", "", each)) for each in re.findall(r"(?i)usage: \S+ (.+)", log)
    ]
    operands = [word for words in shown[:1] for word in words if not re.search(r"\.(R|rb|pl|[cm]?js|jar|sh)$", word)]
    count = int((re.findall(r'\$#"? +(?:[!=]?=|-eq|-ne) +"?([1-9])', script) or [len(operands) or 4])[0])
    return [(*first, *[_FOLDER] * max(count - len(first), 1)) for first in firsts or [list(given)]]


def past_its_needs(tried: TrialRun, start: Start, arguments: Sequence[tuple[str, ...]], again: Again) -> TrialRun:
    """Each of `arguments` is for one start. `again` makes a start, and those that follow from it."""
    trial = tried.trial
    if trial.seconds >= _SECONDS:
        return tried
    if trial.supply == UNEXPLAINED:
        return replace(tried, trial=_unless_it_wants_input(trial, start, again))
    found, is_script = None, not (tried.program and tried.program.is_python)
    if trial.needs == "variable":
        found = _with_a_variable(trial.subject, short(start), is_script, again)
    elif trial.needs == "argument" and is_script and _FOLDER not in start.args:
        found = _with_arguments(short(start), arguments, again)
    elif host := _UPSTREAM.search(trial.cause):
        found = _with_a_host(host[1], short(start), again)
    return replace(tried, trial=found or trial)


def count_in(start: Start) -> int:
    """How many of its variables are made up."""
    return sum(_WORD in each or each == _FOLDER for each in start.env.values())


def short(start: Start) -> Start:
    return replace(start, timeout=min(start.timeout, _SECONDS))


def is_of_the_command(trial: Trial) -> bool:
    """Whether it has failed in a way that nothing made up or left out explains."""
    is_sure = _lacks_a_part(trial) or _is_denied(trial) or _MISSTARTED.search(trial.cause)
    return trial.outcome == "failed" and bool(is_sure or shell_scripts.NOT_RUN.match(trial.cause))


def _with_a_host(name: str, start: Start, again: Again) -> Trial | None:
    """nginx looks up its upstreams before it does anything else."""
    hosts = start.settings.hosts
    if name in hosts or len(hosts) >= _MOST_VARIABLES:
        return None
    trial = again(replace(start, settings=replace(start.settings, hosts=(*hosts, name))))
    is_shown = trial.outcome == "failed" and "[emerg]" in trial.cause and trial.supply != UNEXPLAINED
    return _told(trial, f"address of {name}") if is_shown else None


def _with_a_variable(name: str, start: Start, is_script: bool, again: Again) -> Trial | None:
    """A folder serves for most that a script asks for."""
    value = next((each for pattern, each in _VALUES.items() if pattern.search(name)), _FOLDER * is_script)
    if not value or not name.isidentifier() or name in start.env or count_in(start) >= _MOST_VARIABLES:
        return None
    trial = again(replace(start, env={**start.env, name: value}))
    scheme = "".join(re.findall(r"^(\w+)://", value))
    if scheme.upper() not in name and re.search(rf"""['"]{scheme}\b""", trial.cause):  # no deployment would choose it
        return None
    is_shown = trial.supply != UNEXPLAINED and _WORD not in trial.cause + trial.log and _WORD in value
    if trial.outcome == "failed" and (is_shown or _lacks_a_part(trial) or _is_denied(trial)):
        return _told(trial, "input" if is_script else name)
    return None


def _with_arguments(start: Start, arguments: Sequence[tuple[str, ...]], again: Again) -> Trial | None:
    """One script often serves several images, so a subcommand may lack its packages or its server, but not all may."""
    trials = [again(replace(start, args=each)) for each in arguments]
    failed = [each for each in trials if each.outcome == "failed" and _CANNOT_RUN.search(each.cause + each.log)]
    failed += trials * all(each.outcome == "failed" and _lacks_a_part(each) for each in trials)
    return _told(failed[0], "input") if failed else None


def _lacks_a_part(trial: Trial) -> bool:
    is_of_the_value = _FOLDER in trial.cause or _WORD in trial.cause
    return not is_of_the_value and any(map(absent_parts.is_told_in, (trial.cause, *trial.log.splitlines()[:1])))


def _is_denied(trial: Trial) -> bool:
    """At a place of the image's, which no made-up value has chosen."""
    paths = error_causes.denied_paths(trial.cause)
    is_beside_it = re.search(r"Permission denied: '\w[\w.-]*'$", trial.cause)
    return bool(is_beside_it or (paths and all(map(_OF_THE_IMAGE.match, paths)))) and not re.search(
        f"{_WORD}|/tmp/", trial.cause
    )


def _told(trial: Trial, what: str) -> Trial:
    if trial.reached.startswith("with made-up"):
        return trial
    return replace(trial, reached=f"with made-up {what}, {trial.reached}")


def _unless_it_wants_input(trial: Trial, start: Start, again: Again) -> Trial:
    """A filter dies of its empty standard input, and waits if that stays open."""
    if not start.open_input:
        waiting = again(replace(start, open_input=True))
        if waiting.outcome == "ran" and not waiting.finished and "listening" not in waiting.reached:
            return replace(trial, outcome="incomplete", needs="input", supply=_OPEN_INPUT)
    return trial
