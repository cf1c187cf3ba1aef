"""`patch new` and `patch refresh` with the source in an image."""

from pathlib import Path

from support.images import inside, make
from support.project import snapshot

from imgkit import api

SOURCE = "".join(f"value_{number} = {number}\n" for number in range(20))


def test_a_patch_is_made_from_an_images_files_and_refreshed_in_a_build_up_to_its_step(project, python):
    files = {"pkg/__init__.py": SOURCE, "pkg/other.py": "other = 1\n", "pkg/native.so": b"\x7fELF\0"}
    steps = [{"file": {"from": "pkg", "to": "/opt/pkg"}}, {"env": {"PYTHONPATH": "/opt"}}]
    old = make(project.folder.parent, base=python, steps=steps, files=files)
    project.recipe(base=old)
    command = ("patch", "new", "app", "fix", "--image", old, "--package", "pkg")
    assert project.run(*command).out.startswith("Copied 2 files to fix.edit.")
    assert sorted(snapshot("fix.edit")) == ["__init__.py", "other.py"]
    project.write("fix.edit/__init__.py", SOURCE.replace("= 10", "= 'ours'"))
    Path("fix.edit/other.py").unlink()
    assert project.run(*command, "--json").json["files"] == ["__init__.py"]

    files["pkg/__init__.py"] = SOURCE.replace("= 8", "= 'theirs'")
    recipe = api.load("app", base=make(project.folder.parent, base=python, steps=steps, files=files))
    command = ("patch", "refresh", "app", "fix", "--base", recipe.base, "--builder", "auto", "--json")
    assert project.run(*command, env={"IMGKIT_BUILDER": "absent"}).json["outcome"] == "refreshed"
    [result] = api.build([api.load("app", base=recipe.base)], api.BuildOptions(verify=False, tags=()))
    assert inside(result.image, "python3", "-c", "import pkg; print(pkg.value_8, pkg.value_10)") == "theirs ours\n"
