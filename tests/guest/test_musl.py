"""On a musl image, each library is found where musl's own loader finds it."""

import re
import sys
from pathlib import Path

import pytest
from support.project import program, run
from support.roots import apk, compiled, ld_cache, wheel

from imgkit.guest.probe import linking, loader
from imgkit.guest.probe.view import View

MUSL, GLIBC = "/lib/ld-musl-x86_64.so.1", "/lib64/ld-linux-x86-64.so.2"
PATH_FILE = "/etc/ld-musl-x86_64.path"
A, B = compiled("", "liba.so"), compiled("", "libb.so")
A_NEEDS_B = compiled("", "liba.so", ("libb.so",))


def app(*needs, rpath="", tag="enable", named=MUSL):
    flags = ("-pie", f"-Wl,--dynamic-linker={named}", *[f"-Wl,--{tag}-new-dtags,-rpath,{rpath}"] * bool(rpath))
    return compiled("void _start(void) {}", "", needs, flags), 0o755


@pytest.fixture(scope="module")
def musl():
    return {MUSL: (Path(program("musl-ldd")).read_bytes(), 0o755)}


CASES = {
    "a default folder": {"/app": app("liba.so"), "/usr/lib/liba.so": A, "/usr/local/lib/liba.so": A},
    "no lib64 and no cache": {"/app": app("liba.so"), "/usr/lib64/liba.so": A, **ld_cache("/usr/lib64/liba.so")},
    "the path file": {"/app": app("liba.so", "libb.so"), PATH_FILE: "/x:/a\n/y\n", "/a/liba.so": A, "/lib/libb.so": B},
    "an empty path file": {"/app": app("liba.so"), PATH_FILE: "", "/lib/liba.so": A},
    "the variable before RPATH": {
        "/app": app("liba.so", rpath="/a", tag="disable"),
        "$LD_LIBRARY_PATH": "/x:/b",
        "/a/liba.so": A,
        "/b/liba.so": A,
    },
    "no semicolon": {"/app": app("liba.so"), "$LD_LIBRARY_PATH": "/x;/a", "/a/liba.so": A},
    "RUNPATH is inherited": {"/app": app("liba.so", rpath="$ORIGIN/a"), "/a/liba.so": A_NEEDS_B, "/a/libb.so": B},
    "another variable": {"/app": app("liba.so", rpath="/a:/$LIB"), "/a/liba.so": A},
    "glibc's names": {"/app": app("libc.so.6", "libpthread.so.0", "libc.musl-x86_64.so.1", "libcrypt.so.1")},
    "a file that is no library": {"/app": app("liba.so"), "/lib/liba.so": "INPUT(liba.so.1)", "/usr/lib/liba.so": A},
    "no ld.so.preload": {"/app": app("liba.so"), "/etc/ld.so.preload": "/a/liba.so", "/a/liba.so": A},
    "no soname": {"/app": app("liba.so"), "$LD_PRELOAD": "/a/liba.so", "/a/liba.so": A},
}


@pytest.mark.parametrize("case", CASES)
def test_libraries_are_found_as_the_real_loader_finds_them(root, musl, case):
    image = root(musl | CASES[case])
    # chroot itself is glibc's, and would act on the variables too.
    script = "import os, sys; os.chroot(sys.argv[1]); os.chdir('/'); os.execve(sys.argv[2], sys.argv[2:], {})"
    ran = run(
        sys.executable, "-c", script.replace("{}", repr(image.env)), image.folder, MUSL, "--list", "/app", check=False
    )
    if "PermissionError" in ran.stderr:
        pytest.skip("only root may chroot")
    found = {name: str(Path(path)).replace("//", "/") for name, path in re.findall(r"(lib\S+) => (\S+)", ran.stdout)}
    missing = set(re.findall(r"Error loading shared library (\S+):", ran.stderr))
    process = loader.Process(View(image.view.files, image.env, image.view.python, MUSL))
    needed = {name for each in process.load("/app") for name in each.elf.needed}
    assert set(process.missing) == missing
    ours = {name: process.by_name[name].path for name in needed - missing}
    assert ours == {name: found.get(name, MUSL) for name in needed - missing}


def test_musl_checks_no_version_of_a_symbol(root, musl):
    source = "int f(void) { return 1; }"
    needy = compiled("int f(void); int g(void) { return f(); }", "", ((source, "liba.so", (), (), "V2"),))
    files = {"/needy.so": needy, "/lib/liba.so": compiled(source, "liba.so", version="V1")}

    def absent(more):
        process = loader.Process(root(files | more).view)
        order = process.load("/needy.so")
        return list(linking.gaps(process, order, order, (), ()).versions)

    assert (absent({}), absent(musl)) == (["V2 in /lib/liba.so"], [])


@pytest.mark.parametrize(
    ("files", "is_musl"),
    [
        ({}, True),
        ({GLIBC: ""}, False),
        ({GLIBC: "", "/bin/sh": app()}, True),
        ({"/bin/sh": app(named=GLIBC)}, False),
        ({"/bin/sh": app(named=GLIBC), "/usr/bin/python3.12": app(), "/usr/lib/python3.12/os.py": ""}, True),
        ({"/bin/sh": app(named=GLIBC), "/lib/libgcompat.so.0": ""}, True),
    ],
)
def test_an_image_with_both_c_libraries_goes_by_its_python_and_then_by_its_shell(root, musl, files, is_musl):
    assert bool(loader.musl_loader(root(musl | files).view)) == is_musl


def test_the_rules_take_the_loader_for_the_c_library(root, musl):
    def faults(*needs):
        module = compiled("int puts(char *); int PyInit_a(void) { return puts(0); }", "", needs, ("-fno-builtin",))
        files = musl | apk("musl", "1.2.5-r0", {MUSL: musl[MUSL]}) | wheel("a", "1", {"a.so": module})
        return [each.kind for each in root(files).findings() if each.severity == "fault"]

    assert faults("libc.so.6", "libpthread.so.0") == []
    assert faults("libc.so.6", "ld-linux-x86-64.so.2") == ["missing-library"]
