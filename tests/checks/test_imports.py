"""The `imports` check, through the real probe and a real interpreter."""

import sys
from dataclasses import replace

import pytest
from support.project import run
from support.roots import SITE, Root, compiled, load_checks, probe_here, wheel

from imgkit import vendors
from imgkit.facts import imports
from imgkit.guest.probe.read import importable
from imgkit.guest.probe.run.imports import Import, Imports

LOADS = "import ctypes; ctypes.CDLL(__path__[0] + '/lib.so')"
FALLBACK = "try:\n    import ctypes; ctypes.CDLL('libcuda.so.1')\nexcept OSError:\n    "
# By package: its source, what its library links, and the verdict with words of it.
PACKAGES = {
    "sound": (LOADS, (), "passes", "imports"),
    "noisy": ("print('noise {'); import sys; sys.stdout.close()", (), "passes", "imports"),
    "forking": ("import os, time; os.fork() or time.sleep(999)", (), "passes", "imports"),
    "threaded": ("import threading, time; threading.Thread(target=time.sleep, args=[999]).start()", (), "passes", ""),
    "raising": ("\nassert False, 'no root'", (), "fails", "AssertionError: no root (/"),
    "leaving": ("raise SystemExit(0)", (), "fails", "SystemExit"),
    "vanishing": ("import os; os._exit(0)", (), "fails", "exited with 0 during the import"),
    "hanging": ("import time; time.sleep(999)", (), "fails", "timed out after 4 s"),
    "crashing": ("import ctypes; ctypes.string_at(0)", (), "fails", "Segmentation fault"),
    "late": ("import atexit, os; atexit.register(os.abort)", (), "fails", "at its exit"),
    "parting": ("import atexit, os; atexit.register(os._exit, 3)", (), "fails", "exited with 3 at its exit"),
    "needy": (LOADS, ("libcudnn.so.9",), "fails", "libcudnn.so.9: cannot open"),
    "driverless": (LOADS, ("libascend_hal.so",), "warns", "needs its hardware: OSError: libascend_hal.so"),
    "deviceless": ("raise RuntimeError('No HIP GPUs are available')", (), "warns", "No HIP GPUs"),
    "wrapping": (FALLBACK + "raise ImportError('no back end')", (), "warns", "no back end, from OSError: libcuda"),
    "stumbling": (FALLBACK + "import absent", (), "fails", "No module named 'absent'"),
    "aborting": ("import os; os.write(2, b'no CUDA-capable device'); os.abort()", (), "warns", "signal 6"),
}


def native(name, source="", needs=()):
    return wheel(name, "1", {f"{name}/__init__.py": source, f"{name}/lib.so": compiled("", "", needs)})


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imports")
    files = wheel("named", "1", {"named.py": "raise ValueError"}) | wheel("pure", "1", {"pure.py": "raise ValueError"})
    for name, (source, needs, *_) in {**PACKAGES, "left_out": ("raise ValueError", ())}.items():
        files |= native(name, source, needs)
    Root(folder, files)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    entry = {"imports": {"except": ["left-out"]}, "timeout": 4, "env": {"PYTHONPATH": f"{folder}{SITE}"}}
    [check], scope = load_checks(folder, [entry])
    scope = replace(scope, packages=frozenset(["named", "uninstalled"]))
    [answer] = probe_here(folder, [check.request(scope)], folder / "venv/bin/python")
    return {each.subject: each for each in check.judge(answer, scope)}


@pytest.mark.parametrize("name", PACKAGES)
def test_each_import_has_its_own_verdict(compared, name):
    seen, (*_, verdict, words) = compared[name], PACKAGES[name]
    assert ("passes" if seen.ok else "warns" if seen.advisory else "fails") == verdict
    assert words in seen.observed
    assert "Traceback" not in seen.observed


def test_a_pure_package_is_imported_only_if_the_recipe_names_it(compared):
    assert set(compared) - set(PACKAGES) == {"named"}


def test_with_the_devices_attached_their_absence_is_no_excuse():
    tried = Import("a", "a", ("OSError: libcuda.so.1: cannot open shared object file",))
    excused = [imports.wants_hardware(tried, Imports([], each), vendors.builtin()) for each in ([], ["cuda"])]
    assert excused == [True, False]


def extension(name):
    return compiled(f"int PyInit_{name};")


LAYOUTS = [
    ({"yaml/__init__.py": "", "yaml/_c.so": extension("_c"), "_yaml/__init__.py": ""}, ["yaml"]),
    ({"ns/deep/own/__init__.py": "", "ns/deep/own/lib/libx.so.1": "", "pkg.libs/liby.so": ""}, ["ns.deep.own"]),
    ({"ns/_message.abi3.so": extension("_message")}, ["ns._message"]),
    ({"nvidia/lib/libx.so": compiled("")}, []),
    ({"pkg/__init__.py": "", "pkg_cuda.so": extension("pkg_cuda"), "a1__mypyc.so": extension("a1__mypyc")}, ["pkg"]),
    ({"_bare.so": extension("_bare"), "tests/__init__.py": "", "tests/a.so": ""}, ["_bare"]),
]


@pytest.mark.parametrize(("files", "expected"), LAYOUTS)
def test_the_modules_of_a_distribution_are_those_that_a_user_would_import(root, files, expected):
    view = root(wheel("pkg", "1", files)).view
    assert importable.modules(view, [], []) == dict.fromkeys(expected, "pkg")
    assert importable.modules(view, [], ["Pkg"]) == {}
    assert importable.modules(view, [], [each.partition(".")[0] for each in expected]) == {}


def test_a_package_with_no_list_of_files_and_a_module_with_no_metadata_are_found(root):
    egg = {f"{SITE}/old.egg-info/PKG-INFO": "Name: old\n", f"{SITE}/old/__init__.py": "", f"{SITE}/old/a.so": ""}
    assert list(importable.modules(root(egg | {f"{SITE}/my_app.py": ""}).view, ["my-app"], [])) == ["old", "my_app"]


def test_a_name_starts_at_the_folder_that_a_pth_file_added(root):
    view = root(wheel("pkg", "1", {"dsl/inner/__init__.py": "", "dsl/inner/libs/_ir.so": extension("_ir")})).view
    view.python = view.python._replace(path=(*view.python.path, f"{SITE}/dsl"))
    assert importable.modules(view, [], []) == {"inner": "pkg"}
