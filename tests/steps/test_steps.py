import hashlib
import io
import json
import re
import tarfile

import pytest
from support.images import inside, make, observed, results, unique
from support.project import commit, git
from support.servers import Handler, serving

SIX = {"pip": ["six==1.16.0"]}
FIX = {"name": "fix-six", "package": "six", "file": "six.py", "find": "PY3 = sys.version_info[0] == 3"}
FIX |= {"insert_after": "FIXED = True"}


def build(project, code=0, *flags, **keys):
    return project.run("build", project.recipe(name=unique(), **keys), "--json", *flags, code=code).json[0]


def test_a_patch_is_applied_and_recorded(project, python, builder):
    steps = [SIX, {"patch": FIX}, {"patch": FIX | {"name": "newer", "when": "six >=2", "insert_after": "A = 1"}}]
    steps += [
        {"patch": FIX | {"name": "again"}},
        {"patch": FIX | {"name": "off", "switch": "OFF", "insert_after": "B"}},
    ]
    result = build(project, 0, "--build-arg", "OFF=0", base=python, steps=steps)
    assert inside(result["image"], "python3", "-c", "import six; print(six.FIXED)") == "True\n"
    manifest = json.loads(inside(result["image"], "cat", "/usr/share/imgkit/manifest.json"))
    assert manifest["format"] == 1
    assert [entry["outcome"] for entry in manifest["entries"]] == [
        "applied",
        "out-of-range",
        "already-applied",
        "turned-off",
    ]


def test_a_stale_anchor_exits_4_by_name_with_no_tag(project, engine, python, builder):
    result = build(project, 4, base=python, steps=[SIX, {"patch": FIX | {"find": "PY3 = sys.version_info[0] >= 3"}}])
    assert "step 'patch fix-six' failed" in result["error"]
    assert "| PY3 = sys.version_info[0] == 3" in result["error"]
    assert not engine.find(f"imgkit/{result['target']}")


def test_a_patch_that_a_later_step_overwrites_exits_1_by_name_with_no_tag(project, engine, python, builder):
    result = build(project, 1, base=python, steps=[SIX, {"patch": FIX}, {"pip": ["six>=1.17"]}])
    assert "failed: patch fix-six" in result["error"]
    assert observed(results(result["report"])["patch fix-six"]) == "overwritten by a later step"
    assert not engine.find(f"imgkit/{result['target']}")


def test_a_later_patch_does_not_hide_that_an_earlier_one_was_lost(project, python):
    later = FIX | {"name": "later", "insert_after": "LATER = True"}
    result = build(project, 1, base=python, steps=[SIX, {"patch": FIX}, {"pip": ["six>=1.17"]}, {"patch": later}])
    assert [each["status"] for each in result["report"]["results"]] == ["failed", *["passed"] * 4]


def test_a_patch_that_was_out_of_range_is_missed_once_a_later_step_brings_its_version(project, python):
    steps = [SIX, {"patch": FIX | {"when": "six >=1.17"}}, {"pip": ["six==1.17.0"]}]
    result = build(project, 1, base=python, steps=steps)
    assert observed(results(result["report"])["patch fix-six"]) == "1.17.0, installed after the patch's step"


def test_a_patch_whose_files_stay_in_their_stage_is_a_warning(project, python, tiny):
    stages = {"build": {"base": python, "steps": [SIX, {"patch": FIX}]}}
    steps = [{"copy": {"stage": "build", "from": "/etc/passwd", "to": "/other"}}]
    result = build(project, base=tiny, stages=stages, steps=steps)
    assert "left in their stage" in observed(results(result["report"])["patch fix-six"])


def test_a_patch_that_another_copy_hides_fails(project, python):
    hide = [
        {"pip": {"packages": ["six"], "options": ["--target", "/opt/first"]}},
        {"env": {"PYTHONPATH": "/opt/first"}},
    ]
    assert "patch fix-six" in build(project, 1, base=python, steps=[SIX, {"patch": FIX}, *hide])["error"]


def test_verify_notices_an_image_without_the_recipes_patch(project, python):
    unpatched, older = (make(project.folder, base=python, steps=steps) for steps in ([SIX], [SIX, {"patch": FIX}]))
    project.recipe(base=python, steps=[SIX, {"patch": FIX | {"insert_after": "FIXED = 2"}}])
    assert "not in the manifest" in project.run("verify", "app", "--image", unpatched, code=1).out
    assert "another version of it" in project.run("verify", "app", "--image", older, code=1).out
    project.recipe(base=python, steps=[SIX, {"patch": FIX | {"package": "seven"}}])
    assert "another version of it" in project.run("verify", "app", "--image", older, code=1).out


def test_patch_check_on_an_image_changes_nothing(project, python):
    unpatched, patched = (make(project.folder, base=python, steps=steps) for steps in ([SIX], [SIX, {"patch": FIX}]))
    project.recipe(base=python, steps=[{"patch": FIX}])
    for image, outcome, code in [(unpatched, "applied", 0)] * 2 + [
        (patched, "already-applied", 0),
        (python, "failed", 4),
    ]:
        assert project.run("patch", "check", "app", "--image", image, "--json", code=code).json[0]["outcome"] == outcome


@pytest.mark.parametrize(("afterwards", "code"), [("true", 0), ("echo other > /opt/app/a.txt", 1)])
def test_a_diff_in_a_builder_stage_is_followed_into_the_image(project, python, tiny, builder, afterwards, code):
    steps = [{"run": "mkdir /src; echo one > /src/a.txt"}, {"patch": {"name": "p", "root": "/src", "diff": "p.diff"}}]
    result = build(
        project,
        code,
        base=tiny,
        stages={"build": {"base": python, "steps": steps}},
        steps=[{"copy": {"stage": "build", "from": "/src", "to": "/opt/app"}}, {"run": afterwards}],
        files={"p.diff": "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n"},
    )
    assert result["report"]["patches"] == [{"name": "p", "outcome": "applied", "detail": ""}]
    assert results(result["report"])["patch p"]["comparisons"][1]["subject"] == "/opt/app/a.txt"


HELD = [{"pip": ["markupsafe==3.0.2"]}, {"run": "mkdir /opt/first; touch /opt/first/markupsafe.py"}]
REWRITE = "so=$(find /usr/local -name '_speedups*.so'); cp -p $so /tmp/old\n"
REWRITE += "{} | dd of=$so conv=notrunc; touch -r /tmp/old $so"


@pytest.mark.parametrize(("byte", "code"), [("printf X", 4), ("head -c1 /tmp/old", 0)])
def test_hold_sees_through_size_and_time_and_into_a_stage_above_the_install(project, python, builder, byte, code):
    stages = {"build": {"steps": [{"pip": ["jinja2==3.1.6"]}, {"run": REWRITE.format(byte)}]}}
    steps = [{"copy": {"stage": "build", "from": "/etc/passwd", "to": "/other"}}, HELD[0]]
    result = build(project, code, base=python, hold=["markupsafe"], stages=stages, steps=steps)
    assert bool(re.search(r"step 'run so=.* changed a held package: .* was replaced", result["error"])) == bool(code)


def test_a_step_of_another_package_is_verified(project, tiny, plugin):
    project.recipe(base=tiny, steps=[{"motd": "Hello"}])
    project.run("build", "app", "--tag", (tag := f"imgkit/{unique()}"), env=plugin)
    project.recipe(base=tiny, steps=[{"motd": "Goodbye"}])
    assert "another version of it" in project.run("verify", "app", "--image", tag, env=plugin, code=1).out
    project.recipe(base=tiny, steps=[{"motd": "Hello"}, {"run": "echo other > /etc/motd"}])
    assert "failed: motd /etc/motd" in project.run("build", "app", env=plugin, code=1).err


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"pip": ["markupsafe==3.0.3"]}, "(constraint) markupsafe==3.0.2"),
        ({"run": "PIP_CONSTRAINT= pip install --break-system-packages markupsafe==3.0.3"}, "went from 3.0.2 to 3.0.3"),
        ({"env": {"PYTHONPATH": "/opt/first"}}, "is hidden by a copy in /opt/first"),
    ],
)
def test_hold_stops_the_build_at_the_step_that_changes_a_package(project, python, step, said):
    steps = [*HELD, step | {"name": "culprit"}]
    error = build(project, 4, base=python, hold=["markupsafe"], steps=steps)["error"]
    assert "step 'culprit' failed" in error
    assert said in error


TREE = {
    "tree/pyproject.toml": """
        [project]
        name = "my-tool"
        dependencies = ["pip"]
        scripts = {my-tool = "my_tool:main", gone = "my_tool:absent"}
        entry-points.plugins = {own = "my_tool:main"}
    """,
    "tree/my_tool/__init__.py": "from ._version import __version__\ndef main(): print(__version__)\n",
}
INSTALL = {"name": "my-tool", "version": "1.2+Vendor", "path": "/opt/a tree", "version_file": "my_tool/_version.py"}
RECORD_IS_TRUE = """
import base64, hashlib, importlib.metadata as m
for file in m.files("my-tool"):
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest()).rstrip(b"=").decode()
    assert file.name == "RECORD" or (file.hash.value, file.size) == (digest, len(file.read_binary()))
print(sorted(each.name for each in m.distribution("my-tool").entry_points))
"""


def test_dist_info_is_what_pip_would_have_written(project, python):
    steps = [{"file": {"from": "tree", "to": "/opt/a tree"}}, {"dist_info": INSTALL}]
    image = build(project, base=python, steps=steps, files=TREE)["image"]
    assert inside(image, "my-tool") == "1.2+vendor\n"
    assert inside(image, "python3", "-c", RECORD_IS_TRUE) == "['my-tool', 'own']\n"
    script = "pip show my-tool; pip uninstall -qy --break-system-packages my-tool; find /usr/local -name '*my?tool*'"
    shown = inside(image, "sh", "-ec", script)
    assert "Requires: pip" in shown
    assert shown.splitlines()[-1].startswith("Required-by")


def test_dist_info_never_overwrites_or_contradicts_a_real_one(project, python):
    claim = {"name": "six", "path": "/opt"}
    result = build(project, base=python, steps=[SIX, {"dist_info": claim | {"version": "1.16.0"}}])
    assert "already-present" in result["report"]["results"][0]["comparisons"][0]["observed"]
    assert (
        "says 1.16.0" in build(project, 4, base=python, steps=[SIX, {"dist_info": claim | {"version": "9"}}])["error"]
    )


def test_a_shim_adds_only_what_is_absent_inside_the_real_package(project, python):
    steps = [{"shim": {"module": name, "from": "a.py"}} for name in ("json.contrib.layers", "json.decoder")]
    image = build(project, base=python, steps=steps, files={"a.py": "SHIM = True\n"})["image"]
    code = "import json, json.contrib.layers as a; print(a.SHIM, hasattr(json.decoder, 'SHIM'), json.loads('1'))"
    assert inside(image, "python3", "-c", code) == "True False 1\n"
    steps = [{"shim": {"module": "vendor.layers", "from": "a.py"}}]
    assert "would hide it" in build(project, 4, base=python, steps=steps, files={"a.py": ""})["error"]


@pytest.fixture
def served(tmp_path):
    """A folder, and the URL that builds on the host's network reach it by."""
    folder = tmp_path / "served"
    folder.mkdir()

    class Files(Handler):
        def do_GET(self):
            path = folder / self.path.partition("?")[0][1:]
            return self.reply(200, path.read_bytes()) if path.is_file() else self.reply(404)

    with serving(Files) as host:
        yield folder, f"http://{host}"


def test_a_download_is_unpacked_only_if_its_hash_is_right(project, python, served):
    folder, url = served
    with tarfile.open(folder / "a-1.tar.gz", "w:gz") as tar:
        tar.addfile(tarfile.TarInfo("a-1/inner/file"), io.BytesIO())
    right = hashlib.sha256((folder / "a-1.tar.gz").read_bytes()).hexdigest()
    source = {"url": f"{url}/a-1.tar.gz", "sha256": right, "into": "/opt/a b"}
    checks = [{"file": "/opt/a b/inner/file"}]
    build(project, 0, "--network", "host", base=python, steps=[{"source": source}], checks=checks)
    wrong = build(project, 4, "--network", "host", base=python, steps=[{"source": source | {"sha256": "0" * 64}}])
    assert f"has the sha256 {right}" in wrong["error"]


@pytest.mark.slow
def test_a_git_ref_is_followed_and_the_report_says_what_it_was(project, python, git_server):
    folder, url = git_server
    steps = [{"source": {"git": url, "ref": "main", "into": "/src"}}]
    for text in ("first", "second"):
        (folder / "a").write_text(text)
        head = commit(folder)
        result = build(project, 0, "--network", "host", base=python, steps=steps)
        assert inside(result["image"], "cat", "/src/a") == text
        assert result["report"]["resolved"][f"{url}#main"] == head
    pinned = [{"source": {"git": url, "commit": git(folder, "rev-parse", "HEAD~"), "into": "/src"}}]
    assert (
        inside(build(project, 0, "--network", "host", base=python, steps=pinned)["image"], "cat", "/src/a") == "first"
    )


def test_a_ref_that_only_the_build_can_reach_is_fetched_afresh(project, python, git_server, monkeypatch):
    folder, url = git_server
    project.recipe(base=python, steps=[{"source": {"git": url, "ref": "main", "into": "/src"}}])
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "none")
    for _ in range(2):
        head = commit(folder)
        [result] = project.run("build", "app", "--network", "host", "--json").json
        assert result["report"]["resolved"][f"{url}#main"] == head


@pytest.mark.parametrize(
    ("step", "advice"),
    [({"patch": FIX}, "needs the image's Python"), ({"file": {"from": "a", "to": "/etc"}}, "with /")],
)
def test_a_common_mistake_gets_advice(project, debian, step, advice):
    assert advice in build(project, 4, base=debian, steps=[step], files={"a": "text"})["error"]


def test_caches_stay_out_of_the_image(project, python, builder):
    image = make(project.folder, base=python, steps=[SIX, {"apt": ["hello"]}, {"run": "pip download -q -d /tmp/x six"}])
    found = inside(image, "sh", "-c", "find /root /var/cache /var/lib/apt -size +2k -type f ! -path '*/debconf/*'")
    assert set(found.split()) <= set(inside(python, "find", "/root", "/var/cache", "/var/lib/apt").split())
