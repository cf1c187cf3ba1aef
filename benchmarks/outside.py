"""Reading images from their layers: beside syft, dive and only fetching them, and at ten times the usual size."""

import json
import shutil
import sys
from pathlib import Path
from tarfile import GNU_FORMAT

from support import downloads
from support.gpu_code import fatbin, with_section
from support.images import make, unique
from support.layers import Made, tar
from support.project import ROOT
from support.roots import SITE, compiled, wheel
from support.servers import Registry

from benchmarks.measure import BIN, alone, cost, faster, in_line, medians, slower
from imgkit.engine.client import Engine
from imgkit.registry.client import Registries
from imgkit.registry.manifest import Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.util.files import state_folder

TORCH = "bench-torch"


def tool(name):
    return shutil.which(name) or downloads.conda(name, name) / "bin" / name


def imgkit(*arguments, cold=False):
    if cold:
        shutil.rmtree(state_folder() / "layers", ignore_errors=True)
    return cost(BIN / "imgkit", *arguments)


def torch_image(project, images):
    """Building it takes minutes, so it stays in the engine for the next run."""
    if Engine().find(f"imgkit/{TORCH}"):
        return f"imgkit/{TORCH}"
    return make(project.folder, TORCH, base=images.python, steps=[{"pip": ["torch==2.14.1"]}])


def with_a_new_layer(name, files=None):
    reference, registries = Reference.parse(name), Registries()
    new = Made(files or {"/app/main.py": f"print('{unique()}')"})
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


def with_memory(row, peer):
    return row._replace(beside=f"{row.beside}, {peer.megabytes:,.0f} MB")


def from_a_registry(image):
    fetching = (sys.executable, Path(__file__).with_name("inflate.py"), image)
    rounds = [(cost(*fetching), imgkit("inspect", image, "--from", "registry", cold=True)) for _ in range(2)]
    least, ours = map(min, zip(*rounds, strict=True))
    [again] = medians(lambda: imgkit("inspect", with_a_new_layer(image), "--from", "registry"), runs=3)
    settings = ["SYFT_CHECK_FOR_APP_UPDATE=false", "SYFT_REGISTRY_INSECURE_USE_HTTP=true"]
    syft = cost("env", *settings, tool("syft"), f"registry:{image}", "--quiet", "--output", "cyclonedx-json")
    work = "cold `inspect` of the torch image from a registry"
    yield with_memory(faster(work, ours.seconds, "syft", syft.seconds), syft)
    yield slower("the same", ours.seconds, "only fetching and inflating", least.seconds)
    yield alone("its memory", max(each.megabytes for _, each in rounds), "MB")
    yield alone("`inspect` of that image with one new small layer", again, "s")


def repacked(image):
    """The changed package is in a layer of its own, as a later `pip install` leaves it."""
    least = cost("env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "benchmarks.recompress", image)
    ours = imgkit("repack", image, "--from", "registry", "--base", "--to", f"{image}-repacked", cold=True)
    row = slower(
        "cold `repack` of the torch image in a registry", ours.seconds, "inflating and compressing", least.seconds
    )
    yield row._replace(ours=f"{row.ours}, {ours.megabytes:.0f} MB")
    changed = with_a_new_layer(image, wheel("six", "1.17.0", {"six.py": f"print('{unique()}')"}))
    again = imgkit("repack", changed, "--base", "--to", f"{image}-again", "--like", f"{image}-repacked")
    yield slower("the same, with one package more", again.seconds, "the first", ours.seconds)


def from_the_engine(image):
    yield alone("`inspect` of the torch image in the engine", *medians(lambda: imgkit("inspect", image), runs=3), "s")
    ours = imgkit("size", image, cold=True)
    rules = (f"--{each}=disabled" for each in ("lowestEfficiency", "highestUserWastedPercent"))
    dive = cost(tool("dive"), "--ci", *rules, image)
    row = faster("cold `size` of the torch image in the engine", ours.seconds, "`dive --ci`", dive.seconds)
    yield with_memory(row._replace(ours=f"{row.ours}, {ours.megabytes:.0f} MB"), dive)


def installing(numbers, version):
    """A hundred files for each number: a package with its metadata, its sources and one extension."""
    contents, extension = {}, compiled(with_section(".nv_fatbin", fatbin("sm_90")))
    for number in numbers:
        files = {f"p{number}/part{each % 10}/m{each}.py": f"VALUE = {number, each, version}" for each in range(97)}
        contents |= wheel(f"p{number}", version, files | {f"p{number}/_C.abi3.so": extension + b"%d" % number})
    return contents


def made_up(folder, layers, packages):
    """An OCI layout with so many packages in each layer, and another in which a further layer upgrades one."""
    tars = [tar(installing(range(at * packages, (at + 1) * packages), "1.0"), GNU_FORMAT) for at in range(layers)]
    upgrade = {f"{SITE}/.wh.p0-1.0.dist-info": ""} | installing([0], "2.0")
    return Made(*tars).write(folder / "old"), Made(*tars, upgrade).write(folder / "new")


def commands(old, new):
    """Only the first reads the layers, so the others show what is particular to them."""
    yield "cold `inspect`", imgkit("inspect", new, cold=True)
    yield "`size`", imgkit("size", new)
    yield "`diff`", imgkit("diff", old, new)
    yield "`blame` of a package", imgkit("blame", new, "p0")
    yield "`blame` of a path", imgkit("blame", new, f"{SITE}/*/_C.abi3.so")
    yield "`fit`", imgkit("fit", new, "--gpu", "H100")


def many_layers(project, images):
    shapes = {"120 layers of 1,000 files": ((12, 10), (120, 10)), "200,000 files in a layer": ((1, 200), (1, 2000))}
    for name, sizes in shapes.items():
        tenth, whole = (dict(commands(*made_up(project.folder / unique(), *each))) for each in sizes)
        yield from (in_line(f"{command}, {name}", tenth[command], whole[command]) for command in whole)


def torch(project, images):
    image = torch_image(project, images)
    (project.folder / "registry").mkdir()
    registry = Registry(project.folder / "registry")
    try:
        yield from from_a_registry(published := registry.publish(image, "torch:2.14.1"))
        yield from repacked(published)
    finally:
        registry.stop()
    yield from from_the_engine(image)
