"""`layers` and `max_pull` in builds, nightlies and releases."""

import random

import pytest
from support.images import docker, inside, observed, results, unique
from support.index import wheel

from imgkit import api

MB = 1_000_000
# Python says of each module whether it found bytecode that matches.
IMPORTS = ("python3", "-B", "-v", "-c", "import flask")


@pytest.mark.parametrize("installer", ["pip", pytest.param("uv", marks=[pytest.mark.slow, pytest.mark.store])])
def test_a_rebuild_gives_the_same_layers_with_bytecode_that_python_uses(
    project, engine, with_uv, installer, monkeypatch
):
    steps = [{"pip": {"packages": ["flask==3.1.0"], "installer": installer}}]
    name = project.recipe(name=unique(), base=with_uv, layers="packages", steps=steps, checks=[{"python": "flask"}])
    first = engine.find(project.run("build", name, "--json").json[0]["image"])
    monkeypatch.setenv("XDG_STATE_HOME", str(project.folder / "another host"))
    second = engine.find(project.run("build", name, "--no-cache", "--no-verify", "--json").json[0]["image"])
    assert first.layers == second.layers
    said = inside(second.id, *IMPORTS, check=False).stderr
    assert ("flask/app.py" in said.partition("flask/__pycache__/app.")[2], "bytecode is stale" in said) == (True, False)
    assert project.run("build", name, "--no-verify", "--json").json[0]["reused"]


def test_a_packages_key_is_no_credential_and_the_users_is_one(project, tiny):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun\n" * 9
    files = {
        "key": key + "-----END RSA PRIVATE KEY-----\n",
        "status": "Package: a\nStatus: install ok installed\nVersion: 1\n",
    }
    script = (
        "mkdir -p /var/lib/dpkg/info /usr/lib/a; cd /in; mv status /var/lib/dpkg; cp key /usr/lib/a/a.pem; rm -r /in"
    )
    steps = [
        {"file": {"from": "in", "to": "/in"}},
        {"run": f"{script}; echo /usr/lib/a/a.pem > /var/lib/dpkg/info/a.list"},
    ]
    for more, wanted in (([], []), ([{"run": "cp /usr/lib/a/a.pem /own.pem"}], ["/own.pem"])):
        keys = {"base": tiny, "layers": "packages", "steps": [*steps, *more]}
        name = project.recipe(name=unique(), files={f"in/{each}": text for each, text in files.items()}, **keys)
        [result] = api.build([api.load(name)])
        assert [each.subject for each in result.report.findings if each.kind == "credential"] == wanted


class Nights:
    """A recipe of two packages, whose versions a test moves."""

    def __init__(self, project, index, base, prefix):
        self.project, self.index, self.base, self.prefix, self.name = project, index, base, prefix, unique()

    def run(self, large, small, *flags, code=0, layers="packages", limit="1MB"):
        for name, version, size in (("large", large, 5 * MB), ("small", small, 10)):
            self.index.add(*wheel(name, version, files={f"{name}.bin": random.Random(version).randbytes(size)}))
        steps = [{"pip": [f"large=={large}", f"small=={small}"]}]
        self.project.recipe(
            name=self.name, base=self.base, layers=layers, steps=steps, checks=[{"size": {"max_pull": limit}}]
        )
        return self.project.run("nightly", self.name, "--to", self.prefix, "--json", *flags, code=code).json[0]

    def release(self, version, *flags, code=0):
        repository = f"{self.prefix}/{self.name}"
        flags = ("--image", f"{repository}:nightly", "--to", repository, "--version", version, *flags)
        return self.project.run("release", self.name, *flags, code=code)


@pytest.fixture
def nights(project, package_index, python, registry):
    return Nights(project, package_index, registry.publish(python, "base:1"), registry.host)


@pytest.mark.store
@pytest.mark.slow
def test_a_nightly_says_what_nodes_pull_and_fails_past_its_limit(nights):
    assert nights.run("1", "1")["pull"] is None
    pull = nights.run("1", "2")["pull"]
    assert (pull["with_blobs"] < MB // 10, pull["layers"][0]["cause"]) == (True, "small 1 -> 2")
    failed = nights.run("2", "2", code=1)
    assert "large 1 -> 2: 5.0 MB" in observed(results(failed["report"])["size"])
    assert nights.run("2", "2", "--allow-large-pull")["pull"]["with_blobs"] > 5 * MB


@pytest.mark.slow
def test_without_repacking_the_step_is_named_and_a_release_past_the_limit_is_refused(nights):
    nights.run("1", "1", layers="steps", limit="6MB")
    nights.release("1.0")
    pull = nights.run("1", "2", layers="steps", limit="6MB")["pull"]
    assert (pull["with_blobs"] // MB, pull["layers"][0]["cause"].endswith(", with small")) == (5, True)
    assert "pulls 5." in nights.release("1.1").out
    nights.run("2", "2", limit="6MB")
    nights.run("2", "3", limit="1MB")
    assert "--allow-large-pull" in nights.release("2.0", code=5).err
    assert nights.release("2.0", "--allow-large-pull", "--json").json["pull"]["with_blobs"] > 5 * MB


def test_the_targets_own_tag_is_released_and_nothing_unrepacked_is_left(project, tiny, registry):
    steps = [{"run": f"echo {(word := unique())} > /a"}]
    name = project.recipe(name=unique(), base=tiny, layers="packages", steps=steps, checks=[{"file": "/a"}])
    project.run("build", name)
    assert len(set(docker("images", "-aq", "--filter", f"label=imgkit.target={name}").split())) == 1
    project.run("release", name, "--to", f"{registry.host}/app", "--version", "1.0")
    assert inside(f"{registry.host}/app:1.0", "cat", "/a").strip() == word


def test_pruning_needs_a_gpu_and_follows_it(project):
    with pytest.raises(api.UsageError, match="runs_on"):
        project.load(base="scratch", layers={"prune": ["gpu-code"]})

    def rendered(gpu):
        return api.render(project.load(base="scratch", layers={"prune": ["gpu-code"]}, runs_on=[{"gpu": gpu}]))

    assert rendered("MI300X") == rendered("gfx942") != rendered("MI250")
