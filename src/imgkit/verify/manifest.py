"""The checks that nobody has to ask for: what the recipe put into the image is still there."""

import json
from dataclasses import dataclass, field

from imgkit.facts.asking import Answer
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.guest import manifest
from imgkit.guest.probe.read.manifest import FileNow, ManifestFacts
from imgkit.guest.probe.run.hold import Held
from imgkit.guest.probe.run.launch import Loads
from imgkit.guest.support import Json
from imgkit.recipe.model import Recipe
from imgkit.steps import KINDS, Action
from imgkit.verify import loading
from imgkit.verify.report import PatchOutcome, Result


@dataclass(frozen=True)
class Manifest:
    """An image's manifest with today's state of its files. `fault` says why there is none."""

    entries: list[tuple[Json, list[manifest.Claim]]] = field(default_factory=list)
    files: dict[str, FileNow] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    fault: str = ""
    sites: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    @classmethod
    def read(cls, answer: Answer[ManifestFacts]) -> "Manifest":
        if answer.error or not answer.facts["text"]:
            return cls(fault=answer.error or f"the image has no {manifest.PATH}")
        try:
            data = json.loads(answer.facts["text"])
            if data["format"] != manifest.FORMAT:
                return cls(fault=f"the manifest has format {data['format']}; upgrade imgkit")
            facts = answer.facts
            return cls(manifest.claims(data), facts["files"], facts.get("versions", {}), sites=facts.get("sites", {}))
        except (ValueError, KeyError, TypeError) as error:
            return cls(fault=f"{manifest.PATH} cannot be read: {error!r}")

    @property
    def patches(self) -> tuple[PatchOutcome, ...]:
        return tuple(
            PatchOutcome(entry["name"], entry["outcome"], entry.get("detail", ""))
            for entry, _ in self.entries
            if entry["kind"] == "patch"
        )

    @property
    def outcomes(self) -> dict[str, str]:
        return {patch.name: patch.outcome for patch in self.patches}

    @property
    def resolved(self) -> dict[str, str]:
        return {entry["name"]: entry["resolved"] for entry, _ in self.entries if "resolved" in entry}

    @property
    def has_modules(self) -> bool:
        return any(location.endswith((".py", ".pth")) for location in self.files)

    def compare(self, entry: Json, claims: list[manifest.Claim]) -> list[Comparison]:
        expected = f"as {KINDS.own.get(entry['kind'], Action).files_are}"
        comparisons = []
        for claim in claims:
            if claim.lost:
                comparisons.append(Comparison(claim.path, expected, "overwritten by a later step", False))
            elif claim.location:
                now = self.files[claim.location]
                same = now.get("sha256") == claim.sha256 and "error" not in now
                observed = "unchanged" if same else "overwritten by a later step" if now.get("sha256") else "gone"
                comparisons.append(
                    Comparison(now["path"] or claim.location, expected, now.get("error", observed), same)
                )
        if entry["kind"] == "patch" and not comparisons and any(claim.left_behind for claim in claims):
            observed = "left in their stage; give the patch `installed_as` or `temporary`"
            comparisons.append(Comparison("its files", "hashed in the image", observed, False, advisory=True))
        return comparisons + self._compare_condition(entry.get("when"))

    def _compare_condition(self, when: Json | None) -> list[Comparison]:
        """A patch that was out of range is missing if a later step brought a version that it is for."""
        now = self.versions.get(when["package"]) if when else None
        if not when or not now or now == when["installed"] or not compare_version("", now, when["range"]).ok:
            return []
        return [Comparison(when["package"], f"not {when['range']}", f"{now}, installed after the patch's step", False)]


def results(recipe: Recipe, arch: str, found: Manifest, loads: Answer[Loads] = loading.NOTHING) -> list[Result]:
    """One result for each entry of the manifest, and a failure for each of the recipe's that it lacks."""
    wanted = _wanted(recipe, arch)
    judged = []
    for number, (entry, claims) in enumerate(found.entries):
        if "resolved" in entry:  # it tells what was fetched, and vouches for nothing
            continue
        if entry["kind"] == manifest.PACKAGES:  # see verify/locked.py
            continue
        comparisons = found.compare(entry, claims)
        if entry["kind"] != "file" or not comparisons:
            outcome = entry["outcome"] + (f" ({entry['detail']})" if entry.get("detail") else "")
            comparisons.insert(0, Comparison("outcome", "recorded", outcome, True))
        comparisons += loading.compare(loads, number)
        place = wanted.pop((entry["kind"], entry["name"], entry.get("fingerprint", "")), "")
        judged.append(_result(f"{entry['kind']} {entry['name']}", comparisons, place))
    named = {(entry["kind"], entry["name"]) for entry, _ in found.entries}
    for (kind, name, _), place in wanted.items():
        observed = found.fault or ("another version of it" if (kind, name) in named else "not in the manifest")
        judged.append(_result(f"{kind} {name}", [Comparison("manifest", "the recipe's", observed, False)], place))
    if doubt := loading.doubt(loads, found.has_modules):
        judged.append(_result("loaded code", [doubt], ""))
    return judged


def hold_result(names: tuple[str, ...], answer: Answer[dict[str, Held]], loads: Answer[Loads]) -> Result:
    comparisons = [Comparison("held packages", "unchanged", answer.error, False)] if answer.error else []
    for name in () if answer.error else names:
        if held := answer.facts.get(name):
            comparisons.append(Comparison(name, held["version"], held["change"] or held["version"], not held["change"]))
        else:
            comparisons.append(Comparison(name, "held", "the build never saw it installed", False, advisory=True))
    return _result("held packages", comparisons + loading.compare(loads, loading.HOLDS), "")


def _result(name: str, comparisons: list[Comparison], place: str) -> Result:
    ok = all(comparison.ok or comparison.advisory for comparison in comparisons)
    return Result(name, "manifest", "passed" if ok else "failed", tuple(comparisons), place=place)


def _wanted(recipe: Recipe, arch: str) -> dict[tuple[str, str, str], str]:
    actions = [(step.action, str(step.place)) for step in recipe.steps if step.arch in (None, arch)]
    if entrypoint := recipe.settings.entrypoint_step:
        actions.append((entrypoint, str(recipe.path)))
    return {entry: place for action, place in actions for entry in action.asserts}
