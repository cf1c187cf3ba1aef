"""Every rule speaks on a broken image, and is silent on its sound twin. The facts are gathered from real folders."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import faults
from support.faults import Case, swap, without
from support.project import ROOT
from support.roots import SITE, SYSTEM_SITE, compiled, deb, link, nccl, torch, wheel

from imgkit import vendors
from imgkit.facts.comparison import Comparison
from imgkit.facts.overview import Recorded
from imgkit.facts.request import CANNOT_RUN, Answer
from imgkit.rules.builtin import RULES
from imgkit.rules.runner import RuleRunner
from imgkit.util.errors import CheckError

DEP = ("int dep(void) { return 1; }", "libdep.so.1")
DEP_V1, DEP_V2 = (*DEP, (), (), "V1"), (*DEP, (), (), "V2")
USES_DEP = "int dep(void); int PyInit_ext(void) { return dep(); }"
LIB, OWN, NCCL = "/usr/lib/libdep.so.1", "/usr/local/lib/libown.so", "/usr/lib/libnccl.so.2"
CUDA = {"/usr/local/cuda/version.json": '{"cuda": {"version": "12.8.1"}}'}
CANN = "/usr/local/Ascend/ascend-toolkit/latest/x86_64-linux/ascend_toolkit_install.info"
SH = {"/bin/sh": (b"\x7fELF", 0o755)}
START = {"command": ["/start"]}


def extension(*needs, source=USES_DEP):
    return wheel("pkg", "1.0", {"pkg/ext.so": compiled(source, "", needs)})


def header(version):
    numbers = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True)
    return {"/usr/include/nccl.h": "".join(f"#define NCCL_{name} {number}\n" for name, number in numbers)}


def script(text, mode=0o755):
    return {"/start": (text, mode)}


def cases():
    dep, six = {LIB: compiled(*DEP)}, wheel("six", "1.17.0")
    old_six, systems_six = wheel("six", "1.16.0"), wheel("six", "1.16.0", site=SYSTEM_SITE)
    own = {OWN: compiled(USES_DEP, "", (DEP,))}
    hidden = {"/opt/x/libdep.so.1": compiled(*DEP)}
    ours, rocm = torch("2.9.0+cu128", cuda="12.8"), torch("2.9.0+rocm7.0", hip="7.0.1")
    sound_script = script("#!/bin/sh\n")

    yield Case("fault missing-library", "needs libdep.so.1, which", extension(DEP), dep)
    yield Case("fault missing-library", "a build of it without", own, dep)
    yield Case("fault missing-library", "`imgkit blame IMAGE libdep.so.1`", own, dep)
    yield Case("fault missing-library", "libdep.so.1", extension(DEP) | {LIB: link("/gone")}, {"/gone": dep[LIB]})
    driver = ("int cuInit(void) { return 0; }", "libcuda.so.1")
    through_driver = extension(driver, source=USES_DEP.replace("dep", "cuInit"))
    yield Case("fault missing-library", "a build of pkg 1.0", extension(DEP), through_driver)
    yield Case("fault missing-symbol", "undefined symbol: dep", extension(DEP) | {LIB: compiled("", DEP[1])}, dep)
    pythons = extension(source=USES_DEP.replace("dep", "PyLong_FromLong"))
    yield Case("fault missing-symbol", "undefined symbol: dep", extension(), pythons)
    yield Case("fault missing-symbol", "undefined symbol: dep", extension(), hidden)
    yield Case("fault missing-symbol", "symbol: dep", extension(DEP) | {LIB: compiled("", DEP[1])} | hidden, dep)
    newer = {LIB: compiled(*DEP_V2)}
    yield Case("fault missing-symbol", f"version V2 in {LIB}", extension(DEP_V2) | {LIB: compiled(*DEP_V1)}, newer)
    yield Case("fault damaged-library", "cut short", {OWN: dep[LIB][:2000]}, {OWN: "GROUP ( libc.so.6 )"})
    optional = wheel("pkg", "1.0", {"pkg/libplugin.so": compiled("", "", (DEP,)), "pkg/libcore.so": compiled("")})
    yield Case("note unused-library", "pkg 1.0: has a library", optional, dep)
    yield Case("note unused-library", "would need libdep.so.1", {"/opt/rocm/lib/libplugin.so": own[OWN]}, dep)
    yield Case("note off-path-library", "/opt/x/libdep.so.1", extension(DEP) | hidden, {"$LD_LIBRARY_PATH": "/opt/x"})

    library = {NCCL: nccl(22703)}
    packaged = deb("libnccl2", "2.27.3-1+cuda12.8", library)
    yield Case("fault version-disagrees", "libnccl2 says 2.30.7-1", deb("libnccl2", "2.30.7-1", library), packaged)
    yield Case("fault version-disagrees", "nccl.h says 2.30.7", library | header("2.30.7"), header("2.27.3"))
    spare = wheel("nvidia-nccl-cu12", "2.30.7", {"nvidia/libnccl.so.2": nccl(22703)})
    right = wheel("nvidia-nccl-cu12", "2.27.3", {"nvidia/libnccl.so.2": nccl(22703)})
    yield Case("note version-disagrees", "the library says 2.27.3", library | spare, swap(spare, right))
    stated = library | {"$NCCL_VERSION": "2.30.7-1"}
    yield Case("fault version-disagrees", "ENV NCCL_VERSION: is 2.30.7-1", stated, {"$NCCL_VERSION": "2.27.3-1"})
    yield Case(
        "fault version-disagrees", "says 12.8.1", CUDA | {"$CUDA_VERSION": "12.4.1"}, {"$CUDA_VERSION": "12.8.0"}
    )
    yield Case("fault version-disagrees", "version.py says 2.8.0", torch("2.9.0", "2.8.0"), torch("2.9.0", "2.9.0+cpu"))
    yield Case("note collective-version", "no version symbol", {NCCL: compiled("", "libnccl.so.2")}, library)
    other = "/opt/nccl/lib/libnccl.so.2"
    yield Case("note several-copies", "2.27.3, 2.30.7", library | {other: nccl(23007)}, {other: nccl(22703)})

    def sharing(path, text):
        return wheel("jwt", "1.3", {path: "one"}) | wheel("pyjwt", "2.10", {path: text})

    yield Case("fault shared-file", "jwt and pyjwt: own", sharing("jwt/a.py", "other"), sharing("jwt/a.py", "one"))
    yield Case("note shared-file", "tests/a.py", sharing("tests/a.py", "other"), sharing("tests/a.py", "one"))
    stray = "build_backend.py"
    yield Case("note shared-file", stray, sharing(stray, "other"), sharing(stray, "one"))
    yield Case("note shared-file", "LICENSE", sharing("LICENSE", "other"), sharing("LICENSE", "one"))
    for severity, site in (("fault", SITE), ("note", SYSTEM_SITE)):
        invalid = wheel("six", "dev", site=site)
        yield Case(f"{severity} invalid-version", "says 'dev'", invalid, swap(invalid, six))
    egg = {f"{SITE}/six.egg-info": "Name: six\nVersion: 1.17.0\n"}
    yield Case("fault duplicate-metadata", "six-1.16.0.dist-info", six | old_six, swap(old_six, egg))
    same = wheel("six", "1.17.0", site=SYSTEM_SITE)
    yield Case("note hidden-package", f"hides {SYSTEM_SITE}", six | systems_six, swap(systems_six, same))

    for_rocm = {"platform": "rocm"}
    yield Case("fault wrong-vendor", "built for cuda 12.8, in an image for rocm", ours, swap(ours, rocm), for_rocm)
    yield Case("fault wrong-vendor", "built for rocm", CUDA | rocm, swap(rocm, ours))
    cublas = wheel("nvidia-cublas-cu12", "12.8")
    yield Case(
        "fault wrong-vendor", "nvidia-cublas-cu12 12.8", rocm | cublas, swap(cublas, wheel("cupy-rocm-7-0", "1"))
    )
    yield Case("note cpu-torch", "in an image for cuda", CUDA | torch("2.9.0"), without(CUDA))

    def vision(wanted, file="_C.so"):
        return wheel("torchvision", "0.24", {f"torchvision/{file}": compiled("")}, [wanted])

    yield Case("fault torch-mismatch", "needs torch==2.8.0", ours | vision("torch==2.8.0"), vision("torch==2.9.0+cpu"))
    yield Case("note torch-mismatch", "needs torch<2.9", ours | vision("torch<2.9"), vision("torch<2; extra == 'a'"))
    pure = vision("torch==2.8.0", "a.py")
    yield Case("note torch-mismatch", "the image has 2.9.0+cu128", ours | pure, vision("torch (>=2)", "a.py"))
    npu, suited = wheel("torch-npu", "2.9.0") | {CANN: "version=8.5.0"}, torch("2.9.0")
    yield Case("fault torch-mismatch", "observed 2.8.0", npu | torch("2.8.0"), swap(torch("2.8.0"), suited))
    yield Case("note torch-mismatch", "observed 8.2.RC1", npu | suited | {CANN: "version=8.2.RC1"}, npu)

    for words, broken in [
        ("/start is not a file of the image", {}),
        ("has the mode 0644", script("#!/bin/sh\n", 0o644)),
        ("does not start with #!", script("\ufeff#!/bin/sh\n")),
        ("CRLF", script("#!/bin/sh\r\n")),
        ("and /bin/bash is not a file", script("#!/bin/bash\n")),
        ("and python is not on the PATH", script("#!/bin/env -S A=1 python\n") | {"/bin/env": link("sh")}),
        ("is not a file", {"/start": link("/start.sh")}),
    ]:
        yield Case("fault entrypoint", words, SH | broken, sound_script, START)
    musl = "/lib/ld-musl-x86_64.so.1"
    linked = script(compiled("void _start(void) {}", flags=("-pie", f"-Wl,--dynamic-linker={musl}")))
    yield Case("fault entrypoint", f"needs the loader {musl}", linked, {musl: ""}, START)
    yield Case("fault entrypoint", "start is not on", SH | sound_script, {"$PATH": "/a:/"}, {"command": ["start"]})
    yield Case("fault entrypoint", "/start is not", SH, script("ls\n"), {"command": ["sh", "-c", "exec /start now"]})


CASES = [*cases(), *faults.cases()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.finding}: {case.words}")
def test_a_broken_image_has_that_finding_alone_and_its_twin_has_none(root, case):
    [found] = root(case.broken).findings(**case.keys or {})
    assert f"{found.severity} {found.kind}" == case.finding
    assert case.words in f"{found.subject}: {found.evidence} {found.cure}"
    assert found.cure or found.severity == "note"
    twin = {path: content for path, content in (case.broken | case.cure).items() if content is not None}
    assert root(twin).findings(**case.keys or {}) == []


@pytest.mark.parametrize(
    ("kind", "ok", "lost"), [("patch", False, 1), ("shim", False, 1), ("patch", True, 0), ("file", False, 0)]
)
def test_only_an_overwritten_patch_or_shim_is_lost(root, kind, ok, lost):
    entry = Recorded(kind, "fix", (Comparison("/a.py", "as patched", "gone", ok),))
    found = [(each.severity, each.kind, each.subject, each.evidence) for each in root({}).findings(recorded=(entry,))]
    assert found == [("fault", "lost-patch", f"{kind} fix", "/a.py: gone")] * lost


def test_a_patch_that_verify_only_warns_of_is_no_fault(root):
    entry = Recorded("patch", "fix", (Comparison("its files", "hashed", "left in their stage", False, advisory=True),))
    assert [(each.severity, each.kind) for each in root({}).findings(recorded=(entry,))] == [("note", "lost-patch")]


def test_facts_that_could_not_be_gathered_are_never_a_silent_pass(root):
    image = root({}).overview()
    inquiry = RuleRunner(RULES.values(), image.known)
    with pytest.raises(CheckError, match="damaged-library: timed out"):
        inquiry.findings(image, lambda _: Answer(error="timed out"))
    [found] = inquiry.findings(replace(image, unread="no python3"), lambda _: Answer(error=CANNOT_RUN))
    assert (found.severity, found.kind, found.evidence) == ("note", "not-inspected", "no python3")


def test_every_rule_has_its_own_module_a_test_and_a_line_in_the_manual():
    tested = {case.finding.split()[1] for case in CASES} | {"lost-patch", "not-inspected"}
    modules = {path.stem.replace("_", "-") for path in (ROOT / "src/imgkit/rules").glob("[a-z]*.py")}
    assert set(RULES.own) == tested == modules - {"builtin", "rule", "runner"}
    assert [name for name in RULES.own if f"`{name}`" not in (ROOT / "docs/inspecting.md").read_text()] == []


def test_what_several_rules_need_is_gathered_once():
    asked = [each.question.gatherer.__module__ for each in RuleRunner(RULES.values(), vendors.builtin()).requests]
    kinds = ["read.natives", "run.shadows", "read.damage", "read.metadata", "read.compilers"]
    assert [asked.count(f"imgkit.guest.probe.{each}") for each in kinds] == [1] * len(kinds)


NAMES = ["liba.so", "libb.so", "libc.so", "libd.so"]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(NAMES), st.sets(st.sampled_from(NAMES), max_size=2)))
def test_in_any_web_of_libraries_just_those_that_need_an_absent_one_are_at_fault(root, needs):
    files = {f"/usr/lib/{name}": compiled("", "", tuple(sorted(own))) for name, own in needs.items()}
    expected = {("missing-library", f"/usr/lib/{name}") for name, own in needs.items() if own - set(needs)}
    assert {(each.kind, each.subject) for each in root(files).findings()} == expected
