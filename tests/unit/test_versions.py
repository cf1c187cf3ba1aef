import functools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from imgkit.base import ordering
from imgkit.facts import collectives
from imgkit.guest import versions

CANN = """7.0.RC1 7.0.0 8.0.RC1 8.0.RC2 8.0.RC2.2 8.0.RC3.alpha003 8.0.RC3 8.0.0 8.1.RC1.alpha001 8.1.RC1 8.2.RC1
8.2.RC2 8.3.RC1 8.3.RC2 8.5.0.alpha001 8.5.0 8.5.1 9.0.0-beta.1
9.0.0-rc.1 9.0.0 9.1.0""".split()  # noqa: SIM905

_PUBLIC = st.from_regex(r"[01](\.[01]){1,2}((a|rc)[01])?(\.post[01])?(\.dev[01])?", fullmatch=True)
_ANY = st.builds(str.__add__, _PUBLIC, st.sampled_from(["", "+rocm722"]))


@given(_ANY, st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "~="]), _PUBLIC)
def test_ranges_agree_with_packaging(version, sign, bound):
    expected = SpecifierSet(sign + bound).contains(version, prereleases=True)
    assert versions.satisfies(version, sign + bound) == expected


@given(_PUBLIC, _PUBLIC)
def test_order_and_normal_form_agree_with_packaging(one, other):
    assert (versions.parse(one).order() < versions.parse(other).order()) == (Version(one) < Version(other))
    assert str(versions.parse(one.upper())) == str(Version(one))


@pytest.mark.parametrize("key", [ordering.cann_key, functools.cmp_to_key(ordering.compare)])
def test_each_cann_version_sorts_into_its_place(key):
    assert sorted(random.Random(1).sample(CANN, len(CANN)), key=key) == CANN


def test_cann_ranges_follow_that_order():
    for position, bound in enumerate(CANN):
        assert [each for each in CANN if ordering.satisfies(each, f">={bound}", "cann")] == CANN[position:]
    assert ordering.satisfies("8.3.RC2", ">=8.3", "cann")
    assert not ordering.satisfies("8.3.RC2", ">=8.5.0", "cann")


@pytest.mark.parametrize(("older", "newer"), [("1.9", "1.10"), ("2.36-9~deb12", "2.36-9"), ("9.0-1", "1:1.0-1")])
def test_debian_versions_compare(older, newer):
    assert (ordering.compare(older, newer), ordering.compare(newer, older)) == (-1, 1)


@pytest.mark.parametrize(("code", "text"), [(23007, "2.30.7"), (20900, "2.9.0"), (2804, "2.8.4")])
def test_nccls_number_reads_in_both_widths(code, text):
    assert collectives.from_code(code) == text
