import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from support.project import program, run

from imgkit.facts import collectives
from imgkit.facts.collectives import Copy
from imgkit.facts.stack import Stack
from imgkit.guest import versions
from imgkit.inspection import stack_diff
from imgkit.util.versions import cann_key, compare, satisfies, tag_key

CANN = """7.0.RC1 7.0.0 8.0.RC1 8.0.RC2 8.0.RC2.2 8.0.RC3.alpha003 8.0.RC3 8.0.0 8.1.RC1.alpha001 8.1.RC1 8.2.RC1
8.2.RC2 8.3.RC1 8.3.RC2 8.5.0.alpha001 8.5.0 8.5.1 9.0.0-beta.1
9.0.0-rc.1 9.0.0 9.1.0""".split()  # noqa: SIM905

_PUBLIC = st.from_regex(r"[01](\.[01]){1,2}((a|rc)[01])?(\.post[01])?(\.dev[01])?", fullmatch=True)
_ANY = st.builds(str.__add__, _PUBLIC, st.sampled_from(["", "+rocm722"]))


@given(_ANY, st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "~="]), _PUBLIC)
def test_ranges_agree_with_packaging(version, sign, bound):
    expected = SpecifierSet(sign + bound).contains(version, prereleases=True)
    assert versions.satisfies(version, sign + bound) == satisfies(version, sign + bound) == expected


@pytest.mark.parametrize(
    "specifier", ["2.1", "2.1.*", ">=2.1+cpu", " >= 2 , <3", "==2.1+rocm", "===2.1+ROCm", "~=2.0", "!=2.*"]
)
def test_the_host_reads_a_range_as_the_tools_in_the_image_do(specifier):
    for version in ("1.9", "2.1", "2.1+rocm", "2.1.3", "3.0rc1"):
        assert satisfies(version, specifier) == versions.satisfies(version, specifier), version


@pytest.mark.parametrize(
    ("version", "specifier"), [("one", ">1"), ("1", ">one"), ("1", "~=1"), ("1", "=>1"), ("1", "")]
)
def test_what_is_no_version_or_no_range_is_refused(version, specifier):
    with pytest.raises(ValueError):
        satisfies(version, specifier)


@given(_PUBLIC, _PUBLIC)
def test_order_and_normal_form_agree_with_packaging(one, other):
    assert (versions.parse(one).order() < versions.parse(other).order()) == (Version(one) < Version(other))
    assert str(versions.parse(one.upper())) == str(Version(one))


@pytest.mark.parametrize("key", [cann_key, tag_key])
def test_each_cann_version_sorts_into_its_place(key):
    assert sorted(random.Random(1).sample(CANN, len(CANN)), key=key) == CANN


def test_cann_ranges_follow_that_order():
    for position, bound in enumerate(CANN):
        assert [each for each in CANN if satisfies(each, f">={bound}", "cann")] == CANN[position:]
    assert satisfies("8.3.RC2", ">=8.3", "cann")
    assert not satisfies("8.3.RC2", ">=8.5.0", "cann")


@pytest.mark.parametrize(
    ("scheme", "ascending"),
    [
        ("debian", "1.9 1.10 2.0~rc1-1 2.0-1 2.0a-1 2.36-9~deb12 2.36-9 1:1.0-1"),
        ("pep440", "1.9 1.10 2.0.dev1 2.0a-1 2.0 2.0-1"),
        ("cann", "8.0.RC3 8.0.0 8.1.RC1"),
        ("tag", "1.2.3.dev1 1.2.3a1 1.2.3-beta.2 1.2.3-rc1-arm64 1.2.3rc10 1.2.3-arm64 1.2.3.post1 1.2.3-1 v1.10"),
        ("tag", "1.2 1.2-a100 1.2-build9 1.2-build10 2026-09-30 2026-10-01 r9 r10"),
    ],
)
def test_versions_sort_by_the_scheme_that_the_caller_names(scheme, ascending):
    listed = list(enumerate(ascending.split()))
    for (one, first), (other, second) in itertools.product(listed, listed):
        assert compare(first, second, scheme) == (one > other) - (one < other), (first, second)


@pytest.mark.parametrize("tag", ["1.2.0", "v1.2", "1.2.0-arm64", "1.2-amd64", "1.2.0-linux-x86_64"])
def test_an_architecture_makes_a_release_neither_newer_nor_older(tag):
    assert compare(tag, "1.2.0", "tag") == 0


@given(_PUBLIC, _PUBLIC)
def test_a_tag_that_is_a_pep_440_version_sorts_as_one(one, other):
    assert compare(one, other, "tag") == compare(one, other, "pep440")


_DEBIAN = st.from_regex(r"(1:)?[012][.+~a01]{0,3}(-[01][~+b1]{0,2})?", fullmatch=True)


@given(_DEBIAN, _DEBIAN)
def test_debians_order_agrees_with_dpkg(one, other):
    relation = ("eq", "gt", "lt")[compare(one, other, "debian")]
    assert run(program("dpkg"), "--compare-versions", one, relation, other, check=False).returncode == 0


@pytest.mark.parametrize(
    ("stack", "before", "after", "kind"),
    [
        (lambda version: Stack(system_packages={"tzdata": version}), "2.0-1", "2.0a-1", "upgraded"),
        (lambda version: Stack(packages={"six": version}), "2.0-1", "2.0a-1", "downgraded"),
        (lambda version: Stack(packages={"six": version}), "2.0", "2.0-odd", "changed"),
        (lambda version: Stack(toolkit={"CANN": version}), "8.0.RC3", "8.0.RC2.2", "downgraded"),
        (lambda version: Stack(toolkit={"Acme SDK": version}), "4.9", "4.10", "upgraded"),
        (lambda version: Stack(collectives=(Copy("hccl", "/a.so", version),)), "8.0.RC2", "8.0.RC2.2", "upgraded"),
        (lambda version: Stack(env={"THREADS": version}), "8", "4", "changed"),
    ],
)
def test_a_diff_orders_each_section_by_its_own_scheme(stack, before, after, kind):
    assert [each.kind for each in stack_diff.compare(stack(before), stack(after))] == [kind]


@pytest.mark.parametrize(("code", "text"), [(23007, "2.30.7"), (20900, "2.9.0"), (2804, "2.8.4")])
def test_nccls_number_reads_in_both_widths(code, text):
    assert collectives.from_code(code) == text
