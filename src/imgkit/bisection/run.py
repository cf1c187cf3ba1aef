"""Bisects between two images, and says what it found."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imgkit.bisection import changes, mixes, needs
from imgkit.bisection.changes import Change, Kind, Side
from imgkit.bisection.search import Found, Mix, Outcome, OutOfTimeError, Search
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image.reader import ImageReader
from imgkit.repack.contents import Contents
from imgkit.repack.layer import Scratch
from imgkit.util.files import unnamed
from imgkit.util.progress import Progress
from imgkit.util.text import escaped, some

_WITHOUT_A_CULPRIT = {
    "flaky": "fails at random: it both passed and failed on the same files, so no change can be named",
    "passes": "passes on the bad image",
    "good-fails": "fails on the good image too, so the cause is in the check or outside the images",
    "unclear": "fails on some mixes of the two images and not on the changes that they point to",
}


class Verdict(NamedTuple):
    """`error` is one line, and empty for a pass."""

    error: str
    output: str = ""


class Check(NamedTuple):
    """`failure` is what it gave on the bad image, if it has run there."""

    name: str
    run: Callable[[Image], Verdict]
    failure: Verdict | None = None


@dataclass(frozen=True)
class Culprit:
    """Those of one `group` fail only together, or can move only together. `detail` names what is in a change."""

    name: str
    before: str | None
    after: str | None
    kind: Kind
    group: int
    detail: str = ""

    @property
    def text(self) -> str:
        versions = [each[:19] if each.startswith("sha256:") else each for each in (self.before, self.after) if each]
        if self.kind in ("python", "conda", "system") and not (self.before and self.after):
            return f"{self.name} {versions[0]}, {'removed' if self.before else 'added'}"
        moved = " -> ".join(versions) * (self.kind != "recipe")
        return f"{self.name} {moved}".strip() + f" ({self.detail})" * bool(self.detail)


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """Among so many `changes`, `runs` of the check named the `culprits`, and `repeats` showed that it is no chance.

    After a `timeout`, the cause is among the `suspects`. `moved` are the Python packages that pass at their new
    releases, and `lock` is the file that pins those, with the culprits held back.
    """

    outcome: Outcome
    check: str
    error: str
    culprits: tuple[Culprit, ...] = ()
    suspects: tuple[str, ...] = ()
    changes: int = 0
    runs: int = 0
    repeats: int = 0
    moved: tuple[str, ...] = ()
    lock: str | None = None

    @property
    def text(self) -> str:
        if self.outcome == "timeout":
            return f"The time ran out. What breaks '{self.check}' is probably among: {some(self.suspects, 8)}."
        if not self.check:
            return "Today's image is verified, so there is nothing to find."
        if not self.culprits:
            return f"'{self.check}' {_WITHOUT_A_CULPRIT[self.outcome]}."
        groups = (
            [each.text for each in self.culprits if each.group == at] for at in range(1, self.culprits[-1].group + 1)
        )
        named = (f"{own[0]}, together with {some(own[1:], 3)}," if own[1:] else own[0] for own in groups)
        return f"{' breaks it, and '.join(named)} breaks '{self.check}'."

    @property
    def lines(self) -> list[str]:
        counts = f"Changes: {self.changes}. Runs to find it: {self.runs}. Runs to confirm it: {self.repeats}."
        lock = (
            f"{self.lock} holds that back, and has the rest at today's versions. Save it as lock.json. "
            "Until upstream is mended, give nightly --locked, so that it builds exactly those."
        )
        return [self.text, *filter(None, (self.error, counts * bool(self.culprits), lock * bool(self.lock)))]


def bisect(
    engine: Engine,
    good: ImageReader,
    bad: ImageReader,
    check: Check,
    obtain_good: Callable[[], Image],
    seconds: float,
    progress: Progress,
    name: str,
) -> Bisection:
    """`bad` is in the engine. `good` is run only if nothing else passes. No run starts after so many `seconds`."""
    deadline, verdicts = time.monotonic() + seconds, [check.failure] if check.failure else []
    progress.step(name, "bisect: compare the images")
    own = tuple(
        digest for digest, layer in zip(good.digests, good.image.layers, strict=False) if layer not in bad.image.layers
    )
    with Contents(bad, wanted=()) as new, Contents(good, wanted=own) as old, unnamed(is_large=True) as file:
        sides, scratch = (Side(old), Side(new)), Scratch(file)
        listed = {each.key: each for each in changes.between(*sides)}

        def fails(mix: Mix) -> bool:
            if time.monotonic() > deadline:
                raise OutOfTimeError
            if not (undone := [each for key, each in listed.items() if key not in mix]) or not mix:
                verdict = check.run(obtain_good() if undone else bad.image)
            else:
                with mixes.without(engine, *sides, undone, scratch) as image:
                    verdict = check.run(image)
            verdicts.extend([verdict] * bool(verdict.error))
            which = (
                some(sorted((listed[key].name for key in mix), key=lambda each: (each[0] == "/", each)), 3) or "nothing"
            )
            progress.step(name, f"bisect: {'fails' if verdict.error else 'passes'} with {escaped(which)} moved")
            return bool(verdict.error)

        def hint() -> str | None:
            return _last_named(verdicts[-1].output if verdicts else "", list(listed.values()))

        found = Search(list(listed), needs.among(list(listed.values()), *sides), fails, hint, bool(check.failure)).run()
    return _described(found, listed, check.name, verdicts[0].error if verdicts else "", hint())


def _last_named(output: str, listed: Sequence[Change]) -> str | None:
    """A traceback ends nearest to its cause."""
    packages = {each.name.lower().replace("-", "_"): each.key for each in listed if each.old or each.new}
    words = re.findall(r"\w+", output.lower().replace("-", "_"))
    return next((packages[word] for word in reversed(words) if word in packages), None)


def _described(found: Found, listed: dict[str, Change], check: str, error: str, hinted: str | None) -> Bisection:
    culprits = [
        Culprit(escaped(each.name), each.before, each.after, each.kind, number, escaped(_detail(each)))
        for number, keys in enumerate(found.culprits, 1)
        for each in sorted(map(listed.__getitem__, keys), key=lambda each: (each.kind != "base", each.key != hinted))
    ]
    return Bisection(
        outcome=found.outcome,
        check=check,
        error=error,
        culprits=tuple(culprits),
        suspects=tuple(escaped(listed[key].name) for key in found.suspects),
        moved=tuple(sorted(listed[key].name for key in found.rest if listed[key].kind == "python")),
        changes=len(listed),
        runs=found.runs,
        repeats=found.repeats,
    )


def _detail(change: Change) -> str:
    if (change.old or change.new) and change.before != change.after:
        return ""
    paths = sorted(
        path for path in change.paths if not path.endswith(".pyc") and not path.startswith("/usr/share/imgkit/")
    )
    return some(
        [*sorted(change.inside or paths), *[changes.SETTINGS] * (change.has_settings and change.kind != "settings")], 3
    )
