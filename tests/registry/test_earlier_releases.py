"""What imgkit 0.1.0 left in a registry, byte for byte: four nightlies, of which two were released.

One nightly failed on the hardware. The last one passed there on the containerd store, whose ID of an image is another
than the older store's. Version 1.1 was released with --allow-skipped.
"""

import json
from dataclasses import replace

import pytest
from support import dialects
from support.project import ROOT
from support.releasing import digest
from support.servers import proxy

from imgkit import api
from imgkit.oci.manifest import Manifest
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries
from imgkit.render.identity import was_built_from
from imgkit.verify import store

STORED = ROOT / "tests/formats/1"
TAGS = json.loads((STORED / "registry/tags.json").read_bytes())
FAILED = "nightly-20261229-901693df"


def blob(name):
    return (STORED / "registry/blobs" / name.partition(":")[2]).read_bytes()


def put(registries, reference, name):
    fields = json.loads(blob(name))
    for entry in fields.get("manifests", ()):
        put(registries, reference.at(entry["digest"]), entry["digest"])
    for entry in (fields["config"], *fields["layers"]) if "config" in fields else ():
        registries.put_blob(reference, blob(entry["digest"]))
    registries.put_manifest(reference, Manifest(fields["mediaType"], blob(name)))


@pytest.fixture(params=[[], [dialects.Referrers()]], ids=["as it was", "with a referrers API since"])
def prefix(request, desk):
    desk.recipe, desk.repository, registries = api.load(STORED / "recipes/released"), "released", Registries()
    for repository, tags in TAGS.items():
        for tag, name in tags.items():
            put(registries, Reference.parse(f"{desk.registry.host}/{desk.prefix}/{repository}:{tag}"), name)
    with proxy(desk.registry, *request.param) as host:
        yield f"{host}/{desk.prefix}"


def test_its_nightlies_are_judged_as_they_were(desk, prefix):
    nights = f"{prefix}/nightly/released"
    assert [row.verdict for row in api.releases(nights).nightlies] == ["passed", "skipped", "passed", "failed"]
    assert was_built_from(desk.recipe, Registries().image(Reference.parse(f"{nights}:nightly"), "amd64").labels)
    with pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(f"{nights}:{FAILED}", "1.2", allow_skipped=True)
    [report] = api.stored_reports(nights, FAILED)
    store.save(replace(report, reference=f"{nights}:{FAILED}"))  # as on the machine that made it
    done = desk.release(f"{nights}:nightly", "1.2", "latest")
    assert (done.previous, done.changes[0].text, desk.notes) == ("1.1", "two -> three", [])
    assert desk.named("latest") == TAGS["nightly/released"]["nightly"]


def test_its_releases_are_listed_kept_and_rolled_back_to(project, desk, prefix):
    released = f"{prefix}/released"
    rows = [(row.tag, row.verdict, row.released, row.also) for row in api.releases(released).versions]
    assert rows == [("1.1", "skipped", True, ("latest",)), ("1.0", "passed", True, ())]
    assert [report.device for report in api.stored_reports(released, "1.0")] == [True]
    again = desk.release(f"{released}:1.0", "1.0", "latest")
    assert (again.already_released, again.kept) == (True, {"latest": "1.1"})
    with pytest.raises(api.ReleaseError, match="already names other bytes"):
        desk.release(f"{prefix}/nightly/released:nightly", "1.1")

    desk.recipe = project.load(name="released", base="scratch", checks=[{"file": "/new"}])
    for version in ("1.0", "1.1"):
        image = f"{released}@{TAGS['released'][version]}"
        assert desk.release(image, version, "latest", allow_older=True).from_record
        assert desk.named("latest") == digest(image)
