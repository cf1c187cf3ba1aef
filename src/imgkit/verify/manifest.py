"""The automatic checks that what the recipe put into the image is still there."""

import json
from dataclasses import dataclass, field, replace

from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.request import Answer
from imgkit.guest import manifest
from imgkit.guest.probe.read.manifest import FileNow, ManifestFacts
from imgkit.guest.probe.run.hold import Held
from imgkit.guest.probe.run.launch import Loads
from imgkit.recipe.model import Recipe
from imgkit.steps import KINDS, Action
from imgkit.steps.action import Entry
from imgkit.util import serialization
from imgkit.verify import loaded_code
from imgkit.verify.report import PatchOutcome, Result

KIND = "manifest"


@dataclass(frozen=True)
class Condition:
    """A patch is for a `range` of a package, and another version was `installed` at its step."""

    package: str
    range: str
    installed: str | None


@dataclass(frozen=True)
class Record:
    """One entry of the manifest. `resolved` is what a source step fetched, and `pins` what a locked step installed."""

    kind: str
    name: str
    outcome: str
    fingerprint: str = ""
    detail: str | None = None
    resolved: str | None = None
    when: Condition | None = None
    pins: dict[str, str] = field(default_factory=dict)
    claims: tuple[manifest.Claim, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """An image's manifest with today's state of its files. `fault` says why there is none."""

    records: tuple[Record, ...] = ()
    files: dict[str, FileNow] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    fault: str = ""
    sites: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @classmethod
    def read(cls, answer: Answer[ManifestFacts]) -> "Manifest":
        if answer.error or not answer.facts["text"]:
            return cls(fault=answer.error or f"the image has no {manifest.PATH}")
        facts = answer.facts
        try:
            data = json.loads(facts["text"])
            if data["format"] != manifest.FORMAT:
                return cls(fault=f"the manifest has format {data['format']}; upgrade imgkit")
            records = tuple(
                replace(serialization.restore(Record, entry), claims=tuple(claims))
                for entry, claims in manifest.claims(data)
            )
        except (ValueError, KeyError, TypeError) as error:
            return cls(fault=f"{manifest.PATH} cannot be read: {error!r}")
        return cls(records, facts["files"], facts.get("versions", {}), sites=facts.get("sites", {}))

    @property
    def patches(self) -> tuple[PatchOutcome, ...]:
        return tuple(
            PatchOutcome(each.name, each.outcome, each.detail or "") for each in self.records if each.kind == "patch"
        )

    @property
    def outcomes(self) -> dict[str, str]:
        return {patch.name: patch.outcome for patch in self.patches}

    @property
    def resolved(self) -> dict[str, str]:
        return {each.name: each.resolved for each in self.records if each.resolved is not None}

    @property
    def has_modules(self) -> bool:
        return any(location.endswith((".py", ".pth")) for location in self.files)

    def compare(self, record: Record) -> list[Comparison]:
        expected = f"as {KINDS.own.get(record.kind, Action).files_are}"
        comparisons = []
        for claim in record.claims:
            if claim.lost:
                comparisons.append(Comparison(claim.path, expected, "overwritten by a later step", False))
            elif claim.location:
                now = self.files[claim.location]
                same = now.get("sha256") == claim.sha256
                observed = "unchanged" if same else "overwritten by a later step" if now.get("sha256") else "gone"
                comparisons.append(Comparison(now["path"] or claim.location, expected, observed, same))
        if record.kind == "patch" and not comparisons and any(claim.left_behind for claim in record.claims):
            observed = "left in their stage; give the patch `installed_as` or `temporary`"
            comparisons.append(Comparison("its files", "hashed in the image", observed, False, advisory=True))
        return comparisons + (self._compare_condition(record.when) if record.when else [])

    def _compare_condition(self, when: Condition) -> list[Comparison]:
        """A patch that was out of range is missing if a later step brought a version that it is for."""
        now = self.versions.get(when.package)
        if not now or now == when.installed or not compare_version("", now, when.range).ok:
            return []
        return [Comparison(when.package, f"not {when.range}", f"{now}, installed after the patch's step", False)]


def results(recipe: Recipe, arch: str, found: Manifest, loads: Answer[Loads] = loaded_code.NOTHING) -> list[Result]:
    """One result for each entry of the manifest, and a failure for each of the recipe's that it lacks."""
    wanted = _wanted(recipe, arch)
    judged = []
    for number, record in enumerate(found.records):
        if record.resolved is not None:  # it tells what was fetched, and vouches for nothing
            continue
        if record.kind == manifest.PACKAGES:  # see verify/locked_packages.py
            continue
        comparisons = found.compare(record)
        if record.kind != "file" or not comparisons:
            outcome = record.outcome + (f" ({record.detail})" if record.detail else "")
            comparisons.insert(0, Comparison("outcome", "recorded", outcome, True))
        comparisons += loaded_code.compare(loads, number)
        place = wanted.pop(Entry(record.kind, record.name, record.fingerprint), "")
        judged.append(Result.of(f"{record.kind} {record.name}", KIND, comparisons, place))
    named = {(record.kind, record.name) for record in found.records}
    for (kind, name, _), place in wanted.items():
        observed = found.fault or ("another version of it" if (kind, name) in named else "not in the manifest")
        judged.append(
            Result.of(f"{kind} {name}", KIND, [Comparison("manifest", "the recipe's", observed, False)], place)
        )
    if doubt := loaded_code.doubt(loads, found.has_modules):
        judged.append(Result.of("loaded code", KIND, [doubt]))
    return judged


def hold_result(names: tuple[str, ...], answer: Answer[dict[str, Held]], loads: Answer[Loads]) -> Result:
    comparisons = [Comparison("held packages", "unchanged", answer.error, False)] if answer.error else []
    for name in () if answer.error else names:
        if held := answer.facts.get(name):
            comparisons.append(Comparison(name, held["version"], held["change"] or held["version"], not held["change"]))
        else:
            comparisons.append(Comparison(name, "held", "the build never saw it installed", False, advisory=True))
    return Result.of("held packages", KIND, comparisons + loaded_code.compare(loads, loaded_code.HOLDS))


def _wanted(recipe: Recipe, arch: str) -> dict[Entry, str]:
    actions = [(step.action, str(step.place)) for step in recipe.steps if step.arch in (None, arch)]
    if entrypoint := recipe.settings.entrypoint_step:
        actions.append((entrypoint, str(recipe.path)))
    return {entry: place for action, place in actions for entry in action.asserts}
