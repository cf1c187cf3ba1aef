"""A file that is in place must also be the code that the image's command runs.

Each case really runs its command too, so that the verdict is held against what Python does.
"""

import json
import os
import venv
from dataclasses import replace
from pathlib import Path

import pytest
from support.project import run
from support.roots import misses, probe_here
from support.watching import watched

from imgkit.facts.error_causes import Setting
from imgkit.facts.request import Request
from imgkit.facts.trial import TrialRun
from imgkit.guest.support import digest
from imgkit.verify import loaded_code
from imgkit.verify.trial.diagnosis import diagnose
from imgkit.verify.trial.observed import Observed

OLD, NEW = "print('old')\n", "print('new')\n"
# `old FOLDER` makes an unpatched copy there, and `stale FLAGS...` compiles the old source in the patched one's place.
PRELUDE = f"""
old() {{ mkdir -p $1/pkg; touch $1/pkg/__init__.py; echo "{OLD.strip()}" > $1/pkg/m.py; }}
stale() {{ mv $M kept; echo "{OLD.strip()}" > $M; touch -r kept $M; python -m compileall -q "$@" $M; mv kept $M; }}
script() {{ name=$1; shift; printf '%s\\n' "$@" > $name; chmod +x $name; }}
"""
UNCHECKED = "stale --invalidation-mode unchecked-hash"
RUN = "python -m pkg.m"
EXTENSION = """cat > m.c <<'END'
#include <stdio.h>
#include <stdlib.h>
void *PyInit_m(void) { puts("old"); exit(0); }
END
gcc -shared -fPIC m.c -o $SITE/pkg/m.so"""
FINDER = """cat > $SITE/finder.py <<END
import importlib.machinery as m, sys
class F:
    def find_spec(name, *_): return m.PathFinder.find_spec(name, ['$PWD/tree']) if name == 'pkg' else None
sys.meta_path.{}F)
END
echo 'import finder' > $SITE/finder.pth"""

# What is done after the patch, the command, and what must be observed; nothing for a sound image.
CASES = {
    "plain": ("", RUN, ""),
    "unchecked": (UNCHECKED, RUN, "old bytecode"),
    "checked": ("stale --invalidation-mode checked-hash", RUN, ""),
    "same time and size": ("stale", RUN, "old bytecode"),
    "other time": ("stale; touch -d yesterday $M", RUN, ""),
    "fresh": ("python -m compileall -q -o 0 -o 1 -o 2 $M", RUN, ""),
    "fresh unchecked": ("python -m compileall -q --invalidation-mode unchecked-hash $M", RUN, ""),
    "optimised": (f"{UNCHECKED} -o 2", "python -OO -m pkg.m", "opt-2.pyc"),
    "optimised by env": (f"{UNCHECKED} -o 1", f"env PYTHONOPTIMIZE=1 {RUN}", "opt-1.pyc"),
    "prefix": (f"export PYTHONPYCACHEPREFIX=$PWD/c; {UNCHECKED}", f"env PYTHONPYCACHEPREFIX=$PWD/c {RUN}", "/c/"),
    "unused under a prefix": (UNCHECKED, "python -X pycache_prefix=c -m pkg.m", ""),
    "sourceless first": ("old .; python -m compileall -qb pkg; rm pkg/*.py", RUN, "pkg/m.pyc"),
    "sourceless beside": (f"{UNCHECKED} -b", RUN, ""),
    "package beside": (
        "old o; mkdir $SITE/pkg/m; cp o/pkg/m.py $SITE/pkg/m/__init__.py",
        "python -c 'import pkg.m'",
        "beside",
    ),
    "data folder beside": ("mkdir $SITE/pkg/m", RUN, ""),
    "extension beside": (EXTENSION, "python -c 'import pkg.m'", "the extension"),
    "working folder": ("old .", RUN, "work/pkg/m.py"),
    "working folder, isolated": ("old .", "python -I -m pkg.m", ""),
    "script folder": ("old app; echo 'import pkg.m' > app/main.py", "python app/main.py", "app/pkg/m.py"),
    "working folder of a script": ("old .; mkdir app; echo 'import pkg.m' > app/main.py", "python app/main.py", ""),
    "equal copy first": ("cp -r $SITE/pkg .", RUN, ""),
    "copy later": ("old late; echo $PWD/late > $SITE/late.pth", RUN, ""),
    "pth": ("old a; echo \"import sys; sys.path.insert(0, '$PWD/a')\" > $SITE/a.pth", RUN, "a/pkg/m.py"),
    "finder": ("old tree; " + FINDER.format("insert(0, "), RUN, "tree/pkg/m.py"),
    "zip": ("old a; (cd a; python -m zipfile -c ../a.zip pkg)", f"env PYTHONPATH=a.zip {RUN}", "a.zip/pkg/m.py"),
    "wrapper": (f"old a; script go '#!/bin/sh' 'export PYTHONPATH=a' 'exec {RUN}'", "./go ignored", "PYTHONPATH=a"),
    "sound wrapper": (f"old a; script go '#!/bin/sh' 'export PYTHONPATH=b' 'exec {RUN}'", "./go", ""),
    "wrapper with no exec": (f"old a; script go '#!/bin/sh' 'cd a' '{RUN}' 'exit 0'", "./go", "a/pkg/m.py"),
    "helper first": (f"old a; script go '#!/bin/sh' '(cd a; python -c pass)' 'exec {RUN}'", "./go", ""),
    "passes on": ("old a; script go '#!/bin/sh' 'cd a' 'exec \"$@\"'", f"./go {RUN}", "a/pkg/m.py"),
    "shell form": ("old a", f"sh -c 'cd a && {RUN}'", "a/pkg/m.py"),
    "init": ("old a", f"timeout 99 env PYTHONPATH=a {RUN}", "a/pkg/m.py"),
    "pipe": (f"old a; script go '#!/bin/sh' 'cd a' '{RUN} | cat'", "./go", "a/pkg/m.py"),
    "script's own path": (
        "old a; script go.py 'import sys' 'sys.path.insert(0, \"a\")' 'import pkg.m'",
        "python go.py",
        "a/pkg",
    ),
    "other interpreter": ("old $OTHER_SITE", "$OTHER -m pkg.m", "other/lib"),
    "console script": ('old $OTHER_SITE; script go "#!$OTHER" "import pkg.m"', "./go", "other/lib"),
    "python that execs": (
        "old a; script go '#!/usr/bin/env python' 'import os' 'os.chdir(\"a\")' "
        '\'os.execvp("python", ["python", "-m", "pkg.m"])\'',
        "./go",
        "a/pkg/m.py",
    ),
}


class Image:
    def __init__(self, folder):
        self.folder, self.work = folder, folder / "work"
        self.work.mkdir()
        for name in ("own", "other"):
            venv.create(folder / name, symlinks=True)
        self.site, other = (next(folder.glob(f"{name}/lib/*/site-packages")) for name in ("own", "other"))
        self.env = {"PATH": f"{folder}/own/bin:{os.defpath}", "OTHER": f"{folder}/other/bin/python"}
        self.env |= {"SITE": str(self.site), "OTHER_SITE": str(other), "M": f"{self.site}/pkg/m.py"}
        self.entries = []

    def shell(self, script):
        return run("sh", "-ec", PRELUDE + script, cwd=self.work, env=self.env)

    def patch(self, holder, kind="patch", **more):
        self.shell(f"old {holder}")
        path = Path(self.work, holder, "pkg/m.py")
        path.write_text(NEW)
        file = {"path": str(path), "before": digest(OLD.encode()), "sha256": digest(NEW.encode()), **more}
        self.entries.append({"kind": kind, "name": "p", "files": [file]})

    def loads(self, command, patience=60):
        argv = self.shell(f"printf '%s\\n' {command}").splitlines() if command else []
        (self.folder / "manifest.json").write_text(json.dumps({"entries": self.entries}))
        tried = TrialRun.of_bare(())
        if argv:
            activity, ended = watched(*argv, cwd=self.work, env=self.env, patience=patience)
            trial = diagnose(Observed(activity=activity, setting=Setting({}), exit=ended))
            tried = TrialRun(replace(trial, command=tuple(argv)), activity.application())
        question = loaded_code.request(tried, []).question
        question = replace(question, args=(*question.args, str(self.folder)))
        [answer] = probe_here(self.work, [Request(question, env=self.env)], self.folder / "own/bin/python")
        assert not answer.error, answer.stderr
        return answer

    def verdict(self, command, **keys):
        """The faults, and the warnings."""
        answer = self.loads(command, **keys)
        comparisons = [*loaded_code.compare(answer, 0), *filter(None, [loaded_code.doubt(answer, True)])]
        return misses(comparisons), misses(comparisons, advisory=True)


@pytest.fixture
def image(tmp_path):
    return Image(tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_a_patch_fails_exactly_where_python_runs_the_old_code(image, name):
    script, command, expected = CASES[name]
    image.patch(image.site)
    image.shell(script)
    fault, warning = image.verdict(command)
    assert image.shell(command) == ("old\n" if expected else "new\n")
    assert (expected in fault if expected else not fault, warning) == (True, ""), fault


@pytest.mark.parametrize("kind", ["patch", "shim", "file"])
def test_a_module_is_missed_where_another_copy_of_its_package_lacks_it(image, kind):
    image.patch(image.site, kind, imported_as="package:pkg/m.py")
    image.shell("old a; rm a/pkg/m.py")
    assert "a/pkg/__init__.py" in image.verdict(f"env PYTHONPATH=a {RUN}")[0]
    assert image.verdict(RUN) == ("", "")


def test_sources_that_are_never_imported_fail_nothing(image):
    image.patch("../sources")
    image.shell(f"M=../sources/pkg/m.py; {UNCHECKED}")
    assert image.verdict("python -c pass") == ("", "")
    assert image.verdict("env -C / python -c pass") == ("", "")
    image.shell("old $SITE")
    fault, warning = image.verdict(RUN)
    assert (fault, "the unpatched copy" in warning) == ("", True)


def test_a_tree_that_only_the_entrypoint_puts_first_is_sound(image):
    image.patch("tree")
    image.shell("old $SITE; echo $PWD/tree > $SITE/tree.pth")
    assert image.verdict(f"env PYTHONPATH=tree {RUN}") == ("", "")
    assert "site-packages/pkg/m.py" in image.verdict(RUN)[0]
    assert "site-packages/pkg/m.py" in image.verdict("")[0]


def test_an_editable_tree_is_hidden_by_an_installed_copy(image):
    image.patch("tree")
    image.shell(FINDER.format("append("))
    assert image.verdict(RUN) == ("", "")
    image.shell("old $SITE")
    assert "site-packages/pkg/m.py" in image.verdict(RUN)[0]


def test_a_dist_info_tree_must_be_the_copy_that_is_imported(image):
    image.shell("old tree; mkdir tree/tests $SITE/tests; touch tree/tests/__init__.py $SITE/tests/__init__.py")
    (image.site / "tree.pth").write_text(f"{image.work}/tree\n")
    image.entries = [{"kind": "dist_info", "name": "dist", "files": [{"path": f"{image.site}/tree.pth", "sha256": ""}]}]
    assert image.verdict(RUN) == ("", "")
    image.shell(f"rm -r tree/pkg/__pycache__; M=tree/pkg/m.py; {UNCHECKED}; echo >> $M; echo 'A = 1' >> $M")
    assert "old bytecode" in image.verdict(RUN)[0]
    image.shell("old $SITE")
    assert "site-packages/pkg/__init__.py" in image.verdict(RUN)[0]


def test_a_name_that_many_trees_have_is_no_copy_but_its_bytecode_counts(image):
    image.shell("mkdir tools; echo \"print('new')\" > tools/m.py; old a; mv a/pkg a/tools")
    file = {"path": f"{image.work}/tools/m.py", "sha256": digest(NEW.encode())}
    image.entries = [{"kind": "file", "name": "tools", "files": [file]}]
    assert image.verdict("env PYTHONPATH=a python -c pass") == ("", "")
    image.shell(f"M=tools/m.py; {UNCHECKED}")
    assert "old bytecode" in image.verdict("python -m tools.m")[0]


def test_old_bytecode_of_a_level_that_is_not_in_use_is_a_warning(image):
    image.patch(image.site)
    image.shell(f"{UNCHECKED} -o 2")
    fault, warning = image.verdict(RUN)
    assert (fault, "opt-2.pyc" in warning) == ("", True)


@pytest.mark.parametrize(
    ("lines", "fault", "warning"),
    [
        ("'exit 69'", "", "exited with code 69"),
        ("'cd a' 'exec python'", "a/pkg/m.py", ""),
        ("'sleep 999'", "", "settled"),
        ("'while :; do :; done'", "", "settled"),
        ("'cd a' 'exec sleep 999'", "a/pkg/m.py", ""),
        ("'cd a' 'exec sh'", "a/pkg/m.py", ""),
        ("'cd a' 'python -m timeit -n 99999999999 pass'", "a/pkg/m.py", ""),
        ("'exec python ../path.py'", "", "changes Python's path itself"),
    ],
)
def test_an_entrypoint_that_does_not_reach_its_program_leaves_a_doubt(image, lines, fault, warning):
    image.patch(image.site)
    image.shell(f"old a; script go '#!/bin/sh' {lines}; echo 'import sys; sys.path.insert(0, 1)' > ../path.py")
    for seen, expected in zip(image.verdict("./go", patience=2), (fault, warning), strict=True):
        assert expected in seen if expected else not seen
