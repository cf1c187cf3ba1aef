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
from imgkit.facts.stack import PackageRecord, Stack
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
        ("dpkg", "1.9 1.10 2.0~rc1-1 2.0-1 2.0a-1 2.36-9~deb12 2.36-9 1:1.0-1"),
        ("rpm", "1.9-1 1.10-1 2.0~rc1-1 2.0-1.el9 2.0-1.el9_4 2.0-10.el9 2.0^git1-1 2.0a-1 2.0.1-1 1:1.0-1"),
        ("apk", "1.02 1.1 1.2_alpha 1.2_rc2-r0 1.2_rc10 1.2 1.2-r0 1.2-r10 1.2_git1 1.2_p1 1.2a 1.2.0 1.10"),
        ("conda", "0.4 0.5a1 0.5C1 0.5 0.960923 1.1dev1 1.1_ 1.1a1 1.1.0dev1 1.1.a1 1.1.0rc1 1.1 1.1+1 1.1.post1"),
        ("conda", "1.1.0post1 1.1post1 9e 9f 1996.07.12 2024a 2024b 1!0.4.1"),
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


_DEBIAN = st.from_regex(r"([01]:)?[012][.+~aZ01]{0,3}(-[01a~][~+b1]{0,2}){0,2}", fullmatch=True)


@given(_DEBIAN, _DEBIAN)
def test_debians_order_agrees_with_dpkg(one, other):
    relation = ("eq", "gt", "lt")[compare(one, other, "dpkg")]
    assert run(program("dpkg"), "--compare-versions", one, relation, other, check=False).returncode == 0


def test_rpms_order_agrees_with_rpm():
    draw = random.Random(1)

    def part():
        return "".join(draw.choices(["0", "1", "01", "10", "a", "B", ".", "_", "+", "~", "^"], k=draw.randint(1, 3)))

    listed = [f"{draw.choice(['', '', '0:', '1:'])}1{part()}-{part()}" for _ in range(40)]
    pairs = list(itertools.combinations(listed, 2))
    script = "".join(f"print(rpm.vercmp('{one}', '{other}') .. ' ')" for one, other in pairs)
    said = run(program("rpm"), "--eval", f"%{{lua:{script}}}").split()
    assert [compare(*pair, "rpm") for pair in pairs] == list(map(int, said))


@pytest.mark.parametrize(("scheme", "text"), [("dpkg", ""), ("rpm", "1 2"), ("apk", "1.0_odd"), ("conda", "1*")])
def test_what_a_package_manager_would_refuse_has_no_order(scheme, text):
    with pytest.raises(ValueError):
        compare(text, "1", scheme)


def recorded(manager):
    def stack(version):
        listed = {} if manager == "conda" else {"a": version}
        return Stack(system_packages=listed, package_records=(PackageRecord("a", version, manager),))

    return stack


@pytest.mark.parametrize(
    ("stack", "before", "after", "kind"),
    [
        (lambda version: Stack(system_packages={"tzdata": version}), "2.0-1", "2.0a-1", "upgraded"),
        (recorded("rpm"), "2.0.1-1", "2.0.a-1", "downgraded"),
        (recorded("apk"), "2.0-r0", "2.0_rc1-r0", "downgraded"),
        (recorded("conda"), "2.0", "2.0a1", "downgraded"),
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
