"""A user's regular expression ends with the check's time, in any thread."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.roots import load_checks, misses, probe_here

from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import platform
from imgkit.util import patterns
from imgkit.vendors.platform import VersionSource

ENDLESS, TEXT = "^(a|aa)+$", "a" * 60 + "!"


def test_a_search_gives_what_re_gives_also_after_one_that_timed_out():
    with pytest.raises(patterns.SlowPatternError):
        patterns.search(ENDLESS, TEXT, 0.05)
    assert patterns.search(r"^b(\d)(x)?", "a\nb1", 60).groups() == ("1", None)


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize(
    "pattern",
    ["ok{e}", "ok{e<=1}", "o{2}k{,1}", "k{}", "o{,}k", r"\{e}", "[[:alpha:]]", "[:{]", r"\N{DIGIT ONE}", "(?:k)"],
)
def test_a_pattern_means_what_it_means_to_re(pattern):
    for text in ("no", "ook", "ok{e}", "ok{e<=1}", "k{}", "a]", ":", "1"):
        ours, theirs = patterns.search(pattern, text, 60), re.search(pattern, text)
        assert (ours and ours.span()) == (theirs and theirs.span()), text


@pytest.mark.parametrize(("pattern", "fails"), [(ENDLESS, True), ("^(a+)+!$", False)])
def test_no_pattern_outlasts_its_check_in_another_thread(tmp_path, pattern, fails):
    (tmp_path / "text").write_text(TEXT)
    kinds = [
        {"command": {"run": f"echo '{TEXT}'", "stdout": pattern}},
        {"file": {"path": str(tmp_path / "text"), "contains": pattern}},
        {"python": {"code": f"print('{TEXT}')", "stdout": pattern}},
    ]
    checks, scope = load_checks(tmp_path, [kind | {"timeout": 2} for kind in kinds])
    answers = probe_here(tmp_path, [check.request(scope) for check in checks])
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda check, answer: misses(check.judge(answer, scope)), checks, answers))
    assert all("timed out. Simplify it" in each if fails else not each for each in seen), seen


def test_a_pattern_of_a_platform_table_ends_with_its_request(tmp_path):
    for name, text in {"version": TEXT, "torch/__init__.py": "", "torch/version.py": ""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    source = VersionSource(file=str(tmp_path / "version"), pattern=ENDLESS)
    [answer] = probe_here(tmp_path, [Request(read(platform.gather, [source]), timeout=1)])
    assert answer.error == "timed out after 1 s"
