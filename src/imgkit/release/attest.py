"""What is stored beside an image once it has been verified: its report, its bill of materials, and their signatures."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from imgkit.engine.client import Engine
from imgkit.inspection import sbom
from imgkit.registry import artifacts
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.index import Contents
from imgkit.registry.reference import Reference
from imgkit.release import attestations, evidence
from imgkit.release.cosign import Signer
from imgkit.release.layer_check import LayerCheck
from imgkit.release.sources import visible_reports
from imgkit.util import serialization
from imgkit.util.errors import EngineError, ReleaseError
from imgkit.verify.report import Report

SBOM = "application/vnd.cyclonedx+json"


def attach(registries: Registries, report: Report, key: str | None, context: str | None) -> Reference:
    """Store the report beside its image, in the repository that it was verified under."""
    image = _verified_image(registries, report, context)
    signer = None if key is None else Signer(key)
    if report.passed:  # a failure counts against the config, whatever layers are listed with it
        layers = LayerCheck(registries, context)
        with contextlib.suppress(ReleaseError):
            # A key must not vouch for what anybody who can push may have written.
            layers.learn(() if signer else evidence.reports(registries, image))
        report = layers.bind(report, image)
    store_report(registries, image, report, signer)
    return image.reference


def attach_failure(registries: Registries, report: Report, context: str | None) -> Iterator[Reference]:
    """Stores it wherever a pass of the same checks would otherwise release the image."""
    image = Engine(context).locate(report.subject, report.arch) if report.faults_the_image else None
    for place, beside in visible_reports(image, report.reference, registries).items() if image else ():
        if any(
            each.passed and (each.target, each.checks_hash) == (report.target, report.checks_hash) for each in beside
        ):
            yield attach(registries, replace(report, reference=str(place)), None, context)


def _verified_image(registries: Registries, report: Report, context: str | None) -> RemoteImage:
    reference = Reference.parse(report.reference)
    for name in () if reference.is_own else _names(reference, report, context):
        if (image := registries.image(name, report.arch)) and report.subject.is_same(image.identity):
            return image
    raise ReleaseError(
        f"no registry has the verified image as {reference}", advice="Push it, and name it by its digest."
    )


def _names(reference: Reference, report: Report, context: str | None) -> Iterator[Reference]:
    """A tag such as `nightly` may have moved while the checks ran."""
    yield reference
    if report.subject.config and report.subject.manifest:
        yield reference.at(report.subject.manifest)
    with contextlib.suppress(EngineError):
        image = Engine(context).locate(report.subject, report.arch)
        if image and (digest := image.digest_in(reference)):
            yield reference.at(digest)


def store_report(registries: Registries, image: RemoteImage, report: Report, signer: Signer | None) -> None:
    evidence.store_report(registries, image, report)
    if signer:
        sign(registries, image, [(image, report)], signer)


def store_sbom(registries: Registries, image: RemoteImage, report: Report) -> None:
    artifacts.attach(registries, image.reference, image.manifest, SBOM, json.dumps(_sbom(image, report)).encode(), {})


def sign(
    registries: Registries,
    subject: RemoteImage | Contents,
    verified: Sequence[tuple[RemoteImage, Report]],
    signer: Signer,
) -> None:
    """`subject` is the one verified image, or an index of them all. Of an image that failed, only that is attested."""
    for _, report in verified:
        attestations.attest(registries, subject, signer, attestations.REPORT, json.loads(serialization.dumps(report)))
    if all(report.passed and not report.rehearsal for _, report in verified):
        for image, report in verified:
            attestations.attest(registries, subject, signer, attestations.SBOM, _sbom(image, report))
        attestations.attest(registries, subject, signer, attestations.SIGNATURE, {})


def _sbom(image: RemoteImage, report: Report) -> dict[str, Any]:
    return sbom.of_report(report, image.reference.repository, image.manifest.digest)
