"""Images with named steps, as OCI layouts."""

from pathlib import Path

import pytest

from support.layers import FOLDER, Made

_STEPS = ("one", "two", "three", "four", "five", "six")


def owned(content, uid=0, mode=0o644):
    """`content` is None for a folder."""
    return FOLDER if content is None else content, mode, uid


def deleted(*paths):
    return {f"{Path(path).parent}/.wh.{Path(path).name}": b"" for path in paths}


@pytest.fixture
def layout(tmp_path_factory):
    """Writes one with these layers, whose steps are `RUN one`, `RUN two` and so on, and returns its path."""

    def write(*layers, steps=_STEPS, **config):
        made = Made(*layers, pack=bytes, steps=[f"/bin/sh -c {step}" for step in steps], **config)
        return made.write(tmp_path_factory.mktemp("layout"))

    return write
