"""Prints the table of docs/benchmarks.md. Arguments name the benchmarks to run; by default all."""

import compileall
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from support import images
from support.engines import configure_docker
from support.project import ROOT, Project

from benchmarks import corpus, growth, outside, patches, peers, sizes
from imgkit.engine.client import Engine

ALL = (peers.checks, peers.cold, peers.edit, peers.render, sizes.targets, sizes.log, sizes.plan, sizes.npu)
ALL += (growth.many_checks, growth.cells, growth.tags, patches.anchors, patches.hunks)
ALL += (outside.torch, outside.many_layers, corpus.corpus, peers.trial)


def main():
    by_name = {each.__name__: each for each in ALL}
    if set(sys.argv[1:]) - set(by_name):
        sys.exit(f"Choose from: {', '.join(by_name)}.")
    if not shutil.which("time"):
        sys.exit("The benchmarks need GNU time.")
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does for anyone who installs it
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        os.environ["XDG_STATE_HOME"] = str(top / "state")
        os.environ["IMGKIT_SITE"] = str(Project(top).write("site.yaml", f"network: {images.NETWORK}"))
        os.environ["DOCKER_CONFIG"] = str(configure_docker(top / "docker"))
        debian = os.environ["IMGKIT_BASE"]
        python = images.make_python(top, debian)
        made = SimpleNamespace(
            debian=debian,
            python=python,
            tiny=images.make_tiny(top, python),
            torch_npu=images.make_torch_npu(top, python),
        )
        print(f"Docker {Engine().version}, Python {sys.version.split()[0]}, {os.cpu_count()} cores\n")
        print("| Work | imgkit | Beside | Result |\n|---|---|---|---|")
        for chosen in sys.argv[1:] or by_name:
            (top / chosen).mkdir()
            os.chdir(top / chosen)
            for row in by_name[chosen](Project(top / chosen), made):
                print("|", " | ".join(row), "|", flush=True)


main()
