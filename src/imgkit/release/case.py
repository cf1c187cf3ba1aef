"""One image before the gate: which of its reports count, and what is stored beside it once it has passed."""

from collections.abc import Sequence
from dataclasses import dataclass

from imgkit.base.errors import ReleaseError
from imgkit.oci.index import Contents
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.recipe.model import Recipe
from imgkit.release import attestations, evidence, gate, vouching
from imgkit.release import source as sources
from imgkit.release.attestations import Attestation
from imgkit.release.cosign import PublicKey, Signer
from imgkit.release.options import ReleaseOptions
from imgkit.release.source import Candidate
from imgkit.verify.report import Report


@dataclass(frozen=True)
class Released:
    """One architecture's image in a release. `digest` is its manifest's."""

    arch: str
    digest: str | None
    source: str


class Case:
    """With `keys`, only the reports that one of them attested count."""

    def __init__(
        self,
        recipe: Recipe,
        options: ReleaseOptions,
        candidate: Candidate,
        keys: Sequence[PublicKey],
        registries: Registries,
    ) -> None:
        self._recipe, self._options, self._candidate, self._registries = recipe, options, candidate, registries
        self._keys = keys
        self._attested: list[Attestation] = []
        gate.refuse_rehearsal(recipe, candidate.image.labels)
        if self._keys:
            self._reports = [each for copy in sources.copies(candidate, registries) for each in self._beside(copy)]
        else:
            self._reports = sources.reports(candidate, recipe.target, registries)

    def _beside(self, copy: RemoteImage) -> list[Report]:
        if not self._keys:
            return evidence.reports(self._registries, copy)
        attested = attestations.trusted(self._registries, copy, attestations.REPORT, self._keys)
        self._attested += [each for each in attested if each not in self._attested]
        return attestations.reports(attested, copy)

    def judge(self, copy: RemoteImage | None = None) -> Report:
        """The report that its release rests on, counting those beside `copy` too."""
        reports = self._reports + (self._beside(copy) if copy else [])
        try:
            return gate.judge(self._recipe, self._candidate.name, reports, self._options.allow_skipped)
        except ReleaseError as error:
            raise self._explained(error) from None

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
        vouching.store_report(self._registries, image, report, signer)
        vouching.store_sbom(self._registries, image, report)
        for attestation in self._attested:
            if attestation.subject == image.manifest.digest:
                attestations.store(self._registries, image, attestation)

    def among(self, published: Contents) -> RemoteImage:
        return next(each for each in published.images if each.identity.is_same(self._candidate.image.identity))

    def released(self, published: Contents | None) -> Released:
        digest = self.among(published).manifest.digest if published else None
        return Released(self._candidate.image.arch, digest, self._candidate.origin)
