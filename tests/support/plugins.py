"""The package in tests/plugin, installed where only the tests that ask for it see it."""

import os
import sys

import pytest

from support.project import ROOT, run


def seeing(folder):
    """The variables with which Python finds the packages in `folder`."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


@pytest.fixture(scope="session")
def with_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, ROOT / "tests/plugin")
    return seeing(folder)
