"""The Python that is worked out from an image's files, beside what the real interpreters of this machine say."""

import json
import os
import sys
from pathlib import Path

import pytest
from support.project import program, run
from support.roots import compiled, link

from imgkit.guest.probe.files import Folder
from imgkit.guest.probe.interpreter import Interpreter

ASK = """
import importlib.machinery as m, importlib.util, json, sys
found = [getattr(importlib.util.find_spec(name), "origin", None) for name in ("edited", "added")]
print(json.dumps([sys.version.split()[0], sys.path, sys.implementation._multiarch, m.EXTENSION_SUFFIXES, found]))
"""
FINDER = """
import importlib.util, sys
MAPPING: dict[str, str] = {'edited': '%s'}
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
def install():
    sys.meta_path.append(Finder)
"""
SETTINGS = [{}, {"PYTHONPATH": "/etc:relative::/absent"}, {"PYTHONNOUSERSITE": "1"}, {"PYTHONUSERBASE": "/absent"}]


def assert_same(python, folder, env):
    env = {"HOME": str(folder), "PATH": os.path.dirname(python), **env}
    view = Interpreter(Folder("/", str(folder)), env, [os.path.basename(python)], "x86_64-linux-gnu", "/")
    found = [getattr(view.find_module(name), "origin", None) for name in ("edited", "added")]
    ours = [view.python.version, list(view.python.path), view.python.multiarch, list(view.python.suffixes[:-2]), found]
    assert ours == json.loads(run(python, "-c", ASK, env=env, cwd=folder))
    return found


@pytest.mark.parametrize("flags", [None, [], ["--system-site-packages"], ["--copies"]], ids=str)
@pytest.mark.parametrize("base", ["/usr/bin/python3", sys._base_executable])
def test_the_path_is_the_interpreters_own(project, base, flags):
    python, folder = program(base), project.folder
    site = run(python, "-c", "import site; print(site.getusersitepackages())", env={"HOME": str(folder)}).strip()
    Path(site).mkdir(parents=True)
    if flags is not None:
        run(python, "-m", "venv", "--without-pip", *flags, "venv")
        python, [site] = str(folder / "venv/bin/python"), folder.glob("venv/lib/*/site-packages")
    project.write("source/__init__.py", "")
    project.write("more/added.py", "")
    project.write(f"{site}/__editable___edited_finder.py", FINDER % (folder / "source"))
    project.write(
        f"{site}/__editable__.edited.pth", "import __editable___edited_finder; __editable___edited_finder.install()"
    )
    project.write(f"{site}/more.pth", f"# /etc\n\n/absent\n{os.path.relpath(folder / 'more', site)}  \n")
    assert assert_same(python, folder, {}) == [f"{folder}/source/__init__.py", f"{folder}/more/added.py"]
    for env in SETTINGS[1:]:
        assert_same(python, folder, env)


def installed(prefix, lib="lib", site=""):
    library = f"{prefix}/{lib}/python3.12"
    return {
        f"{prefix}/bin/python3": link("python3.12"),
        f"{prefix}/bin/python3.12": (compiled('char version[] = "3.12.9";'), 0o755),
        f"{library}/os.py": "",
        f"{library}/site.py": site,
        f"{library}/site-packages/a": "",
        f"{library}/lib-dynload/_a.cpython-312-aarch64-linux-musl.so": "",
    }


def outside(root, contents):
    made = root(contents)
    return Interpreter(made.view.files, made.env, ["python3"], "aarch64-linux-gnu", "/root")


def test_fedoras_python_has_lib64_and_usr_local(root):
    more = {f"{each}/python3.12/site-packages/a": "" for each in ("/usr/lib", "/usr/local/lib64", "/usr/local/lib")}
    python = outside(root, installed("/usr", "lib64", "RPM_BUILD_ROOT") | more).python
    sites = [each.removesuffix("/python3.12/site-packages") for each in python.path[-4:]]
    assert sites == ["/usr/local/lib64", "/usr/local/lib", "/usr/lib64", "/usr/lib"]
    assert (python.version, python.multiarch) == ("3.12.9", "aarch64-linux-musl")


def test_a_shim_of_pyenv_is_followed_and_any_other_script_is_unread(root):
    files = installed("/pyenv/versions/3.12.9") | {
        "/pyenv/shims/python3": ("#!/bin/sh", 0o755),
        "$PATH": "/pyenv/shims",
    }
    assert outside(root, files | {"/pyenv/version": "3.12\n"}).python.version == "3.12.9"
    unknown = outside(root, files)
    assert (unknown.python.version, unknown.unread) == ("", ["/pyenv/shims/python3"])
    assert unknown.python.path == ("/pyenv/versions/3.12.9/lib/python3.12/site-packages",)


def test_code_that_runs_at_pythons_start_is_unread(root):
    site = "/usr/lib/python3.12/site-packages"
    hooks = {f"{site}/{name}.pth": "import hook" for name in ("hook", "distutils-precedence")}
    assert outside(root, installed("/usr") | hooks).unread == [f"{site}/hook.pth"]
