import base64
import json
import os
from dataclasses import replace

import pytest
from support.offline import through
from support.servers import Handler, proxy, serving
from support.signing import cosign

from imgkit import api
from imgkit.registry import artifacts
from imgkit.registry.client import Registries
from imgkit.registry.manifest import digest_of
from imgkit.registry.reference import Reference
from imgkit.release import attestations, evidence
from imgkit.release.attest import SBOM
from imgkit.release.cosign import Envelope, PublicKey, Signer
from imgkit.util import serialization
from imgkit.verify import history, store
from imgkit.verify.report import now


def release(nightlies, image, to=None, **options):
    options = {"repository": to or nightlies.repository(), "version": "1.0", "allow_skipped": True, **options}
    return api.release(api.load("app"), api.ReleaseOptions(image=str(image), **options))


def refused(nightlies, image, reason, **options):
    with pytest.raises(api.ReleaseError, match=reason):
        release(nightlies, image, to := nightlies.repository(), **options)
    assert nightlies.tags(to) == []


def attest(image, key, report):
    """Returns the attestation."""
    plain = json.loads(serialization.dumps(report))
    attestations.attest(Registries(), image, Signer(key.private), attestations.REPORT, plain)
    return attestations.trusted(Registries(), image, attestations.REPORT, [PublicKey(key.public)])[-1]


def predicates(key, image, kind):
    lines = cosign("verify-attestation", key, image, "--type", kind).splitlines()
    return [json.loads(base64.b64decode(json.loads(line)["payload"]))["predicate"] for line in lines]


@pytest.mark.slow
def test_cosign_accepts_a_released_index_and_nothing_is_asked_of_the_outside(project, nightlies, keys):
    class Outside(Handler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.reply(502)

        do_GET = do_POST = do_CONNECT

    (ours, other), to, asked = keys, nightlies.repository(), []
    images = {arch: nightlies.bare(arch) for arch in nightlies.images}
    for arch, image in images.items():
        attest(image, other, nightlies.reports[arch])
    arguments = ["release", "app", "--to", to, "--version", "1.0", "--allow-skipped", "--sign", ours.private]
    arguments += ["--require-signed", other.public, *(f"--image={image.reference}" for image in images.values())]
    with serving(Outside) as host:
        assert project.run(*arguments, "--json", env=through(f"http://{host}")).json["signed"]
    assert asked == []

    for name in (f"{to}:1.0", f"{to}@{images['arm64'].manifest.digest}"):
        assert attestations.SIGNATURE in [each["critical"]["type"] for each in json.loads(cosign("verify", ours, name))]
    assert cosign("verify", other, f"{to}:1.0", check=False).returncode
    reports = predicates(ours, f"{to}:1.0", attestations.REPORT)
    assert {each["arch"]: each["passed"] for each in reports} == {"amd64": True, "arm64": True}
    described = {each["metadata"]["component"]["version"] for each in predicates(ours, f"{to}:1.0", "cyclonedx")}
    assert described == {image.manifest.digest for image in images.values()}
    # The first key's reports came along.
    assert release(nightlies, f"{to}:1.0", require_signed=other.public, dry_run=True).images[1].arch == "arm64"


def test_a_signed_pass_allows_a_release_and_a_rerun_stores_nothing_new(project, nightlies, keys):
    (ours, other), image = keys, nightlies.bare("amd64")
    assert "signed and stored" in project.run("verify", "app", "--image", image.reference, "--sign", ours.private).err
    refused(nightlies, image.reference, f"(?s)has no report.*attested for {other.public}", require_signed=other.public)
    stored, options = [], {"require_signed": (other.public, ours.public), "sign": ours.private}
    for _ in range(2):
        release(nightlies, image.reference, image.reference.repository, **options)
        stored.append(nightlies.registry.digest(image.reference.path, image.manifest.digest.replace(":", "-")))
    assert stored[0] == stored[1]


@pytest.mark.slow
def test_an_unsigned_later_pass_does_not_outweigh_a_signed_failure(project, nightlies, keys):
    (ours, other), image = keys, nightlies.bare("amd64")
    project.run("verify", "app", "--image", image.reference, "--device", "--sign", ours.private, code=1)
    for kind in (attestations.SIGNATURE, attestations.SBOM):
        assert not attestations.trusted(Registries(), image, kind, [PublicKey(ours.public)])
    cosign("verify", ours, image.reference)  # which is why the manual asks for a key that only releases
    seen = tuple(history.known_from(evidence.reports(Registries(), image)))
    forged = replace(nightlies.reports["amd64"], device=True, created=now(), seen=seen)
    evidence.store_report(Registries(), image, forged)
    store.save(forged)
    attest(image, other, forged)
    refused(nightlies, image.reference, "failed: gpu", require_signed=ours.public)
    release(nightlies, image.reference)  # which is why the key is asked for


def test_a_tampered_report_is_refused(nightlies, keys):
    ours, image = keys[0], nightlies.bare("amd64")
    signed = attest(nightlies.bare("amd64"), ours, replace(nightlies.reports["amd64"], passed=False))
    statement = signed.envelope.statement.replace(b'"passed": false', b'"passed": true')
    assert statement != signed.envelope.statement
    for signature in (signed.envelope.signature, b""):
        attestations.store(Registries(), image, replace(signed, envelope=Envelope(statement, signature)))
    for junk in (b"[]", b'{"predicateType": "%s"}' % attestations.REPORT.encode()):
        attestations.store(Registries(), image, replace(signed, envelope=replace(signed.envelope, statement=junk)))
    artifacts.attach(Registries(), image.reference, image.manifest, attestations.BUNDLE, b"\xff", {})
    refused(nightlies, image.reference, "has no report", require_signed=ours.public)
    assert cosign("verify-attestation", ours, image.reference, "--type", attestations.REPORT, check=False).returncode
    attest(image, ours, nightlies.reports["amd64"])
    release(nightlies, image.reference, require_signed=ours.public)


def test_a_signed_report_counts_for_no_other_image(nightlies, keys):
    ours, amd, arm = keys[0], nightlies.bare("amd64"), nightlies.bare("arm64")
    # Each is true in one of the two places that name the image: the report, and the statement around it.
    attestations.store(Registries(), amd, attest(arm, ours, nightlies.reports["amd64"]))
    attest(amd, ours, replace(nightlies.reports["arm64"], arch="amd64"))
    refused(nightlies, amd.reference, "has no report", require_signed=ours.public)


def test_what_the_key_signed_as_something_else_is_no_report(nightlies, keys):
    ours, image = keys[0], nightlies.bare("amd64")
    plain = json.loads(serialization.dumps(nightlies.reports["amd64"]))
    attestations.attest(Registries(), image, Signer(ours.private), "urn:other", plain)
    [signed] = attestations.trusted(Registries(), image, "urn:other", [PublicKey(ours.public)])
    attestations.store(Registries(), image, replace(signed, kind=attestations.REPORT))
    refused(nightlies, image.reference, "has no report", require_signed=ours.public)


def test_a_signed_failure_that_cannot_be_fetched_or_checked_stops_the_release(project, nightlies, keys, monkeypatch):
    ours, image = keys[0], nightlies.bare("amd64")
    attest(image, ours, nightlies.reports["amd64"])
    failure = attest(image, ours, replace(nightlies.reports["amd64"], passed=False, created=now()))
    blob = digest_of(failure.envelope.bundle)
    with proxy(nightlies.registry, lambda request: blob in request.path and request.reply(500)) as host:
        refused(nightlies, image.reference._replace(registry=host), "500", require_signed=ours.public)
    project.write("bin/cosign", "#!/bin/sh\nkill -9 $$\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    with pytest.raises(api.UsageError, match="ended with -9"):
        attestations.trusted(Registries(), image, attestations.REPORT, [PublicKey(ours.public)])


def test_a_key_that_cannot_work_is_found_before_anything_is_written(nightlies, keys, monkeypatch):
    def complaint(**options):
        with pytest.raises(api.UsageError) as raised:
            release(nightlies, nightlies.images["amd64"], to := nightlies.repository(), **options)
        assert nightlies.registry.ask("GET", f"{to.partition('/')[2]}/tags/list").status_code == 404
        return str(raised.value)

    assert "no such file" in complaint(require_signed="none.pub")
    assert "Give the public key" in complaint(require_signed=keys[0].private)
    assert "empty name" in complaint(require_signed="")
    assert "Give the private key" in complaint(sign=keys[0].public)
    assert "Give the private key" in complaint(sign="")
    monkeypatch.setenv("COSIGN_PASSWORD", "wrong")
    assert "decryption failed" in complaint(sign=keys[0].private)
    monkeypatch.setenv("PATH", "/none")
    assert "needs cosign 3.0.4 or later" in complaint(sign=keys[0].private)


@pytest.mark.slow
def test_no_tag_comes_before_its_signature(nightlies, keys):
    def intercept(request):
        return request.command == "PUT" and attestations.SIGNATURE.encode() in request.data and request.reply(400)

    path = nightlies.repository().partition("/")[2]
    with proxy(nightlies.registry, intercept) as host, pytest.raises(api.ReleaseError, match="400"):
        release(nightlies, nightlies.images["amd64"], f"{host}/{path}", sign=keys[0].private)
    assert nightlies.registry.tags(path) == []
    release(nightlies, nightlies.images["amd64"], to := f"{nightlies.host}/{path}", sign=keys[0].private)
    cosign("verify", keys[0], f"{to}:1.0")


def test_every_release_stores_the_bill_of_materials_of_each_image(nightlies):
    done = api.release(
        api.load("app"),
        api.ReleaseOptions(
            repository=nightlies.repository(), version="1", image=tuple(nightlies.images.values()), allow_skipped=True
        ),
    )
    registries = Registries()
    for each in done.images:
        image = Reference.parse(f"{done.repository}@{each.digest}")
        [entry] = artifacts.listed(registries, image, SBOM)
        assert json.loads(artifacts.read(registries, entry))["metadata"]["component"]["version"] == each.digest


def test_an_unsigned_failure_does_not_count_and_is_named(desk, keys):
    api.attach(desk.report(name := desk.image(desk.registry.host)), sign=keys[0].private)
    assert not [each for each in desk.release(name, "1.0", require_signed=keys[0].public).warnings if "failed" in each]
    api.attach(desk.report(name, "failed"))
    assert "which is not signed" in desk.release(name, "1.1", require_signed=keys[0].public).warnings[0]
