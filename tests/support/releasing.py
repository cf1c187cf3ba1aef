"""Images and reports that no engine made, for the tests of what happens between imgkit and a registry."""

import json
from dataclasses import replace

import pytest

from imgkit import api
from imgkit.oci.manifest import OCI_MANIFEST, Manifest, digest_of
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries
from imgkit.release import claims
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report, Result
from support.images import unique
from support.servers import Registry

CHECKS = [{"file": "/bin"}, {"command": "test ! -e /broken", "device": True, "name": "gpu"}]


class Notes(api.Progress, list):
    def note(self, text):
        self.append(text)


class Desk:
    """One recipe, and repositories of its own in a registry that other tests use too."""

    def __init__(self, project, registry):
        self.project, self.registry, self.prefix = project, registry, unique()
        self.notes = Notes()
        self.check(CHECKS)

    def check(self, checks, base="scratch"):
        self.recipe = self.project.load(base=base, checks=checks)

    def image(self, host, tag="nightly", repository="nightly"):
        """A new one, put straight into the registry. Returns its name by digest, as it is reached through `host`."""
        there, registries = Reference.parse(f"{self.registry.host}/{self.prefix}/{repository}:{tag}"), Registries()
        config = json.dumps({"architecture": "amd64", "os": "linux", "author": unique()}).encode()
        registries.put_blob(there, config)
        described = {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": digest_of(config)}
        manifest = Manifest.of(OCI_MANIFEST, config=described | {"size": len(config)}, layers=[])
        registries.put_manifest(there, manifest)
        return f"{host}/{self.prefix}/{repository}@{manifest.digest}"

    def report(self, name, status="passed", **fields):
        """Of the device check, which has that status."""
        image = Registries().image(Reference.parse(name)._replace(registry=self.registry.host), "amd64")
        report = Report(
            target="app",
            image=image.identity.config,
            identity=image.identity,
            reference=name,
            arch="amd64",
            platform="cpu",
            passed=status != "failed",
            device=status != "skipped",
            checks_hash=checks_hash(self.recipe),
            results=(Result("gpu", "command", status, device=True),),
        )
        return replace(report, **fields)

    def verified(self, host, status="passed", **where):
        api.attach(self.report(name := self.image(host, **where), status))
        return name

    def release(self, name, version, *also, to=None, **options):
        repository = f"{to or Reference.parse(name).registry}/{self.prefix}/app"
        wanted = api.ReleaseOptions(repository=repository, version=version, image=name, also=also, **options)
        return api.release(self.recipe, wanted, progress=self.notes)

    def named(self, tag):
        return self.registry.digest(f"{self.prefix}/app", tag)


def digest(name):
    return name.partition("@")[2]


@pytest.fixture(scope="session")
def shared_registry(tmp_path_factory):
    started = Registry(tmp_path_factory.mktemp("registry"))
    yield started
    started.stop()


@pytest.fixture
def desk(project, shared_registry, docker_config, monkeypatch):
    monkeypatch.setattr(claims, "TURN_SECONDS", 0.4)
    return Desk(project, shared_registry)
