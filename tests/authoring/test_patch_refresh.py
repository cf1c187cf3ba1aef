"""`patch refresh` on folders."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import downloads
from support.patching import patch
from support.project import snapshot

from imgkit import api
from imgkit.authoring import git, merge
from imgkit.guest.tools import diff
from imgkit.guest.tools.tree import Content
from imgkit.util.errors import BuildError, UsageError

DIFF = Path("recipes/app/patches/fix.diff")
TEXT = "".join(f"value_{number} = {number}\n" for number in range(40))


def changed(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


OURS = ("value_20 = 20\n", "value_20 = 'ours'\n")
NEAR = ("value_18 = 18\n", "value_18 = 'theirs'\nextra = 1\n")
SAME_LINE = ("value_20 = 20\n", "value_20 = 'theirs'\n")


def diff_of(before, after, strip=1):
    sides = ({name: Content(text.encode(), 0o644) for name, text in side.items()} for side in (before, after))
    return git.diff(*sides, 3, strip)


def recipe(project, data, *above, **keys):
    step = {
        "patch": {"name": "fix", "diff": "patches/fix.diff", **({"root": "/src"} if not keys.get("package") else {})}
    }
    step["patch"] |= keys
    project.recipe(base="x:1", steps=[*above, step], files={"patches/fix.diff": data})


def refresh(project, files, **options):
    for name, text in files.items():
        project.write(f"new/{name}", text.encode())
    return api.refresh_patch(api.load("app"), "fix", tree=Path("new"), **options)


def applied(name, **spec):
    assert patch(Path("new").resolve(), DIFF.read_bytes(), **spec)["outcome"] == "applied"
    return Path("new", name).read_bytes().decode()


def test_a_diff_moves_from_one_real_vllm_to_a_later_one_and_its_conflict_is_resolved(project):
    name, added = "vllm/connections.py", ("logger = init_logger(__name__)\n", "logger = init_logger('fetch')\n")
    slower = ("_RETRY_BACKOFF_FACTOR = 4\n", "_RETRY_BACKOFF_FACTOR = 2\n")
    old, new = (downloads.vllm(version) for version in ("0.21.0", "0.32.0"))
    was, now = ((tree / name).read_text() for tree in (old, new))
    for side, text in (("before", was), ("edited", changed(was, added))):
        project.write(f"{side}/{name}", text.encode())
    project.recipe(base="x:1")
    project.run("patch", "new", "app", "fix", "--tree", "edited", "--original", "before", "--package", "vllm")
    stale = DIFF.read_bytes()
    assert "does not fit" in project.run("patch", "check", "app", "--tree", new, code=4).out

    done = project.run("patch", "refresh", "app", "fix", "--tree", new, "--json").json
    assert (done["outcome"], Path(done["before"]).read_bytes()) == ("refreshed", stale)
    project.write(f"new/{name}", now.encode())
    assert applied(name, package="vllm") == changed(now, added)

    # Upstream added a line right below this one, which git also takes for a conflict.
    DIFF.write_bytes(stale := diff_of({name: was}, {name: changed(was, added, slower)}))
    ran = project.run("patch", "refresh", "app", "fix", "--tree", new, code=4)
    assert all(f"| {line}" in ran.out for line in (*slower, "_RESPONSE_READ_CHUNK_SIZE", "<<<<<<< upstream"))
    assert DIFF.read_bytes() == stale
    Path(ran.out.partition(":\n")[0]).write_text(changed(now, added, slower))
    assert api.refresh_patch(api.load("app"), "fix", tree=new).outcome == "refreshed"
    project.write(f"new/{name}", now.encode())
    assert applied(name, package="vllm") == changed(now, added, slower)
    assert list(DIFF.parent.iterdir()) == [DIFF]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("strip", "keys"), [(1, {}), (0, {"strip": 0}), (2, {"strip": 2}), (1, {"file": "a.py"})])
def test_the_new_diff_keeps_its_message_and_fits_the_steps_keys(project, ending, strip, keys):
    message = b"Subject: Use our value\n\nSee the bug.\n---\n"
    recipe(project, message + diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}, strip), **keys)
    assert refresh(project, {"a.py": changed(TEXT, NEAR).replace("\n", ending)}).outcome == "refreshed"
    assert DIFF.read_bytes().startswith(message)
    assert applied("a.py", **keys) == changed(TEXT, NEAR, OURS).replace("\n", ending)


@pytest.mark.parametrize(
    ("edits", "outcome"), [((), "current"), ((OURS,), "already-applied"), ((OURS, NEAR), "already-applied")]
)
def test_a_diff_that_fits_or_is_upstream_stays_as_it_is(project, edits, outcome):
    recipe(project, diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}))
    before = snapshot("recipes")
    assert refresh(project, {"a.py": changed(TEXT, *edits)}).outcome == outcome
    assert snapshot("recipes") == before


def test_new_deleted_and_renamed_files_come_along_and_a_hunk_that_is_upstream_goes(project):
    early = ("value_2 = 2\n", "value_2 = None\n")
    before = {"a.py": TEXT, "gone": "gone\n", "old.txt": TEXT.upper()}
    recipe(project, diff_of(before, {"a.py": changed(TEXT, early, OURS), "added": "added\n", "new.txt": TEXT.upper()}))
    refresh(project, before | {"a.py": changed(TEXT, early, NEAR)})
    assert b"value_2 = " not in DIFF.read_bytes()
    assert b"rename to new.txt" in DIFF.read_bytes()
    assert applied("a.py") == changed(TEXT, early, NEAR, OURS)
    assert sorted(snapshot("new")) == ["a.py", "added", "new.txt"]


def test_the_patches_above_count_as_part_of_the_source(project):
    above = {"patch": {"name": "first", "root": "/src", "file": "a.py", "find": NEAR[0], "replace": NEAR[1]}}
    recipe(project, diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}), above)
    refresh(project, {"a.py": TEXT})
    assert [each.outcome for each in api.check_patches(api.load("app"), tree=Path("new"))] == ["applied"] * 2


@pytest.mark.parametrize(
    "upstream",
    [changed(TEXT, SAME_LINE), "nothing = 'alike'\n", changed(TEXT, NEAR) * 2, "if x:\n " + TEXT.replace("\n", "\n ")],
    ids=["the same line", "rewritten", "two places", "indented"],
)
def test_what_cannot_be_told_is_a_conflict_that_shows_the_patchs_text(project, upstream):
    recipe(project, stale := diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}))
    [conflict] = refresh(project, {"a.py": upstream}).conflicts
    assert OURS[1] in conflict.text
    assert DIFF.read_bytes() == stale


def test_a_resolution_is_never_overwritten_nor_used_for_other_source(project):
    recipe(project, diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}))
    [conflict] = refresh(project, {"a.py": changed(TEXT, SAME_LINE)}).conflicts
    conflict.path.write_text(half_done := conflict.path.read_text() + "# half done\n")
    assert refresh(project, {}).conflicts[0].path.read_text() == half_done
    conflict.path.write_text("value_20 = (\n")
    with pytest.raises(BuildError, match="would not compile"):
        refresh(project, {})
    [other] = refresh(project, {"a.py": changed(TEXT, SAME_LINE) + "later = 1\n"}).conflicts
    assert (other.path != conflict.path, conflict.path.read_text()) == (True, "value_20 = (\n")


def test_the_original_source_settles_what_a_hunk_alone_cannot(project):
    recipe(project, diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)}))
    upstream = changed(TEXT, *((f"value_{each} = {each}\n", f"other_{each} = 0\n") for each in (17, 18, 22, 23)))
    assert refresh(project, {"a.py": upstream}).conflicts
    with pytest.raises(UsageError, match="not made for --original"):
        refresh(project, {}, original=shutil.copytree("new", Path("wrong")))
    refresh(project, {}, original=project.write("old/a.py", TEXT).parent)
    assert applied("a.py") == changed(upstream, OURS)


def test_what_cannot_be_refreshed_says_why(project):
    data = diff_of({"a.py": TEXT}, {"a.py": changed(TEXT, OURS)})
    recipe(project, data)
    with pytest.raises(BuildError, match=r"a\.py is no longer in .*\nIf it moved to inner/a\.py"):
        refresh(project, {"inner/a.py": TEXT})
    assert "Did you mean 'fix'?" in project.run("patch", "refresh", "app", "fixx", code=2).err
    recipe(project, data, when="pkg <2")
    with pytest.raises(BuildError, match="Widen `when`"):
        refresh(project, {"PKG-INFO": "Name: pkg\nVersion: 2\n"})
    with pytest.raises(UsageError, match="anchored edit"):
        api.refresh_patch(api.load("rocm-vllm"), "hip-fallback", tree=Path("new"))


_EDITS = st.dictionaries(st.integers(0, 39), st.sampled_from(["", "new = {0}\n", "{1}more = {0}\n"]), max_size=4)


@settings(max_examples=60)
@given(_EDITS.filter(bool), _EDITS)
def test_a_merge_without_the_old_file_is_gits_with_it_or_a_conflict(ours, theirs):
    def edited(edits, side):
        lines = enumerate(TEXT.splitlines(keepends=True))
        return "".join(edits.get(at, line).format(f"'{side} {at}'", line) for at, line in lines)

    patched, upstream = edited(ours, "ours"), edited(theirs, "theirs")
    [change] = diff.parse(diff_of({"a": TEXT}, {"a": patched}))
    result, expected = merge.merged(change.hunks, upstream), git.merge(upstream, TEXT, patched)
    assert merge.CONFLICT.search(result) or result == expected
