import ast
import base64
import hashlib
import re

import pytest
from support.project import ROOT
from support.rendering import above
from support.samples import FILES, RECIPES

from imgkit import api
from imgkit.dockerfile import tools

EDIT = {"name": "fix", "root": "/src", "file": "a.c", "find": "one", "replace": "two"}
DOWNLOAD = {"url": "https://example.com/a", "sha256": "a" * 64, "into": "/a"}


def carried(text):
    """The files that a Dockerfile unpacks."""
    found = re.findall(r"&& unpack (\S+) (\w{64}) (\S+)", text)
    assert all(hashlib.sha256(base64.b64decode(data)).hexdigest() == digest for _, digest, data in found)
    return [path.rpartition("/")[2].removesuffix(".py") for path, _, _ in found]


@pytest.mark.parametrize(
    ("text", "stripped"),
    [
        ('"""Doc."""\n\n# A comment\na = 1  # another\n', "a = 1\n"),
        ('# First\n"""Doc."""\na = "# text" + \'#\'\n', "a = \"# text\" + '#'\n"),
        ('class A:\n    """Doc.\n\n    More."""\n\n\nb = 1\n', "class A:\n    pass\nb = 1\n"),
        ('def a():  # it\'s\n    """Doc."""  # "\n\n    return 1\n', "def a():\n    return 1\n"),
        ('a = """\n\n# kept  \n"""\n', 'a = """\n\n# kept  \n"""\n'),
        ('a = (  # )\n    """kept"""\n)\n', 'a = (\n    """kept"""\n)\n'),
        ('a = f"{b[\'#\']}\\"#"  # gone\n', 'a = f"{b[\'#\']}\\"#"\n'),
    ],
)
def test_only_comments_docstrings_and_blank_lines_are_stripped(text, stripped):
    assert tools.strip(text) == stripped


@pytest.mark.parametrize("module", tools.everything())
def test_a_packed_tool_is_the_same_program_as_its_source(module):
    written = ast.parse(tools.source(module))
    for node in ast.walk(written):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    assert ast.dump(ast.parse(tools.packed(module), feature_version=(3, 8))) == ast.dump(written)


def test_comments_and_docstrings_in_guest_change_no_dockerfile(project, edit_guest):
    recipes = [project.load(name=name, files=FILES, **keys) for name, keys in RECIPES.items()]
    before = list(map(api.render, recipes))
    edit_guest("**/*.py", lambda text: "# It's new.\n" + re.sub(r"(?m)^(class .*)", r'\1  # "why"\n', text))
    edit_guest("**/*.py", lambda text: re.sub(r'(?m)^( *""")(?=[A-Z])', r"\1Reworded.\n\n", text))
    edit_guest("**/*.py", lambda text: re.sub(r'(?m)^(def .*:\n)(?! *""")', r'\1    """New."""\n', text))
    assert "Reworded" in tools.source(tools.HOLD)
    assert list(map(api.render, recipes)) == before


@pytest.mark.parametrize("module", ["patch", "edit", "anchors", "text"])
def test_a_change_of_the_patcher_reruns_no_step_above_the_first_patch(project, edit_guest, module):
    steps = [{"source": DOWNLOAD}, {"shim": {"module": "a", "from": "shim.py"}}, {"run": "compile"}]
    recipe = project.load(base="x", hold=["torch"], steps=[*steps, {"patch": EDIT}], files=FILES)
    before = above(recipe, "patch fix")
    edit_guest(f"tools/{module}.py", lambda text: text + "NEW = 1\n")
    after = above(recipe, "patch fix")
    assert "'compile'" in before[-2]
    assert after[:-1] == before[:-1]
    assert after[-1] != before[-1]


def test_no_other_module_is_part_of_the_tool_for_hold(project, edit_guest):
    recipe = project.load(base="x", hold=["torch"], steps=[{"run": "compile"}])
    before = api.render(recipe)
    edit_guest("**/*.py", lambda text: text if "hold.py STEP" in text else "")
    assert api.render(recipe) == before
    assert carried(before) == ["hold"]


def test_the_tool_for_hold_is_the_one_that_users_have_in_their_caches():
    """A change to it costs each of them a whole build. Record a new hash only for a fault that is worth that."""
    assert (
        hashlib.sha256(tools.packed(tools.HOLD)).hexdigest()
        == "f5e08fa9771a7cd1cf228e7d5a97de32f6b720705bf85900ef73454707b1108a"
    )


def test_each_tool_is_carried_once_just_above_the_first_step_that_uses_it(project):
    steps = [{"run": "compile"}, {"source": DOWNLOAD}, {"patch": EDIT}, {"patch": EDIT | {"name": "more"}}]
    steps += [{"patch": {"name": "diff", "root": "/src", "diff": "a.diff"}}]
    text = api.render(project.load(base="x", steps=steps, files=FILES))
    assert [set(carried(part)) for part in re.split(r"\n# (?:run|source|patch) ", text)] == [
        set(),
        {"start", "support", "fetch", "archive"},
        {"patch", "edit", "anchors", "text", "tree", "distributions", "versions"},
        set(),
        {"diff", "hunks"},
        set(),
    ]
    assert len(carried(text)) == len(set(carried(text)))


def test_show_prints_the_source_of_what_a_dockerfile_carries(project):
    text = (ROOT / "images/rocm-vllm/Dockerfile").read_text()
    shown = project.run("show", "rocm-vllm", "--tools", "--json").json
    assert {tool["sha256"] for tool in shown} == set(re.findall(r"&& unpack \S+ (\w{64})", text))
    assert "tools/fetch.py" not in [tool["name"] for tool in shown]
    assert (ROOT / "src/imgkit/guest/tools/fetch.py").read_text() in project.run("show", "--tools").out
    assert "give a TARGET, or --tools" in project.run("show", code=2).err


def test_render_writes_each_tool_once_as_the_file_whose_hash_the_dockerfiles_check(project):
    project.recipe(name="one", base="x", hold=["torch"], steps=[{"pip": ["six"]}, {"patch": EDIT}])
    project.recipe(name="two", base="x", steps=[{"source": DOWNLOAD}, {"patch": EDIT}])
    api.write_dockerfiles(api.load_many())
    text = "".join(path.read_text() for path in project.folder.glob("images/*/Dockerfile"))
    checked = {path.rpartition("/")[2]: digest for path, digest in re.findall(r"&& unpack (\S+) (\w{64})", text)}
    plain = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in project.folder.glob("images/_tools/*")
    }
    assert plain == checked
    assert {"held.py", "hold.py", "fetch.py"} <= plain.keys()


def test_render_check_fails_on_a_tool_that_is_edited_missing_or_unused(project):
    project.recipe(base="x", steps=[{"patch": EDIT}])
    folder = project.folder / "images/_tools"

    def states(**options):
        found = api.write_dockerfiles(api.load_many(), prune=True, **options)
        return {each.path.name: each.state for each in found if each.state != "current"}

    states()
    (folder / "text.py").write_bytes((folder / "text.py").read_bytes().replace(b"\n", b"\r\n"))
    assert states(check=True) == {}
    (folder / "patch.py").write_text("harmless = True\n")
    (folder / "edit.py").rename(folder / "other.py")
    assert states(check=True) == {"patch.py": "stale", "edit.py": "missing", "other.py": "orphaned"}
    assert "_tools/patch.py" in project.run("render", "app", "--check", code=1).out
    assert states() == {"patch.py": "written", "edit.py": "written", "other.py": "removed"}
    assert states(check=True) == {}
