"""Finds every folder that a command must write, after it has failed on the first.

It is started again with a root that it may write, and the engine lists what has changed. A last start, as confined as
the first but for a volume at each of those folders, shows that the list is whole.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from imgkit import agent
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
# What an image leaves in these, a volume may hide.
_SCRATCH = ("/tmp", "/var/tmp", "/run", "/var/run", "/var/cache", "/var/log")
# Python does without its bytecode.
_OPTIONAL = re.compile(r"/__pycache__(/|$)")


def explained(engine: Engine, image: Image, start: Start, known: Platforms, tried: TrialRun) -> Trial:
    """The trial, with its `writes` if it is a write that has failed."""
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
    mounted = (agent.FOLDER, *settings.targets)
    with Container(engine, image, ["true"], ContainerSettings()) as pristine:
        places = dict(_places(again.changes, mounted, pristine, None if settings.read_only else user))
    folders = [path for path, is_free in sorted(places.items()) if is_free]
    folders = [path for path in folders if not any(is_under(path, other) for other in folders if other != path)]
    beside = [path for path, is_free in sorted(places.items()) if not is_free]
    said = [f"It needs a volume at {', '.join(folders)}."] * bool(folders)
    if folders:
        cured = run(engine, image, replace(start, settings=replace(settings, tmpfs=(*settings.tmpfs, *folders))), known)
        if cured.trial.outcome != "failed":
            return replace(
                trial,
                supply=f"{said[0]} With {'those' if folders[1:] else 'that'}, {_then(cured.trial)}.",
                writes=tuple(folders),
                subject=WRITE_DENIED,
            )
        said += [f"Even so, {_then(cured.trial)}."] * (not beside)
    if beside:
        said.append(
            f"It writes {', '.join(beside)} beside the image's files, which a volume would hide: write elsewhere."
        )
    return replace(trial, supply=" ".join(said), writes=tuple(folders), subject=WRITE_DENIED) if said else trial


def _then(trial: Trial) -> str:
    return (
        f"it ran: {trial.reached}"
        if trial.outcome == "ran"
        else f"it is {trial.outcome}: {trial.cause or trial.reached}"
    )


def _is_denied(trial: Trial) -> bool:
    return trial.outcome == "failed" and error_causes.is_denial(trial.cause + trial.log)


def _places(
    changes: dict[str, bool], mounted: tuple[str, ...], pristine: Container, user: Account | None
) -> Iterator[tuple[str, bool]]:
    """Each path that is written, with whether an empty volume can go there. `changes` says of each whether it is new.

    With a `user`, only what that user may not write counts.
    """
    parents = {posixpath.dirname(path) for path in changes}
    leaves = (path for path in changes if path not in parents and not _OPTIONAL.search(path))
    tops = set()
    for path in (path for path in leaves if not any(is_under(path, each) for each in mounted)):
        while changes.get(posixpath.dirname(path)):
            path = posixpath.dirname(path)
        tops.add(path)
    for path in sorted(tops):
        old = posixpath.dirname(path) if changes[path] else path
        if not (status := _status(pristine, old)) or (user and user.may(WRITE, status)):
            continue
        folder = old if status.type == "folder" else posixpath.dirname(old)
        if folder != "/" and (folder in _SCRATCH or not pristine.has_files(folder)):
            yield folder, True
        else:
            # A name with no ending that is left empty is more often a folder than a file.
            yield path, changes[path] and (path in parents or "." not in posixpath.basename(path)[1:])


def _status(container: Container, path: str) -> Status | None:
    with container.archive(path) as tar:
        found = next(iter(tar or ()), None)
    return (
        None
        if not found
        else Status("folder" if found.isdir() else "file", found.mode, found.size, found.uid, found.gid)
    )
