import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st
from support.project import ROOT, Project

from imgkit import api
from imgkit.steps import shell

EDIT = {"name": "fix", "root": "/src", "file": "a.c", "find": "one", "replace": "two"}


def test_the_committed_dockerfiles_are_current():
    assert "current" in Project(ROOT).run("render", "--all", "--check").out


def test_check_tells_missing_stale_and_orphaned_and_writes_nothing(project):
    project.recipe(base="x", variants={"b": {}})
    assert [each["state"] for each in project.run("render", "--all", "--check", "--json", code=1).json] == [
        "missing"
    ] * 2
    assert not (project.folder / "images").exists()
    project.run("render", "--all")
    project.run("render", "--all", "--check")
    project.recipe(base="y")
    states = {each["path"]: each["state"] for each in project.run("render", "--all", "--check", "--json", code=1).json}
    assert states == {"images/app/Dockerfile": "stale", "images/app/Dockerfile.b": "orphaned"}


def test_a_dockerfile_of_the_users_is_never_overwritten(project):
    path = project.write("images/app/Dockerfile", "FROM mine\n")
    assert "not written by imgkit" in project.run("render", project.recipe(base="x"), code=2).err
    assert path.read_text() == "FROM mine\n"


def test_place_times_modes_and_hash_seeds_change_no_byte(project, tmp_path):
    shutil.copytree(ROOT / "recipes", project.folder / "recipes")
    for path in (project.folder / "recipes").rglob("*.*"):
        os.utime(path, (1, 1))
        path.chmod(0o700)
    for seed in "12":
        rendered = project.run("render", "ascend-libtorch:rehearsal", "--stdout", env={"PYTHONHASHSEED": seed}).out
        assert rendered == (ROOT / "images/ascend-libtorch/Dockerfile.rehearsal").read_text()


def test_an_edit_leaves_the_text_above_its_step_alone(project):
    one, other = (
        api.render(project.load(base="x", steps=[{"run": "compile"}, {"patch": EDIT | {"replace": new}}]))
        for new in ("two", "three")
    )
    assert one.partition("# patch fix")[0] == other.partition("# patch fix")[0]
    assert one != other


def test_a_comment_cannot_become_an_instruction(project):
    text = "one\nRUN evil \\"
    recipe = project.load(base="x", description=text, steps=[{"run": "true\nRUN evil", "why": text}])
    assert not [line for line in api.render(recipe).splitlines() if line.startswith("RUN evil")]


_TRICKY = st.lists(
    st.sampled_from(["'", '"', "\\", "\n", "\r\n", "\r", " ", "#", "$x", "%s", "<<EOF", "{{", "中", "`"])
)


@given(st.binary(max_size=300) | _TRICKY.map("".join).map(str.encode))
@example(b"x" * 200_000)
@example("行\n".encode() * 60_000)
def test_any_bytes_survive_embedding(data):
    with tempfile.TemporaryDirectory() as folder:
        text = shell.instructions(shell.embed(f"{folder}/a b", data), ":")
        assert max(len(line.encode()) for line in text.split("\n")) < 65_535
        for instruction in text.replace("\\\n", "").split("\n"):
            subprocess.run(["sh", "-c", instruction.removeprefix("RUN ")], check=True)
        assert Path(folder, "a b").read_bytes() == data
