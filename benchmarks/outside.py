"""Reading a large image from a registry, with no engine: beside syft, and beside only fetching it."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

from support import downloads
from support.images import make, unique
from support.layers import Made
from support.offline import CLOSED, through
from support.servers import Registry

from benchmarks.measure import BIN, alone, cost, faster, medians, slower
from imgkit.oci.manifest import Manifest, digest_of
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries

OFFLINE = ["env", *(f"{name}={value}" for name, value in through(CLOSED).items())]


@contextlib.contextmanager
def published_torch(project, images):
    """The torch image in a registry on loopback. Building and pushing it takes minutes, so BENCH_TORCH may name one."""
    if given := os.environ.get("BENCH_TORCH"):
        yield given
        return
    image = make(project.folder, "torch", base=images.python, steps=[{"pip": ["torch==2.14.1"]}])
    (project.folder / "registry").mkdir()
    registry = Registry(project.folder / "registry")
    try:
        yield registry.publish(image, "torch:2.14.1")
    finally:
        registry.stop()


def with_a_new_layer(name):
    reference, registries, new = Reference.parse(name), Registries(), Made({"/app/main.py": f"print('{unique()}')"})
    old = registries.manifest(reference)
    config = json.loads(registries.blob(reference, old.fields["config"]["digest"]))
    config["rootfs"]["diff_ids"].append(digest_of(new.tars[0]))
    config["history"].append({"created_by": "COPY main.py /app"})
    blobs = json.dumps(config).encode(), new.packed[0]
    for blob in blobs:
        registries.put_blob(reference, blob)
    named = [{"digest": digest_of(blob), "size": len(blob)} for blob in blobs]
    layers = old.fields["layers"]
    made = Manifest.of(old.media_type, config=old.fields["config"] | named[0], layers=[*layers, layers[-1] | named[1]])
    registries.put_manifest(reference.at(made.digest), made)
    return str(reference.at(made.digest))


def outside(project, images):
    syft = shutil.which("syft") or downloads.conda("syft", "syft") / "bin/syft"
    state = project.folder / "state"
    peaks = []

    def inspect(name):
        ran = cost(*OFFLINE, f"XDG_STATE_HOME={state}", BIN / "imgkit", "inspect", name, "--from", "registry")
        peaks.append(ran.megabytes)
        return ran

    def cold():
        shutil.rmtree(state, ignore_errors=True)
        return inspect(image)

    with published_torch(project, images) as image:
        fetching = (*OFFLINE, sys.executable, Path(__file__).with_name("inflate.py"), image)
        least, ours = medians(lambda: cost(*fetching), cold, runs=2)
        [again] = medians(lambda: inspect(with_a_new_layer(image)))
        settings = ["SYFT_CHECK_FOR_APP_UPDATE=false", "SYFT_REGISTRY_INSECURE_USE_HTTP=true"]
        theirs = cost(*OFFLINE, *settings, syft, f"registry:{image}", "--quiet", "--output", "cyclonedx-json")
    work = "cold `inspect` of the torch image from a registry"
    row = faster(work, ours, "syft", theirs.seconds)
    yield row._replace(beside=f"{row.beside}, {theirs.megabytes:.0f} MB")
    yield slower("the same", ours, "only fetching and inflating", least)
    yield alone("its memory", max(peaks), "MB")
    yield alone("`inspect` of that image with one new small layer", again, "s")
