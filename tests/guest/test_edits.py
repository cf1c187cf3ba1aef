import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.patching import patch

TWO_FUNCTIONS = "def a():\n    log(1)\n\n\nclass B:\n    def a(self):\n        log(1)\n"


@pytest.mark.parametrize(
    ("file", "before", "edit", "after"),
    [
        ("a.py", 'x = "one"\n', {"find": "x = 'one'", "replace": "x = 2"}, "x = 2\n"),
        ("a.py", "f(\n    1,  # one\n    2,\n)\n", {"find": "f(1,2)", "replace": "g()"}, "g()\n"),
        ("a.py", 'f("one "\n  "two")\n', {"find": "f('one two')", "replace": "g()"}, "g()\n"),
        ("a.py", "x = 100\n", {"find": "100", "replace": "1000"}, "x = 1000\n"),
        ("a.h", "#define T 100\n", {"find": "T 100", "replace": "T 1000"}, "#define T 1000\n"),
        ("a.h", "#define T 1000\n", {"find": "T 1000", "replace": "T 100"}, "#define T 100\n"),
        ("a.py", "x = f()\n", {"find": "f()", "replace": "f() or g()"}, "x = f() or g()\n"),
        ("a.txt", "one\n", {"find": "one", "replace": "one two"}, "one two\n"),
        ("a.py", "# f()\nf()\n", {"find": "f()", "replace": "g()"}, "# f()\ng()\n"),
        ("a.py", "f()\nf()\n", {"find": "f()", "replace": "g()", "count": 2}, "g()\ng()\n"),
        ("a.py", "u = 'http://a/b'\n", {"find": "a/b", "replace": "c/d"}, "u = 'http://c/d'\n"),
        (
            "a.py",
            "if a:\r\n    f()\r\n",
            {"find": "f()", "insert_after": "g()\nh()"},
            "if a:\r\n    f()\r\n    g()\r\n    h()\r\n",
        ),
        ("a.py", "if a:\n\tf()\n", {"find": "f()", "insert_before": "g()"}, "if a:\n\tg()\n\tf()\n"),
        ("a.py", "def a():\n    f()\n", {"find": "def a():", "insert_after": "g()"}, "def a():\n    g()\n    f()\n"),
        ("a.py", "\ufefff()", {"find": "f()", "insert_after": "# 注释"}, "\ufefff()\n# 注释"),
        ("a.py", "if a:\n    f()\n", {"find": "f()", "replace": "if b:\n    g()\n"}, "if a:\n    if b:\n        g()\n"),
        ("a.txt", "v 1.2.3\nv 1.2\n", {"find": "1.2", "replace": "9"}, "v 1.2.3\nv 9\n"),
        ("a.py", "if a:\n  f()\ng()\n", {"find": "f()", "insert_after": "g()"}, "if a:\n  f()\n  g()\ng()\n"),
        ("a.py", "if a:\n  f()\n", {"find": "f()", "replace": "g('''1\n2''')"}, "if a:\n  g('''1\n2''')\n"),
        ("a.py", TWO_FUNCTIONS, {"within": "B.a", "find": "1", "replace": "2"}, TWO_FUNCTIONS[:-3] + "2)\n"),
        ("a.py", TWO_FUNCTIONS, {"within": "a", "find": "1", "replace": "2"}, TWO_FUNCTIONS.replace("1", "2", 1)),
    ],
)
def test_an_edit_applies_once_and_keeps_the_mode(tmp_path, file, before, edit, after):
    path = tmp_path / file
    path.write_bytes(before.encode())
    path.chmod(0o750)
    for outcome in ("applied", "already-applied"):
        entry = patch(tmp_path, file=file, **edit)
        assert (entry["outcome"], path.read_bytes().decode()) == (outcome, after), entry
    assert path.stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    ("before", "edit", "said"),
    [
        ("a = 1\nlog.warn_once(x)\n", {"find": "log.warning_once(x)", "replace": "f()"}, "2 | log.warn_once(x)"),
        ("f()\nf()\n", {"find": "f()", "replace": "g()"}, "occurs 2 time(s)"),
        ("f()\n", {"find": "f()", "replace": "f(()"}, "would not compile"),
        ("f()\n", {"find": "f()", "replace": "return"}, "would not compile"),
        ('"""Calls f()."""\n', {"find": "f()", "replace": "g()"}, "the anchor is not in"),
        ("x = 1000\n", {"find": "100", "replace": "5"}, "the anchor is not in"),
        ("warn('use g() here')\n", {"find": "f()", "replace": "g()"}, "the anchor is not in"),
        ("x = True\nx = probe(b, 2)\n", {"find": "x = probe(b)", "replace": "x = True"}, "2 | x = probe(b, 2)"),
        ("g()\ng()\n", {"find": "f()", "replace": "g()"}, "proves nothing"),
        (
            "def rocm_plugin(): f()\n",
            {"within": "rocm_plug", "find": "f()", "replace": "g()"},
            "closest is rocm_plugin",
        ),
    ],
)
def test_a_miss_fails_with_its_cause_and_changes_nothing(tmp_path, before, edit, said):
    (tmp_path / "a.py").write_text(before)
    entry = patch(tmp_path, file="a.py", **edit)
    assert entry["outcome"] == "failed"
    assert said in entry["detail"]
    assert (tmp_path / "a.py").read_text() == before


@pytest.mark.parametrize("file", ["a.py", "a.txt"])
@pytest.mark.parametrize(
    ("edit", "after"),
    [
        ({"replace": "g(f())"}, "    g(f())\n"),
        ({"insert_before": "g()"}, "    g()\n    f()\n"),
        ({"insert_after": "g()"}, "    f()\n    g()\n"),
    ],
)
def test_an_edit_in_many_places_is_made_in_each(tmp_path, file, edit, after):
    (tmp_path / file).write_text("".join(f"if {number}:\n    f()\n" for number in range(300)))
    for outcome in ("applied", "already-applied"):
        assert patch(tmp_path, file=file, find="f()", count=300, **edit)["outcome"] == outcome
        assert (tmp_path / file).read_text() == "".join(f"if {number}:\n{after}" for number in range(300))


@pytest.mark.parametrize("comment", ["// T 1000", "x /* T 1000 */", "# or T 1000"])
def test_new_text_in_a_comment_is_not_the_edit(tmp_path, comment):
    (tmp_path / "a.h").write_text(f"{comment}\n#define WAIT 5\n")
    assert patch(tmp_path, file="a.h", find="T 100", replace="T 1000")["outcome"] == "failed"


@pytest.mark.parametrize(
    ("version", "extra", "outcome"),
    [
        ("0.21.0+rocm722", {"when": "pkg >=0.21,<0.22"}, "applied"),
        ("0.22.0", {"when": "pkg >=0.21,<0.22"}, "out-of-range"),
        ("dev", {"when": "pkg >=0.21"}, "failed"),
        (None, {"when": "pkg >=0.21"}, "failed"),
        (None, {"switch": "FIX", "switches": {"FIX": "0"}}, "turned-off"),
        (None, {"switch": "FIX", "switches": {"FIX": "maybe"}}, "failed"),
    ],
)
def test_conditions(tmp_path, version, extra, outcome):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/a.py").write_text("f()\n")
    if version:
        (tmp_path / "PKG-INFO").write_text(f"Name: pkg\nVersion: {version}\n")
    assert patch(tmp_path, package="pkg", file="a.py", find="f()", replace="g()", **extra)["outcome"] == outcome
    assert (tmp_path / "pkg/a.py").read_text() == ("g()\n" if outcome == "applied" else "f()\n")


def test_a_patch_cannot_leave_its_root_through_a_link(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "outside").write_text("one")
    (tmp_path / "root/link").symlink_to("../outside")
    assert "leads out of" in patch(tmp_path / "root", file="link", find="one", replace="two")["detail"]
    assert (tmp_path / "outside").read_text() == "one"


_LINES = st.lists(st.sampled_from(["a = 1", "a = 10", "f(a)", "f(a, 'b')", "# a", "b = f(a) + 1", ""]), max_size=6)
_PIECES = st.sampled_from(["a", "1", "10", "f(a)", "a = 1", "f(f(a))", "a = 1\nf(a)", "'b'", "f(", "# a", "a + 1"])


@settings(max_examples=600)
@given(_LINES, _PIECES, _PIECES, st.sampled_from(["replace", "insert_before", "insert_after"]), st.booleans())
def test_any_edit_is_idempotent_and_all_or_nothing(lines, find, new, mode, is_python):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.py" if is_python else "a.txt")
        path.write_text(before := "\n".join(lines))
        first = patch(folder, file=path.name, find=find, **{mode: new})["outcome"]
        after = path.read_text()
        second = patch(folder, file=path.name, find=find, **{mode: new})["outcome"]
        assert path.read_text() == after
        assert after == before or first == "applied"
        assert second != "applied"
