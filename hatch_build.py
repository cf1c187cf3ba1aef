"""Compiles the agent for each CPU that an image may have. Zig's C compiler comes from PyPI, so the host needs none."""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TARGETS = {"amd64": "x86_64-linux-musl", "arm64": "aarch64-linux-musl"}
FLAGS = ["-std=c11", "-Os", "-static", "-s", "-Wall", "-Wextra"]


def compile_agent(folder: Path, arch: str) -> None:
    """Zig first compiles the C library, which takes half a minute. So a program of the same sources is kept."""
    output, stamp = folder / "bin" / arch, folder / "bin" / f"{arch}.sources"
    sources = hashlib.sha256(b"".join(map(Path.read_bytes, [Path(__file__), *sorted(folder.glob("*.[ch]"))]))).digest()
    if output.exists() and stamp.exists() and stamp.read_bytes() == sources:
        return
    output.parent.mkdir(exist_ok=True)
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", TARGETS[arch]]
    subprocess.run([*compiler, *FLAGS, "-o", output, *sorted(folder.glob("*.c"))], check=True)
    stamp.write_bytes(sources)


class AgentHook(BuildHookInterface):
    def initialize(self, version, build_data):
        folder = Path(self.root, "src/imgkit/agent")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda arch: compile_agent(folder, arch), TARGETS))
        build_data["artifacts"] += [f"src/imgkit/agent/bin/{arch}" for arch in TARGETS]
