"""What differs between Docker's image stores. The second engine has the store that the first one lacks."""

import gzip
import hashlib
import json
import os
from pathlib import Path

import pytest
import zstandard
from support.engines import PrivateEngine
from support.images import docker, inside, make, unique
from support.layers import Made, tar
from support.project import run
from support.roots import compiled, wheel
from support.servers import Handler, serving

from imgkit import api
from imgkit.engine.client import Engine
from imgkit.registry.client import Registries
from imgkit.registry.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference

pytestmark = pytest.mark.store


def put_image(repository, layers, arch="amd64"):
    """Writes an image to a registry from (tar, blob, compression) layers, and returns its manifest."""
    rootfs = {"type": "layers", "diff_ids": [digest_of(plain) for plain, _, _ in layers]}
    history = [{"created_by": f"step {number}"} for number in range(len(layers))]
    config = json.dumps({"architecture": arch, "os": "linux", "rootfs": rootfs, "history": history}).encode()

    def blob(kind, data):
        Registries().put_blob(repository, data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(data), "size": len(data)}

    listed = [blob(f"layer.v1.tar+{kind}", data) for _, data, kind in layers]
    manifest = Manifest.of(OCI_MANIFEST, config=blob("config.v1+json", config), layers=listed)
    Registries().put_manifest(repository.at(manifest.digest), manifest)
    return manifest


def put_index(reference, manifests):
    listed = [each.descriptor | {"platform": {"os": "linux", "architecture": arch}} for arch, each in manifests.items()]
    Registries().put_manifest(reference, index := Manifest.of(OCI_INDEX, manifests=listed))
    return index


@pytest.fixture
def containerd(engine, second_engine):
    """The variables that name whichever engine has that store, and those that name the other."""
    own = {"DOCKER_HOST": os.environ["DOCKER_HOST"]}
    return (own, second_engine.env) if engine.has_containerd_store() else (second_engine.env, own)


def test_no_engine_and_no_test_reaches_docker_hub(project, engine, second_engine):
    for env in ({}, second_engine.env):
        assert "127.0.0.1:1" in project.run("inspect", "busybox", env=env, code=5).err
    assert "Connection refused" in project.run("lock", project.recipe(base="busybox:1"), code=5).err


def test_a_local_base_causes_no_look_up_behind_a_proxy_and_with_no_docker_command(project, engine, tiny, registry):
    asked = []

    class Proxy(Handler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.reply(403)

        do_GET = do_HEAD = do_CONNECT

    with serving(Proxy) as proxy, PrivateEngine(proxy=f"http://{proxy}") as watched:
        watched.receive(tiny)
        watched.docker("tag", tiny, "team/base:1")
        env = watched.env | {"PATH": "/none", "TOKEN": "hunter22"}
        step = {"run": 'test "$TOKEN" = hunter22', "secrets": ["token"]}
        secrets = {"token": {"env": "TOKEN", "as": "TOKEN"}}
        if engine.has_containerd_store():
            watched.docker("tag", tiny, "127.0.0.1:0/imgkit-base:1000-killed")
        for base in (tiny, "team/base:1"):
            project.recipe(base=base, secrets=secrets, steps=[step], checks=[{"file": "/bin"}])
            project.run("build", "app", "--pull", "--network", "host", "--tag", "team/app:ci", env=env)
        project.run("verify", "app", "--image", "team/app:ci", env=env)
        arguments = ("release", "app", "--image", "team/app:ci", "--to", f"{registry.host}/app", "--version", "1")
        assert (
            "the engine's"
            in project.run(*arguments, env=env | {"HTTPS_PROXY": f"http://{proxy}", "https_proxy": ""}).out
        )
        assert asked == []
        assert "imgkit-base" not in watched.docker("images")
        project.run("build", "app", "--base", "team/absent:1", env=env, code=4)
        assert asked  # so the proxy would have seen one


def test_a_pinned_base_that_is_in_the_engine_needs_no_registry(project, tiny, registry, builder):
    name = project.recipe(
        base=registry.publish(make(project.folder, base=tiny, steps=[{"run": f"echo {unique()} > /a"}]), "base:1")
    )
    project.run("lock", name)
    project.run("build", name)
    registry.stop()
    [built] = project.run("build", name, "--no-cache", "--json").json
    assert (
        built["report"]["resolved"][f"{registry.host}/base:1"]
        == json.loads(Path("images/app/lock.json").read_text())["variants"]["default"]["bases"][
            f"{registry.host}/base:1"
        ]["digest"]
    )


def test_pull_takes_a_base_that_has_moved_in_its_registry(project, tiny, registry):
    def publish(text):
        return registry.publish(make(project.folder, base=tiny, steps=[{"run": f"echo {text} > /a"}]), "base:1")

    def built(*flags):
        return inside(project.run("build", "app", "--json", *flags).json[0]["image"], "cat", "/a").strip()

    first, second = unique(), unique()
    project.recipe(base=publish(first))
    assert built() == first
    docker("tag", f"{registry.host}/base:1", kept := f"{registry.host}/base:kept")
    publish(second)
    docker("tag", kept, f"{registry.host}/base:1")
    assert (built(), built("--pull")) == (first, second)


@pytest.fixture
def indexed(project, tiny, registry):
    """An image whose device check fails on demand, by its index and by its own manifest."""
    project.recipe(
        base=tiny,
        env={"BUILD": unique()},
        checks=[{"command": "true"}, {"command": "false", "device": True, "name": "gpu"}],
    )
    project.run("build", "app", "--tag", tag := f"imgkit/{unique()}")
    child = Registries().image(Reference.parse(registry.publish(tag, "app:child")), "amd64")
    index = put_index(child.reference.tagged("index"), {"amd64": child.manifest})
    return str(child.reference.at(index.digest)), str(child.reference)


def forget_identities(project):
    """Leaves this machine's reports as they were before they had an identity: under the engine's ID."""
    for path in list((project.folder.parent / "state/imgkit/reports").glob("*/*.json")):
        report = json.loads(path.read_text())
        del report["identity"]
        path.unlink()
        (folder := path.parent.with_name(report["image"][7:])).mkdir(exist_ok=True)
        (folder / path.name).write_text(json.dumps(report))


@pytest.mark.parametrize("kept", ["here", "here by its ID alone", "in the registry"])
@pytest.mark.slow
def test_a_failure_under_one_digest_stops_a_release_by_another(project, registry, indexed, containerd, kept):
    (by_index, by_child), (new, old) = indexed, containerd
    project.run("verify", "app", "--image", by_child, env=old)
    where = {"XDG_STATE_HOME": str(project.folder / "elsewhere")} if kept == "in the registry" else {}
    attach = "--attach" if where else "--no-attach"
    failed = project.run("verify", "app", "--image", by_index, "--device", attach, "--json", env=new | where, code=1)
    assert by_index.endswith(failed.json["image"])
    if "ID alone" in kept:
        forget_identities(project)
    for name in indexed:
        arguments = ("release", "app", "--image", name, "--to", f"{registry.host}/out", "--version", "1")
        assert "failed: gpu" in project.run(*arguments, "--allow-skipped", code=5).err


@pytest.mark.slow
def test_a_pass_under_an_index_allows_a_rollback(project, registry, indexed, containerd):
    def release(image, *flags):
        arguments = ("--to", f"{registry.host}/out", "--version", "1", "--also", "latest", "--allow-skipped")
        fresh = {"XDG_STATE_HOME": str(project.folder / unique())}
        return project.run("release", "app", "--image", image, *arguments, *flags, "--json", env=fresh).json

    project.run("verify", "app", "--image", indexed[0], env=containerd[0])
    first = release(indexed[0])
    assert release(f"{registry.host}/out:1", "--allow-older")["digest"] == first["digest"]


@pytest.mark.slow
def test_arch_chooses_among_the_images_of_one_name(project, engine, registry):
    repository, layers = Reference.parse(f"{registry.host}/both"), {}
    for arch in ("amd64", "arm64"):
        layers[arch] = tar({"cpu": f"{arch} {unique()}".encode()})
    manifests = {
        arch: put_image(repository, [(data, gzip.compress(data), "gzip")], arch) for arch, data in layers.items()
    }
    put_index(repository.tagged("1"), manifests)
    project.recipe(
        base=f"{repository}:1", checks=[{"file": {"path": "/cpu", "contains": arch}, "arch": arch} for arch in layers]
    )
    for arch in ("amd64", "arm64", "amd64"):
        [built] = project.run("build", "app", "--arch", arch, "--json").json
        assert (built["report"]["arch"], engine.find(built["image"], arch).layers[0]) == (arch, digest_of(layers[arch]))


def test_an_image_for_another_cpu_is_read_in_the_engine_and_not_run(project, engine, networks):
    python = {"/usr/bin/python3": (compiled(""), 0o755), "/usr/lib/python3.12/os.py": ""}
    six = wheel("six", "1.0", site="/usr/lib/python3.12/site-packages")
    other, name = "arm64" if engine.arch == "amd64" else "amd64", f"imgkit/{unique()}:1"
    saved = tar(Made(python | six, arch=other, pack=bytes).saved(name))
    docker("load", "--input", project.write("image.tar", saved))
    found = api.inspect(name)
    assert (found.stack.packages, [each.kind for each in found.notes]) == ({"six": "1.0"}, ["not-inspected"])
    assert (api.fit(name).needs.arch, api.diff(name, name), networks) == (other, [], [])
    docker("rmi", name)


@pytest.mark.slow
def test_an_images_size_is_what_it_takes_unpacked(project, tiny):
    def size(megabytes):
        image = make(project.folder, base=tiny, steps=[{"run": f"head -c {megabytes}000000 /dev/zero > /a"}])
        return project.run("inspect", image, "--json").json["stack"]["size"]

    assert size(21) - size(1) == pytest.approx(20e6, rel=0.01)


def test_blame_reads_layers_of_zstd_and_of_many_gzip_members(project, registry, containerd):
    def layer(version, compress, kind):
        metadata = f"Name: six\nVersion: {version}\n".encode()
        data = tar({"filler": hashlib.sha256(unique().encode()).digest() * 200, "site/six.egg-info": metadata})
        return data, b"".join(compress(data[start : start + 1024]) for start in range(0, len(data), 1024)), kind

    layers = [layer("1.0", gzip.compress, "gzip"), layer("2.0", zstandard.compress, "zstd")]
    repository = Reference.parse(f"{registry.host}/packed")
    image = repository.at(put_image(repository, layers).digest)
    events = project.run("blame", image, "six", "--json", env=containerd[0]).json
    assert [(each["action"], each["version"]) for each in events] == [("installed", "1.0"), ("upgraded", "2.0")]


@pytest.mark.slow
def test_a_layer_that_the_store_has_only_unpacked_gives_the_right_answer_or_none(project, registry, containerd):
    env, lower = containerd[0], {"/opt/libneedy.so": compiled("", needs=("libabsent.so",)), "/id": unique()}
    first = Made(lower).push(f"{registry.host}/first:1")
    second = Made(lower, {"/id": "other"}, pack=zstandard.compress).push(f"{registry.host}/second:1")

    def imgkit(*arguments, code=0):
        return project.run(*arguments, code=code, env=env | {"XDG_STATE_HOME": str(project.folder / unique())})

    for name in (first, second):  # the second pull leaves out the layer that the first has unpacked
        docker("pull", name, env=os.environ | env)
    assert [each["action"] for each in imgkit("blame", second, "/id", "--json").json] == ["installed", "changed"]

    docker("rmi", first, env=os.environ | env)
    assert "only unpacked" in imgkit("size", second, code=3).err
    assert imgkit("size", second, "--from", "registry", "--json").json["hidden"] == len(lower["/id"])
    assert "needs libabsent.so" in imgkit("inspect", second, code=1).out
    for text, code in (("other", 0), (lower["/id"], 1)):
        project.recipe(base=second, checks=[{"file": {"path": "/id", "contains": text}}])
        imgkit("verify", "app", "--image", second, code=code)
    assert not docker("ps", "-aq", "--filter", f"ancestor={second}", env=os.environ | env)
    docker("rmi", second, env=os.environ | env)


@pytest.mark.slow
def test_a_stale_local_tag_is_pointed_out_and_pull_takes_the_registrys(project, tiny, registry):
    def release(version):
        project.recipe(base=tiny, env={"VERSION": version}, checks=[{"file": "/bin"}])
        project.run("build", "app", "--tag", tag := f"imgkit/{unique()}")
        project.run(
            "release", "app", "--image", tag, "--to", f"{registry.host}/app", "--version", version, "--also", "latest"
        )

    latest = f"{registry.host}/app:latest"
    release("1")
    assert f"{latest} was pulled" in project.run("verify", "app", "--image", latest).err
    assert "warning" not in project.run("verify", "app", "--image", latest).err
    release("2")
    stale = project.run("verify", "app", "--image", latest, "--json")
    assert stale.json["stack"]["env"]["VERSION"] == "1"
    assert f"{latest} is the engine's" in stale.err
    assert "--pull takes that one" in stale.err
    assert "--pull takes that one" in project.run("diff", f"{registry.host}/app:1", latest).err
    assert "1 -> 2" in project.run("diff", f"{registry.host}/app:1", latest, "--pull").out


def test_what_docker_build_made_verifies_and_releases(project, tiny, registry, docker_config):
    base = make(project.folder, base=tiny, steps=[{"run": f"echo {unique()} > /a"}])
    name = project.recipe(base=base, steps=[{"run": "cp /a /b"}], checks=[{"file": "/b"}])
    dockerfile = project.run("render", name, "--stdout").out
    run("docker", "build", "--network", "host", "-t", tag := f"team/{unique()}:ci", "-", input=dockerfile)
    # BuildKit has now marked its base as if that came from Docker Hub.
    assert Engine().find(base).digests == [] or Engine().is_podman
    report = project.run("verify", name, "--image", tag, "--json").json
    project.run("release", name, "--image", tag, "--to", f"{registry.host}/app", "--version", "1")
    released = registry.ask("GET", "app/manifests/1").json()
    for image in released.get("manifests", ())[:1]:  # on the containerd store it is an index, with an attestation
        released = registry.ask("GET", f"app/manifests/{image['digest']}").json()
    assert released["config"]["digest"] == report["identity"]["config"]


@pytest.mark.slow
def test_a_local_base_stays_local_when_it_shares_layers_with_a_pulled_image(project, engine, registry, docker_config):
    below, above = {"/below": unique()}, {"/above": unique()}
    docker("load", "--input", project.write("below.tar", tar(Made(below).saved(loaded := f"team/{unique()}:1"))))
    pulled = Made(below, above)
    names = [pulled.push(f"{registry.host}/{name}:1") for name in ("first", "mirror")]
    for name in names:
        docker("pull", name)
        assert engine.find(name).digest_in(Reference.parse(name)) == pulled.manifest.digest

    # As an empty WORKDIR layer is, the top one is the same blob in both images.
    saved = tar(Made(below, {"/own": unique()}, above).saved(base := f"team/{unique()}:1"))
    docker("load", "--input", project.write("image.tar", saved))
    run("docker", "build", "-t", built := f"team/{unique()}:1", "-", input=f"FROM {base}\nLABEL a=b\n")
    assert engine.find(base).digests == [] or engine.is_podman
    project.run("build", project.recipe(base=base, checks=[{"file": "/own"}]), "--pull")
    docker("rmi", built, base, loaded, *names)
