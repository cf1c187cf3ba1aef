import runpy

import pytest
from support.project import ROOT

header_version = runpy.run_path(ROOT / "recipes/deepep-cuda/nccl_guard.py")["header_version"]


def test_a_missing_header_or_macro_fails_the_build_by_name(project):
    with pytest.raises(RuntimeError, match=r"Cannot read .*nccl\.h"):
        header_version(project.folder)
    project.write("include/nccl.h", "#define NCCL_MAJOR 2\n#define NCCL_MINOR 8\n")
    with pytest.raises(RuntimeError, match="does not define NCCL_PATCH"):
        header_version(project.folder)
    project.write("include/nccl.h", "#define NCCL_MAJOR 2\n#define NCCL_MINOR 8\n#define NCCL_PATCH 4\n")
    assert header_version(project.folder) == 2804
