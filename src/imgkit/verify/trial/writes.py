"""Finds every folder that a command must write, after it has failed on the first.

It is started again with a root that it may write, and the engine lists what has changed. A last start, as confined as
the first but for a volume at each of those folders, shows that the list is whole.
"""

import functools
import posixpath
import re
from dataclasses import replace

from imgkit import agent, simulator
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, Security
from imgkit.engine.image import Image
from imgkit.facts import error_causes
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.accounts import WRITE, Account
from imgkit.guest.probe.files import Status
from imgkit.kubernetes.model import is_under
from imgkit.vendors import Platforms
from imgkit.verify.trial.run import Start, run

WRITE_DENIED = "a folder to write"
_ROUNDS = 4
# What an image leaves in these, a volume may hide.
_SCRATCH = ("/tmp", "/var/tmp", "/run", "/var/run", "/var/cache", "/var/log")
# Python does without its bytecode.
_OPTIONAL = re.compile(r"/__pycache__(/|$)")


def explained(engine: Engine, image: Image, start: Start, known: Platforms, tried: TrialRun) -> Trial:
    """The trial, with its `writes` if it is a write that has failed."""
    start = start.on(tried.gpu)
    trial, settings, user = tried.trial, start.settings, tried.user
    if trial.outcome != "failed" or not user or not (settings.read_only or (user.uid and _is_denied(trial))):
        return trial
    writable = replace(start, settings=replace(settings, read_only=False), lists_changes=True)
    again = run(engine, image, writable, known) if settings.read_only else tried
    if user.uid and _is_denied(again.trial):
        as_root = replace(writable.settings, user="0", security=Security())
        again = run(engine, image, replace(writable, env={"HOME": user.home, **start.env}, settings=as_root), known)
    if again.trial.outcome == "failed" and again.trial.cause == trial.cause:
        return trial
    with Container(engine, image, ["true"], ContainerSettings()) as pristine:
        mounted = (agent.FOLDER, simulator.FOLDER, *settings.targets)
        places = _Places(pristine, mounted, None if settings.read_only else user)
        places.add_changes(again.changes)
        last, tried_with = trial, list[str]()
        # The engine does not list a file that was removed again, so what is still denied is added.
        for _ in range(_ROUNDS):
            places.add_denied(last, image.workdir)
            if places.folders == tried_with:
                break
            tried_with = places.folders
            cured = replace(start, settings=replace(settings, tmpfs=(*settings.tmpfs, *tried_with)))
            if not _is_denied(last := run(engine, image, cured, known).trial):
                break
    said = [f"It needs a volume at {', '.join(tried_with)}."] * bool(tried_with)
    if tried_with and last.outcome != "failed":
        said.append(f"With {'those' if tried_with[1:] else 'that'}, {_then(last)}.")
    elif places.beside:
        said.append(
            f"It writes {', '.join(sorted(places.beside))} beside the image's files, which a volume would hide."
        )
    elif tried_with:
        said.append(f"Even so, {_then(last)}.")
    if tried_with and last.cause:
        trial = replace(trial, warnings=(*trial.warnings, f"with those volumes, {last.reached}: {last.cause}"))
    return replace(trial, supply=" ".join(said), writes=tuple(tried_with), subject=WRITE_DENIED) if said else trial


def _then(trial: Trial) -> str:
    return {"ran": f"it ran: {trial.reached}", "failed": "it fails"}.get(trial.outcome, "it is incomplete")


def _is_denied(trial: Trial) -> bool:
    return trial.outcome == "failed" and error_causes.is_denial(trial.cause + trial.log)


class _Places:
    """`folders` can take an empty volume, and what is `beside` the image's files cannot.

    With a `user`, only what that user may not write counts.
    """

    def __init__(self, pristine: Container, mounted: tuple[str, ...], user: Account | None) -> None:
        self._pristine, self._mounted, self._user = pristine, mounted, user
        self._status = functools.cache(self._read_status)
        self._free: set[str] = set()
        self.beside: set[str] = set()

    @property
    def folders(self) -> list[str]:
        return sorted(path for path in self._free if not any(is_under(path, other) for other in self._free - {path}))

    def add_changes(self, changes: dict[str, bool]) -> None:
        """`changes` says of each path whether it is new."""
        parents, tops = {posixpath.dirname(path) for path in changes}, set()
        for path in filter(self._counts, changes.keys() - parents):
            while changes.get(posixpath.dirname(path)):
                path = posixpath.dirname(path)
            tops.add(path)
        for path in tops:
            self._add(path, path in parents)

    def add_denied(self, trial: Trial, workdir: str) -> None:
        for written in error_causes.denied_paths(trial.cause)[:1]:
            path = whole = posixpath.normpath(posixpath.join(workdir, written))
            status = self._status(path)
            if self._counts(path) and not (status and status.type == "file"):
                while not self._status(posixpath.dirname(path)) and posixpath.dirname(path) != "/":
                    path = posixpath.dirname(path)
                self._add(path, path != whole)

    def _counts(self, path: str) -> bool:
        return not _OPTIONAL.search(path) and not any(is_under(path, each) for each in self._mounted)

    def _add(self, path: str, has_children: bool) -> None:
        """`path` is in the image, or its folder is."""
        old = path if self._status(path) else posixpath.dirname(path)
        if not (status := self._status(old)) or (self._user and self._user.may(WRITE, status)):
            return
        folder = old if status.type == "folder" else posixpath.dirname(old)
        if folder != "/" and (folder in _SCRATCH or not self._pristine.has_files(folder)):
            self._free.add(folder)
        # A name with no ending that is left empty is more often a folder than a file.
        elif old != path and (has_children or "." not in posixpath.basename(path)[1:]):
            self._free.add(path)
        else:
            self.beside.add(path)

    def _read_status(self, path: str) -> Status | None:
        if path == "/":  # the engine would start to send the whole image
            return Status("folder", 0o755, 0, 0, 0)
        with self._pristine.archive(path) as tar:
            found = next(iter(tar or ()), None)
        kind = "file" if found and found.isfile() else "folder"
        return Status(kind, found.mode, found.size, found.uid, found.gid) if found else None
