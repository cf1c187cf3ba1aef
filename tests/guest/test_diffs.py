import contextlib
import difflib
import random
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.patching import patch
from support.project import commit, git, run, snapshot

from imgkit.guest.support import StepError
from imgkit.guest.tools import diff
from imgkit.guest.tools.hunks import apply_hunks

OLD = "".join(f"line {number}\n" for number in range(20))
NEW = OLD.replace("line 10\n", "第十行\n")


@pytest.fixture
def change(tmp_path):
    """A repository whose last commit edits, adds, deletes and renames, and a copy of the tree before it."""
    repository = tmp_path / "new"
    (repository / "src").mkdir(parents=True)
    for name, text in {"src/a.txt": OLD, "gone": "gone\n", "old name": "kept\n" * 9, "tool": "#!/bin/sh\n"}.items():
        (repository / name).write_text(text)
    shutil.copytree(repository, tmp_path / "old")
    commit(repository)
    (repository / "src/a.txt").write_text(NEW)
    (repository / "src/新 file").write_text("no final newline")
    (repository / "gone").unlink()
    (repository / "old name").rename(repository / "new name")
    (repository / "tool").chmod(0o755)
    commit(repository)
    return tmp_path / "old", repository


@pytest.mark.parametrize("command", [("diff", "HEAD~"), ("format-patch", "-1", "--stdout"), ("show",)])
@pytest.mark.parametrize("saved", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_gits_diffs_apply_once(change, command, saved):
    old, new = change
    data = saved(run("git", "-C", new, *command).encode())
    for outcome in ("applied", "already-applied"):
        entry = patch(old, data)
        assert (entry["outcome"], snapshot(old)) == (outcome, snapshot(new)), entry
    assert (old / "tool").stat().st_mode & 0o111


def test_a_recursive_diff_u_applies(change):
    old, new = change
    data = run("diff", "-ruN", "-x", ".git", "old", "new", cwd=old.parent, check=False).stdout.encode()
    assert patch(old, data)["outcome"] == "applied"
    assert snapshot(old) == snapshot(new)


@pytest.fixture
def simple(tmp_path):
    (tmp_path / "a.orig").write_text(OLD)
    (tmp_path / "a").write_text(NEW)
    return run("diff", "-u", "a.orig", "a", cwd=tmp_path, check=False).stdout.encode()


@pytest.mark.parametrize(
    "shape", [lambda text: "moved\n" * 50 + text, lambda text: text.replace("\n", "\r\n")], ids=["moved", "CRLF"]
)
def test_a_hunk_may_move_and_line_endings_stay(tmp_path, simple, shape):
    (tmp_path / "a").write_bytes(shape(OLD).encode())
    assert patch(tmp_path, simple)["outcome"] == "applied"
    assert (tmp_path / "a").read_bytes() == shape(NEW).encode()


def test_a_hunk_never_applies_with_fuzz(tmp_path, simple):
    (tmp_path / "a").write_text(OLD.replace("line 7\n", "line seven\n"))
    entry = patch(tmp_path, simple)
    assert entry["outcome"] == "failed"
    assert "8 | line seven" in entry["detail"]


def _diff(name, old, new):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}")).encode()


def test_a_stale_diff_shows_every_failing_hunk_of_every_file(tmp_path):
    old = "".join(f"line {number}\n" for number in range(1, 100))
    new = re.sub(r"line ([2468]0)\n", r"new \1\n", old)
    drifted = old.replace("line 21\n", "  line 21\n").replace("line 60\n", "new 60\n").replace("line 80\n", "other\n")
    (tmp_path / "a").write_text("moved\n" * 100 + drifted)
    (tmp_path / "b").write_text(old)
    detail = patch(tmp_path, b"".join(_diff(name, old, new) for name in "abc"))["detail"]
    assert [line for line in detail.splitlines() if " | " not in line] == [
        "hunk 1 does not fit a near line 17. It expects 'line 21' at line 121. The closest text is:",
        "hunk 3 does not fit a near line 57. Its change is there already, at line 157.",
        "hunk 4 does not fit a near line 77. It expects 'line 80' at line 180. The closest text is:",
        f"{tmp_path}/c does not exist",
        "In all, the diff does not fit a (hunks 1, 3, 4), c.",
    ]
    assert "   180 | other" in detail
    assert (tmp_path / "b").read_text() == old


def test_of_two_places_that_fit_a_hunk_takes_the_nearer(tmp_path):
    block, gap = "a\nb\nc\nold\nd\ne\nf\n", "".join(f"gap {number}\n" for number in range(30))
    data = _diff("f", gap + block + gap, gap + block.replace("old", "new") + gap)
    [change] = diff.parse(data)
    for before, which in ((10, 0), (1, 1)):
        text = "x\n" * before + "x\n" * 5 + block + gap + block
        assert apply_hunks(change.hunks, text, "f")[0].split("c\n")[1 + which].startswith("new")


def test_it_applies_in_a_subfolder_of_a_repository_and_gives_the_hash(tmp_path, simple):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a").write_text(OLD)
    commit(tmp_path)
    [file] = patch(tmp_path / "sub", simple)["files"]
    assert file["sha256"] == run("sha256sum", tmp_path / "a")[:64] == run("sha256sum", tmp_path / "sub/a")[:64]


def test_a_diff_that_has_moved_and_fits_both_ways_is_refused(tmp_path, simple):
    (tmp_path / "a").write_text("moved\n" + NEW + OLD)
    assert "fits both" in patch(tmp_path, simple)["detail"]


def test_a_deletion_in_a_wrong_root_is_not_already_applied(tmp_path):
    data = b"--- a/src/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n"
    assert patch(tmp_path, data)["outcome"] == "failed"
    (tmp_path / "src").mkdir()
    assert patch(tmp_path, data)["outcome"] == "already-applied"


def test_python_that_compiled_must_still_compile(tmp_path):
    (tmp_path / "a.py").write_text("f()\n")
    assert "would not compile" in patch(tmp_path, b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-f()\n+f(\n")["detail"]


def test_one_bad_file_leaves_all_unchanged(change):
    old, new = change
    (old / "src/a.txt").write_text("rewritten upstream\n")
    before = snapshot(old)
    assert patch(old, run("git", "-C", new, "diff", "HEAD~").encode())["outcome"] == "failed"
    assert snapshot(old) == before


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"--- a/../x\n+++ b/../x\n@@ -1 +1 @@\n-a\n+b\n", "does not stay under"),
        (b"--- /etc/x\n+++ /etc/x\n@@ -1 +1 @@\n-a\n+b\n", "does not stay under"),
        (b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n+c\n", "more lines than its header"),
        (b"Binary files a/x and b/x differ\n", "binary"),
        ("--- a/x\n".encode("utf-16"), "UTF-16"),
        (b"1c1\n< a\n---\n> b\n", "not a unified diff"),
    ],
)
def test_a_diff_that_cannot_be_used_says_why(data, said):
    with pytest.raises(StepError, match=said):
        diff.parse(data)


def _mutated(lines, chance, edits):
    lines = list(lines)
    for _ in range(edits):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(3)] = [f"new {chance.random()}" for _ in range(chance.randrange(3))]
    return lines


def test_generated_diffs_give_what_git_apply_gives(tmp_path):
    chance, outcomes = random.Random(1), []
    git(tmp_path, "init", "-q")
    file = tmp_path / "f"
    for _ in range(200):
        lines = [
            chance.choice(["", "}", f"text {number}", f"text {number}"]) for number in range(chance.randint(5, 40))
        ]
        old, new, drifted = (
            "\n".join(each) + chance.choice(["\n"] * 7 + [""])
            for each in (lines, _mutated(lines, chance, 3), _mutated(lines, chance, chance.randrange(3)))
        )
        file.write_text(old)
        git(tmp_path, "add", "f")
        file.write_text(new)
        if not (text := run("git", "diff", cwd=tmp_path)):
            continue
        file.write_text(drifted)
        refused = run("git", "apply", cwd=tmp_path, input=text, check=False).returncode
        expected = file.read_text()
        file.write_text(drifted)
        entry = patch(tmp_path, text.encode())
        # git applies a diff twice if it can. Such a diff is refused here.
        if "more context" not in entry.get("detail", ""):
            assert (entry["outcome"] == "applied", file.read_text()) == (not refused, expected), text
            outcomes.append(entry["outcome"])
        if entry["outcome"] == "applied":
            assert (patch(tmp_path, text.encode())["outcome"], file.read_text()) == ("already-applied", expected)
    assert outcomes.count("applied") > 70
    assert outcomes.count("failed") > 30


_PARTS = [
    "diff --git a/x b/x",
    "--- a/x",
    "+++ b/x",
    "--- /dev/null",
    '+++ "b/\\303"',
    "@@ -1 +1 @@",
    "@@ -0,0 +1,2 @@",
]
_PARTS += ["-a", "+b", " c", "", "\\ No newline", "rename from y", "rename to ", "new mode 100755", "new file mode 1"]


@given(st.lists(st.sampled_from(_PARTS) | st.text(max_size=5), max_size=12))
def test_the_parser_gives_safe_paths_or_an_error(lines):
    with contextlib.suppress(StepError):
        for change in diff.parse("\n".join(lines).encode()):
            assert not any(name.startswith("/") or ".." in name.split("/") for name in change[:2] if name)
