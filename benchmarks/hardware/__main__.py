"""Compares `fit` and the simulated GPU with launches on a real NVIDIA GPU. It needs no container engine.

    python -m benchmarks.hardware build FOLDER           on any machine, with conda-forge's compilers
    python -m benchmarks.hardware compare FOLDER [WORD]  on the GPU's host, for the cases with WORD in their names

The Python programs need the packages that they import. What each case printed goes to FOLDER/results.json.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from support.project import ROOT
from support.roots import Root

from benchmarks.hardware import builds, programs
from imgkit import simulator, vendors
from imgkit.facts import needs
from imgkit.facts.error_causes import Setting
from imgkit.facts.processes import Activity, Process
from imgkit.facts.service import Exit
from imgkit.facts.simulation import Events
from imgkit.fit import host
from imgkit.fit.reason import verdict_of
from imgkit.fit.verdict import judge
from imgkit.vendors import hardware
from imgkit.verify import fit_facts
from imgkit.verify.trial import diagnosis, gpus
from imgkit.verify.trial.observed import Observed

HERE, KNOWN = Path(__file__).parent, vendors.builtin()
WITH_TORCH = ROOT / "tests/simulator/programs/with_torch.py"
_OF_TORCH = ("add", "train", "attend", "with_triton", "with_nvrtc", "with_extension", "compare", "second_gpu")
_VISIBLE = ("0", "", "-1", "1", "all", "none", "0,1", "1,0", "0,0", " 0", '"0"', "0,x", "NoDevFiles", "GPU-0bad")
_VISIBLE += ("0 1", "0x", "0.0", "00", ",0", "[0]", "0,")
_VARIABLES = [("13.0-sm_90", "CUDA_VISIBLE_DEVICES", each) for each in _VISIBLE]
_VARIABLES += [
    (build, name, value)
    for build in ("13.0-sm_90", "13.0-compute_80", "13.2-sm_90-compute_90")
    for name, value in (("CUDA_FORCE_PTX_JIT", "1"), ("CUDA_DISABLE_PTX_JIT", "1"), ("CUDA_FORCE_PTX_JIT", "0"))
]
_VARIABLES += [("13.0-sm_80", "CUDA_MODULE_LOADING", "EAGER"), ("stub", "LD_LIBRARY_PATH", "/app")]
_TORCH_VARIABLES = [
    ("add", "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"),
    ("add", "PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"),
    ("add", "PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:true"),
    ("add", "PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb=128"),
    ("add", "CUDA_VISIBLE_DEVICES", "all"),
    ("add", "CUDA_FORCE_PTX_JIT", "1"),
    ("with_extension", "TORCH_CUDA_ARCH_LIST", "8.0"),
    ("with_extension", "TORCH_CUDA_ARCH_LIST", "8.0+PTX"),
    ("with_triton", "CC", "/absent/gcc"),
    ("with_triton", "TRITON_OVERRIDE_ARCH", "sm80"),
]
_SECONDS = 150


class Case(NamedTuple):
    """With a `root`, `fit` is asked too."""

    name: str
    argv: list
    env: dict = {}  # noqa: RUF012
    root: Path | None = None


def cases(top):
    for name in (builds.name_of(*each) for each in builds.BUILDS):
        yield Case(name, [top / name / "app/run"], {}, top / name)
    for name, key, value in _VARIABLES:
        yield Case(f"{name} {key}={value}", [top / name / "app/run"], {key: value}, top / name)
    for name in ("capture", *re.findall(r"(?m)^ +CASE\((\w+)\)", (HERE / "calls.cu").read_text())):
        yield Case(f"calls {name}", [top / "calls/app/run", name])
    yield from (Case(f"python {name}", [sys.executable, programs.__file__, name]) for name in programs.NAMES)
    yield from (Case(f"python {name}", [sys.executable, WITH_TORCH, name]) for name in _OF_TORCH)
    for name, key, value in _TORCH_VARIABLES:
        yield Case(f"python {name} {key}={value}", [sys.executable, WITH_TORCH, name], {key: value})


def launch(case, gpu=None):
    """Its exit code, its output and the simulator's events. With a `gpu`, that takes the place of the real one."""
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "HOME": home, "TMPDIR": home, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        if gpu:
            for name, data in gpu.files("amd64").items():
                Path(home, name).write_bytes(data)
                Path(home, name).chmod(0o755)
            for name, added in simulator.variables({"PATH": ""}).items():
                env[name] = ":".join(filter(None, (added.replace(simulator.FOLDER, home), env.get(name))))
        env |= case.env
        if "LD_LIBRARY_PATH" in case.env:
            env["LD_LIBRARY_PATH"] = f"{case.root}{case.env['LD_LIBRARY_PATH']}" + f":{home}" * bool(gpu)
        argv = ["timeout", "-sKILL", str(_SECONDS), *case.argv]
        done = subprocess.run(argv, env=env, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        code = done.returncode if done.returncode >= 0 else 128 - done.returncode
        return code, done.stdout, Path(home, "events").read_text() if gpu else ""


def trial(case, gpu):
    code, output, events = launch(case, gpu)
    activity = Activity({1: Process(1)})
    activity.feed(output + b"\n")
    seen = Observed(
        activity=activity, setting=Setting(KNOWN, case.env), exit=Exit(code), on_gpu=Events.parse(gpu, events)
    )
    return diagnosis.diagnose(seen)


def fit(case, here):
    root = Root(case.root, {f"${name}": value for name, value in case.env.items()})
    image = root.overview()
    needed = fit_facts.needs_of(image, "amd64", root.answer(needs.request(case.env, "", KNOWN)))
    return verdict_of(judge(image.stack, needed, here, KNOWN))


def compare(top, word=""):
    here = host.surveyed(host.Host(), hardware.driver_files_here(), KNOWN)
    asking = Case("properties", [sys.executable, HERE / "properties.py"])
    real = json.loads(launch(asking)[1])
    print(f"The host's files say: {here}. NVML says: {real['name']}, driver {real['driver']}\n")
    here = host.describe(KNOWN, real["name"], real["driver"], None, None)
    gpu = gpus.simulated(here.gpus[0], here.driver, KNOWN, real["name"])
    simulated = json.loads(launch(asking, gpu)[1])
    differing = {name: (real[name], simulated[name]) for name in real if real[name] != simulated[name]}

    chosen = [each for each in cases(top) if re.search(word, each.name)]
    # These need the GPU's memory to themselves.
    launched = {each.name: launch(each) for each in chosen if "memory" in each.name}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rest = [each for each in chosen if each.name not in launched]
        reals, trials = pool.map(launch, rest), pool.map(lambda each: trial(each, gpu), chosen)
        launched |= {each.name: done for each, done in zip(rest, reals, strict=True)}
    rows, counts = [], Counter()
    for case, tried in zip(chosen, trials, strict=True):
        code, output, _ = launched[case.name]
        truth, verdict = "fails" if code else "runs", fit(case, here) if case.root else ""
        counts.update([("simulated GPU", truth, tried.outcome)] + [("fit", truth, verdict)] * bool(verdict))
        rows.append({"case": case.name, "real": truth, "printed": output.decode(errors="replace")[-1500:]})
        rows[-1] |= {"fit": verdict, "simulated": tried.outcome, "trial": tried.text, "log": tried.log}
        if (tried.outcome, verdict) not in _RIGHT[truth]:
            print(f"{case.name}: {truth}; simulated, {tried.outcome}" + f"; fit says {verdict}" * bool(verdict))
    (top / "results.json").write_text(json.dumps({"properties": differing, "cases": rows}, indent=1))
    print(f"\n{len(differing)} of {len(real)} properties differ\n")
    print("| Asked | On the GPU it | Answer | Cases |\n|---|---|---|---|")
    for key, count in sorted(counts.items()):
        print("|", " | ".join(key), "|", count, "|")


_RIGHT = {"runs": [("ran", "fits"), ("ran", "")], "fails": [("failed", "will-not-run"), ("failed", "")]}

if sys.argv[1:2] not in (["build"], ["compare"]) or not sys.argv[2:]:
    sys.exit(__doc__)
(builds.build if sys.argv[1] == "build" else compare)(Path(sys.argv[2]).absolute(), *sys.argv[3:])
