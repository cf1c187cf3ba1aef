"""Each test runs a whole Dockerfile on this host, with a Python that sees only the test's own folders."""

import json
import sys

import pytest
from support.project import ROOT, run
from support.rendering import above

from imgkit import api

GATHER = "import json, sys; sys.path.append(sys.argv[2]); from imgkit.guest.probe.run import hold; "
GATHER += "print(json.dumps(hold.gather(['Lib'], sys.argv[1])))"
INSTALL = """
mkdir -p lib lib-1.dist-info tests
echo 'A = 1' | tee lib/__init__.py > tests/__init__.py
echo one > lib/fast.so
printf 'Name: Lib\\nVersion: 1\\n' > lib-1.dist-info/METADATA
printf '%s,,\\n' lib/__init__.py lib/fast.so tests/__init__.py > lib-1.dist-info/RECORD
"""
SAME_SIZE_AND_TIME = "cp -p lib/fast.so old; echo {} > lib/fast.so; touch -r old lib/fast.so"
BROKEN = {
    "sed -i s/1/2/ lib-1.dist-info/METADATA": "lib went from 1 to 2",
    "rm -r lib lib-1.dist-info": "lib 1 was removed",
    "rm -r lib": "lib, of lib 1, was removed",
    "rm lib/__init__.py": "lib, of lib 1, was removed",
    "rm lib/fast.so": "fast.so, of lib 1, was removed",
    SAME_SIZE_AND_TIME.format("two"): "fast.so, of lib 1, was replaced",
    "cp -r lib ../first": "lib, of lib 1, is hidden by a copy in",
    "touch ../first/lib.py": "lib, of lib 1, is hidden by a copy in",
}
SOUND = [
    SAME_SIZE_AND_TIME.format("one"),
    "touch -d yesterday lib/fast.so; chmod -R go+w lib",
    "echo 'B = 2' >> lib/__init__.py",
    "cp -r lib ../last",
    "mkdir ../first/lib; cp -r tests ../first",
]


class Image:
    def __init__(self, project, build, folder):
        self.project, self._build, self.folder = project, build, folder
        for name in ("first", "site", "last"):
            (folder / name).mkdir()
        self.env = {"PYTHONPATH": ":".join(str(folder / name) for name in ("first", "site", "last"))}
        self.python = project.write("python", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
        self.python.chmod(0o755)

    def change(self, script):
        run("sh", "-ec", script, cwd=self.folder / "site")

    def build(self, *scripts, hold=("Lib",)):
        steps = [{"run": f"true {number}\ncd {self.folder}/site\n{each}"} for number, each in enumerate(scripts, 1)]
        return self._build(self.project.load(base="x", python=str(self.python), hold=hold, steps=steps), self.env)

    def verified(self):
        source = ROOT / "src"
        return json.loads(run(self.python, "-c", GATHER, self.folder / "home", source, env=self.env))["Lib"]


@pytest.fixture
def image(project, build_here, tmp_path):
    return Image(project, build_here, tmp_path)


@pytest.mark.parametrize(("script", "said"), BROKEN.items())
def test_the_build_stops_at_the_step_that_changes_a_held_package(image, script, said):
    done = image.build(INSTALL, script, "touch reached")
    assert done.returncode == 4
    assert "step 'run true 2' changed a held package" in done.stdout
    assert said in done.stdout
    assert not (image.folder / "site/reached").exists()


@pytest.mark.parametrize(("script", "said"), BROKEN.items())
def test_verification_finds_a_change_that_was_made_after_the_build(image, script, said):
    assert image.build(INSTALL).returncode == 0
    image.change(script)
    assert said in image.verified()["change"]


@pytest.mark.parametrize("script", SOUND)
def test_what_leaves_a_package_as_it_was_is_no_change(image, script):
    assert image.build(INSTALL, script).returncode == 0
    assert image.verified() == {"version": "1", "change": None}


@pytest.mark.parametrize(("script", "code"), [("echo two > lib/fast.so", 4), ("true", 0)])
def test_the_bases_package_is_guarded_above_the_step_that_names_it(image, script, code):
    image.change(INSTALL)
    done = image.build(script, "true", ": pip install lib")
    assert done.returncode == code
    assert ("step 'run true 1' changed a held package" in done.stdout) == bool(code)


def test_a_package_that_is_not_held_may_change(image):
    assert image.build(INSTALL, "rm -r lib", hold=["other"]).returncode == 0


def test_a_package_that_is_installed_behind_a_copy_is_refused_but_a_base_is_taken_as_it_is(image):
    assert "hidden by a copy" in image.build("touch ../first/lib.py", INSTALL).stdout
    assert image.build("true").returncode == 0


@pytest.mark.parametrize(
    ("script", "code"), [("rm nvidia/__init__.py", 0), ("rm nvidia/other.so", 0), ("cp -r nvidia ../first", 4)]
)
def test_a_package_in_a_shared_namespace_is_held_by_its_own_files(image, script, code):
    install = """
        mkdir -p nvidia/nccl lib-1.dist-info; touch nvidia/__init__.py; echo one > nvidia/nccl/libnccl.so.2
        printf 'Name: lib\\nVersion: 1\\n' > lib-1.dist-info/METADATA
        find nvidia -type f | sed 's/$/,,/' > lib-1.dist-info/RECORD
        echo nvidia > lib-1.dist-info/top_level.txt; echo other > nvidia/other.so
    """
    assert image.build(install, script).returncode == code


def test_a_package_without_a_record_is_held_by_its_folder(image):
    assert "was replaced" in image.build(INSTALL + "rm lib-1.dist-info/RECORD", "echo two > lib/fast.so").stdout


def test_a_library_that_no_step_wrote_is_not_read_again(image):
    spoil = """sed -i 's/"sha256": "/&0/' ../home/held.json"""
    assert image.build(INSTALL + "sleep 0.02", spoil).returncode == 0
    assert "was replaced" in image.verified()["change"]


@pytest.mark.parametrize(("script", "said"), [("true", None), ("rm lib/fast.so", "was removed")])
def test_the_notes_of_the_last_release_still_verify(image, script, said):
    image.change(INSTALL + "mkdir ../home")
    library = image.folder / "site/lib/fast.so"
    held = {"sha256": run("sha256sum", library)[:64], "stamp": [4, int(library.stat().st_mtime)]}
    (image.folder / "home/held.json").write_text(
        json.dumps({"Lib": {"libraries": {str(library): held}, "version": "1"}})
    )
    image.change(script)
    assert image.verified()["change"] == (said and f"{library}, of lib 1, {said}")


@pytest.mark.parametrize(
    "step",
    [
        {"pip": ["Six[extra]>=1"]},
        {"pip": ["/wheels/six-1.17.0-py3-none-any.whl"]},
        {"run": "python3 -m pip install -q 'six==1.17.0'"},
        {"apt": ["python3-six"]},
        {"dist_info": {"name": "six", "version": "1", "path": "/src"}},
    ],
)
def test_holding_one_more_package_reruns_no_step_above_its_install(project, step):
    stages = {"build": {"steps": [{"run": "compile"}]}}
    steps = [{"copy": {"stage": "build", "from": "/a", "to": "/a"}}, {"pip": ["other"]}, step | {"name": "install"}]
    one, two = (project.load(base="x", hold=hold, stages=stages, steps=steps) for hold in (["torch"], ["six", "torch"]))
    assert above(one, "install") == above(two, "install")
    assert api.render(two).partition("\n# install\n")[2].count(" six torch; fi") == 2
