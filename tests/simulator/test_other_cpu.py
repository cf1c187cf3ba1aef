"""The simulator's machine code for arm64, under qemu-user."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from support import downloads
from support.project import program

from imgkit import vendors
from imgkit.fit.host import find
from imgkit.verify.trial.gpus import simulated


@pytest.mark.slow
def test_calls_are_answered_or_recorded_on_arm64(tmp_path):
    with tarfile.open(downloads.extracted("arm64", "python3")) as tar:
        tar.extractall(root := tmp_path / "root", [each for each in tar if not each.isdev()], filter="fully_trusted")
    (root / "lib").symlink_to("usr/lib")
    known = vendors.builtin()
    for name, data in simulated(find("GH200", known), "580", known).files("arm64").items():
        (tmp_path / name).write_bytes(data)
    text = """import ctypes
driver, name = ctypes.CDLL('libcuda.so.1'), ctypes.create_string_buffer(64)
print(driver.cuDeviceGetName(name, 64, 0), name.value.decode(), driver.cuIpcGetMemHandle())"""
    python = next(Path(root, "usr/bin").glob("python3.*"))
    argv = [program("qemu-aarch64"), "-L", root, "-E", f"LD_LIBRARY_PATH={tmp_path}", python, "-S", "-c", text]
    assert subprocess.check_output(argv, text=True) == "0 NVIDIA GH200 801\n"
    assert "unanswered\tcuIpcGetMemHandle\n" in (tmp_path / "events").read_text()
