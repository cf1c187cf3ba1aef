import shutil
import sys

import pytest
from support.offline import downloading
from support.project import ROOT, commit, copy_checkout, run, snapshot


@pytest.mark.parametrize("form", ["wheel", "git"])
@downloading()
def test_a_clean_install_renders_every_variant_from_an_empty_folder(project, tmp_path, form):
    source = tmp_path / "source"
    copy_checkout(source)
    commit(source)
    if form == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, source)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    wanted = next(tmp_path.glob("*.whl")) if form == "wheel" else f"git+file://{source}"
    run(sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", "-q", "--no-compile", wanted)
    shutil.rmtree(source)
    run(tmp_path / "venv/bin/imgkit", "render", "--all")
    assert snapshot(project.folder / "images") == snapshot(ROOT / "images")
