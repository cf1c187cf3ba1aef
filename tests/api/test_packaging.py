import shutil
import sys

import pytest
from support.images import unique
from support.offline import downloading
from support.project import ROOT, commit, copy_checkout, run, snapshot


@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.slow
def test_a_clean_install_does_the_whole_job_from_an_empty_folder(project, python, registry, tmp_path, form):
    source = tmp_path / "source"
    copy_checkout(source)
    commit(source)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    with downloading():
        if form == "wheel":
            run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source)
        wanted = next(tmp_path.glob("*.whl")) if form == "wheel" else f"git+file://{source}"
        run(
            sys.executable,
            "-m",
            "pip",
            "--python",
            tmp_path / "venv/bin/python",
            "install",
            "-q",
            "--no-compile",
            wanted,
        )
    shutil.rmtree(source)
    imgkit = tmp_path / "venv/bin/imgkit"
    run(imgkit, "render", "--all")
    assert snapshot(project.folder / "images") == snapshot(ROOT / "images")

    patch = {"name": "greet", "root": "/app", "file": "word", "find": "old", "replace": "new"}
    steps = [{"run": "mkdir /app; echo old > /app/word"}, {"patch": patch}]
    checks = [{"command": {"run": "cat /app/word", "stdout": "new"}}]
    name = project.recipe(name=unique(), base=python, steps=steps, checks=checks)
    run(imgkit, "build", name, "--html", "report.html")
    assert "greet" in (project.folder / "report.html").read_text()
    run(imgkit, "release", name, "--to", f"{registry.host}/installed", "--version", form)
    assert form in registry.tags("installed")
