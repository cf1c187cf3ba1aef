"""Compiles the agent and the simulated GPU for each CPU that an image may have.

Zig's C compiler comes from PyPI, so the host needs none.
"""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CPUS = {"amd64": "x86_64", "arm64": "aarch64"}
SIMULATOR = "libimgkit-gpu.so"


def cc(target: str, *arguments: str | Path) -> None:
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target]
    subprocess.run([*compiler, "-std=gnu11", "-Os", "-s", "-Wall", *arguments], check=True)


def compile_agent(folder: Path, cpu: str, output: Path) -> None:
    cc(f"{cpu}-linux-musl", "-Wextra", "-static", "-o", output, *sorted(folder.glob("*.c")))


def compile_simulator(folder: Path, cpu: str, output: Path) -> None:
    """For the oldest glibc that CUDA's libraries load on."""

    def library(name: str, *arguments: str | Path) -> None:
        flags = ["-shared", "-fPIC", "-fvisibility=hidden", f"-Wl,-soname,{name}", "-o", output / name]
        cc(f"{cpu}-linux-gnu.2.17", *flags, *arguments)

    output.mkdir(exist_ok=True)
    library(SIMULATOR, *sorted(folder.glob("*/*.c")))
    for listed in sorted(folder.glob("*/lib*.txt")):
        with tempfile.TemporaryDirectory() as temporary:
            names = listed.read_text().partition("\n")[2].split()
            (header := Path(temporary, "exports.h")).write_text("".join(f"FUNCTION({name})\n" for name in names))
            linked = [output / SIMULATOR, "-Wl,-rpath,$ORIGIN"]
            library(f"{listed.stem}.so.1", f'-DEXPORTS="{header}"', folder / "host_library.c", *linked)


def build(compile_one: Callable[[Path, str, Path], None], folder: Path, arch: str) -> None:
    """Zig first compiles the C library, which takes half a minute. So what was made of the same sources is kept."""
    output, stamp = folder / "bin" / arch, folder / "bin" / f"{arch}.sources"
    files = [Path(__file__), *sorted(each for each in folder.rglob("*") if each.suffix in (".c", ".h", ".txt"))]
    sources = hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()
    if output.exists() and stamp.exists() and stamp.read_bytes() == sources:
        return
    output.parent.mkdir(exist_ok=True)
    compile_one(folder, CPUS[arch], output)
    stamp.write_bytes(sources)


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        parts = {"src/imgkit/agent": compile_agent, "src/imgkit/simulator": compile_simulator}
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(build, how, Path(self.root, at), arch) for at, how in parts.items() for arch in CPUS]
        for job in jobs:
            job.result()
        build_data["artifacts"] += [f"{at}/bin/{arch}" for at in parts for arch in CPUS]
