"""What is stored beside an image once it has been verified: its report, its bill of materials, and their signatures."""

import json
from collections.abc import Sequence
from typing import Any

from imgkit.base import serial
from imgkit.base.errors import ReleaseError
from imgkit.insight import sbom
from imgkit.oci import artifacts
from imgkit.oci.index import Contents
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.release import attestations, evidence
from imgkit.release.cosign import Signer
from imgkit.verify.report import Report

SBOM = "application/vnd.cyclonedx+json"


def attach(registries: Registries, reference: Reference, report: Report, key: str | None) -> Reference:
    """Store the report beside the image that `reference` names in its registry."""
    image = None if reference.is_own else registries.image(reference, report.arch)
    if not image or not report.subject.is_same(image.identity):
        raise ReleaseError(
            f"no registry has the verified image as {reference}", advice="Push it, and name it by its digest."
        )
    store_report(registries, image, report, None if key is None else Signer(key))
    return image.reference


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
        attestations.attest(registries, subject, signer, attestations.REPORT, json.loads(serial.dumps(report)))
    if all(report.passed and not report.rehearsal for _, report in verified):
        for image, report in verified:
            attestations.attest(registries, subject, signer, attestations.SBOM, _sbom(image, report))
        attestations.attest(registries, subject, signer, attestations.SIGNATURE, {})


def _sbom(image: RemoteImage, report: Report) -> dict[str, Any]:
    return sbom.of_report(report, image.reference.repository, image.manifest.digest)
