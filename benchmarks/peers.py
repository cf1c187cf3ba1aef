"""imgkit beside pytest-testinfra, buildx and hpccm, doing the same work."""

import shutil

from support.images import NETWORK, unique
from support.project import ROOT

from benchmarks.measure import BIN, Row, cost, faster, imgkit, medians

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
    yield faster("`verify`, 50 command checks", ours, "pytest-testinfra", theirs, 6)
    build = f"docker build --network {NETWORK} -t imgkit/{name}:peer - < images/{name}/Dockerfile\n"
    ours, theirs = medians(lambda: imgkit("build", name), lambda: cost("sh", "-ec", build + testinfra))
    yield faster("`build`, nothing changed", ours, "cached `docker build`, then testinfra", theirs, 10)


def cold(project, images):
    name = project.recipe(name="cold", base=images.python, steps=[{"run": f"echo {n} > /{n}"} for n in range(20)])
    project.run("render", name)
    buildx = f"docker buildx build --no-cache --network {NETWORK} -t imgkit/{name}:peer - < images/{name}/Dockerfile"
    ours, theirs = medians(lambda: imgkit("build", name, "--no-verify", "--no-cache"), lambda: cost("sh", "-c", buildx))
    yield Row(
        "cold `build --no-verify`, 20 steps",
        f"{ours:.2f} s",
        f"`docker buildx build`: {theirs:.2f} s",
        f"{ours / theirs:.2f} times",
        "at most 1.1 times, plus 0.5 s",
        ours <= 1.1 * theirs + 0.5,
    )


def edit(project, images):
    shutil.copytree(ROOT / "recipes", project.folder / "recipes")
    path = project.folder / "recipes/rocm-vllm/recipe.yaml"
    build = ("build", "rocm-vllm:rehearsal", "--base", images.debian, "--tag", "imgkit/edited")
    whole = imgkit(*build, "--no-cache").seconds

    def after_an_edit():
        path.write_text(path.read_text().replace("is_rocm = has_device()", f"is_rocm = has_device()  # {unique()}"))
        return imgkit(*build)

    [again] = medians(after_an_edit, runs=3)
    work = "`rocm-vllm:rehearsal` after its first patch is edited"
    yield Row(
        work,
        f"{again:.1f} s",
        f"its cold build: {whole:.1f} s",
        f"{again / whole:.0%}",
        "at most 15%",
        again <= 0.15 * whole,
    )


def small_recipes(project, count):
    steps = [{"apt": ["git", "python3"]}, {"pip": ["six==1.17.0"]}, {"run": "echo done"}]
    return [project.recipe(name=f"r{n}", base="debian:13", env={"NAME": f"r{n}"}, steps=steps) for n in range(count)]


def render(project, images):
    for name in small_recipes(project, 100):
        project.write(f"hpccm/{name}.py", _HPCCM % name)
    ours, theirs = medians(
        lambda: imgkit("render", "r0", "--stdout"), lambda: cost(BIN / "hpccm", "--recipe", "hpccm/r0.py"), runs=15
    )
    yield Row(
        "one `render`",
        f"{ours:.2f} s",
        f"hpccm: {theirs:.2f} s",
        f"{ours / theirs:.1f} times",
        "at most 2 times",
        ours <= 2 * theirs,
    )
    each = f"for file in hpccm/*.py; do {BIN}/hpccm --recipe $file; done"
    ours, theirs = medians(lambda: imgkit("render", "--all", "--stdout"), lambda: cost("sh", "-ec", each), runs=3)
    yield faster("100 renders in one call", ours, "hpccm, which takes one a call", theirs, 15)
