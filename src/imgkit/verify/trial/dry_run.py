"""The part of a trial that runs the application's handlers, or a job past its arguments, with no input."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from imgkit.engine.mounts import HostFiles
from imgkit.facts import error_causes, tracebacks
from imgkit.facts.error_causes import FAULT, Setting
from imgkit.facts.request import Request, run
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.dry_run.files import OF_THE_SYSTEM
from imgkit.guest.probe.module_source import ALWAYS
from imgkit.guest.probe.programs import Program
from imgkit.guest.probe.read.start import Start
from imgkit.guest.probe.run import dry_run
from imgkit.guest.probe.run.dry_run import Failure, Plan, Statement
from imgkit.guest.probe.servers import SERVERS
from imgkit.util.text import brief
from imgkit.verify.collect import entrypoint
from imgkit.verify.collect.collector import Collector
from imgkit.verify.trial.diagnosis import outcome_of
from imgkit.verify.trial.observed import Death

_SECONDS, _MOST_PLACES = 30, 100
_FOR_A_MOUNT = re.compile(r"(?i)/(out|outputs?|results?|data|artifacts|exports?|reports|runs|work|scratch|shared)$")
_OF_A_KEY = re.compile("_(KEY|TOKEN)$")
_OF_A_FILE = re.compile(r"(?i)_pb2|template|manifest|NLTK|E050|denied|Failed loading")
_NOT_MADE = "no dry run of its application could be made, so its handlers are untried. Give it a `service` check."
_ADVICE = "If the cluster mounts that, so must `trial.mounts`."


def after(
    trial: Trial,
    tried: TrialRun,
    start: Start,
    collector: Collector,
    setting: Setting,
    mounts: tuple[HostFiles, ...],
    elsewhere: Callable[[str], str],
) -> Trial:
    """Only a sure sign of a fault changes the outcome.

    `collector` asks as the image's user. `elsewhere` says where the image has the model that an error names.
    """
    if trial.needs == "mount" and trial.cause.startswith("ModuleNotFoundError"):  # its own code is in that mount
        return trial
    seconds = _SECONDS + 2 * trial.seconds
    made_up = {trial.subject: "placeholder"} if trial.needs == "variable" and _OF_A_KEY.search(trial.subject) else {}
    statements: list[Statement] = []
    is_made = False
    for plan, program, is_doubtful in _work(trial, tried, start, collector, setting):
        # What prepares a folder for another user does not run here.
        is_its_own = any(each.endswith(posixpath.basename(plan.subject)) for each in program.argv)
        uid = program.ids[0] if program.ids and is_its_own and not tried.has_granted_access else None
        asked = Request(run(dry_run.gather, list(plan), seconds), 10 * seconds + 60, uid=uid, mounts=mounts)
        answer = collector.one(replace(asked, env={**setting.env, **program.env, **made_up}))
        if answer.error or not answer.facts:
            continue
        for failure in (each for each in answer.facts.failures if not (is_doubtful and _may_be_prepared(each))):
            if death := death_of(failure, replace(setting, workdir=plan.folder), elsewhere):
                failed = replace(outcome_of(death), command=trial.command, seconds=trial.seconds)
                return replace(failed, simulated=trial.simulated)
        script = [posixpath.basename(plan.subject)] * (plan.kind != "app")
        trial = replace(trial, dry_run=tuple(dict.fromkeys((*trial.dry_run, *(answer.facts.called or script)))))
        statements, is_made = [*statements, *answer.facts.statements], True
    is_unseen = not is_made and tried.program and tried.program.name in SERVERS
    return replace(trial, unreached=_unreached(statements), warnings=(*trial.warnings, *[_NOT_MADE] * bool(is_unseen)))


def _unreached(statements: Sequence[Statement]) -> tuple[str, ...]:
    """The first line in each function that none of the image's programs got to."""
    reached = {(each.path, each.line) for each in statements if each.is_reached}
    left: dict[tuple[str, str], set[int]] = {}
    for each in (each for each in statements if (each.path, each.line) not in reached):
        left.setdefault((each.function, each.path), set()).add(each.line)
    largest = sorted(left.items(), key=lambda each: -len(each[1]))[:_MOST_PLACES]
    return tuple(f"{path}:{min(lines)}" + f" (in {function})" * bool(function) for (function, path), lines in largest)


def _place(function: str, line: str) -> str:
    return f"{function} ({line})" if "<" not in function else line


def _work(
    trial: Trial, tried: TrialRun, start: Start, collector: Collector, setting: Setting
) -> Iterator[tuple[Plan, Program, bool]]:
    """Each with its program, if that ran, and whether a script may prepare things for it that are not known.

    Where a script, a wrapper or a supervisor hid the code from reading, it is taken from the Pythons that really ran.
    """
    ran, plans = tried.program or Program(), list(_plans(trial, start))
    yield from ((each, ran, False) for each in plans)
    only_leads = (each.doubt or (each.is_installed and each.entry.subject not in ran.argv) for each in start.code)
    is_hidden = ran.is_python and not tried.is_other and all(only_leads)
    for program in () if plans else tried.supervised or [ran] * is_hidden:
        asked = entrypoint.request(program.argv, program.folder, "", setting.known, deep=False)
        if not (answer := collector.one(replace(asked, as_built=False))).error:
            own = replace(trial, command=program.argv) if tried.supervised else trial
            yield from ((each, program, False) for each in _plans(own, start._replace(code=answer.facts.code)))
    if trial.outcome == "incomplete" and not tried.supervised:
        # The script has stopped at an earlier command, such as a migration.
        unreached = (
            each for each in start.code if each.doubt and not any(each.entry.subject in word for word in ran.argv)
        )
        sound = (each for each in unreached if all(one.when != ALWAYS for one in each.application.problems))
        code = tuple(each._replace(doubt=False) for each in sound)
        yield from ((each, Program(), True) for each in _plans(trial, start._replace(code=code)))


def _may_be_prepared(failure: Failure) -> bool:
    """Whether a command of the script, which does not run here, could have made what is absent."""
    return bool(failure.path) or "<" in failure.function or bool(_OF_A_FILE.search(failure.traceback[-400:]))


def _plans(trial: Trial, start: Start) -> Iterator[Plan]:
    command = " ".join([*trial.command, *(word for each in start.scripts for line in each.commands for word in line)])
    scripts = tuple(each.commands[0][-1] for each in start.scripts if each.commands and "-c" not in each.commands[0])
    is_cut_short = trial.needs in ("argument", "variable", "mount", "input", "network")
    is_cut_short |= bool({"--help", "-h", "--version"}.intersection(trial.command[-1:]))
    stays_up = trial.outcome == "ran" and not trial.reached.startswith("exited")
    for code in (each for each in start.code if not each.doubt and each.entry.kind != "code"):
        application, (kind, subject, _) = code.application, code.entry
        # A console script alone is a library's program, and has no code of the user's.
        has_own_code = len(application.files) > code.is_installed or subject.endswith("/alembic")
        # A job that has ended may have found nothing to do.
        has_more = application.lists_files or not trial.reached.startswith("exited")
        if has_own_code and (is_cut_short or has_more):
            yield Plan(kind, subject, application.files, code.path, code.folder, command, scripts, stays_up)


def death_of(failure: Failure, setting: Setting, elsewhere: Callable[[str], str]) -> Death | None:
    setting = replace(setting, has_files=failure.filled.__contains__)
    entry = next(
        (each for each in reversed(tracebacks.entries(failure.traceback.splitlines())) if each.is_traceback), None
    )
    if not entry:
        return None
    where = _place(failure.function, failure.place)
    # What a program printed says more than its exit status.
    printed = [each for each in entry.chain[0].text.splitlines() if each.strip() and "--help" not in each]
    said = printed[-1] if printed and "CalledProcessError" in entry.summary else entry.summary
    is_absent = entry.summary.startswith("FileNotFoundError") and "_execute_child" not in failure.traceback
    is_installed = "-packages/" in failure.path or failure.path.startswith(OF_THE_SYSTEM)
    advice = _ADVICE * bool(is_absent and failure.path and not is_installed)
    given = f" for {brief(failure.given, 120)}" * bool(failure.given)
    death = Death(f"in a dry run, {where} fails{given}", FAULT, brief(said, 400), entry.shown, advice)
    cause = error_causes.explain(entry, setting) or (FAULT if failure.is_sure else None)
    if failure.may_come_later or (cause and cause.need == "mount"):
        return death._replace(note=note) if (note := elsewhere(failure.path or entry.summary)) else None
    if cause != FAULT:
        return None
    is_denied = error_causes.is_denial(entry.summary) and "No usable temporary" not in entry.summary
    if is_denied and not _is_meant_to_be_written(failure, setting):
        return None
    return death._replace(note=(advice and elsewhere(failure.path)) or advice)


def _is_meant_to_be_written(failure: Failure, setting: Setting) -> bool:
    """Whether its folder is the image's own. An empty one may be for a mount, if it is named for data or results."""
    folder = posixpath.dirname(failure.path)
    is_empty = posixpath.dirname(folder) in failure.filled and not _FOR_A_MOUNT.search(folder)
    return (setting.has_files(folder) or is_empty) and not error_causes.mount_of(failure.path, setting)
