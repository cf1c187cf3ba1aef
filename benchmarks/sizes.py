"""Large inputs: many targets, a long log, a large library."""

from support.images import unique
from support.servers import Registry

from benchmarks.measure import alone, imgkit, in_line, medians
from benchmarks.peers import small_recipes


def targets(project, images):
    costs = []
    for count in (100, 1000):
        small_recipes(project, count)
        costs.append(imgkit("render", "--all"))
    yield in_line("`render`, 1,000 targets", *costs)


def log(project, images):
    costs = []
    for size in (10**8, 10**9):
        script = f"yes {unique()} compiling one more of the many source files of a large project, with all its flags"
        project.recipe(base=images.python, steps=[{"run": f"head -c {size} < <({script})"}])
        # BuildKit cuts a step's output short, so only the classic builder can deliver this much.
        costs.append(imgkit("build", "app", "--no-verify", "--builder", "classic"))
    yield in_line("a 1 GB build log", *costs)


def plan(project, images):
    (project.folder / "registry").mkdir()
    registry = Registry(project.folder / "registry")
    try:
        base = registry.publish(images.tiny, "base:1")
        for number in range(100):
            project.recipe(name=f"r{number}", base=base, steps=[{"run": f"echo {number}"}], checks=[{"file": "/bin"}])
        project.run("nightly", "--to", registry.host, "--jobs", "4")
        assert project.run("plan", "--to", registry.host, "--json").json == {"include": []}
        yield alone("`plan`, 100 unchanged targets", *medians(lambda: imgkit("plan", "--to", registry.host)), "s")
    finally:
        registry.stop()


def npu(project, images):
    [test] = [each["elf"] for each in project.run("show", "ascend-libtorch", "--json").json["checks"] if "elf" in each]
    checks = [{"elf": test | {"path": "/opt/npu/torch_npu/lib/libtorch_npu.so"}}]
    project.recipe(base=images.torch_npu, platform="ascend", checks=checks)
    [seconds] = medians(lambda: imgkit("verify", "app", "--image", images.torch_npu, code=1))
    yield alone("`verify`, the libtorch proofs on the `torch-npu` wheel", seconds, "s")
