"""`fit` and `runs_on` on real images: in the engine, in a registry, and from stored reports."""

import json
import socket

import pytest
from support.faults import module
from support.gpu_code import fatbin, with_section
from support.images import docker, observed, results, unique
from support.pods import deployment, node, nvidia_node, written
from support.servers import proxy

from imgkit import api
from imgkit.release import gate
from imgkit.util import serialization
from imgkit.vendors import hardware

KERNELS = module(with_section(".nv_fatbin", fatbin("sm_80")))
REQUIRE = "cuda>=12.8 brand=tesla,driver>=535,driver<536 brand=nvidia,driver>=535,driver<536"


def recipe(project, base, name=None, **keys):
    """For the A100 alone, with a command that only root and the group 0 can start."""
    steps = [
        {"file": {"from": "libk.so", "to": "/app/libk.so"}},
        {"run": "mkdir -m 750 /private && ln -s /bin/busybox /private/sleep && echo app:x:7:7::/tmp: > /etc/passwd"},
    ]
    settings = {"base": base, "steps": steps, "env": {"NVIDIA_REQUIRE_CUDA": REQUIRE}, "cmd": ["/private/sleep", "0"]}
    return project.recipe(name=name or unique(), files={"libk.so": KERNELS}, **settings | keys)


def answers(image, **keys):
    return api.fit(image, gpu="A100", driver="580", **keys), api.fit(image, gpu="H100", driver="550", uid=7, **keys)


@pytest.mark.slow
def test_every_way_of_reading_gives_one_answer_and_a_report_reads_no_layer(project, tiny, registry, monkeypatch):
    name = recipe(project, tiny, runs_on=[{"gpu": "A100", "driver": "580.65", "uid": 1000}])
    [built] = api.build([api.load(name)])
    assert built.report.passed and built.report.checked_something
    tag = built.tags[0]
    pushed = registry.publish(tag, "app:1")
    layers = tuple(each["digest"] for each in registry.ask("GET", "app/manifests/1").json()["layers"])

    def through_registry(state):
        asked = []
        with monkeypatch.context() as patch, proxy(registry, lambda request: asked.append(request.path)) as host:
            patch.setenv("DOCKER_HOST", "unix:///nonexistent")
            for variable in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
                patch.setenv(variable, str(project.folder / state))
            return answers(f"{host}/app:1"), any(path.endswith(layers) for path in asked)

    found = {"local report": answers(tag), "engine": answers(tag, reread=True)}
    stored = json.loads(serialization.dumps(built.report)) | {"reference": pushed}
    api.attach(api.Report.from_json({key: value for key, value in stored.items() if key != "needs"}))
    found["layers"], has_read = through_registry("an older report")
    assert has_read
    api.attach(api.Report.from_json(stored))
    found["stored report"], has_read = through_registry("a report with needs")
    assert not has_read

    for way, (fits, refused) in found.items():
        assert (fits.verdict, fits.reasons, refused.verdict) == ("fits", (), "will-not-run"), way
        assert fits.read_from == ("report" if "report" in way else "image")
        assert (refused.reasons, refused.needs) == (found["engine"][1].reasons, found["engine"][1].needs)
    assert [(each.kind, each.subject) for each in refused.reasons[:3]] == [
        ("missing-architecture", "/app/libk.so"),
        ("entrypoint", "/private"),
        ("nvidia-require", "NVIDIA_REQUIRE_CUDA"),
    ]
    for uid, starts in {"1000": True, "7": False}.items():
        flags = ("--rm", "--network", "none", "--cap-drop", "ALL", "-u", uid)
        assert (docker("run", *flags, tag, check=False).returncode == 0) == starts
    shown = " ".join(project.run("fit", tag).out.split())
    assert "gpu sm_80: A100, A800, A30 gpu sm_86" in shown and "sm_90" not in shown
    other = project.run("fit", pushed, "--arch", "arm64", "--json", code=1).json
    assert (other["verdict"], other["reasons"][0]["kind"]) == ("will-not-run", "cpu-architecture")


def test_a_host_that_the_image_does_not_fit_fails_the_build_unless_it_is_accepted(project, tiny):
    hosts = [{"gpu": "A100"}, {"gpu": "H100"}, {"gpu": "MI300X", "arch": "arm64"}]
    name = recipe(project, tiny, runs_on=hosts)
    [built] = project.run("build", name, "--json", code=1).json
    found = {key: each for key, each in results(built["report"]).items() if each["kind"] == "runs_on"}
    assert {key: each["status"] for key, each in found.items()} == {
        "runs on A100 (sm_80)": "passed",
        "runs on H100 (sm_90)": "failed",
    }
    assert "none that runs on H100" in observed(found["runs on H100 (sm_90)"]) and not built["tags"]

    accept = [{"rule": "missing-architecture", "subject": "/app/*", "why": "Only for Ampere."}]
    [accepted] = api.build([api.load(recipe(project, tiny, name, runs_on=hosts, accept=accept))])
    assert accepted.report.passed and not accepted.report.findings
    fewer = api.load(recipe(project, tiny, name, runs_on=hosts[:1], accept=accept))
    with pytest.raises(api.ReleaseError, match="other checks"):
        gate.judge(fewer, name, [accepted.report], False)


def test_the_engines_host_is_asked_here_or_through_a_container(project, tiny, tmp_path, monkeypatch):
    [built] = api.build([api.load(recipe(project, tiny))])
    image = built.tags[0]
    assert api.fit(tiny, host=True).verdict == "fits"
    real = api.fit(image, host=True)
    assert real.host.gpus or [each.kind for each in real.reasons] == ["no-gpu"]
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "laptop")
        assert api.fit(image, host=True).host == real.host

    # No GPU is at hand, so these stand for the kernel's files.
    (tmp_path / "version").write_text("NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 2025\n")
    monkeypatch.setattr(hardware, "driver_files", lambda: [f"{tmp_path}/version", f"{tmp_path}/information"])
    for model, verdict in {"NVIDIA A100-SXM4-80GB": "fits", "Tesla T4": "will-not-run", "NVIDIA Z9": "unknown"}.items():
        (tmp_path / "information").write_text(f"Model: \t\t {model}\nIRQ:   \t\t 33\n")
        found = api.fit(image, host=True)
        assert (found.verdict, found.host.driver) == (verdict, "580.65.06")


def test_every_combination_and_every_kind_of_node_is_judged(project, tiny):
    [built] = api.build([api.load(recipe(project, tiny, env={}))])
    tag, repeated = built.tags[0], ("--gpu", "H100", "--gpu", "A100", "--driver", "470", "--driver", "580")
    found = project.run("fit", tag, *repeated, "--json", code=1).json
    assert [each["verdict"] for each in found["hosts"]] == ["will-not-run", "will-not-run", "unknown", "fits"]
    fleet = [
        nvidia_node("a", "NVIDIA-A100-SXM4-80GB", "580.65.06"),
        nvidia_node("h", "NVIDIA-H100", "580.65.06"),
        node("cpu"),
    ]
    nodes = written(project.folder, *fleet, name="nodes.yaml")
    shown = " ".join(project.run("fit", tag, "--nodes", nodes, code=1).out.split())
    assert "will-not-run H100 (sm_90), driver 580.65.06, amd64 1 node: h [1] skipped no GPU" in shown
    for product, verdict in (("NVIDIA-A100-SXM4-80GB", "fits"), ("NVIDIA-B200", "will-not-run")):
        pod = written(project.folder, deployment({"nodeSelector": {"nvidia.com/gpu.product": product}}))
        assert api.fit(tag, nodes=nodes, pod=pod).verdict == verdict
    assert api.inspect(tag).stack.platform == "cuda"
    assert "--python is given 2 times" in project.run("fit", tag, "--python=a", "--python=b", code=2).err
