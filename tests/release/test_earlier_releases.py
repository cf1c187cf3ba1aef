"""What earlier versions of imgkit left in a registry and in a state folder, byte for byte.

0.1.0 left four nightlies, of which two were released. One failed on the hardware. The last one passed there on the
containerd store, whose ID of an image is another than the older store's. Version 1.1 was released with --allow-skipped.

0.2.0 left five, which images.json names by what happened to them. Versions 1.0 and 1.1 are `signed` and `passed-again`.
The reports of the two that end in `here` are in the state folder only.
"""

import json
import shutil
from dataclasses import replace

import pytest
from support import dialects
from support.project import ROOT, program, run
from support.releasing import digest
from support.servers import proxy

from imgkit import api
from imgkit.dockerfile.input_hash import was_built_from
from imgkit.registry.client import Registries
from imgkit.registry.manifest import Manifest
from imgkit.registry.reference import Reference
from imgkit.util.files import state_folder
from imgkit.verify import store

STORED = ROOT / "tests/formats/1"
STORED_BY_0_2 = ROOT / "tests/formats/stored-by-0.2"
TAGS = json.loads((STORED / "registry/tags.json").read_bytes())
FAILED = "nightly-20261229-901693df"


def put(registries, blobs, reference, name):
    def blob(name):
        return (blobs / name.partition(":")[2]).read_bytes()

    fields = json.loads(blob(name))
    for entry in fields.get("manifests", ()):
        put(registries, blobs, reference.at(entry["digest"]), entry["digest"])
    for entry in (fields["config"], *fields["layers"]) if "config" in fields else ():
        registries.put_blob(reference, blob(entry["digest"]))
    registries.put_manifest(reference, Manifest(fields["mediaType"], blob(name)))


def restore(desk, folder):
    desk.recipe, desk.repository, registries = api.load(STORED / "recipes/released"), "released", Registries()
    for repository, tags in json.loads((folder / "tags.json").read_bytes()).items():
        for tag, name in tags.items():
            reference = Reference.parse(f"{desk.registry.host}/{desk.prefix}/{repository}:{tag}")
            put(registries, folder / "blobs", reference, name)


@pytest.fixture(params=[[], [dialects.Referrers()]], ids=["as it was", "with a referrers API since"])
def prefix(request, desk):
    restore(desk, STORED / "registry")
    with proxy(desk.registry, *request.param) as host:
        yield f"{host}/{desk.prefix}"


@pytest.fixture
def nights(desk):
    """Those of 0.2.0, by what happened to them."""
    restore(desk, STORED_BY_0_2 / "registry")
    shutil.copytree(STORED_BY_0_2 / "state/imgkit", state_folder())
    repository = f"{desk.registry.host}/{desk.prefix}/nightly/released"
    return {name: f"{repository}@{at}" for name, at in json.loads((STORED_BY_0_2 / "images.json").read_bytes()).items()}


def test_its_nightlies_are_judged_as_they_were(desk, prefix):
    nights = f"{prefix}/nightly/released"
    assert [row.verdict for row in api.releases(nights).nightlies] == ["passed", "skipped", "passed", "failed"]
    assert not was_built_from(desk.recipe, Registries().image(Reference.parse(f"{nights}:nightly"), "amd64").labels)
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


def test_the_reports_of_0_2_gate_as_they_did(desk, nights):
    for name in ("failed", "failed-here"):
        with pytest.raises(api.ReleaseError, match="failed: gpu"):
            desk.release(nights[name], "2.0", allow_skipped=True)
    for version, name in {"2.0": "passed-again", "2.1": "passed-here"}.items():
        assert desk.release(nights[name], version, "latest").digest == desk.named("latest") == digest(nights[name])

    api.attach(desk.report(nights["failed"], target="released", created="2001-01-01T00:00:00.000000+00:00"))
    assert desk.release(nights["failed"], "2.2").digest == digest(nights["failed"])
    api.attach(desk.report(nights["passed-again"], "failed", target="released", created="2001-01-01"))
    with pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(nights["passed-again"], "2.3")


def test_the_releases_and_signatures_of_0_2_count(project, desk, nights):
    program("cosign")
    released, key = f"{desk.registry.host}/{desk.prefix}/released", str(STORED_BY_0_2 / "cosign.pub")
    rows = [(row.tag, row.verdict, row.released, row.also) for row in api.releases(released).versions]
    assert rows == [("1.1", "passed", True, ("latest",)), ("1.0", "passed", True, ())]
    assert desk.release(nights["signed"], "1.0.1", "latest", require_signed=key).kept == {"latest": "1.1"}
    with pytest.raises(api.ReleaseError, match="has no report"):
        desk.release(nights["passed-again"], "2.0", require_signed=key)
    desk.recipe = project.load(name="released", base="scratch", checks=[{"file": "/new"}])
    assert desk.release(f"{released}:1.0", "1.0", "latest", allow_older=True, require_signed=key).from_record
    assert desk.named("latest") == digest(nights["signed"])
    run("cosign", "verify", "--key", key, "--insecure-ignore-tlog", f"{released}:latest")
