"""Reports, kept beside an image as OCI artifacts."""

import json
from collections.abc import Sequence

from imgkit.registry import artifacts, labels
from imgkit.registry.artifacts import Artifact
from imgkit.registry.client import Registries, RemoteImage
from imgkit.util import serialization
from imgkit.util.errors import ReleaseError
from imgkit.verify import history
from imgkit.verify.report import Report

REPORT = "application/vnd.imgkit.report.v1+json"
RELEASE = "application/vnd.imgkit.release.v1+json"
CHECKS, PASSED = "imgkit.checks", "imgkit.passed"


def store_report(registries: Registries, image: RemoteImage, report: Report) -> None:
    annotations = {
        labels.OCI + "created": report.created,
        CHECKS: report.checks_hash,
        PASSED: str(report.passed).lower(),
    }
    data = serialization.dumps(report).encode()
    # A pass that is lost stops a release, and a failure that is lost would let one through.
    artifacts.attach(registries, image.reference, image.manifest, REPORT, data, annotations, vital=not report.passed)


def reports(registries: Registries, image: RemoteImage, beside: Sequence[Artifact] | None = None) -> list[Report]:
    """Those of this very image, oldest first. One that cannot be read may be a failure, so it stops the caller."""
    listed = artifacts.listed(registries, image.reference) if beside is None else beside
    found = []
    for artifact in (each for each in listed if each.kind == REPORT):
        try:
            report = Report.from_json(json.loads(artifacts.read(registries, artifact)))
        except (ValueError, LookupError) as error:
            raise ReleaseError(
                f"the report {artifact.reference.digest} beside {image.reference} cannot be read: {error}"
            ) from None
        # An ID alone may be that of an index, which this image need not be named by. It was matched when stored.
        is_beside = not report.subject.config and artifacts.subject_of(registries, artifact) == image.manifest.digest
        if (is_beside or report.subject.is_same(image.identity)) and report.arch == image.arch:
            found.append(report)
    return history.in_order(found)
