import json
import tarfile
from dataclasses import replace

import pytest
from support.images import docker, unique
from support.project import program, run
from support.signing import crane

from imgkit import api
from imgkit.registry.client import Registries
from imgkit.registry.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.release import evidence
from imgkit.verify.report import now

UNKNOWN = {"os": "unknown", "architecture": "unknown"}


def release(to, *images, **options):
    options = {"repository": to, "version": "1.0", "allow_skipped": True, **options}
    return api.release(api.load("app"), api.ReleaseOptions(image=tuple(map(str, images)), **options))


def refused(nightlies, reason, *images, **options):
    to = nightlies.repository()
    with pytest.raises(api.ReleaseError, match=reason):
        release(to, *images, **options)
    assert nightlies.tags(to) == []


def listed(name):
    return json.loads(crane("manifest", name))["manifests"]


def entry(image, **platform):
    return image.manifest.descriptor | {"platform": {"os": "linux", "architecture": image.arch, **platform}}


def attestation_of(image):
    """An index's entry for a statement about the image, laid out as BuildKit does."""
    parts = []
    for kind, data in (("oci.image.config.v1+json", UNKNOWN), ("in-toto+json", {"about": image.manifest.digest})):
        Registries().put_blob(image.reference, blob := json.dumps(data).encode())
        parts.append({"mediaType": f"application/vnd.{kind}", "digest": digest_of(blob), "size": len(blob)})
    manifest = Manifest.of(OCI_MANIFEST, config=parts[0], layers=parts[1:])
    Registries().put_manifest(image.reference.at(manifest.digest), manifest)
    notes = {"vnd.docker.reference.type": "attestation-manifest", "vnd.docker.reference.digest": image.manifest.digest}
    return manifest.descriptor | {"platform": UNKNOWN, "annotations": notes}


def index_of(image, *entries):
    manifest = Manifest.of(OCI_INDEX, manifests=entries, annotations={"made": "elsewhere"})
    Registries().put_manifest(reference := image.reference.at(manifest.digest), manifest)
    return reference


@pytest.fixture
def pair(nightlies):
    """Both images in one repository, of which only the first has a report."""
    amd, arm = (nightlies.bare(arch, there) for there in [nightlies.repository()] for arch in ("amd64", "arm64"))
    evidence.store_report(Registries(), amd, nightlies.reports["amd64"])
    return amd, arm


def test_one_tag_gives_each_host_its_own_verified_image(project, nightlies, tmp_path):
    to, (amd, arm) = nightlies.repository(), nightlies.images.values()
    assert [each.status for each in nightlies.reports["arm64"].results if each.kind == "file"] == ["passed"]
    arguments = ("release", "app", "--to", to, "--version", "1.0", "--also", "latest", "--allow-skipped", "--json")
    foreseen = release(to, amd, arm, dry_run=True)
    assert nightlies.tags(to) == []
    done = project.run(*arguments, "--image", f"{nightlies.host}/nightly/app:nightly-arm64", "--image", amd).json
    assert done["digest"] == foreseen.digest == crane("digest", f"{to}:latest").strip()
    expected = {"amd64": amd.partition("@")[2], "arm64": arm.partition("@")[2]}
    assert {each["platform"]["architecture"]: each["digest"] for each in listed(f"{to}:1.0")} == expected
    assert {each["arch"]: each["digest"] for each in done["images"]} == expected
    assert release(to, amd, arm).already_released

    crane("export", "--platform", "linux/arm64", f"{to}:1.0", tmp_path / "arm.tar")
    with tarfile.open(tmp_path / "arm.tar") as files:
        (busybox := tmp_path / "busybox").write_bytes(files.extractfile("usr/bin/busybox").read())
    busybox.chmod(0o755)
    assert run(program("qemu-aarch64"), busybox, "uname", "-m") == "aarch64\n"


@pytest.mark.store
def test_an_engine_pulls_a_released_index_of_its_own_image_and_a_registrys(project, nightlies, tiny):
    project.run("build", "app", "--base", tiny, "--tag", own := f"imgkit/{unique()}")
    done = release(to := nightlies.repository(), own, nightlies.images["arm64"])
    assert [each.source.partition(" ")[0] for each in done.images] == ["the", nightlies.images["arm64"]]
    assert docker("run", "--rm", "--network", "none", f"{to}:1.0", "uname", "-m") == "x86_64\n"


def test_every_architecture_goes_before_the_gate(nightlies, pair):
    amd, arm = pair
    refused(nightlies, f"{arm.reference} has no report", amd.reference, arm.reference)
    evidence.store_report(Registries(), arm, nightlies.reports["amd64"])
    refused(nightlies, "has no report", amd.reference, arm.reference)
    evidence.store_report(Registries(), arm, nightlies.reports["arm64"])
    release(nightlies.repository(), amd.reference, arm.reference)
    evidence.store_report(Registries(), arm, replace(nightlies.reports["arm64"], passed=False, created=now()))
    refused(nightlies, f"{arm.reference} .*failed", amd.reference, arm.reference)


def test_two_images_for_one_architecture_are_refused(nightlies, pair):
    refused(nightlies, "both have an image for amd64", pair[0].reference, nightlies.images["amd64"])


def test_a_version_gains_and_loses_no_architecture(nightlies):
    amd, arm = nightlies.images.values()
    for first, second in (([amd], [amd, arm]), ([amd, arm], [amd])):
        before = release(to := nightlies.repository(), *first).digest
        with pytest.raises(api.ReleaseError, match="already names other bytes"):
            release(to, *second)
        assert crane("digest", f"{to}:1.0").strip() == before


def test_a_moving_tag_knows_the_version_of_an_index(nightlies):
    (amd, arm), to = nightlies.images.values(), nightlies.repository()
    release(to, amd, arm, version="2.0", also=("latest",))
    assert release(to, amd, also=("latest",)).kept == {"latest": "2.0"}
    assert release(to, amd, arm, version="3.0").previous == "2.0"


def test_a_copied_index_keeps_its_digest_and_its_attestations(nightlies, pair, registry):
    amd, arm = pair
    evidence.store_report(Registries(), arm, nightlies.reports["arm64"])
    index = index_of(amd, entry(amd), entry(arm, variant="v8"), attestation_of(amd), attestation_of(arm))
    to = f"{registry.host}/app"
    assert release(to, index).digest == index.digest
    for each in listed(f"{to}:1.0"):
        for layer in json.loads(crane("manifest", f"{to}@{each['digest']}"))["layers"]:
            assert registry.ask("HEAD", f"app/blobs/{layer['digest']}").ok


def test_joined_images_keep_their_attestations(nightlies, pair):
    entries = [entry(pair[0]), attestation_of(pair[0])]
    release(to := nightlies.repository(), index_of(pair[0], *entries), nightlies.images["arm64"])
    *kept, added = listed(f"{to}:1.0")
    assert (kept, added["platform"]["architecture"]) == (entries, "arm64")


def test_an_unverified_image_does_not_ride_along_and_arch_leaves_it_out(nightlies, pair):
    amd, arm = pair
    index = index_of(amd, entry(amd), entry(arm), own := attestation_of(amd), attestation_of(arm))
    refused(nightlies, f"(?s){arm.reference} has no report.*--arch", index)
    release(to := nightlies.repository(), index, arch="amd64")
    assert listed(f"{to}:1.0") == [entry(amd), own]
    assert (
        release(nightlies.repository(), index_of(amd, entry(amd), entry(arm)), arch="amd64").digest
        == amd.manifest.digest
    )


def test_an_index_that_misleads_an_engine_is_refused(nightlies, pair):
    amd, arm = pair
    disguised = attestation_of(amd) | arm.manifest.descriptor
    refused(nightlies, "for arm64 as one for unknown/unknown", index_of(amd, entry(amd), disguised))
    refused(nightlies, "for arm64 as one for any system", index_of(amd, entry(amd), arm.manifest.descriptor))
    refused(nightlies, "for amd64 as one for linux/arm64", index_of(amd, entry(amd, architecture="arm64")))
    inner = Registries().manifest(index_of(amd, entry(arm)))
    refused(nightlies, "holds another index", index_of(amd, entry(amd), inner.descriptor))
    refused(nightlies, "there is no image", index_of(amd, attestation_of(amd)))


def test_a_release_that_collapsed_an_index_still_counts_as_done(nightlies, pair):
    """imgkit 0.1 gave the tag to the one image in the index."""
    amd, to = pair[0], nightlies.repository()
    release(to, amd.reference)
    again = release(to, index_of(amd, entry(amd), attestation_of(amd)))
    assert (again.already_released, again.digest) == (True, Reference.parse(nightlies.images["amd64"]).digest)
