"""Commands at ten times their usual size: checks in a recipe, cells in a matrix, tags in a repository."""

from support.servers import Registry

from benchmarks.measure import imgkit, in_line


def many_checks(project, images):
    costs = []
    for count in (50, 500):
        listed = [{"command": {"run": f"echo {number}", "stdout": f"^{number}$"}} for number in range(count)]
        project.recipe(base=images.python, checks=listed)
        project.run("build", "app")
        reports = ("--report", "report.json", "--html", "report.html", "--junit", "report.xml")
        costs.append(imgkit("verify", "app", *reports))
    yield in_line("`verify` with every report, 500 checks", *costs)


def cells(project, images):
    commands = (("list",), ("lint", "--all"), ("render", "--all"), ("bake", "--all"))
    costs = []
    for count in (4, 40):
        matrix = {"major": [str(number) for number in range(count)], "minor": list("0123456789")}
        steps = [{"pip": ["six==${{ major }}.${{ minor }}"]}, {"run": "echo one", "only": ["1*"]}]
        project.recipe(base="debian:13", matrix=matrix, steps=steps, checks=[{"python": {"import": "six"}}])
        costs.append([imgkit(*command) for command in commands])
    for command, pair in zip(commands, zip(*costs, strict=True), strict=True):
        yield in_line(f"`{command[0]}`, a matrix of 400 cells", *pair)


def tags(project, images):
    (project.folder / "registry").mkdir()
    registry = Registry(project.folder / "registry")
    try:
        project.recipe(base=registry.publish(images.tiny, "base:1"), checks=[{"file": "/bin"}])
        project.run("nightly", "--to", registry.host)
        old = registry.ask("GET", "app/manifests/nightly")
        kind, repository = {"Content-Type": old.headers["Content-Type"]}, f"{registry.host}/app"
        release = ("--image", f"{repository}:nightly", "--to", repository, "--also", "latest")
        costs = []
        for first, count in ((0, 200), (200, 2000)):
            for number in range(first, count):
                own = old.json() | {"annotations": {"number": str(number)}}
                registry.ask("PUT", f"app/manifests/0.{number}", kind, json=own).raise_for_status()
            costs.append(
                {
                    "plan": imgkit("plan", "--to", registry.host),
                    "release": imgkit("release", "app", "--version", f"1.{count}", *release),
                    "releases": imgkit("releases", repository),
                }
            )
        for command in costs[0]:
            yield in_line(f"`{command}`, 2,000 tags in the repository", *(each[command] for each in costs))
    finally:
        registry.stop()
