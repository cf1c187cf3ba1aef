"""A manifest that has a verified image's config, and other layers."""

import gzip
import json
from dataclasses import replace

import pytest
import zstandard
from support import dialects
from support.images import unique
from support.layers import Made, tar
from support.project import ROOT
from support.releasing import digest
from support.servers import proxy

from imgkit import api
from imgkit.registry.client import Registries
from imgkit.registry.manifest import OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.release import evidence
from imgkit.verify import store

OTHER = gzip.compress(tar({"/app": "something else"}))
SWAPS = {
    "another layer": lambda packed: [packed[0], OTHER],
    "another order": lambda packed: packed[::-1],
    "one more": lambda packed: [*packed, OTHER],
    "one less": lambda packed: packed[:1],
    "cut short": lambda packed: [packed[0], packed[1][:-20]],
}


def push(desk, config, blobs, tag="nightly", repository="nightly"):
    there, registries = Reference.parse(f"{desk.registry.host}/{desk.prefix}/{repository}:{tag}"), Registries()

    def uploaded(kind, data):
        registries.put_blob(there, data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(data), "size": len(data)}

    layers = [uploaded("layer.v1.tar+gzip", blob) for blob in blobs]
    manifest = Manifest.of(OCI_MANIFEST, config=uploaded("config.v1+json", config), layers=layers)
    registries.put_manifest(there, manifest)
    return str(there.at(manifest.digest))


@pytest.fixture
def made():
    return Made({"/base": unique()}, {"/app": "verified"})


@pytest.fixture
def verified(desk, made):
    """Its report is on this machine, and beside it."""
    store.save(report := desk.report(name := push(desk, made.config, made.packed)))
    api.attach(report)
    return name


@pytest.fixture
def swapped(desk, made):
    return push(desk, made.config, [made.packed[0], OTHER], "swapped")


@pytest.mark.parametrize("swap", SWAPS)
def test_it_is_not_released(desk, made, verified, swap):
    name = push(desk, made.config, SWAPS[swap](made.packed), "swapped")
    for dry_run in (True, False):
        with pytest.raises(api.ReleaseError, match="is not the image that was verified"):
            desk.release(name, "1.0", dry_run=dry_run)
    assert desk.registry.ask("GET", f"{desk.prefix}/app/tags/list").status_code == 404


def test_it_is_not_released_beside_the_true_image_in_an_index(desk, verified, swapped):
    registries, there = Registries(), Reference.parse(verified)
    platform = {"platform": {"os": "linux", "architecture": "amd64"}}
    entries = [registries.manifest(Reference.parse(each)).descriptor | platform for each in (verified, swapped)]
    registries.put_manifest(there.tagged("index"), Manifest.of(dialects.INDEX, manifests=entries))
    with pytest.raises(api.ReleaseError, match="its layer 2 unpacks to"):
        desk.release(str(there.tagged("index")), "1.0")


def test_a_version_that_names_it_is_not_taken_for_the_true_image(desk, made, verified):
    name = push(desk, made.config, [made.packed[0], OTHER], "1.0", "app")
    with pytest.raises(api.ReleaseError, match="already names other bytes, which were never verified"):
        desk.release(verified, "1.0", "latest")
    assert (desk.named("latest"), evidence.reports(Registries(), image(name))) == (None, [])


def image(name):
    return Registries().image(Reference.parse(name), "amd64")


def test_a_pass_is_not_stored_beside_it_and_a_failure_is(desk, verified, swapped):
    """An engine that has the config's layers pulls no other, so it reports on the true ones under this name."""
    with pytest.raises(api.ReleaseError, match="is not the image that was verified"):
        api.attach(desk.report(swapped))
    api.attach(desk.report(swapped, "failed"))
    assert [each.passed for each in evidence.reports(Registries(), image(swapped))] == [False]


def test_a_key_does_not_vouch_for_layers_that_only_an_unsigned_report_lists(desk, verified, swapped, keys):
    listed = image(swapped).manifest.layers
    evidence.store_report(Registries(), image(swapped), replace(desk.report(swapped), layers=listed))
    with pytest.raises(api.ReleaseError, match="is not the image that was verified"):
        api.attach(desk.report(swapped), sign=keys[0].private)


def test_the_same_layers_in_another_compression_are_read_once_and_released(desk, made, verified):
    blobs = [made.packed[0], zstandard.compress(made.tars[1])]
    name, log = push(desk, made.config, blobs, "zstd"), dialects.Log()
    with proxy(desk.registry, log) as host:
        desk.release(name.replace(desk.registry.host, host), "1.0")
        desk.release(f"{host}/{desk.prefix}/app:1.0", "1.1")
        desk.release(verified.replace(desk.registry.host, host), "1.2")
    assert desk.named("1.1") == digest(name)
    downloads = [each[3] for each in log if each[0] == "GET"]
    assert [downloads.count(digest_of(blob)) for blob in (*blobs, made.packed[1])] == [1, 1, 0]


def test_fit_does_not_answer_for_it_from_the_report(project, desk, made, verified, swapped):
    stored = next((ROOT / "tests/formats/stored-by-0.2/state").rglob("*.json"))
    real = api.Report.from_json(json.loads(stored.read_bytes()))
    needs = replace(real.needs, contents=replace(real.needs.contents, libraries=()))  # which that release lacked
    store.save(report := desk.report(verified, stack=real.stack, needs=needs))
    api.attach(report)
    assert api.fit(verified, source="registry").read_from == "report"
    ran = project.run("fit", swapped, "--from", "registry", "--json", code=None)
    assert ran.json["read_from"] == "image" if ran.out else "layer" in ran.err
