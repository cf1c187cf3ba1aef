"""The simulated GPU under NVIDIA's real runtime, in real containers."""

import shutil
from pathlib import Path

import pytest
from support import cuda
from support.gpu_code import fatbin
from support.images import make, unique

from imgkit import api, vendors
from imgkit.fit.host import products
from imgkit.util.errors import UsageError
from imgkit.util.files import BUILTIN_RECIPES
from imgkit.verify.trial.gpus import simulated

PROGRAMS = Path(__file__).parent / "programs"
MOUNTS = [f"{PROGRAMS}:/programs"]
NVML = "import sys; sys.path.append('/opt/cuda/13'); import pynvml as n; n.nvmlInit(); "


def calls(text):
    return ["python3", "/programs/calls.py", text]


def launch(*targets, isa="8.7", **sizes):
    return f"launch('{fatbin(*targets, isa=isa).hex()}', **{sizes})"


@pytest.fixture(scope="module")
def runtimes(python, workshop):
    packages = {13: ["nvidia-cuda-runtime==13.0.*", "nvidia-ml-py"], 12: ["nvidia-cuda-runtime-cu12==12.9.*"]}
    steps = [
        {"pip": {"packages": each, "options": [f"--target=/opt/cuda/{major}"]}} for major, each in packages.items()
    ]
    return make(workshop, base=python, steps=steps)


def tried(image, text, gpu="H100", **more):
    return api.try_image(image, calls(text), gpu=gpu, mounts=MOUNTS, **more)


def test_every_gpu_that_fit_knows_has_its_own_size_but_two():
    known = vendors.builtin()
    for gpu in (each for each in products(known) if each.name not in ("L2", "MI455X")):
        settings = dict(simulated(gpu, None, known).settings)
        assert settings["name"].endswith(gpu.name)
        assert gpu.target in settings["runs"].split()


@pytest.mark.parametrize(("major", "getter", "at"), [(13, "", 384), (12, "_v2", 388)])
def test_it_answers_as_the_gpu_would_for_any_user_on_a_read_only_root(runtimes, major, getter, at):
    text = f"""{NVML}
import struct, subprocess
call('cudaGetDeviceProperties{getter}', about := ctypes.create_string_buffer(2000), 0)
assert (about.value, *struct.unpack_from('2i', about, 360), about.raw[{at}]) == (b'NVIDIA L4', 8, 9, 58)
assert (number('cudaDriverGetVersion'), number('cudaRuntimeGetVersion') // 1000) == (13000, {major})
assert n.nvmlDeviceGetMemoryInfo(n.nvmlDeviceGetHandleByIndex(0)).total == 24 << 30
said = subprocess.getoutput('nvidia-smi --query-gpu=name,driver_version --format=csv,noheader')
assert said == 'NVIDIA L4, 580.65', said
call('cudaFree', allocate(20))
call('cudaMemcpy', pointer := allocate(20), byref(c_int(7)), c_size_t(4), 1)
assert read(pointer) == 7
{launch("sm_80")}
import contextlib, socket
with contextlib.suppress(OSError): socket.getaddrinfo('kernels.invalid', 443)
"""
    trial = tried(runtimes, text, "L4", driver="580.65", env={"MAJOR": str(major)}, uid=12345, read_only=True)
    assert (trial.outcome, trial.warnings) == ("ran", ()), trial
    [seen] = trial.simulated
    assert (seen.gpu, seen.driver, seen.device_memory) == ("L4", "580.65", 20 << 30)
    assert (seen.reached, seen.downloads) == (("found the GPU", "launched kernels"), ("kernels.invalid",))


@pytest.mark.parametrize(
    ("text", "refusing", "sound", "said"),
    [
        (launch("sm_80", "sm_90a"), {"gpu": "B200"}, {"gpu": "A10"}, "sm_80 sm_90a, and none that runs on B200"),
        (launch("compute_80", isa="9.2"), {"driver": "580"}, {"driver": "595"}, "too new for driver 580"),
        ("number('cudaGetDeviceCount')", {"driver": "550"}, {"driver": "550", "env": {"MAJOR": "12"}}, "has CUDA 12.4"),
        ("allocate(30), allocate(30)", {"gpu": "A100-40GB"}, {"gpu": "A100"}, "more memory than one A100"),
        ("allocate(79.2)", {}, {"gpu": "H200"}, "more memory than one H100"),
        (launch("sm_80", shared=128, asked=128), {"gpu": "L4"}, {"gpu": "A100"}, "128 KiB of shared memory"),
        (launch("sm_90"), {"env": {"CUDA_FORCE_PTX_JIT": "1"}}, {}, "on H100 with CUDA_FORCE_PTX_JIT=1"),
        ("allocate(1)", *({"env": {"CUDA_VISIBLE_DEVICES": each}} for each in ("all", "0,1")), "hides every GPU"),
        ("allocate(1)", *({"env": {"CUDA_VISIBLE_DEVICES": each}} for each in ("0,1,0", "0,1,2")), "hides every GPU"),
    ],
    ids=["code", "ptx", "driver", "memory", "context", "shared", "forced-ptx", "hidden", "twice"],
)
def test_it_refuses_what_the_hardware_would(runtimes, text, refusing, sound, said):
    trial = tried(runtimes, text, **refusing)
    assert (trial.outcome, "CUDA error" in trial.cause, said in trial.text) == ("failed", True, True), trial
    assert tried(runtimes, text, **sound).outcome == "ran"


@pytest.mark.parametrize(
    ("broken", "sound", "said"),
    [
        (launch("sm_90", threads=2048), launch("sm_90", threads=1024), "a block that is empty or too large"),
        (launch("sm_90", blocks=0), f"{launch('sm_90')}; read(allocate(1)); {launch('sm_90', blocks=0)}", "a grid"),
        (launch("sm_90", shared=64), launch("sm_90", shared=64, asked=64), "than it had asked for"),
        ("capture('cudaStreamSynchronize')", "capture('cudaStreamEndCapture')", "while it captured a graph"),
        ("number('cudaGetDeviceCount'); fork(); allocate(1)", "fork(); allocate(1)", "a process that it forked"),
    ],
    ids=["block", "grid", "shared", "capture", "fork"],
)
def test_what_every_gpu_refuses_fails_an_image_on_one_that_imgkit_chose(runtimes, broken, sound, said):
    trial = tried(runtimes, broken, gpu=None, driver="580")
    assert (trial.outcome, said in trial.text) == ("failed", True), trial
    assert tried(runtimes, sound).outcome == "ran"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("os.environ['CUDA_VISIBLE_DEVICES'] = '1'; allocate(1)", "needs another GPU"),
        ("call('cudaIpcGetMemHandle', None, None)", "no answer to cudaIpcGetMemHandle"),
        ("runtime.cudaIpcGetMemHandle(None, None); print('going on with the CPU')", "no answer to cudaIpcGetMemHandle"),
        (f"{launch('sm_90')}; assert read(allocate(1)) == 1", "computes none"),
        ("call('cudaSetDevice', 1)", "Only one GPU"),
    ],
    ids=["other", "unanswered", "gone-on", "results", "second"],
)
def test_what_it_cannot_answer_fails_no_image(runtimes, text, said):
    trial = tried(runtimes, text)
    assert (trial.outcome, trial.needs, said in trial.supply) == ("incomplete", "device", True), trial


def test_it_supplies_nothing_that_a_host_would_not(runtimes):
    link = "echo 'int cudaMalloc(); int f() { return cudaMalloc(); }' | gcc -shared -fPIC -x c - -o /tmp/a.so -lcuda"
    trial = tried(runtimes, f"runtime.cudaIpcGetMemHandle(); os.system({link!r}); ctypes.CDLL('/tmp/a.so')")
    assert (trial.outcome, "undefined symbol: cudaMalloc" in trial.cause) == ("failed", True), trial
    assert trial.simulated[0].compiled == {"gcc": 1}


def test_a_stub_in_the_image_still_hides_the_driver(runtimes):
    stub = "echo 'int cuInit() { return 34; }' | gcc -shared -x c - -o /tmp/libcuda.so.1"
    args = ["sh", "-c", f'{stub}; exec "$@"', "sh", *calls("allocate(1)")]
    trial = api.try_image(runtimes, args, gpu="H100", mounts=MOUNTS, env={"LD_LIBRARY_PATH": "/tmp"})
    assert (trial.outcome, "/tmp/libcuda.so.1 is a stub" in trial.text) == ("failed", True), trial


def test_an_image_that_asks_for_a_gpu_gets_one_that_cannot_fail_it_for_its_size(runtimes):
    trial = tried(runtimes, "allocate(100)", gpu=None)
    assert (trial.outcome, trial.simulated[0].gpu, "--gpu" in trial.supply) == ("incomplete", "H100", True), trial


def test_it_needs_no_python_and_no_libc(tiny):
    assert (
        api.try_image(tiny, ["sh", "-c", "nvidia-smi -L | grep H200 && ls /dev/nvidia0"], gpu="H200").outcome == "ran"
    )


def test_its_own_folder_is_not_among_those_that_need_a_volume(tiny):
    trial = api.try_image(tiny, ["sh", "-c", "nvidia-smi -L && mkdir -p /var/cache/a"], gpu="H200", read_only=True)
    assert (trial.outcome, trial.writes) == ("failed", ("/var",))


def verified(project, image, **keys):
    shutil.copytree(PROGRAMS, project.folder / "programs")
    keys["trial"] = {"mounts": [{"from": "../../programs", "to": "/programs"}], **keys["trial"]}
    name = project.recipe(name=unique(), base=image, platform="cuda", **keys)
    return api.verify(api.load(project.folder / "recipes" / name), image)


def test_a_verification_tries_each_gpu_and_gives_one_to_the_checks_that_ask(runtimes, project):
    def check(name, text, device="simulated"):
        return {"command": {"argv": ["python3", "-c", NVML + text]}, "name": name, "device": device}

    checks = [
        check("sound", "assert n.nvmlDeviceGetCount() == 1"),
        check("wrong", "assert 'A100' in n.nvmlDeviceGetName(n.nvmlDeviceGetHandleByIndex(0))"),
        check("beyond", "n.nvmlDeviceGetSerial(n.nvmlDeviceGetHandleByIndex(0))"),
        check("without", "pass", device=False),
    ]
    runs_on = [{"gpu": "A100", "driver": "580"}, {"gpu": "B200"}]
    report = verified(project, runtimes, runs_on=runs_on, trial={"args": calls(launch("sm_80"))}, checks=checks)
    assert [(each.gpu, each.outcome) for each in report.trial.simulated] == [("A100", "ran"), ("B200", "failed")]
    statuses = {each.name: each.status for each in report.results}
    assert [statuses[each["name"]] for each in checks] == ["passed", "failed", "skipped", "failed"]
    assert (report.device, statuses["trial"]) == (False, "failed")


def test_a_service_on_the_simulated_gpu_is_the_trial(runtimes, project):
    serve = "allocate(1); import http.server as h; h.test(h.SimpleHTTPRequestHandler, port=8000, bind='0.0.0.0')"
    checks = [{"service": {"port": 8000, "ready": "/"}, "name": "serves", "device": "simulated"}]
    text = f"import signal; signal.signal(15, lambda *_: os._exit(0)); {serve}"
    report = verified(project, runtimes, runs_on=[{"gpu": "T4"}], trial={"args": calls(text)}, checks=checks)
    assert (report.passed, report.trial.outcome, len(report.trial.simulated)) == (True, "ran", 1), report.results
    assert not report.device


@pytest.mark.parametrize(
    ("check", "said"),
    [({"command": "true", "device": "simulate"}, "simulated"), ({"all_reduce": {}, "device": "simulated"}, "nothing")],
)
def test_a_wrong_device_is_refused(project, check, said):
    name = project.recipe(name="app", base="debian", platform="cuda", checks=[check])
    with pytest.raises(UsageError) as raised:
        api.load(project.folder / "recipes" / name)
    assert said in f"{raised.value} {raised.value.advice}"


def built_and_run(image, compile_, gpu, then="true"):
    return api.try_image(
        image, ["sh", "-c", f"{compile_} && {then} && exec /tmp/a"], gpu=gpu, mounts=MOUNTS, timeout=900
    )


@pytest.mark.slow
def test_a_program_of_nvcc_runs_with_its_static_runtime_unless_that_is_stripped(debian, workshop):
    image, nvcc = (
        cuda.make_cuda(workshop, debian),
        "nvcc -gencode arch=compute_90,code=sm_90 /programs/kernel.cu -o /tmp/a",
    )
    assert built_and_run(image, nvcc, "H100").outcome == "ran"
    trial = built_and_run(image, nvcc, "A100")
    assert (trial.outcome, "no kernel image" in trial.cause) == ("failed", True), trial
    assert built_and_run(image, f"{nvcc} -rdc=true", "A100").outcome == "failed"
    assert built_and_run(image, "nvcc -arch=sm_80 -rdc=true /programs/kernel.cu -o /tmp/a", "H100").outcome == "ran"
    trial = built_and_run(image, nvcc, "H100", then="strip /tmp/a")
    assert (trial.outcome, "cuGetExportTable" in trial.supply) == ("incomplete", True), trial


@pytest.fixture(scope="module")
def hip(debian, workshop):
    return make(workshop, base=debian, steps=[{"apt": ["hipcc", "libamdhip64-dev", "amd-smi", "libamd-smi-dev"]}])


@pytest.mark.large
def test_a_program_of_hipcc_runs_on_the_gpu_that_it_is_for(hip):
    hipcc = "hipcc --offload-arch=gfx90a /programs/kernel.cu -o /tmp/a"
    trial = built_and_run(hip, hipcc, "MI250X")
    assert (trial.outcome, trial.simulated[0].device_memory) == ("ran", 1 << 30), trial
    trial = built_and_run(hip, hipcc, "MI300X")
    assert (trial.outcome, "gfx90a, and none that runs on MI300X" in trial.text) == ("failed", True), trial


@pytest.mark.large
def test_amdsmi_finds_the_gpu_and_so_does_the_fallback_of_rocm_vllm(hip):
    text = """import amdsmi as a, rocm_fallback
assert rocm_fallback._hip_devices() == 1
a.amdsmi_init()
[gpu] = a.amdsmi_get_processor_handles()
assert a.amdsmi_get_gpu_asic_info(gpu)['market_name'] == 'AMD MI300X'
assert a.amdsmi_get_gpu_memory_total(gpu, a.AmdSmiMemoryType.VRAM) == 192 << 30"""
    env, shims = {"PYTHONPATH": "/usr/share/amd_smi:/shims"}, f"{BUILTIN_RECIPES}/rocm-vllm/shims:/shims"
    trial = api.try_image(hip, ["python3", "-c", text], gpu="MI300X", env=env, mounts=[shims])
    assert trial.outcome == "ran", trial
