"""Prints the table of docs/benchmarks.md. Arguments name the benchmarks to run; by default all."""

import compileall
import os
import shutil
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from support import images
from support.engines import configure_docker
from support.offline import CLOSED, through
from support.project import ROOT, Project

from benchmarks import corpus, growth, outside, patches, peers, pulls, sizes
from imgkit.engine.client import Engine

ALL = (peers.checks, peers.cold, peers.edit, peers.render, sizes.targets, sizes.log, sizes.plan, sizes.npu)
ALL += (growth.many_checks, growth.cells, growth.tags, patches.anchors, patches.hunks)
ALL += (outside.torch, outside.many_layers, corpus.corpus, peers.trial, pulls.pruned, pulls.pulls)


class Images:
    """Each is built when a benchmark first needs it."""

    def __init__(self, folder):
        self._folder, self.debian = folder, os.environ["IMGKIT_BASE"]

    @cached_property
    def python(self):
        return images.make_python(self._folder, self.debian)

    @cached_property
    def tiny(self):
        return images.make_tiny(self._folder, self.python)

    @cached_property
    def torch_npu(self):
        return images.make_torch_npu(self._folder, self.python)


def main():
    by_name = {each.__name__: each for each in ALL}
    if set(sys.argv[1:]) - set(by_name):
        sys.exit(f"Choose from: {', '.join(by_name)}.")
    if not shutil.which("time"):
        sys.exit("The benchmarks need GNU time.")
    compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does for anyone who installs it
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        os.environ.update(through(CLOSED))
        os.environ["XDG_STATE_HOME"] = str(top / "state")
        os.environ["IMGKIT_SITE"] = str(Project(top).write("site.yaml", f"network: {images.NETWORK}"))
        os.environ["DOCKER_CONFIG"] = str(configure_docker(top / "docker"))
        made = Images(top)
        print(f"Docker {Engine().version}, Python {sys.version.split()[0]}, {os.cpu_count()} cores\n")
        print("| Work | imgkit | Beside | Result |\n|---|---|---|---|")
        for chosen in sys.argv[1:] or by_name:
            (top / chosen).mkdir()
            os.chdir(top / chosen)
            for row in by_name[chosen](Project(top / chosen), made):
                print("|", " | ".join(row), "|", flush=True)


main()
