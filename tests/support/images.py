"""The engine under test, and the images that many tests start from."""

import json
import os
import uuid
from dataclasses import replace

import pytest

from imgkit import api, vendors
from imgkit.engine.client import Engine
from imgkit.engine.container import Container
from imgkit.facts import stack
from imgkit.facts.request import Request
from imgkit.image.resolve import in_engine
from imgkit.rules.builtin import RULES
from imgkit.rules.runner import RuleRunner
from imgkit.verify.collect.collector import Collector
from support.project import Project, run

NETWORK = os.environ.get("IMGKIT_NETWORK", "default")
_WORKER = os.environ.get("PYTEST_XDIST_WORKER", "main")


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


def make_python(folder, debian):
    """Debian with Python, pip, git and a C compiler."""
    steps = [{"apt": ["python3", "python3-pip", "git", "gcc", "libc6-dev", "busybox-static"]}]
    return make(folder, f"test-python-{_WORKER}", base=debian, steps=steps)


def make_tiny(folder, python):
    """Two megabytes: busybox and nothing else."""
    script = "mkdir /out; cd /out; mkdir bin etc tmp; cp /bin/busybox bin; chroot . /bin/busybox --install -s /bin"
    stages = {"make": {"base": python, "steps": [{"run": script}]}}
    steps = [{"copy": {"stage": "make", "from": "/out", "to": "/"}}]
    return make(folder, f"test-tiny-{_WORKER}", base="scratch", stages=stages, steps=steps)


def make_torch_npu(folder, python):
    """The real wheel, unpacked in /opt/npu."""
    options = ["--target=/opt/npu", "--python-version=3.11", "--only-binary=:all:", "--platform=manylinux_2_28_x86_64"]
    steps = [{"pip": {"packages": ["torch-npu==2.7.1.post4"], "no_deps": True, "options": options}}]
    return make(folder, f"test-torch-npu-{_WORKER}", base=python, steps=steps)


def assert_read_alike(image):
    """The image's layers tell what the probe inside it tells, as far as reading can."""
    engine, known = Engine(), vendors.builtin()
    opened = in_engine(engine, engine.find(image))
    asked = [each for each in RuleRunner(RULES.values(), known).requests if each.question.reads]
    asked.append(Request(replace(question := stack.request(known).question, gatherer=question.reader, reads=True)))
    inside, outside = (each.ask(asked).answers for each in (Collector.of(opened), Collector.of(opened, outside=True)))
    assert not any(each.only_read for each in inside)
    for theirs, ours in zip(inside, outside, strict=True):
        assert json.loads(json.dumps(ours.facts)) == json.loads(json.dumps(theirs.facts))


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
    return make_python(workshop, debian)


@pytest.fixture(scope="session")
def tiny(python, workshop):
    return make_tiny(workshop, python)


@pytest.fixture(scope="session")
def with_uv(python, workshop):
    return make(workshop, base=python, steps=[{"pip": ["uv"]}])


@pytest.fixture(scope="session")
def torch_npu(python, workshop):
    return make_torch_npu(workshop, python)


@pytest.fixture
def networks(engine, monkeypatch):
    """The engine's word on the network of each container that this process starts.

    From inside, a container on an engine with no bridge looks the same with the default network as with none.
    """
    seen, start = [], Container.start

    def watched(container):
        seen.append(engine.api.inspect_container(container._name)["HostConfig"]["NetworkMode"])
        start(container)

    monkeypatch.setattr(Container, "start", watched)
    return seen


@pytest.fixture(params=["buildkit", pytest.param("classic", marks=pytest.mark.older_store)])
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
