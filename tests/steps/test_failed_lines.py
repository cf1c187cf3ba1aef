"""A `run` script as `imgkit build` renders it, under this host's shells."""

import shutil

import pytest
from support.rendering import sh

from imgkit import api
from imgkit.dockerfile.options import RenderOptions
from imgkit.dockerfile.renderer import render


@pytest.fixture
def traced(project, tmp_path):
    def run(script, env=None):
        text = render(project.load(base="x", steps=[{"run": script}]), flavour=RenderOptions(traces=True)).text
        return sh(text.partition("# The manifest")[0].replace("/tmp/imgkit-step", str(tmp_path / "step")), env)

    return run


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("false; echo\ntrue", 1, "line 1 of the script failed: false; echo"),
        ("#!/bin/bash\n\n# why\nfalse | cat\ntrue", 1, "line 4 of the script failed: false | cat"),
        ("true\ntest -d /none || exit 7\ntrue", 7, "line 2 of the script failed: test -d /none || exit 7"),
        ("f() {\n  echo\n  no-such-program\n}\nf", 127, "line 3 of the script failed: no-such-program"),
        ("echo false > lib\nset -ux\n. ./lib\ntrue", 1, "line 3 of the script failed: . ./lib"),
        ("cat <<E\na\nE\nx=$(false)\ntrue", 1, "line 4 of the script failed: x=$(false)"),
        ("set +e\nfalse\nset -e\ntrap 'echo bye' EXIT\nfalse %s", 1, "line 5 of the script failed: false %s"),
    ],
)
def test_the_line_that_failed_is_named_once(traced, script, code, said):
    done = traced(script)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "imgkit" in line]) == (
        code,
        [f"imgkit: {said}"],
    )


@pytest.mark.parametrize(
    "script",
    [
        "false || true\nif false; then :; fi\necho ok",
        "set +e\nfalse\necho ok\nexit 0\necho never",
        "(exit 3) || true\n(false) &\nwait\necho $(false; echo ok)",
        "true\necho ok; exit\nfalse",
        "#!/usr/bin/env python3\nprint('ok')",
    ],
)
def test_a_script_that_passes_is_undisturbed(traced, script):
    done = traced(script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", "")


def test_a_script_runs_where_there_is_only_dash(traced, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("sh", "sed", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    passed, failed = (traced(f"echo ok\nexit {code}", {"PATH": str(tmp_path / "bin")}) for code in (0, 3))
    assert (passed.returncode, passed.stderr, failed.returncode, failed.stdout) == (0, "", 3, "ok\n")


def test_the_committed_dockerfile_has_only_the_script(project):
    assert "trace" not in api.render(project.load(base="x", steps=[{"run": "a\nb"}]))
