"""imgkit beside pytest-testinfra, buildx and hpccm, doing the same work."""

import json
from pathlib import Path

from support.images import NETWORK

from benchmarks import pulls, startup
from benchmarks.measure import BIN, Row, cost, faster, imgkit, medians, slower

_TESTINFRA = """
import pytest

@pytest.mark.parametrize("number", range(50))
def test_command(host, number):
    result = host.run(f"echo {number}")
    assert result.rc == 0 and result.stdout == f"{number}\\n"
"""
_HPCCM = """
Stage0 += baseimage(image="debian:13")
Stage0 += environment(variables={"NAME": "%s"})
Stage0 += apt_get(ospackages=["git", "python3"])
Stage0 += pip(packages=["six==1.17.0"], ospackages=[])
Stage0 += shell(commands=["echo done"])
"""


def checks(project, images):
    listed = [{"command": {"run": f"echo {number}", "stdout": f"^{number}$"}} for number in range(50)]
    name = project.recipe(name="checked", base=images.python, steps=[{"run": "true"}], checks=listed)
    project.run("build", name)
    project.run("render", name)
    project.write("test_image.py", _TESTINFRA)
    testinfra = f"""
        container=$(docker run -d --network none imgkit/{name} sleep infinity)
        {BIN}/pytest -q -p no:cacheprovider -p no:hypothesispytest -p no:xdist --hosts docker://$container test_image.py
        docker rm -f $container
    """
    ours, theirs = medians(lambda: imgkit("verify", name), lambda: cost("sh", "-ec", testinfra))
    yield faster("`verify`, 50 command checks", ours, "pytest-testinfra", theirs)
    build = f"docker build --network {NETWORK} -t imgkit/{name}:peer - < images/{name}/Dockerfile\n"
    ours, theirs = medians(lambda: imgkit("build", name), lambda: cost("sh", "-ec", build + testinfra))
    yield faster("`build`, nothing changed", ours, "cached `docker build`, then testinfra", theirs)
    yield startup.profile("that `build`, in parts", "build", name)
    yield startup.profile("that `verify`, in parts", "verify", name)
    [once] = medians(lambda: cost("docker", "run", "--rm", "--network", "none", f"imgkit/{name}", "true"))
    yield Row("one `docker run --rm`", f"{once:.2f} s")


def cold(project, images):
    name = project.recipe(name="cold", base=images.python, steps=[{"run": f"echo {n} > /{n}"} for n in range(20)])
    project.run("render", name)
    buildx = f"docker buildx build --no-cache --network {NETWORK} -t imgkit/{name}:peer - < images/{name}/Dockerfile"
    ours, theirs = medians(lambda: imgkit("build", name, "--no-verify", "--no-cache"), lambda: cost("sh", "-c", buildx))
    yield slower("cold `build --no-verify`, 20 steps", ours, "`docker buildx build`", theirs)


def edit(project, images):
    """The least that it could take is the engine's own rebuild, and then the slowest check or trial."""
    path, target = pulls.patched_vllm(project), ("cuda-vllm", "--base", images.debian)
    output = "type=image,name=imgkit/edited:peer,compression=uncompressed"
    imgkit("build", *target, "--tag", "imgkit/edited", "--no-verify")
    pulls.edit(path, "PATCHED = 1", "PATCHED = 2")
    project.write("Dockerfile", project.run("render", *target, "--stdout").out)
    rebuild = cost("sh", "-c", f"docker buildx build --network {NETWORK} --output {output} - < Dockerfile").seconds
    pulls.edit(path, "PATCHED = 2", "PATCHED = 3")
    ours = imgkit("build", *target, "--tag", "imgkit/edited", "--report", "report.json").seconds
    report = json.loads(Path("report.json").read_text())
    trials = [each["seconds"] for each in report["trial"]["simulated"]]
    checks = [each["seconds"] for each in report["results"] if each["kind"] not in ("trial", "service")]
    peer = f"the engine's rebuild ({rebuild:.1f} s) and the slowest check or trial"
    yield slower("from an edit to a patch of `cuda-vllm` to its verdict", ours, peer, rebuild + max(*trials, *checks))
    yield Row(
        "its trials, and its checks", *(" + ".join(f"{s:.0f}" for s in each if s > 1) for each in (trials, checks))
    )


def small_recipes(project, count):
    steps = [{"apt": ["git", "python3"]}, {"pip": ["six==1.17.0"]}, {"run": "echo done"}]
    return [project.recipe(name=f"r{n}", base="debian:13", env={"NAME": f"r{n}"}, steps=steps) for n in range(count)]


def render(project, images):
    for name in small_recipes(project, 100):
        project.write(f"hpccm/{name}.py", _HPCCM % name)
    ours, theirs, least = medians(
        lambda: imgkit("render", "r0", "--stdout"),
        lambda: cost(BIN / "hpccm", "--recipe", "hpccm/r0.py"),
        lambda: cost(BIN / "python", "-c", "import typer, yaml, jinja2"),
        runs=15,
    )
    yield slower("one `render`", ours, "hpccm", theirs)
    yield slower("the same", ours, "importing typer, PyYAML and Jinja", least)
    yield startup.profile("that `render`, in parts", "render", "r0", "--stdout")
    each = f"for file in hpccm/*.py; do {BIN}/hpccm --recipe $file; done"
    ours, theirs = medians(lambda: imgkit("render", "--all", "--stdout"), lambda: cost("sh", "-ec", each), runs=3)
    yield faster("100 renders in one call", ours, "hpccm, which takes one a call", theirs)


def trial(project, images):
    """What the trial adds to a verification, beside the command's own time."""
    serving = ["python3", "-m", "http.server", "8000"]
    for work, command, port in (("exits at once", ["true"], []), ("is a server", serving, [8000])):
        keys = {"base": images.python, "cmd": command, "expose": port}
        tried, skipped = (
            project.recipe(name="tried", **keys),
            project.recipe(name="skipped", trial={"skip": "To compare."}, **keys),
        )
        for name in (tried, skipped):
            imgkit("build", name)
        with_trial, without = medians(lambda: imgkit("verify", "tried"), lambda: imgkit("verify", "skipped"))
        added = f"{with_trial - without:.2f} s more"
        yield Row(
            f"`verify`, where the command {work}", f"{with_trial:.2f} s", f"with no trial: {without:.2f} s", added
        )
