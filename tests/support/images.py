"""The engine under test, and the images that many tests start from."""

import os
import uuid

import pytest

from imgkit import api
from imgkit.engine.client import Engine
from support.project import Project, run

NETWORK = os.environ.get("IMGKIT_NETWORK", "default")


def docker(*arguments, **options):
    return run("docker", *arguments, **options)


def inside(image, *argv, flags=(), **options):
    """The output of a command in a new container."""
    command = ["run", "--rm", "-i", "--network", "none", *flags, "--entrypoint", argv[0], image, *argv[1:]]
    return docker(*command, **{"input": "", **options})


def unique():
    return "t" + uuid.uuid4().hex[:10]


def make(folder, name=None, **keys):
    """Builds a recipe without verifying it, and returns the tag."""
    name = Project(folder).recipe(name=name or unique(), **keys)
    [result] = api.build([api.load(folder / "recipes" / name)], api.BuildOptions(verify=False))
    assert not result.error, result.error
    return result.tags[0]


def results(report):
    """A report's results by name, from its JSON form."""
    return {result["name"]: result for result in report["results"]}


def observed(result):
    return " | ".join(each["observed"] for each in result["comparisons"] if not each["ok"]) or result["detail"]


@pytest.fixture(scope="session")
def engine():
    if "IMGKIT_BASE" not in os.environ:
        pytest.skip("no engine: run the tests through scripts/with-engine")
    return Engine()


@pytest.fixture(scope="session")
def debian(engine):
    return os.environ["IMGKIT_BASE"]


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return tmp_path_factory.mktemp("workshop")


@pytest.fixture(scope="session")
def python(debian, workshop):
    """Debian with Python, pip, git and a C compiler."""
    steps = [{"apt": ["python3", "python3-pip", "git", "gcc", "libc6-dev", "busybox-static"]}]
    return make(workshop, "test-python", base=debian, steps=steps)


@pytest.fixture(scope="session")
def tiny(python, workshop):
    """Two megabytes: busybox and nothing else."""
    script = (
        "mkdir -p /out/bin /out/etc /out/tmp; cp /usr/bin/busybox /out/bin; chroot /out /bin/busybox --install -s /bin"
    )
    stages = {"make": {"base": python, "steps": [{"run": script}]}}
    steps = [{"copy": {"stage": "make", "from": "/out", "to": "/"}}]
    return make(workshop, "test-tiny", base="scratch", stages=stages, steps=steps)


@pytest.fixture(params=["buildkit", "classic"])
def builder(request, engine, monkeypatch):
    if request.param == "buildkit" and engine.is_podman:
        pytest.skip("Podman has no BuildKit")
    monkeypatch.setenv("IMGKIT_BUILDER", request.param)
    return request.param


@pytest.fixture(scope="session")
def rehearsal(debian):
    """Builds and verifies a built-in recipe's rehearsal, once."""
    built = {}

    def get(name):
        if name not in built:
            [built[name]] = api.build([api.load(f"{name}:rehearsal", base=debian)])
        assert not built[name].error, built[name].error
        return built[name]

    return get
