"""The package under tests/plugin, installed by pip."""

import os
import sys

import pytest

from support.offline import downloading
from support.project import ROOT, run


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """The environment in which imgkit finds it."""
    folder = tmp_path_factory.mktemp("plugin")
    with downloading():
        run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, ROOT / "tests/plugin")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
