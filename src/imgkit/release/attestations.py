"""Signed statements about an image, kept beside it where and as cosign 3 keeps them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from imgkit.registry import artifacts
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.index import Contents
from imgkit.release.cosign import BUNDLE, Envelope, PublicKey, Signer
from imgkit.util.errors import ReleaseError
from imgkit.verify.report import Report

SIGNATURE = "https://sigstore.dev/cosign/sign/v1"
REPORT = "urn:imgkit:report:v1"
SBOM = "https://cyclonedx.org/bom"
_KIND = "dev.sigstore.bundle.predicateType"


@dataclass(frozen=True)
class Attestation:
    """`subject` is the digest that it lies beside. Until a key has checked the envelope, all this is only a claim."""

    subject: str
    kind: str
    predicate: Any
    envelope: Envelope


def attest(registries: Registries, image: RemoteImage | Contents, signer: Signer, kind: str, predicate: Any) -> None:
    """No two signatures are the same bytes, so one that is there already is looked for first."""
    digest = image.manifest.digest
    for each in claimed(registries, image, kind):
        if each.predicate == predicate and signer.public_key.has_signed(each.envelope, digest, kind):
            store(registries, image, each)  # it may be where only imgkit looks
            return
    subject = {"name": image.reference.repository, "digest": {"sha256": digest.partition(":")[2]}}
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [subject],
        "predicateType": kind,
        "predicate": predicate,
    }
    store(registries, image, Attestation(digest, kind, predicate, signer.sign(json.dumps(statement).encode())))


def store(registries: Registries, image: RemoteImage | Contents, attestation: Attestation) -> None:
    annotations = {"dev.sigstore.bundle.content": "dsse-envelope", _KIND: attestation.kind}
    is_failure = attestation.kind == REPORT and not attestation.predicate.get("passed")
    bundle = attestation.envelope.bundle
    found = artifacts.attach(registries, image.reference, image.manifest, BUNDLE, bundle, annotations, vital=is_failure)
    if not found and attestation.kind == SIGNATURE:
        registries.progress.note(
            f"warning: cosign will not find the signature of {image.reference}, since the tag that lists it is "
            "immutable; make an exception for 'sha256-*', and run this again"
        )


def trusted(
    registries: Registries, image: RemoteImage | Contents, kind: str, keys: Sequence[PublicKey]
) -> list[Attestation]:
    """Those that one of the keys has signed for this very manifest."""
    claims = claimed(registries, image, kind)
    return [each for each in claims if any(key.has_signed(each.envelope, each.subject, kind) for key in keys)]


def reports(attested: Sequence[Attestation], image: RemoteImage) -> list[Report]:
    """Those about this image. One that is signed and cannot be read may be a failure, so it stops the caller."""
    try:
        found = [Report.from_json(each.predicate) for each in attested]
    except ValueError as error:
        raise ReleaseError(f"a signed report beside {image.reference} cannot be read: {error}") from None
    return [
        each
        for each in found
        if each.arch == image.arch and (not each.subject.config or each.subject.is_same(image.identity))
    ]


def claimed(registries: Registries, image: RemoteImage | Contents, kind: str) -> Iterator[Attestation]:
    """With no signature checked."""
    for artifact in artifacts.listed(registries, image.reference, BUNDLE):
        if artifact.annotations.get(_KIND, kind) != kind:
            continue
        try:
            envelope = Envelope.opened(artifacts.read(registries, artifact))
            statement = json.loads(envelope.statement)
            if statement["predicateType"] == kind:
                yield Attestation(image.manifest.digest, kind, statement.get("predicate", {}), envelope)
        except (ValueError, LookupError, TypeError):
            continue  # no key has signed this
