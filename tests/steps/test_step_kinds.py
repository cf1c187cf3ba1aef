import dataclasses
import hashlib
import json
import re
import sys
import tempfile
from pathlib import Path

import jsonschema
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.project import ROOT, run
from support.rendering import sh
from support.samples import FILES, RECIPES

from imgkit import api, steps
from imgkit.guest.support import HOME
from imgkit.guest.tools import start
from imgkit.steps import quoting, shell
from imgkit.steps.action import Packages

_TEXT = st.lists(
    st.sampled_from([*"'\"\\\n\r\t #!`中\u2028", "\r\n", "$x", "%s", "<<EOF", "--", "--a", "a"]), max_size=12
).map("".join)


def manifest(tmp_path):
    return json.loads((tmp_path / "home/manifest.json").read_bytes())["entries"]


@given(_TEXT.filter(lambda text: "\n" not in text))
def test_a_line_is_one_shell_word(text):
    assert run("sh", "-c", f"printf %s {quoting.line_word(text)} | od -An -v -tx1").split() == [
        f"{byte:02x}" for byte in text.encode()
    ]


@given(_TEXT, _TEXT)
@example("", "x" * 200_000)
@example("\n" * 3000, "--b")
def test_any_text_reaches_a_tool(one, other):
    with tempfile.TemporaryDirectory() as folder:
        script = shell.call("printf '%s\\0'", {"a": one.split("\n"), "unset": None, "b": other, "flag": ()})
        done = sh(shell.instructions(script.replace(HOME, folder), ":"))
        assert start.parse(done.stdout.split("\0")[:-1]) == {"a": one, "b": other, "flag": ""}
        assert not list(Path(folder).iterdir())


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (
            {"pip": ["A_b[c]>=1", "/src", "git+https://example.com/d", "e @ https://example.com/e"]},
            ("a-b e", "", "any"),
        ),
        ({"pip": {"packages": ["a"], "options": ["--no-deps"]}}, ("a", "", "named")),
        ({"run": "pip install -r r.txt 'a<2' \\\n b && pip3 install --no-deps c"}, ("a b c", "", "any")),
        ({"run": "# pip install a\nmake"}, ("", "", "none")),
        ({"dist_info": {"name": "A.b", "version": "1", "path": "/a"}}, ("a-b", "", "none")),
        ({"patch": {"name": "p", "package": "a_b.c", "diff": "a.diff"}}, ("", "a-b", "none")),
        ({"patch": {"name": "p", "root": "/lib/site-packages/a", "diff": "a.diff"}}, ("", "a", "none")),
        ({"shim": {"module": "a.b", "from": "shim.py"}}, ("", "a", "none")),
    ],
)
def test_a_step_names_its_packages(project, step, named):
    installs, patches = (frozenset(names.split()) for names in named[:2])
    recipe = project.load(base="x", hold=["Held"], steps=[step], files=FILES)
    assert recipe.steps[0].action.named_packages == Packages(installs=installs, patches=patches, replaces=named[2])
    assert recipe.named_packages == installs | patches | {"held"}


def test_every_patch_can_be_read_in_a_short_dockerfile():
    text = (ROOT / "images/rocm-vllm/Dockerfile").read_text()
    assert text.count("\n") <= 450
    for patch in api.load("rocm-vllm").patches:
        own = text.partition(f"\n# patch {patch.name}\n")[2].partition("\n\n")[0]
        parts = [patch.find, patch.replace, patch.insert_before, patch.insert_after, patch.diff and patch.diff.text()]
        assert all(line in own.replace("'\\''", "'") for part in filter(None, parts) for line in part.splitlines())


def test_steps_do_what_they_say_and_leave_the_entries_that_they_assert(project, build_here, tmp_path):
    root = str(tmp_path / "a 'root'")
    edit = {"name": "edit", "root": root, "file": "b.py", "find": "A = '中'", "count": 2, "temporary": True}
    listed = [
        {"file": {"from": "src", "to": root}},
        {"patch": edit | {"insert_after": 'B = """$x\\n\n--it\'s"""\n'}},
        {"patch": {"name": "diff", "root": root, "diff": "a.diff", "strip": 1, "installed_as": {"a.txt": "/a"}}},
        {"patch": edit | {"name": "off", "replace": "", "switch": "OFF"}},
    ]
    files = {"src/a.txt": "one\n", "src/b.py": "A = '中'\nA = '中'\n", "a.diff": FILES["a.diff"]}
    recipe = project.load(base="x", python=sys.executable, steps=listed, files=files)
    done = build_here(recipe, {"OFF": "0", "LC_ALL": "C"})
    assert done.returncode == 0, done
    assert Path(root, "a.txt").read_text() == "two\n"
    assert Path(root, "b.py").read_text() == 'A = \'中\'\nB = """$x\\n\n--it\'s"""\n' * 2
    entries = manifest(tmp_path)
    assert [(each["kind"], each["name"], each["fingerprint"]) for each in entries] == [
        entry for step in recipe.steps for entry in step.action.asserts
    ]
    assert [each["outcome"] for each in entries] == ["written", "applied", "applied", "turned-off"]
    assert (entries[1]["files"][0]["temporary"], entries[2]["files"][0]["installed_as"]) == (True, "/a")


def test_an_entry_of_any_size_reaches_the_manifest(tmp_path):
    entry = {"name": "中" * 3000, "files": [{"path": f'/{number}/it\'s {{"path"'} for number in range(5000)]}
    sh(shell.instructions(shell.append(entry).replace(HOME, str(tmp_path)), ":"))
    assert [json.loads(line) for line in (tmp_path / "records.jsonl").read_text().splitlines()] == [entry]


def test_only_steps_asks_what_kind_a_step_is():
    kinds = "|".join(kind.__name__ for kind in steps.KINDS.own.values())
    asking = re.compile(rf"isinstance\([\w.]*action\b|action\.kind\s*(==|!=|in\b)|isinstance\(.*\b({kinds})\)")
    sources = [*(ROOT / "src/imgkit").rglob("*.py"), *(ROOT / "templates").rglob("*.j2")]
    assert {path.parent.name for path in sources if asking.search(path.read_text())} == {"steps"}


def test_a_step_of_another_package_loads_renders_and_records(project, plugin, tmp_path):
    motd = {"text": "It's $HOME\n", "to": str(tmp_path / "a 100% 'motd'")}
    keys = {"base": "x", "steps": [{"motd": motd, "why": "A reason."}]}
    name = project.recipe(**keys)
    assert "has no key 'motd'" in project.run("show", name, code=2).err
    text = project.run("render", name, "--stdout", env=plugin).out
    assert sh(text.replace(HOME, str(tmp_path / "home"))).returncode == 0
    [entry] = manifest(tmp_path)
    assert entry["files"] == [{"path": motd["to"], "sha256": hashlib.sha256(motd["text"].encode()).hexdigest()}]
    jsonschema.validate(keys, project.run("schema", env=plugin).json)
    project.recipe(base="x", steps=[{"motd": " "}])
    assert "recipe.yaml:3" in project.run("show", name, env=plugin, code=2).err


def test_a_kind_must_say_what_it_asserts():
    @dataclasses.dataclass(frozen=True)
    class Silent(steps.Action):
        kind = "silent"
        title = "silent"

        def render(self, out):
            out.run("true")

    with pytest.raises(TypeError, match="does not define asserts"):
        steps._accept("silent", Silent)
    with pytest.raises(TypeError, match="not a dataclass that extends"):
        steps._accept("silent", print)


def test_a_recipe_with_imgkits_own_steps_does_not_look_for_others(project, monkeypatch):
    monkeypatch.delitem(vars(steps.KINDS), "_added", raising=False)
    for name, keys in RECIPES.items():
        api.lint([recipe := project.load(name=name, files=FILES, **keys)])
        api.render(recipe)
    assert "_added" not in vars(steps.KINDS)
