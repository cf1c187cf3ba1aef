"""Keys that the real cosign makes, and two architectures' nightly images for a release to start from."""

import os
from dataclasses import dataclass

import pytest

from imgkit import api
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from support.downloads import extracted
from support.images import unique
from support.project import Project, program, run
from support.servers import Registry

KEY_PASSWORD = "a key's password"
CHECKS = [{"file": "/etc"}, {"command": "false", "device": True, "name": "gpu", "arch": "amd64"}]


@dataclass(frozen=True)
class Key:
    private: str
    public: str


@pytest.fixture(scope="session")
def _key_files(tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("keys"), {**os.environ, "COSIGN_PASSWORD": KEY_PASSWORD}
    for name in ("ours", "other"):
        run(program("cosign"), "generate-key-pair", "--output-key-prefix", name, cwd=folder, env=env)
    return [Key(str(folder / f"{name}.key"), str(folder / f"{name}.pub")) for name in ("ours", "other")]


@pytest.fixture
def keys(_key_files, monkeypatch):
    """Two pairs."""
    monkeypatch.setenv("COSIGN_PASSWORD", KEY_PASSWORD)
    return _key_files


def cosign(command, key, image, *flags, **options):
    return run("cosign", command, "--key", key.public, "--insecure-ignore-tlog", *flags, image, **options)


def crane(*arguments, **options):
    return run(program("crane"), *arguments, **options)


class Nightlies:
    """`reports` are by architecture, and so are `images`, which have those reports beside them."""

    def __init__(self, folder, tiny):
        (folder / "registry").mkdir()
        self.registry = Registry(folder / "registry")
        self.host = self.registry.host
        arm = f"{self.host}/base:arm64"
        crane("append", "--new_layer", extracted("arm64", "busybox-static"), "--new_tag", arm)
        crane("mutate", "--set-platform", "linux/arm64", arm)
        bases = {"amd64": self.registry.publish(tiny, "base:amd64"), "arm64": arm}
        self._keys = {"base": bases["amd64"], "checks": CHECKS}
        recipe = folder / "recipes" / Project(folder).recipe(**self._keys)
        self.images, self.reports = {}, {}
        for arch, base in bases.items():
            [night] = api.nightly([api.load(recipe, base=base)], f"{self.host}/nightly", api.BuildOptions(arch=arch))
            assert not night.error, night.error
            self.images[arch], self.reports[arch] = night.image, night.report

    def write_recipe(self, project):
        project.recipe(**self._keys)

    def repository(self):
        return f"{self.host}/{unique()}"

    def bare(self, arch, repository=None):
        """A copy of the image with no evidence beside it."""
        registries, there = Registries(), Reference.parse(repository or self.repository())
        image = registries.image(Reference.parse(self.images[arch]), arch)
        registries.copy(image.reference, image.manifest, there)
        return registries.image(there.at(image.manifest.digest), arch)

    def tags(self, repository):
        return self.registry.tags(repository.partition("/")[2])


@pytest.fixture(scope="session")
def _nightlies(tmp_path_factory, tiny):
    made = Nightlies(tmp_path_factory.mktemp("nightlies"), tiny)
    yield made
    made.registry.stop()


@pytest.fixture
def nightlies(_nightlies, project, docker_config):
    """The arm64 image is Debian's busybox-static, which no engine here can run.

    Its report is a real verification's all the same: a `file` check reads through the engine and starts nothing.
    """
    _nightlies.write_recipe(project)
    return _nightlies
