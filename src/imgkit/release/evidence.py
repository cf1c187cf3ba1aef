"""Reports and release records, kept beside an image as OCI artifacts."""

import json
from collections.abc import Mapping
from typing import Any

from imgkit.base import serial
from imgkit.base.errors import ReleaseError
from imgkit.oci import labels
from imgkit.oci.index import Contents
from imgkit.oci.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.verify.report import Report

REPORT = "application/vnd.imgkit.report.v1+json"
RELEASE = "application/vnd.imgkit.release.v1+json"
CHECKS, PASSED, VERSION = "imgkit.checks", "imgkit.passed", labels.OCI + "version"
_EMPTY = b"{}"
_ATTEMPTS = 5


def store_report(registries: Registries, image: RemoteImage, report: Report) -> None:
    annotations = {
        labels.OCI + "created": report.created,
        CHECKS: report.checks_hash,
        PASSED: str(report.passed).lower(),
    }
    attach(registries, image, REPORT, serial.dumps(report).encode(), annotations)


def attach(
    registries: Registries, image: RemoteImage | Contents, kind: str, data: bytes, annotations: Mapping[str, str]
) -> None:
    artifact = Manifest.of(
        OCI_MANIFEST,
        artifactType=kind,
        config=_descriptor("application/vnd.oci.empty.v1+json", _EMPTY),
        layers=[_descriptor(kind, data)],
        subject=image.manifest.descriptor,
        annotations=annotations,
    )
    for blob in (_EMPTY, data):
        registries.put_blob(image.reference, blob)
    registries.put_manifest(image.reference.at(artifact.digest), artifact)
    if registries.referrers(image.reference) is not None:
        return
    # The fallback is a tag that is read, changed and written, so another writer can undo ours.
    for _ in range(_ATTEMPTS):
        entries = _fallback(registries, image.reference)
        if any(entry["digest"] == artifact.digest for entry in entries):
            return
        entries.append(artifact.descriptor | {"artifactType": kind, "annotations": annotations})
        registries.put_manifest(_fallback_tag(image.reference), Manifest.of(OCI_INDEX, manifests=entries))
    raise ReleaseError(f"{_fallback_tag(image.reference)} does not keep what is written to it")


def listed(registries: Registries, image: Reference, kind: str) -> list[dict[str, Any]]:
    """The descriptors of the artifacts of one kind, with their annotations."""
    entries = registries.referrers(image) or _fallback(registries, image)
    return [{"annotations": {}, **entry} for entry in entries if entry.get("artifactType") == kind]


def reports(registries: Registries, image: RemoteImage) -> list[Report]:
    """Those of this very image, oldest first. One that cannot be read may be a failure, so it stops the caller."""
    found = []
    for entry in listed(registries, image.reference, REPORT):
        artifact = registries.manifest(image.reference.at(entry["digest"]))
        try:
            fields = artifact.fields if artifact else {}
            report = Report.from_json(json.loads(registries.blob(image.reference, fields["layers"][0]["digest"])))
            # An ID alone may be that of an index, which this image need not be named by. It was matched when stored.
            is_beside = not report.subject.config and fields["subject"]["digest"] == image.manifest.digest
        except (ValueError, LookupError) as error:
            raise ReleaseError(
                f"the report {entry['digest']} beside {image.reference} cannot be read: {error}"
            ) from None
        if (is_beside or report.subject.is_same(image.identity)) and report.arch == image.arch:
            found.append(report)
    return sorted(found, key=lambda report: report.created)


def released_as(registries: Registries, image: Reference) -> list[str]:
    return [entry["annotations"].get(VERSION, "") for entry in listed(registries, image, RELEASE)]


def _descriptor(media_type: str, data: bytes) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def _fallback_tag(image: Reference) -> Reference:
    return image.tagged(image.version.replace(":", "-"))


def _fallback(registries: Registries, image: Reference) -> list[dict[str, Any]]:
    index = registries.manifest(_fallback_tag(image))
    return list(index.fields.get("manifests", [])) if index else []
