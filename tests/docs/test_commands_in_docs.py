"""Does what the README and the guides say.

A block under a line that ends in "`path`:" is a file to write. An `sh` block is run, but for the lines that are marked
"# needs", and a line marked "# exits N" must do so. Each line of a `text` block is in the output of the block above.
"""

import os
import re
import shlex
import shutil
import sys

import pytest
from support import downloads
from support.images import docker, inside
from support.offline import CLOSED, downloading, through
from support.project import ROOT, copy_checkout, run, with_imgkit

BLOCK = re.compile(r"(?:`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module", autouse=True)
def _debian_by_its_usual_name(engine, debian):
    borrowed = not engine.find("debian:trixie-slim")
    if borrowed:
        docker("tag", debian, "debian:trixie-slim")
    yield
    if borrowed:
        docker("rmi", "debian:trixie-slim")


def online_pip():
    """Of all that a page runs, only pip and hf may leave this machine."""
    with downloading():
        own = shlex.join(f"{name}={os.environ[name]}" for name in through(CLOSED))
    return "".join(f'{name}() {{ env {own} {name} "$@"; }}\n' for name in ("pip", "hf"))


def assert_shown(text, output):
    for line in text.splitlines():
        assert line == "..." or " ".join(line.split()) in " ".join(output.split())


def follow(project, page, registry="localhost:5000", meanwhile=lambda script: None):
    output, ran = "", 0
    for path, language, text in BLOCK.findall((ROOT / page).read_text().replace("localhost:5000", registry)):
        if path:
            project.write(path, text)
        elif language == "sh":
            meanwhile(text)
            script = re.sub(r"(?m)^.*# needs (the vendor image|hardware)$", "", text)
            script = re.sub(r"(?m)^(.*)# exits (\d+)$", r"code=0; \1 || code=$?; test $code = \2", script)
            output, ran = run("bash", "-ec", online_pip() + script, env=with_imgkit(os.environ)), ran + 1
        elif language == "text":
            assert_shown(text, output)
    assert ran


@pytest.mark.slow
def test_the_readme(project):
    copy_checkout(project.folder)
    follow(project, "README.md")
    assert "patch add-marker" in (project.folder / "report.html").read_text()
    assert {"make test", "make demo"} <= set(re.findall(r"make \w+", (ROOT / ".ci/run").read_text()))


@pytest.mark.slow
def test_the_common_failures_are_those_that_the_readme_opens_with(project):
    follow(project, "docs/failures.md")
    _, _, opening = BLOCK.findall((ROOT / "README.md").read_text())[0]
    first, second = re.findall(r"(?ms)^\$ imgkit ([^\n]+)\n(.*?)(?=^\$|\Z)", opening)
    for command, text in (first, second):
        assert_shown(text, project.run(*shlex.split(command), code=1).out)


@pytest.mark.slow
def test_the_first_recipe(project):
    follow(project, "docs/recipes.md")


@pytest.mark.parametrize(
    "guide",
    [*(pytest.param(each, marks=pytest.mark.slow) for each in ("add-packages", "new-vllm", "new-vendor")), "plugin"],
)
def test_a_guide(project, guide):
    follow(project, f"docs/guides/{guide}.md")


@pytest.mark.slow
def test_the_matrix_example(project, registry):
    shutil.copytree(ROOT / "examples/matrix", project.folder, dirs_exist_ok=True)
    follow(project, "examples/matrix/README.md", registry.host)
    cells = [f"urllib{version}-{edition}" for version in ("1.26.20", "2.5.0") for edition in ("slim", "debug")]
    digests = {registry.digest("client", f"{tag}-{cell}") for cell in cells for tag in ("1.0.0", "latest")}
    assert len(digests - {None}) == len(cells)


@pytest.mark.slow
def test_the_example_that_keeps_its_dockerfile(project, registry, monkeypatch):
    example = ROOT / "examples/dockerfile"
    shutil.copytree(example, project.folder, dirs_exist_ok=True)
    monkeypatch.setenv("REGISTRY", registry.host)
    follow(project, "examples/dockerfile/README.md")
    assert (project.folder / "Dockerfile").read_text() == (example / "Dockerfile").read_text()
    assert "1.0.0" in registry.tags("greeter")
    assert inside("imgkit/greeter", "sh", "-c", "command -v python3 gcc; cat /srv/*") == "Hello again.\n"


@pytest.mark.slow
def test_the_fastapi_example(project, python, registry, package_index):
    version = inside(python, "python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')").strip()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PIP_CONFIG_FILE")
        today = downloads.wheels("fastapi", version, "fastapi", "uvicorn", "cachetools==6.2.0")
        [newer] = downloads.wheels("cachetools", version, "cachetools==6.2.1")
    for file in today:
        package_index.add(file.name, file.read_bytes())

    def publish_after_the_lock(script):
        if script.startswith("imgkit nightly"):
            package_index.add(newer.name, newer.read_bytes())

    shutil.copytree(ROOT / "examples/fastapi", project.folder, dirs_exist_ok=True)
    registry.publish(python, "python:3")
    follow(project, "examples/fastapi/README.md", registry.host, publish_after_the_lock)
    assert registry.digest("team/scorer", "1.0.0") == registry.digest("team/scorer", "nightly")
    code = "import cachetools, scoring; print(cachetools.__version__, scoring.size())"
    assert inside(f"{registry.host}/team/scorer:1.0.0", "python3", "-c", code) == "6.2.0 50000000\n"


@pytest.mark.slow
@pytest.mark.large
def test_the_chat_example(project):
    shutil.copytree(ROOT / "examples/chat", project.folder, dirs_exist_ok=True)
    follow(project, "examples/chat/README.md")


@pytest.mark.slow
def test_the_apis_example(project):
    [(_, _, code)] = BLOCK.findall((ROOT / "docs/api.md").read_text())
    assert re.fullmatch(r"\d+ passed, \d+ not rehearsed\n", run(sys.executable, "-c", code))
