"""Runs a trial from its start to its outcome, with a `service` check's requests where there are any."""

import functools
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from imgkit import agent
from imgkit.engine.agent_container import UncheckableError
from imgkit.engine.client import Engine
from imgkit.engine.container import UnstartableError
from imgkit.engine.image import Image
from imgkit.facts.error_causes import FAULT
from imgkit.facts.model_memory import ModelMemory
from imgkit.facts.request import Answer
from imgkit.facts.service import Life, Serve
from imgkit.facts.simulation import Events
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.programs import Program
from imgkit.kubernetes.model import Pod
from imgkit.simulator import SimulatedGpu
from imgkit.util import limits
from imgkit.util.errors import EngineError
from imgkit.vendors import Platforms
from imgkit.verify import disk_space
from imgkit.verify.trial import (
    cron,
    diagnosis,
    gpus,
    made_up,
    probes,
    r_scripts,
    routes,
    service,
    shell_scripts,
    unexplained,
)
from imgkit.verify.trial.observed import Death, Observed
from imgkit.verify.trial.readiness import Answered, Settled, settle
from imgkit.verify.trial.session import Session, Start, started

__all__ = ["Start", "run", "run_anywhere", "run_on_each"]
# Of the engine's memory, so that a runaway takes the container down and not the host.
_MEMORY_SHARE = 0.8
_WORST_FIRST = ("failed", "incomplete", "ran")
_NO_SIMULATION = (
    "The rest needs the hardware: imgkit simulates NVIDIA's and AMD's GPUs, and found the software of neither."
)
_NOT_PASSED_ON = 'Its entrypoint passes no arguments on. End that line of the script with "$@".'
_SHELL_FORM = 'An ENTRYPOINT in shell form gets no arguments. Write it like ENTRYPOINT ["python", "job.py"].'


def run(engine: Engine, image: Image, start: Start, known: Platforms, serve: Serve | None = None) -> TrialRun:
    command, began = start.command(image), time.monotonic()
    try:
        if image.arch not in agent.ARCHES:
            raise UncheckableError(f"imgkit starts images for {' and '.join(agent.ARCHES)}, and not for {image.arch}")
        if not command:
            raise UncheckableError("the image has no entrypoint and no command")
        tried = _run(engine, image, start, known, serve)
    except UnstartableError as error:
        failed = Trial(outcome="failed", reached="no container of it starts", cause=error.cause, supply=error.advice)
        tried = TrialRun(failed, service=Answer(error=error.cause))
    except UncheckableError as error:
        unrun = Trial(outcome="incomplete", reached="it was not started", cause=str(error))
        tried = TrialRun(unrun, service=Answer(error=str(error)))
    if tried.trial.needs == "argument" and _drops_arguments(image.entrypoint, command):
        tried = replace(tried, trial=replace(tried.trial, outcome="failed", needs="", supply=_SHELL_FORM))
    answer = tried.service and replace(tried.service, seconds=time.monotonic() - began)
    return replace(tried, trial=replace(tried.trial, command=command), service=answer)


def _drops_arguments(entrypoint: Sequence[str], command: Sequence[str]) -> bool:
    is_shell_form = len(entrypoint) == 3 and entrypoint[0].endswith("sh") and entrypoint[1] == "-c"
    # With no CMD, a variable may be what gives it its arguments.
    return is_shell_form and not re.search(r"\$\{?[\d@*]" if command[3:] else r"[$`]", entrypoint[2])


def _passes_nothing_on(program: Program | None, seen: Observed) -> bool:
    """Whether the entrypoint is a script that uses no argument, and gives its Python no variable in their place."""
    main = seen.activity.command
    shell = main.runs if main.runs.is_shell else main.started_by
    if not program or not program.is_python or not shell.is_shell or "-c" in shell.argv[1:2]:
        return False
    script = unexplained.script_of(shell, seen).replace("\\\n", " ")
    named = [line for line in script.splitlines() if program.name in line]
    return bool(named) and "$" not in "".join(named) and not re.search(r"\$\{?[\d@*#]|getopts", script)


def run_anywhere(engine: Engine, image: Image, start: Start, known: Platforms, driver: str | None = None) -> TrialRun:
    """With no GPU in `start`, it gets one that it fits if a `driver` or its variables call for one, or it asks."""
    if start.settings.gpu:
        return run(engine, image, start, known)
    tried = None if driver or gpus.is_marked(image.env, known) else run(engine, image, start, known)
    if tried and tried.trial.needs != "device":
        return tried
    gpu = gpus.fitting(engine, image, known, driver)
    if gpu:
        return run(engine, image, start.on(gpu), known)
    tried = tried or run(engine, image, start, known)
    return replace(tried, trial=replace(tried.trial, supply=_NO_SIMULATION)) if tried.trial.needs == "device" else tried


def run_on_each(
    engine: Engine, image: Image, start: Start, known: Platforms, on: Sequence[SimulatedGpu], serve: Serve | None = None
) -> TrialRun:
    """The start that went worst, with the record of all. None follows one that fails."""
    runs: list[TrialRun] = []
    for gpu in on:
        tried = run(engine, image, start.on(gpu), known, serve)
        limit = tried.trial.supply * (tried.trial.needs in ("device", "network"))
        runs.append(
            replace(tried, service=tried.service and replace(tried.service, simulated=str(gpu), gpu_limit=limit))
        )
        if tried.trial.outcome == "failed":
            break
    worst = min(runs, key=lambda each: (_WORST_FIRST.index(each.trial.outcome), each.trial.needs != "time"))
    return replace(
        worst, trial=replace(worst.trial, simulated=tuple(one for each in runs for one in each.trial.simulated))
    )


def _run(engine: Engine, image: Image, start: Start, known: Platforms, serve: Serve | None) -> TrialRun:
    given = start.settings
    settings = replace(
        given,
        memory=given.memory or int(engine.info()["MemTotal"] * _MEMORY_SHARE),
        shared_memory=given.shared_memory or limits.TRIAL_SHARED_MEMORY_BYTES,
        processes=limits.TRIAL_PROCESSES,
    )
    setting = diagnosis.setting_of(image, known, start.env, given.mounts)
    setting = replace(setting, volumes=(*setting.volumes, *(each.target for each in given.volumes)))
    with started(engine, image, replace(start, settings=settings)) as session:
        text_of = functools.cache(session.text_of)
        setting = replace(setting, has_files=functools.cache(session.container.has_files), text_of=text_of)
        limited = [name for name, size in (("memory", given.memory), ("shared memory", given.shared_memory)) if size]
        on_gpu = Events(given.gpu) if given.gpu else None
        seen = Observed(
            activity=session.activity, setting=setting, limited=limited, log_of=session.log_of, on_gpu=on_gpu
        )
        tried = replace(_Watch(session, seen, serve, start.pod).tried(), user=session.activity.user, gpu=given.gpu)
        if start.lists_changes:
            tried = replace(tried, changes=session.container.changes())
        is_asking = tried.trial.needs == "argument" and session.activity.command.runs.is_shell
        script = unexplained.script_of(session.activity.command.runs, seen) if is_asking else ""
        if tried.trial.needs == "argument" and image.entrypoint and _passes_nothing_on(tried.program, seen):
            tried = replace(tried, trial=replace(tried.trial, outcome="failed", needs="", supply=_NOT_PASSED_ON))
        if tried.trial.outcome == "ran" and not serve and (lost := cron.death(session, setting)):
            tried = replace(tried, trial=replace(diagnosis.outcome_of(lost), seconds=tried.trial.seconds))
        is_cut_short = tried.trial.outcome == "incomplete" and not serve
        loading = r_scripts.loading(start, session.activity, text_of) if is_cut_short else None
        main = session.activity.command.runs
        is_held_up = is_cut_short and main.is_shell and tried.trial.needs in ("network", "variable", "mount")
        is_held_up &= not made_up.count_in(start)
        forced = shell_scripts.going_on(start, main, unexplained.script_of(main, seen), setting) if is_held_up else None
        if tried.trial.outcome != "ran":
            disk_space.refuse_full_disk(session.container)
    if session.activity.setuid and start.traced:
        return replace(_run(engine, image, replace(start, traced=False), known, serve), program=tried.program)
    if serve:
        return tried
    loaded = loading and _run(engine, replace(image, entrypoint=[]), loading, known, None).trial
    if loaded and loaded.outcome == "failed" and loaded.supply != diagnosis.UNEXPLAINED:
        return replace(tried, trial=replace(loaded, reached="a package that its R script uses does not load"))
    arguments = made_up.arguments_for(script, tried.trial.log, start.args or image.cmd)
    tried = made_up.past_its_needs(tried, start, arguments, lambda each: _run(engine, image, each, known, None).trial)
    is_open = tried.trial.outcome == "incomplete"
    past = (
        _run(engine, replace(image, entrypoint=[]), made_up.short(forced), known, None).trial
        if forced and is_open
        else None
    )
    if past and made_up.is_of_the_command(past):
        return replace(tried, trial=replace(past, reached=f"past what its script lacks, {past.reached}"))
    return tried


class _Watch:
    def __init__(self, session: Session, seen: Observed, serve: Serve | None, pod: Pod | None) -> None:
        self._session, self._serve, self._pod = session, serve, pod
        self._life = Life(port=service.port_of(serve, session.declared.ports) if serve else 0)
        # Another container of a pod can reach what listens on loopback.
        ports = [] if pod and pod.has_sidecar else (pod and pod.ports) or session.declared.ports
        self._seen = replace(
            seen, ports=[self._life.port] if serve else ports, has_sidecar=bool(pod and pod.has_sidecar)
        )
        self._judged, self._lost = 0, False

    def tried(self) -> TrialRun:
        session, serve, life = self._session, self._serve, self._life
        settled = Settled()
        if serve:
            service.use(session, serve, life, self._is_lost)
            settled = Settled(self._answer_of(life), is_busy=not life.ready)
        if self._pod and self._pod.probes:
            self._seen = replace(self._seen, probed=(probed := probes.wait(session, self._pod, self._is_lost)))
            settled = settle(session, (), self._is_lost, probed.answer, True) if probed.is_ready else settled
        elif not serve or life.ready:
            settled = settle(session, self._seen.ports, self._is_lost, settled.answer)
        try:
            answer = settled.answer
            if answer and answer.reply.status and not (serve or self._pod or self._lost or self._seen.on_gpu):
                settled = replace(settled, answer=routes.broken(session, answer, self._now()) or answer)
            is_up = not session.ended() and not self._lost and (life.ready if serve else settled.answer)
            life.health = session.health(patient=bool(serve)) if is_up and not self._pod else None
        except EngineError:
            if not session.ended(3):
                raise
        life.died = session.ended()
        self._read_gpu()
        with session.activity.changed:
            seen = replace(self._now(), exit=life.died, settled=settled, health=life.health)
            trial, program = diagnosis.diagnose(seen), session.activity.application()
            lost = None if life.died else next((each for each in diagnosis.lost_children(seen) if _counts(each)), None)
            trial = replace(trial, model_memory=ModelMemory.read(session.activity.lines()))
            log = trial.log if trial.cause else "\n".join(session.activity.lines()[-200:])
            supervised, has_granted = session.activity.supervised(), session.activity.has_granted_access
        tried = TrialRun(trial, program, supervised=supervised, has_granted_access=has_granted)
        if not serve:
            return tried
        life.cause, life.lost_child = trial.cause * bool(life.died), f"{lost.what}: {lost.said}" if lost else ""
        if life.ready and not life.died and not lost:
            service.stop(session, serve, life)
        return replace(tried, service=Answer(life, stdout=log))

    def _read_gpu(self) -> None:
        if events := self._seen.on_gpu:
            self._seen = replace(self._seen, on_gpu=Events.parse(events.gpu, self._session.container.gpu_events()))

    def _answer_of(self, life: Life) -> Answered | None:
        """A service that has answered the check's own requests is asked nothing more."""
        reply = next((each for each in (life.readiness, *life.replies) if each and each.status), None)
        line, age = self._session.activity.line_count, self._session.age
        return Answered(life.port, reply, line, time.monotonic(), age, "a request") if reply and life.ready else None

    def _now(self) -> Observed:
        expands = any(each.started_by.is_shell for each in self._session.activity.processes.values())
        arguments = tuple(word for each in self._session.activity.processes.values() for word in each.runs.argv[1:])
        setting = replace(self._seen.setting, expands=expands, arguments=arguments)
        return replace(self._seen, setting=setting, seconds=self._session.age)

    def _is_lost(self) -> bool:
        """Whether the outcome is certain, whatever the command does next."""
        activity = self._session.activity
        with activity.changed:
            if (deaths := sum(bool(each.code) for each in activity.processes.values())) != self._judged:
                self._judged = deaths
                self._lost |= any(each.cause == FAULT for each in diagnosis.lost_children(self._now()))
            return self._lost


def _counts(death: Death) -> bool:
    return not (death.cause and death.cause.need)
