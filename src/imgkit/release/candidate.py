"""A release candidate: which of its reports count, and what is stored beside it once it passes the gate."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from imgkit.guest.probe.model_command import USUAL_FOLDER
from imgkit.recipe.model import Recipe
from imgkit.registry import artifacts, labels
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import RegistryError
from imgkit.registry.index import Contents
from imgkit.registry.reference import Reference
from imgkit.release import attest, attestations, evidence, gate, records, sources, staleness
from imgkit.release.attestations import Attestation
from imgkit.release.cosign import PublicKey, Signer
from imgkit.release.layer_check import LayerCheck
from imgkit.release.options import ReleaseOptions
from imgkit.release.sources import Candidate, Local
from imgkit.util.credentials import hide
from imgkit.util.errors import ReleaseError
from imgkit.verify import history, store
from imgkit.verify.report import Report


@dataclass(frozen=True)
class Released:
    """One architecture's image in a release. `digest` is its manifest's. `build_args` leaves out the defaults."""

    arch: str
    digest: str | None
    source: str
    build_args: dict[str, str] = field(default_factory=dict)


class Case:
    """With `keys`, only the reports that one of them attested count."""

    def __init__(
        self,
        recipe: Recipe,
        options: ReleaseOptions,
        candidate: Candidate,
        keys: Sequence[PublicKey],
        registries: Registries,
        layers: LayerCheck,
    ) -> None:
        self._recipe, self._options, self._candidate, self._registries = recipe, options, candidate, registries
        self._keys, self._layers = keys, layers
        self._counted: list[Report] = []
        self._attested: list[Attestation] = []
        self.from_record = False
        gate.refuse_rehearsal(recipe, candidate.image.labels)

    def _reports(self) -> list[Report]:
        candidate, options, registries = self._candidate, self._options, self._registries
        if self._keys:
            found = [each for copy in sources.copies(candidate, options, registries) for each in self._beside(copy)]
        else:
            found = sources.reports(candidate, self._recipe.target, options, registries)
        return found + [each for copy in sources.origins(candidate, found, registries) for each in self._beside(copy)]

    def _beside(self, copy: RemoteImage) -> list[Report]:
        if not self._keys:
            return evidence.reports(self._registries, copy)
        attested = attestations.trusted(self._registries, copy, attestations.REPORT, self._keys)
        self._attested += [each for each in attested if each not in self._attested]
        return attestations.reports(attested, copy)

    def judge(self, copy: RemoteImage | None = None) -> Report:
        """The report that its release rests on, counting those beside `copy` too."""
        reports = self._reports() + (self._beside(copy) if copy else [])
        self._counted = history.in_order(reports)
        self._layers.learn(reports)
        damaged = [] if self._keys else store.unreadable(self._candidate.image.identity)
        try:
            report = self._ruling(reports)
        except ReleaseError as error:
            if isinstance(error, gate.UnprovenError):  # the store has left out the passes that these put in doubt
                gate.refuse_unreadable(None, damaged)
                self.refuse_other_input()  # since no verification would help
            raise self._explained(error) from None
        gate.refuse_unreadable(report, damaged)
        return report

    def refuse_other_input(self) -> None:
        """An image that is named is released as it is, if it is this target's and had the arguments that are given."""
        recipe, candidate, wanted = self._recipe, self._candidate, self._options.build_args
        if not self._options.images and isinstance(held := candidate.held, Local):
            staleness.refuse_stale(recipe, held.engine, held.image, wanted, self._counted)
            return
        try:
            staleness.refuse_other_target(recipe, candidate.name, candidate.image.labels)
        except ReleaseError:
            if not self._earlier_release():
                raise
        if wanted:
            staleness.refuse_other_arguments(recipe, candidate.name, candidate.image.labels, wanted)

    def warnings(self, report: Report) -> list[str]:
        """What the release rests on that the recipe does not say."""
        recipe, candidate = self._recipe, self._candidate
        named = {each.target for each in recipe.mounts} | {
            USUAL_FOLDER for each in recipe.settings.runs_on if each.model
        }
        found = [f"it was verified with a `-v` at {each.to}" for each in report.mounts if each.to not in named]
        found += [f"it was verified with --network {report.network}"] * (report.network not in ("", "none"))
        found += self._unsigned_failure() if self._keys else []
        is_chosen = self._options.images and not self.from_record
        return found + (staleness.differences(recipe, candidate.name, candidate.image.labels) if is_chosen else [])

    def _unsigned_failure(self) -> list[str]:
        with contextlib.suppress(ReleaseError):
            found = sources.reports(self._candidate, self._recipe.target, self._options, self._registries)
            own = [each for each in found if each.target == self._recipe.target]
            if own and (last := history.in_order(own)[-1]).faults_the_image:
                return [f"it failed the verification of {last.created[:19]}, which is not signed and does not count"]
        return []

    def _ruling(self, reports: list[Report]) -> Report:
        """By today's checks, or else by those that this version was released with. A failure of either counts."""
        name, allow_skipped = self._candidate.name, self._options.allow_skipped
        try:
            return gate.judge(self._recipe, name, reports, allow_skipped, signed=bool(self._keys))
        except gate.UnprovenError:
            # Nobody signs a record. So where only signed reports count, it serves a rollback, and excuses no check.
            if (self._keys and not self._options.allow_older) or not (earlier := self._earlier_release()):
                raise
        (there, record), self.from_record = earlier, True
        allow_skipped |= bool(record.allowed_skipped) and not self._keys
        return gate.judge(self._recipe, name, reports + self._beside(there), allow_skipped, record.checks_hash)

    def _earlier_release(self) -> tuple[RemoteImage, records.Record] | None:
        """If the version names this very image already."""
        image, version = self._candidate.image, self._options.version
        with contextlib.suppress(RegistryError):  # which leaves the refusal as it was
            there = self._registries.image(Reference.parse(self._options.repository).tagged(version), image.arch)
            if there and there.identity.is_same(image.identity):
                record = records.latest(self._registries, artifacts.listed(self._registries, there.reference), version)
                return (there, record) if record and record.target == self._recipe.target else None
        return None

    def _explained(self, error: ReleaseError) -> ReleaseError:
        candidate, cause, advice = self._candidate, error.cause, [error.advice]
        if candidate.name not in cause and (candidate.shares_an_index or len(self._options.images) > 1):
            cause = cause.replace("refused: ", f"refused: {candidate.name} for {candidate.image.arch}: ", 1)
        if self._keys:
            advice.append(f"Only what `verify --sign` attested for {' or '.join(self._options.public_keys)} counts.")
        if candidate.shares_an_index:
            advice.append(f"This is the {candidate.image.arch} image of an index; --arch releases one image alone.")
        return ReleaseError(cause, advice=" ".join(filter(None, advice)))

    def store(self, published: Contents, report: Report, signer: Signer | None) -> None:
        """The signed reports go along, so that they count for a later release from there."""
        image = self.among(published)
        attest.store_report(self._registries, image, report, signer)
        attest.store_sbom(self._registries, image, report)
        for attestation in self._attested:
            if attestation.subject == image.manifest.digest:
                attestations.store(self._registries, image, attestation)

    def among(self, published: Contents) -> RemoteImage:
        own = self._candidate.image.identity
        same = [each for each in published.images if each.identity.is_same(own)]
        return next((each for each in same if each.manifest.digest == own.manifest), same[0])

    def released(self, published: Contents | None) -> Released:
        digest = self.among(published).manifest.digest if published else None
        image = self._candidate.image
        arguments = {name: hide(name, value) for name, value in labels.table(image.labels, labels.ARGUMENTS).items()}
        return Released(image.arch, digest, self._candidate.origin, arguments)
