"""Dockerfiles read, and run by this host's sh, with no engine."""

import os
import re
import shutil
import subprocess

import pytest

from imgkit import api
from imgkit.dockerfile import tools
from imgkit.guest.support import HOME
from imgkit.util.files import GUEST


def instructions(text):
    """As Docker reads them, which is what its cache goes by: with no comments, and with continued lines joined."""
    return [line for line in re.sub(r"(?m)^ *#.*\n", "", text).replace("\\\n", "").split("\n") if line]


def above(recipe, title):
    """The instructions above a step."""
    text, found, _ = api.render(recipe).partition(f"\n# {title}\n")
    assert found
    return instructions(text)


def sh(text, env=None):
    """Runs the RUN instructions, and returns the last one that ran."""
    env = {**os.environ, **(env or {})}
    for instruction in instructions(text):
        keyword, _, rest = instruction.partition(" ")
        if keyword == "RUN":
            done = subprocess.run(["sh", "-c", rest], env=env, capture_output=True, encoding="utf-8")
            if done.returncode:
                break
    return done


def _forget():
    for function in vars(tools).values():
        getattr(function, "cache_clear", lambda: None)()


@pytest.fixture
def edit_guest(tmp_path, monkeypatch):
    """Has Dockerfiles carry a copy of guest/, and edits the files in it that match a pattern."""
    copy = shutil.copytree(GUEST, tmp_path / "guest", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(tools, "GUEST", copy)

    def edit(pattern, change):
        for path in copy.glob(pattern):
            path.write_text(change(path.read_text()))
        _forget()

    yield edit
    _forget()


@pytest.fixture
def build_here(tmp_path, edit_guest):
    """Runs a recipe's Dockerfile on this host, with tmp_path/home for /usr/share/imgkit."""
    home = str(tmp_path / "home")
    edit_guest("support.py", lambda text: text.replace(HOME, home))

    def build(recipe, env=None):
        text = api.render(recipe).replace(HOME, home).replace("/tmp/imgkit-step", str(tmp_path / "step"))
        return sh(text, env)

    return build
