"""Moves a recipe's diff onto source that has changed. Until all of it has merged, the diff stays as it is."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from imgkit.authoring import git, merge, patch_check
from imgkit.authoring.patch_check import InImage, InTree
from imgkit.build.options import BuildOptions
from imgkit.config.embedded import locate
from imgkit.engine.client import Engine
from imgkit.guest.probe.run.patches import Source
from imgkit.guest.support import StepError, digest
from imgkit.guest.tools import diff
from imgkit.guest.tools.hunks import apply_hunks
from imgkit.guest.tools.patch import ALREADY_APPLIED, APPLIED, OUT_OF_RANGE
from imgkit.guest.tools.text import decode, encode
from imgkit.guest.tools.tree import Content, Tree
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.steps import Patch, Step
from imgkit.util.errors import BuildError, UsageError, suggest
from imgkit.util.files import BUILTIN_RECIPES, state_folder, write_whole
from imgkit.util.progress import Progress

_CONTEXTS = (5, 10, 25)
_AROUND_A_CONFLICT = 2
_Files = dict[str, Content]


@dataclass(frozen=True)
class Conflict:
    """`path` is a copy of `file` with conflict markers, to be edited, and `text` has those lines of it."""

    file: str
    path: Path
    text: str


@dataclass(frozen=True)
class Refreshed:
    """`before` is a copy of the old diff, if `diff` was written."""

    name: str
    outcome: Literal["refreshed", "current", "already-applied", "conflict"]
    diff: Path
    before: Path | None = None
    conflicts: tuple[Conflict, ...] = ()


def step_of(recipe: Recipe, name: str) -> Step:
    steps = {step.patch.name: step for step in recipe.steps if step.patch}
    if name not in steps:
        raise UsageError(f"{recipe.target} has no patch named '{name}'", advice=suggest(name, steps))
    return steps[name]


def refresh(
    recipe: Recipe,
    step: Step,
    where: InTree | InImage | None,
    original: Path | None,
    options: BuildOptions,
    progress: Progress,
) -> Refreshed:
    """`original` is the source that the diff was made for. Without it, each hunk's own lines stand in."""
    patch = step.patch
    assert patch
    if not patch.diff:
        advice = "`imgkit patch check` shows the closest text. Put that under `find`."
        raise UsageError(f"patch {patch.name} is an anchored edit, and has no diff", place=step.place, advice=advice)
    path = locate(patch.diff.name, step.place)
    if path.is_relative_to(BUILTIN_RECIPES):
        raise UsageError(f"patch {patch.name} is built in", advice="Drop it, and add a copy to your own recipe.")
    source = _source(recipe, step, where, options, progress)
    if source.outcome in (APPLIED, ALREADY_APPLIED):
        return Refreshed(patch.name, "current" if source.outcome == APPLIED else "already-applied", path)
    if source.outcome == OUT_OF_RANGE or not source.root:
        advice = "Widen `when` first." if source.outcome == OUT_OF_RANGE else ""
        raise BuildError(f"patch {patch.name} cannot be refreshed: {source.detail}", place=step.place, advice=advice)
    was = _source(recipe, step, InTree(original), options, progress) if original else None
    work = _Work(path.with_suffix(".conflicts"), source, was)
    for change in diff.parse(patch.diff.data, patch.strip, patch.file):
        work.merge(change)
    if work.conflicts:
        return Refreshed(patch.name, "conflict", path, conflicts=tuple(work.conflicts.values()))
    result = Refreshed(patch.name, "already-applied", path)
    if work.files != _files(source):
        header = re.split(rb"(?m)^(?:diff |--- )", patch.diff.data, maxsplit=1)[0]
        data = header + _proved_diff(patch, _files(source), work.files)
        before = state_folder() / "patches" / f"{patch.name}-{_short(patch.diff.data)}.diff"
        write_whole(before, patch.diff.data)
        write_whole(path, data)
        result = replace(result, outcome="refreshed", before=before)
    work.clear_away()
    return result


def _source(
    recipe: Recipe, step: Step, where: InTree | InImage | None, options: BuildOptions, progress: Progress
) -> Source:
    patches = [each.patch for each in (*recipe.above(step), step) if each.patch]
    if where:
        return patch_check.source(recipe, where, patches, options.build_args)
    from imgkit.build import partial

    engine = Engine(options.context or recipe.settings.context)
    with partial.built(engine, recipe, lockfile.pins(recipe), options, recipe.before(step), progress) as image:
        return patch_check.source(recipe, InImage(engine, image), patches[-1:], options.build_args)


class _Work:
    """The patch's files, as its changes are merged into them one after another."""

    def __init__(self, folder: Path, source: Source, original: Source | None) -> None:
        self._folder, self._source, self._used = folder, source, list[Path]()
        self._original = _files(original) if original else None
        if original and original.outcome != APPLIED:
            raise UsageError(f"the diff was not made for --original: {original.detail or original.outcome}")
        self.files = _files(source)
        self.conflicts: dict[str, Conflict] = {}

    def merge(self, change: diff.Change) -> None:
        name = change.old if change.old in self.files or not change.new else change.new
        assert name
        if name in self.conflicts or (name not in self.files and not change.new):
            return
        if change.old and name not in self.files:
            alike = self._source.namesakes.get(change.old, [])
            advice = f"If it moved to {' or '.join(alike)}" if alike else "If it moved"
            raise BuildError(
                f"{change.old} is no longer in {self._source.root}",
                advice=f"{advice}, correct its name in the diff and run this again.",
            )
        now = self.files.pop(name, Content(b"", 0o644))
        text = self._settled(name, now.data, self._merged(change, decode(now.data)))
        if change.new or text:
            self.files[change.new or name] = Content(encode(text), change.new_mode or now.mode)

    def _merged(self, change: diff.Change, text: str) -> str:
        if not (change.old and change.new):  # its one hunk is the whole file
            before = "".join(line for hunk in change.hunks for line in hunk.old())
        elif self._original and change.old in self._original:
            before = decode(self._original.pop(change.old).data)
        else:
            return merge.merged(change.hunks, text)
        return git.merge(text, before, apply_hunks(change.hunks, before, "")[0])

    def _settled(self, name: str, upstream: bytes, text: str) -> str:
        """The user's resolution, where `text` has conflicts. It counts only for the very text that it was made from."""
        if not merge.CONFLICT.search(text):
            return text
        path = self._folder / _short(upstream + encode(text)) / name
        if not path.exists():
            write_whole(path, encode(text))
        self._used.append(path)
        text = decode(path.read_bytes().replace(b"\r\n", b"\n"))
        if merge.CONFLICT.search(text):
            self.conflicts[name] = Conflict(name, path, "\n".join(_conflicting(text)))
        return text

    def clear_away(self) -> None:
        for path in self._used:
            shutil.rmtree(self._folder / path.relative_to(self._folder).parts[0], ignore_errors=True)
        with contextlib.suppress(OSError):  # a resolution for other source stays
            self._folder.rmdir()


def _files(source: Source) -> _Files:
    """With the line endings of a diff, which fits a file with either kind."""
    return {
        name: Content(bytes.fromhex(data).replace(b"\r\n", b"\n"), 0o755 if mode & 0o100 else 0o644)
        for name, (data, mode) in source.files.items()
    }


def _short(data: bytes) -> str:
    return (digest(data) or "")[:8]


def _conflicting(text: str) -> Iterator[str]:
    lines, shown = text.split("\n"), 0
    marks = [number for number, line in enumerate(lines) if merge.CONFLICT.match(line)]
    for start, end in zip(marks[::2], [*marks[1::2], marks[-1]], strict=False):
        first, shown = max(start - _AROUND_A_CONFLICT, shown), min(end + _AROUND_A_CONFLICT + 1, len(lines))
        yield from (f"{number + 1:6} | {lines[number]}" for number in range(first, shown))


def _proved_diff(patch: Patch, before: _Files, after: _Files) -> bytes:
    """With enough context that the build's own patcher makes exactly `after` of `before`."""
    fault = ""
    for context in _CONTEXTS:
        data = git.diff(before, after, context, 1 if patch.strip is None else patch.strip)
        try:
            # Every name is given, so the folder is never read.
            tree = Tree("/imgkit", {f"/imgkit/{name}": before.get(name) for name in {*before, *after}})
            changed, _ = diff.apply(diff.parse(data, patch.strip, patch.file), tree)
            if changed and all(changed.read(name) == after.get(name) for name in {*before, *after}):
                return data
        except StepError as error:
            fault = f": {error}"
    raise BuildError(f"patch {patch.name} merges, but the result is no sound patch{fault}")
