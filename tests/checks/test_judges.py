"""Every check kind passes on what is right and fails, with what it saw, on what is not. No engine is needed."""

import hashlib
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import run
from support.roots import (
    SITE,
    SYSTEM_SITE,
    Root,
    compiled,
    deb,
    link,
    load_checks,
    misses,
    nccl,
    probe_here,
    torch,
    wheel,
)

from imgkit import checks, vendors
from imgkit.checks.all_reduce import AllReduceTest
from imgkit.checks.check import Scope
from imgkit.facts.request import Answer
from imgkit.guest.probe.run.all_reduce import Sums

DEP = ("int dep(void) { return 1; }", "libdep.so.1")
DRIVER = ("int cuInit(void) { return 1; }", "libcuda.so.1")
ORIGIN = ("-Wl,-rpath,$ORIGIN",)
GOOD = compiled("int dep(void); int _ZN2ns3runEi(void) { return dep(); }", "", (DEP,), ORIGIN)
PLAIN = {
    "/opt/lib/libdep.so.1": compiled(*DEP, version="V1"),
    "/opt/lib/good.so": GOOD,
    "/opt/lib/cut.so": GOOD[:2000],
    "/opt/lib/undefined.so": compiled("int dep(void); int f(void) { return dep(); }"),
    "/opt/lib/newer.so": compiled("int dep(void); int f(void) { return dep(); }", "", ((*DEP, (), (), "V2"),), ORIGIN),
    "/opt/lib/driver.so": compiled("int cuInit(void); int f(void) { return cuInit(); }", "", (DRIVER,)),
    "/opt/lib/needy.so": compiled("", "", ("libgone.so",)),
    "/opt/plain": ("text\n", 0o640),
    "/opt/tool": ("", 0o755),
    "/opt/absolute": link("/opt/plain"),
    "/opt/outside": link("/etc/passwd"),
    f"{SITE}/engine.py": "raise ImportError\nclass Engine:\n  def __init__(self): self.executor = 1\n",
    f"{SITE}/llm/__init__.py": "from engine import Engine\nclass LLM:\n  def __init__(self): self.engine = Engine()\n",
    **wheel("six", "1.16.0"),
    **wheel("six", "1.17.0", site=SYSTEM_SITE),
    **wheel("vllm", "0.21.0+rocm722"),
    **wheel("twice", "1"),
    **wheel("twice", "2"),
}
CUDA = torch("2.9.0+cu128", cuda="12.8") | {"$CUDA_VERSION": "12.8.1"}
CANN = "/usr/local/Ascend/ascend-toolkit/latest"
NPU = wheel("torch-npu", "2.9.0") | {f"{CANN}/x86_64-linux/ascend_toolkit_install.info": "version=8.3.RC2"}
HCCL = {f"{CANN}/lib64/libhccl.so": compiled(""), f"{CANN}/hccl/version.info": "Version=7.8\nversion_dir=8.3.RC2\n"}
SYSTEMS = {"/usr/lib/libnccl.so.2": nccl(22703)}
LINKS_NCCL = ("libnccl.so.2",)
WHEELS = {
    **SYSTEMS,
    **wheel("nvidia-nccl-cu12", "2.30.7", {"nvidia/libnccl.so.2": nccl(23007)}),
    **torch("2.9.0", files={"torch/_C.so": compiled("", "", LINKS_NCCL, ("-Wl,-rpath,$ORIGIN/../nvidia",))}),
    **wheel("ep", "1", {"ep/_C.so": compiled("", "", LINKS_NCCL), "ep/built.py": "built = 22801\n"}),
}
BUILT = {"file": "package:ep/built.py"}


def platform(**keys):
    return {"platform": {"load": False, **keys}}


def collective(**keys):
    return {"collective": {"library": "nccl", **keys}}


# An image, a check, and what it must observe if it is to fail.
FROM_FILES = [
    (PLAIN, {"package": {"name": "Six", "version": ">=1.16"}}, None),
    (PLAIN, {"package": {"name": "six", "version": ">=1.17"}}, "1.16.0"),
    (PLAIN, {"package": {"name": "vllm", "local": "rocm"}}, None),
    (PLAIN, {"package": {"name": "vllm", "local": "0.21"}}, "0.21.0+rocm722"),
    (PLAIN, {"package": "si"}, "not installed"),
    (PLAIN, {"package": "twice"}, "twice-2.dist-info"),
    (PLAIN, {"package": {"name": "nvidia-*", "absent": True}}, None),
    (PLAIN, {"package": {"name": "s*x", "absent": True}}, "six 1.16.0"),
    (PLAIN, {"file": {"path": "/opt/absolute", "mode": "0640", "contains": "^text$", "executable": False}}, None),
    (PLAIN, {"file": {"path": "/opt/plain", "mode": "0644"}}, "0640"),
    (PLAIN, {"file": {"path": "/opt/plain", "contains": "^ext"}}, "text"),
    (PLAIN, {"file": {"path": "/opt/tool", "executable": True}}, None),
    (PLAIN, {"file": {"path": "/opt/plain", "executable": True}}, "0640"),
    (PLAIN, {"file": {"path": "/opt", "executable": True}}, "folder"),
    (PLAIN, {"file": {"path": "/opt/plain", "sha256": hashlib.sha256(b"text\n").hexdigest().upper()}}, None),
    (PLAIN, {"file": {"path": "/opt/plain", "sha256": "0" * 64}}, "b9e68e1b"),
    (PLAIN, {"file": {"path": "/opt", "type": "folder"}}, None),
    (PLAIN, {"file": {"path": "/opt", "type": "file"}}, "folder"),
    (PLAIN, {"file": "/opt/outside"}, "broken link"),
    (PLAIN, {"file": {"path": "/opt/plain/below", "absent": True}}, None),
    (PLAIN, {"file": {"path": "/opt/outside", "absent": True}}, "broken link"),
    (PLAIN, {"file": "package:llm/__init__.py"}, None),
    (PLAIN, {"file": "package:other/__init__.py"}, "absent"),
    (PLAIN, {"python": {"source": "llm", "attributes": ["LLM.engine.executor"]}}, None),
    (PLAIN, {"python": {"source": "llm", "attributes": ["LLM.engine.workers"]}}, "llm.LLM.engine has no workers"),
    (PLAIN, {"elf": {"path": "/opt/lib/go*.so", "exports": ["ns::run", "ns::run(int)"], "needs": ["libdep.so"]}}, None),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "exports": ["ns::run(long)"]}}, "absent"),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "not_exports": ["dep"], "not_imports": ["ns::run"]}}, None),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "not_exports": ["ns::*"]}}, "ns::run(int)"),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "not_imports": ["de*"]}}, "dep"),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "needs": ["libde"]}}, "not among libdep.so.1"),
    (PLAIN, {"elf": {"path": "/opt/lib/good.so", "not_needs": ["libdep.so"]}}, "libdep.so.1"),
    (PLAIN, {"elf": "/opt/lib/driver.so"}, None),
    (PLAIN, {"elf": "/opt/lib/undefined.so"}, "undefined: dep"),
    (PLAIN, {"elf": {"path": "/opt/lib/undefined.so", "after": ["/opt/lib/good.so"]}}, None),
    (PLAIN, {"elf": {"path": "/opt/lib/undefined.so", "resolves": False}}, None),
    (PLAIN, {"elf": "/opt/lib/newer.so"}, "missing V2 in /opt/lib/libdep.so.1"),
    (PLAIN, {"elf": "/opt/lib/needy.so"}, "missing libgone.so"),
    (PLAIN, {"elf": {"path": "/opt/lib/needy.so", "supplied": ["libgone.so"]}}, None),
    (PLAIN, {"elf": "/opt/lib/cut.so"}, "cut short"),
    (PLAIN, {"elf": "/opt/lib/ne*"}, "2 files match"),
    (PLAIN, {"elf": "/opt/plain"}, "not an ELF file"),
    (PLAIN, platform(), "not installed"),
    (CUDA, platform(built_with=">=12.8", toolkit="==12.8.*"), None),
    (CUDA, platform(torch="rocm"), "built for cuda 12.8"),
    (CUDA, platform(built_with=">=13"), "12.8"),
    (CUDA, platform(toolkit=">=13"), "12.8.1"),
    (CUDA | {"$CUDA_VERSION": ""}, platform(toolkit=">=12"), "no version file"),
    (CUDA | wheel("amd-aiter", "1"), platform(), "amd-aiter 1"),
    (torch("2.1.0+corex.3.2", cuda="10.2"), platform(torch="iluvatar"), None),
    (torch("2.1.0+corex.3.2", cuda="10.2"), platform(), "built for iluvatar 3.2"),
    (NPU | torch("2.9.0"), platform(torch="ascend", toolkit=">=8.3"), None),
    (NPU | torch("2.8.0"), platform(torch="ascend"), "2.8.0"),
    ({}, collective(), "none found"),
    (SYSTEMS, collective(version="2.27.3"), None),
    (SYSTEMS, collective(version=">=2.30"), "2.27.3"),
    (SYSTEMS, collective(consumer="ep"), "ep is not installed"),
    (deb("libnccl2", "2.27.3-1", SYSTEMS), collective(), None),
    (deb("libnccl2", "2.30.7-1", SYSTEMS), collective(), "2.30.7-1"),
    ({"/usr/lib/libnccl.so.2": b"NCCL version 2.27.3"}, collective(), "its banner says 2.27.3"),
    (WHEELS, collective(version="2.30.7"), None),
    (WHEELS | {"$LD_LIBRARY_PATH": "/usr/lib"}, collective(version="2.30.7"), "2.27.3"),
    (WHEELS | {"$LD_PRELOAD": "/usr/lib/libnccl.so.2"}, collective(version="2.30.7"), "2.27.3"),
    (WHEELS, collective(consumer="ep", built=BUILT), "2.27.3"),
    (WHEELS, collective(consumer="ep", built=BUILT, after=["torch"]), None),
    (WHEELS, collective(built=BUILT | {"exact_below": "2.31"}), "2.30.7"),
    (WHEELS, collective(built={"file": "/none"}), "not recorded"),
    (SYSTEMS, collective(library="ixccl"), "/usr/lib/libnccl.so.2"),
    (
        {"/usr/local/corex": link("/usr/local/corex-3"), "/usr/local/corex-3/lib64/libnccl.so": nccl(2804)},
        collective(library="ixccl", version="2.8.4"),
        None,
    ),
    (HCCL, collective(library="hccl", version=">=8.3"), None),
    (HCCL, collective(library="hccl", version=">=8.5.0"), "8.3.RC2"),
]


def name_of(case):
    return json.dumps(case[-2])[:80]


def assert_verdict(comparisons, expected):
    assert expected in misses(comparisons) if expected else all(each.ok or each.advisory for each in comparisons)


def judged(folder, root, entry):
    [check], scope = load_checks(folder, [entry], "cuda")
    return check.judge(root.answer(check.request(scope)), scope)


@pytest.mark.parametrize("case", FROM_FILES, ids=name_of)
def test_a_check_of_files(root, tmp_path, case):
    contents, entry, expected = case
    assert_verdict(judged(tmp_path, root(contents), entry), expected)


@pytest.mark.parametrize(
    ("contents", "entry", "warning"),
    [
        (WHEELS, collective(), "/usr/lib/libnccl.so.2 (2.27.3)"),
        (NPU | torch("2.9.0"), platform(torch="ascend"), "8.3.RC2"),
    ],
)
def test_what_may_break_is_a_warning(root, tmp_path, contents, entry, warning):
    assert misses(judged(tmp_path, root(contents), entry), advisory=True) == warning


# These stand in for a torch with two devices, and for vLLM.
TORCH = """
import os, types
os.environ.get("NO_DRIVER") and 1 / 0
_C = types.SimpleNamespace(_cuda_getArchFlags=lambda: "sm_80 sm_90:xnack")
cuda = types.SimpleNamespace(device_count=lambda: 2, set_device=lambda number: None)
class full:
    def __init__(self, shape, value, device): self.value = value
    min = max = lambda self: self
    def item(self): return self.value
"""
DISTRIBUTED = """
import os
def init_process_group(backend, init_method, rank, world_size): globals().update(size=world_size)
def destroy_process_group(): pass
def all_reduce(tensor): tensor.value = tensor.value if os.environ.get("NO_LINK") else sum(range(size + 1))
"""
MODULES = {
    **torch("2.9.0", cuda="12.8", files={"torch/__init__.py": TORCH, "torch/distributed.py": DISTRIBUTED}),
    f"{SITE}/vllm/platforms.py": "import os; current_platform = type(os.getenv('CHOSEN', 'Unspecified'), (), {})()",
    **wheel("sound", "1", {"sound/__init__.py": "", "sound/lib.so": ""}),
    **wheel("unsound", "1", {"unsound/__init__.py": "1 / 0", "unsound/lib.so": ""}),
    f"{SITE}/noisy.py": 'print("noise {"); value = 1',
    f"{SITE}/hanging.py": "import time; time.sleep(999)",
    f"{SITE}/crashing.py": "import ctypes; ctypes.string_at(0)",
    f"{SITE}/forking.py": "import os, time; os.fork() or time.sleep(999)",
    f"{SITE}/leaving.py": "import sys; sys.exit(0)",
}
FROM_PROCESSES = [
    ({"command": {"run": "echo 1.2.3", "stdout": r"^1\.2"}}, None),
    ({"command": {"run": "echo 2.0", "stdout": r"^1\.2"}}, "2.0"),
    ({"command": {"run": "echo oops >&2; exit 3", "exit": 3, "stderr": "oops"}}, None),
    ({"command": {"run": "echo oops", "stderr": "oops"}}, "nothing"),
    ({"command": "false; true"}, "1"),
    ({"command": "kill -9 $$"}, "killed by signal 9"),
    ({"command": {"argv": ["absent"]}}, "cannot start absent"),
    ({"command": "yes"}, "printed more than"),
    ({"command": "sleep 999", "timeout": 0.3}, "timed out after 0.3 s"),
    ({"command": "sleep 999 &"}, None),
    ({"command": "cat"}, None),
    ({"command": 'test "$FROM_ENTRYPOINT" = 1', "entrypoint": True}, None),
    ({"command": 'test "$FROM_ENTRYPOINT" = 1'}, "1"),
    ({"command": 'test "$A" = "b c"', "env": {"A": "b c"}}, None),
    ({"python": {"import": "noisy", "attributes": ["value"], "stdout": "^noise"}}, None),
    ({"python": {"import": "noisy", "attributes": ["other"]}}, "no attribute 'other'"),
    ({"python": {"import": "noisy", "stdout": "quiet"}}, "noise {"),
    ({"python": "absent"}, "ModuleNotFoundError"),
    ({"python": {"source": "absent"}}, "no Python source"),
    ({"python": "forking"}, None),
    ({"python": "hanging", "timeout": 0.3}, "timed out"),
    ({"python": "crashing"}, "Segmentation fault"),
    ({"python": "leaving"}, "SystemExit"),
    ({"python": {"code": "assert 1 == 1"}}, None),
    ({"python": {"code": "assert 1 == 2, 'unequal'"}, "env": {"PYTHONOPTIMIZE": "1"}}, "unequal"),
    ({"file": "package:noisy/noisy.py"}, None),
    ({"platform": {"archs": ["sm_90"], "devices": 2, "vllm": "CudaPlatform", "stub": "stub.py"}}, None),
    ({"platform": {"archs": ["sm_90", "sm_100"]}}, "sm_80 sm_90"),
    ({"platform": {"devices": 3}}, "2"),
    ({"platform": {"vllm": "CudaPlatform"}}, "Unspecified"),
    ({"platform": "cuda", "env": {"NO_DRIVER": "1"}}, "ZeroDivisionError"),
    ({"imports": {"except": ["unsound"]}}, None),
    ({"imports": {}}, "ZeroDivisionError"),
    ({"all_reduce": {}}, None),
    ({"all_reduce": {}, "env": {"NO_LINK": "1"}}, "1, 2"),
    ({"all_reduce": 3}, "2"),
]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """One run of the real probe with every case, which also shows that no check harms another."""
    folder = tmp_path_factory.mktemp("probe")
    Root(folder, MODULES)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    entries = [each | {"env": {"PYTHONPATH": f"{folder}{SITE}", **each.get("env", {})}} for each, _ in FROM_PROCESSES]
    loaded, scope = load_checks(
        folder, entries, "cuda", {"stub.py": "import os; os.environ['CHOSEN'] = 'CudaPlatform'"}
    )
    requests = [check.request(scope) for check in loaded]
    answers = probe_here(folder, requests, folder / "venv/bin/python", ["env", "FROM_ENTRYPOINT=1"])
    return [check.judge(answer, scope) for check, answer in zip(loaded, answers, strict=True)]


@pytest.mark.parametrize("number", range(len(FROM_PROCESSES)), ids=lambda number: name_of(FROM_PROCESSES[number]))
def test_a_check_that_runs_something(verdicts, number):
    assert_verdict(verdicts[number], FROM_PROCESSES[number][1])


def test_every_kind_has_a_case_that_passes_and_one_that_fails():
    seen = {(next(iter(case[-2])), bool(case[-1])) for case in FROM_FILES + FROM_PROCESSES}
    elsewhere = {"service", "size"}  # in test_service.py and test_size_check.py
    assert seen == {(kind, fails) for kind in set(checks.KINDS.own) - elsewhere for fails in (True, False)}


@given(st.integers(1, 16), st.integers(0, 31), st.sampled_from([0, 1, -0.5, float("nan")]))
def test_one_wrong_element_on_any_rank_fails_an_all_reduce(ranks, where, error):
    extremes = [[sum(range(ranks + 1))] * 2 for _ in range(ranks)]
    extremes[where // 2 % ranks][where % 2] += error
    known = vendors.builtin()
    comparisons = AllReduceTest().judge(Answer(Sums(ranks, extremes)), Scope(known["cuda"], known))
    assert (bool(misses(comparisons)), bool(misses(comparisons, advisory=True))) == (error != 0, ranks == 1)
