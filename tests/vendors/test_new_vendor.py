"""The guide's vendor with a code format of its own takes one module and one table, and no other change."""

import re
import shutil
import struct

from support.gpu_code import with_section
from support.layers import Made
from support.project import ROOT
from support.roots import compiled

GUIDE = (ROOT / "docs/guides/new-vendor.md").read_text().partition("## A code format of its own")[2]
FILES = dict(re.findall(r"(?ms)`(\S+)`:\n\n```\w+\n(.*?)^```", GUIDE))


def test_fit_and_size_know_its_code(project, tmp_path):
    assert len(FILES) == 2
    shutil.copytree(ROOT / "src", project.folder / "src")
    for name in ("platforms", "templates"):
        shutil.copytree(ROOT / name, project.folder / name)
    for path, text in FILES.items():
        project.write(path, text)
    module = struct.pack("<4sII", b"NOVA", 20, 100) + bytes(100)
    image = Made({"/opt/app/libkernels.so": compiled(with_section(".nova_code", module * 3))}).write(tmp_path / "image")

    def ask(*arguments, code=0):
        return project.run(*arguments, "--json", env={"PYTHONPATH": str(project.folder / "src")}, code=code).json

    assert ask("fit", image)["needs"]["gpus"] == {"nova20": ["N200"], "nova30": ["N300"]}
    [reason] = ask("fit", image, "--gpu", "N100", code=1)["reasons"]
    assert (reason["kind"], reason["subject"]) == ("missing-architecture", "/opt/app/libkernels.so")
    assert [(each["target"], each["bytes"]) for each in ask("size", image)["gpu_code"]] == [("nova20", 300)]
