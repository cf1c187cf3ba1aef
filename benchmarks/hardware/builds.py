"""Compiles one kernel in many ways, each into a folder that stands for an image."""

import shutil
from pathlib import Path

from support import downloads
from support.project import ROOT, run

KERNEL = ROOT / "tests/simulator/programs/kernel.cu"
_OF_ALL = ("sm_80", "sm_90", "sm_90a", "compute_80", "compute_90", "compute_90a", "sm_80 compute_80", "")
_NEWER = ("sm_100", "sm_100f", "compute_100", "sm_90 compute_120", "sm_89 sm_120")
_FORMS = {
    "shared": ["-cudart=shared", "-Xlinker=-rpath=$ORIGIN"],
    "relocatable": ["-rdc=true"],
    "zstd": ["--compress-mode=size", "-Xfatbin=-compress-all"],
    "stripped": ["-Xlinker=-s"],
}
# By release of CUDA: the targets, and one of the forms.
BUILDS = [(release, each, "") for release in ("12.1", "13.0", "13.2") for each in _OF_ALL]
BUILDS += [("13.0", each, "") for each in _NEWER]
BUILDS += [("13.0", each, form) for form in _FORMS for each in ("sm_80", "sm_90", "compute_80")]
BUILDS += [(each, "sm_80 compute_80", "relocatable") for each in ("12.1", "13.0", "13.2")]
BUILDS += [("13.0", each, "relocatable") for each in ("sm_90a", "sm_100 compute_100", "sm_80 sm_90 compute_120")]
BUILDS += [("13.2", "sm_90 compute_90", ""), ("13.2", "sm_80 compute_80", "zstd"), ("13.2", "sm_90", "shared")]


def name_of(release, targets, form=""):
    return "-".join(filter(None, (release, *(targets.split() or ["default"]), form)))


def _toolkit(release):
    return downloads.conda(f"nvcc-{release}", f"cuda-nvcc-impl={release}", f"cuda-driver-dev_linux-64={release}")


def _compile(folder, source, release, targets, form=""):
    toolkit = _toolkit(release)
    (app := folder / "app").mkdir(parents=True)
    libraries = toolkit / "targets/x86_64-linux/lib"
    codes = [f"-gencode=arch=compute_{each.partition('_')[2]},code={each}" for each in targets.split()]
    run(toolkit / "bin/nvcc", *codes, *_FORMS.get(form, ()), f"-L{libraries}", source, "-o", app / "run")
    if form == "shared":
        shutil.copy(libraries / f"libcudart.so.{release[:2]}", app)


def build(top):
    for each in BUILDS:
        if not (top / name_of(*each)).exists():
            _compile(top / name_of(*each), KERNEL, *each)
    shutil.rmtree(top / "calls", ignore_errors=True)
    _compile(top / "calls", Path(__file__).with_name("calls.cu"), "13.0", "sm_90 compute_80")
    shutil.copytree(top / "13.0-sm_90", top / "stub", dirs_exist_ok=True)
    shutil.copy(_toolkit("13.0") / "targets/x86_64-linux/lib/stubs/libcuda.so", top / "stub/app/libcuda.so.1")
