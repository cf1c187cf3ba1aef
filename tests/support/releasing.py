"""Images and reports that no engine made, for the tests of what happens between imgkit and a registry."""

import json
from dataclasses import replace

import pytest

from imgkit import api
from imgkit.registry.client import Registries
from imgkit.registry.manifest import OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.release import evidence
from imgkit.verify import history
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report, Result
from support.images import unique
from support.servers import Registry


class Desk(api.Progress):
    """One recipe, and repositories of its own in a registry that other tests use too."""

    CHECKS = ({"file": "/bin"}, {"command": "true", "device": True, "name": "gpu"})

    def __init__(self, project, registry):
        self.project, self.registry, self.prefix = project, registry, unique()
        self.notes, self.repository = [], "app"
        self.check(self.CHECKS)

    def note(self, text):
        self.notes.append(text)

    def check(self, checks, base="scratch"):
        self.recipe = self.project.load(base=base, checks=list(checks))

    def image(self, host, tag="nightly", repository="nightly", arch="amd64"):
        """A new one, put straight into the registry. Returns its name by digest, as it is reached through `host`."""
        there, registries = Reference.parse(f"{self.registry.host}/{self.prefix}/{repository}:{tag}"), Registries()
        rootfs = {"type": "layers", "diff_ids": []}
        config = json.dumps({"architecture": arch, "os": "linux", "author": unique(), "rootfs": rootfs}).encode()
        registries.put_blob(there, config)
        described = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest_of(config)}
        manifest = Manifest.of(OCI_MANIFEST, config=described | {"size": len(config)}, layers=[])
        registries.put_manifest(there, manifest)
        return f"{host}/{self.prefix}/{repository}@{manifest.digest}"

    def report(self, name, status="passed", **fields):
        """Of the device check, which has that status. Like a verification's, it has seen those beside the image."""
        image = Registries().image(Reference.parse(name)._replace(registry=self.registry.host), "amd64")
        report = Report(
            target="app",
            image=image.identity.config,
            identity=image.identity,
            reference=name,
            arch=image.arch,
            platform="cpu",
            passed=status != "failed",
            device=status != "skipped",
            checks_hash=checks_hash(self.recipe),
            results=(Result("gpu", "command", status, device=True),),
            seen=tuple(history.known_from(evidence.reports(Registries(), image))),
        )
        return replace(report, **fields)

    def verified(self, host, status="passed", **where):
        api.attach(self.report(name := self.image(host, **where), status))
        return name

    def release(self, name, version, *also, to=None, **options):
        """`name` is one image, or with `to` several."""
        repository = f"{to or Reference.parse(name).registry}/{self.prefix}/{self.repository}"
        wanted = api.ReleaseOptions(repository=repository, version=version, image=name, also=also, **options)
        return api.release(self.recipe, wanted, progress=self)

    def named(self, tag):
        return self.registry.digest(f"{self.prefix}/{self.repository}", tag)


def digest(name):
    return name.partition("@")[2]


@pytest.fixture(scope="session")
def shared_registry(tmp_path_factory):
    started = Registry(tmp_path_factory.mktemp("registry"), in_memory=True)
    yield started
    started.stop()


@pytest.fixture
def desk(project, shared_registry, docker_config):
    return Desk(project, shared_registry)
