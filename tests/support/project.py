"""A user's working folder, and imgkit run in it as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from imgkit import api

ROOT = Path(__file__).parents[2]
IMGKIT = [sys.executable, "-m", "imgkit"]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def recipe(self, text=None, /, name="app", files=None, **keys):
        """Writes recipes/NAME, from text or from keys, and returns the name.

        Tests that run side by side share one engine. One that uses its image by the tag needs a name of its own.
        """
        dumped = yaml.safe_dump(keys, allow_unicode=True, sort_keys=False, width=10_000).encode()
        self.write(f"recipes/{name}/recipe.yaml", dumped if text is None else text)
        for file, content in (files or {}).items():
            self.write(f"recipes/{name}/{file}", content)
        return name

    def load(self, text=None, /, **keys):
        return api.load(self.recipe(text, **keys))

    def start(self, *arguments, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**os.environ, **(env or {})}
        argv = [*IMGKIT, *map(str, arguments)]
        return subprocess.Popen(argv, cwd=self.folder, env=environment, encoding="utf-8", errors="replace", **options)

    def run(self, *arguments, code=0, **options):
        return finish(self.start(*arguments, **options), code)


def finish(child, code):
    """Waits for imgkit. Whatever it did, it may not have shown a traceback."""
    try:
        out, err = child.communicate(timeout=1800)
    finally:
        child.kill()
    assert "imgkit/cli/__init__.py" not in err, err
    assert code in (None, child.returncode), f"exit code {child.returncode}\n{(out or '')[-4000:]}\n{err[-4000:]}"
    return Ran(child.returncode, out, err)


def run(*argv, check=True, **options):
    """Another program's output."""
    done = subprocess.run(list(map(str, argv)), capture_output=True, encoding="utf-8", errors="replace", **options)
    assert not (check and done.returncode), f"{argv} ended with {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout if check else done


def with_imgkit(env):
    """`env`, in which scripts find this Python and its imgkit."""
    return {**env, "PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}


def copy_checkout(folder):
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    # Compiled from the same sources when the tests were installed, which took a minute.
    for compiled in ROOT.glob("src/imgkit/*/bin"):
        shutil.copytree(compiled, folder / compiled.relative_to(ROOT))


def git(folder, *arguments):
    return run("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments).strip()


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")
    return git(folder, "rev-parse", "HEAD")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def snapshot(folder):
    """Every path under a folder, with its bytes or its link's target."""
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in Path(folder).rglob("*")
        if ".git" not in path.parts
    }
