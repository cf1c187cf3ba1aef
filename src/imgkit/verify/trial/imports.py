"""The part of a trial that imports packages: those of an image with no command, and those that a start left out."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from imgkit.engine.mounts import HostFiles
from imgkit.facts import error_causes, imports, requirements
from imgkit.facts.error_causes import FAULT
from imgkit.facts.request import Request, run
from imgkit.facts.trial import Trial
from imgkit.guest.probe.module_source import ALWAYS, CALLED
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.guest.probe.read.start import Start
from imgkit.guest.probe.run import imports as importing
from imgkit.guest.probe.run.imports import Import
from imgkit.util.errors import CheckError
from imgkit.util.text import some
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.trial.diagnosis import outcome_of, setting_of
from imgkit.verify.trial.observed import Death

_INSTALLERS = ("pip", "setuptools", "wheel", "uv")
_OF_THE_SYSTEM = "/usr/lib/"


def outermost(metadata: Metadata, python: str) -> set[str]:
    """The packages that no other requires, and that someone must therefore have asked for."""
    in_use = [found[0] for found in metadata.by_name().values()]
    markers = requirements.environment(python, metadata.machine)
    required = {wanted.name for each in in_use for wanted in requirements.applying(each.requires, markers)}
    return {each.name for each in in_use if not each.folder.startswith(_OF_THE_SYSTEM)} - required - set(_INSTALLERS)


class Importer:
    """`collector` asks as the image's user. `timeout` is for one import, and `env` and `mounts` are the trial's."""

    def __init__(
        self,
        collector: Collector,
        known: Platforms,
        timeout: float,
        env: Mapping[str, str],
        mounts: tuple[HostFiles, ...],
    ) -> None:
        self._collector, self._timeout, self._mounts = collector, timeout, mounts
        self._env, self._setting = env, setting_of(collector.image, known, env, mounts)

    def _ask(self, gatherer: importing.Gatherer, *arguments: Sequence[str]) -> list[Import]:
        """Nothing, where the image's Python cannot run the probe."""
        question = run(gatherer, *arguments, self._timeout)
        answer = self._collector.one(Request(question, self._timeout * imports.ROUNDS, self._env, mounts=self._mounts))
        if answer.error and not answer.unasked:
            raise CheckError(f"the image's packages cannot be imported: {answer.error}")
        return [] if answer.error else answer.facts

    def packages(self, trial: Trial, named: Collection[str], excepted: Sequence[str]) -> Trial:
        """For a bare shell or Python. A failure that nothing explains is the image's."""
        tried = self._ask(importing.of_packages, sorted(named), list(excepted)) if named else []
        deaths = sorted(map(self._death, (each for each in tried if each.errors)), key=_is_outside)
        if deaths:
            return replace(outcome_of(deaths[0]), command=trial.command)
        imported = f"imported {some([each.module for each in tried])}" if tried else ""
        return replace(trial, reached=imported or trial.reached)

    def rest(self, trial: Trial, start: Start, more: Iterable[str]) -> Trial:
        """What the application imports later, or would have imported had it gone on.

        They run without the application's own set-up, so only a sure sign of a fault counts.
        """
        wanted = (ALWAYS, CALLED) if trial.outcome == "incomplete" else (CALLED,)
        # A command that is an installed program has made its own imports. What needs the network may install more.
        own = (code for code in start.code if not (code.doubt and trial.needs == "network") and not code.is_installed)
        listed = [each for code in own for each in code.application.imports if each.when in wanted]
        names = [":".join((each.module, *each.names)) for each in listed] + list(more)
        own_files = " ".join(path for code in start.code for path in code.application.files)
        tried = self._ask(importing.in_turn, list(dict.fromkeys(names))) if names else []
        for death in map(self._death, (each for each in tried if each.errors)):
            # A framework may import one of the application's modules, which are not on the path here.
            lacked = "".join(re.findall(r"No module named '(\w+)'", death.said))
            if death.cause == FAULT and not (lacked and re.search(rf"/{lacked}(/|\.py\b)", own_files)):
                what = f"a later {death.what}"
                failed = outcome_of(death._replace(what=what))
                return replace(failed, command=trial.command, seconds=trial.seconds, simulated=trial.simulated)
        return trial

    def working(self, modules: Iterable[str]) -> set[str]:
        """Those that can be imported, each in a process of its own."""
        listed = sorted(set(modules))
        return {each.module for each in (self._ask(importing.apart, listed) if listed else ()) if not each.errors}

    def _death(self, tried: Import) -> Death:
        entry, what = imports.entry_of(tried), f"import of {tried.module.partition(':')[0]} fails"
        if tried.errors[0].startswith("timed out"):
            return Death(what, error_causes.Cause("time"), tried.errors[0])
        cause = error_causes.explain(entry, self._setting) or (FAULT if "killed by signal" in tried.errors[0] else None)
        return Death(what, cause, entry.summary, entry.shown)


def _is_outside(death: Death) -> bool:
    return bool(death.cause and death.cause.need)
