"""imgkit beside pytest-testinfra, buildx and hpccm, doing the same work."""

import json
import shutil
import statistics
from pathlib import Path

from support.images import NETWORK, unique
from support.project import ROOT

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


def cold(project, images):
    name = project.recipe(name="cold", base=images.python, steps=[{"run": f"echo {n} > /{n}"} for n in range(20)])
    project.run("render", name)
    buildx = f"docker buildx build --no-cache --network {NETWORK} -t imgkit/{name}:peer - < images/{name}/Dockerfile"
    ours, theirs = medians(lambda: imgkit("build", name, "--no-verify", "--no-cache"), lambda: cost("sh", "-c", buildx))
    yield slower("cold `build --no-verify`, 20 steps", ours, "`docker buildx build`", theirs)


def edit(project, images):
    """The least that it could take is the engine's own rebuild of the same Dockerfile, and then the slowest check."""
    shutil.copytree(ROOT / "recipes", project.folder / "recipes")
    path = project.folder / "recipes/rocm-vllm/recipe.yaml"
    target = ("rocm-vllm:rehearsal", "--base", images.debian)
    buildx = f"docker buildx build --network {NETWORK} -t imgkit/edited:peer - < Dockerfile"
    slowest = []

    def change():
        path.write_text(path.read_text().replace("is_rocm = has_device()", f"is_rocm = has_device()  # {unique()}"))

    def with_imgkit():
        change()
        spent = imgkit("build", *target, "--tag", "imgkit/edited", "--report", "report.json")
        slowest.append(max(each["seconds"] for each in json.loads(Path("report.json").read_text())["results"]))
        return spent

    def with_the_engine():
        change()
        project.write("Dockerfile", project.run("render", *target, "--stdout").out)
        return cost("sh", "-c", buildx)

    ours, rebuild = medians(with_imgkit, with_the_engine, runs=3)
    check = statistics.median(slowest[1:])
    peer = f"the engine's rebuild ({rebuild:.1f} s) and the slowest check"
    yield slower("from an edit to a patch of `rocm-vllm:rehearsal` to its verdict", ours, peer, rebuild + check)


def small_recipes(project, count):
    steps = [{"apt": ["git", "python3"]}, {"pip": ["six==1.17.0"]}, {"run": "echo done"}]
    return [project.recipe(name=f"r{n}", base="debian:13", env={"NAME": f"r{n}"}, steps=steps) for n in range(count)]


def render(project, images):
    for name in small_recipes(project, 100):
        project.write(f"hpccm/{name}.py", _HPCCM % name)
    ours, theirs = medians(
        lambda: imgkit("render", "r0", "--stdout"), lambda: cost(BIN / "hpccm", "--recipe", "hpccm/r0.py"), runs=15
    )
    yield slower("one `render`", ours, "hpccm", theirs)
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
