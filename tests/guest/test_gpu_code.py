import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.gpu_code import bundle, fatbin, packed, with_section
from support.roots import compiled

from imgkit.facts import architectures
from imgkit.guest.probe import gpu_code
from imgkit.guest.probe.gpu_code import Code, GpuCode, Group
from imgkit.guest.probe.gpu_vendors import amd, nvidia


def summary(reader, data):
    return gpu_code.summary(list(gpu_code.modules_in(reader.VENDOR, data, 0, len(data))))


def test_each_target_has_its_own_count_of_modules(root):
    data = fatbin("sm_80", "sm_90a", "compute_90") + bytes(24) + fatbin("sm_80", "sm_100f")
    found = gpu_code.read(root({"/a.so": compiled(with_section(".nv_fatbin", data))}).view, "/a.so")
    code = [("compute_90", "8.7", 1, 72), ("sm_100f", "", 1, 72), ("sm_80", "", 2, 144), ("sm_90a", "", 1, 72)]
    groups = (Group(("compute_90", "sm_80", "sm_90a"), "8.7", 1), Group(("sm_100f", "sm_80"), "", 1))
    assert found == GpuCode(2, tuple(Code(*each) for each in code), 0, groups)
    assert architectures.built_for(found) == ["sm_80"]


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_packed_bundle_reads_as_a_plain_one(version, method):
    plain = bundle("gfx90a:xnack-", "gfx942")

    def expected(size):
        code = (Code("gfx90a:xnack-", "", 2, 2 * size), Code("gfx942", "", 2, 2 * size))
        return GpuCode(2, code, 0, (Group(("gfx90a:xnack-", "gfx942"), "", 2),))

    assert summary(amd, plain * 2) == expected(8)
    data = packed(plain, version, method)
    stored = len(data) if version > 1 else 4096  # the first version does not give its length
    assert summary(amd, data.ljust(4096, b"\0") * 2) == expected(8 * stored // len(plain))


def test_what_cannot_be_read_is_counted_and_never_taken_for_no_code():
    assert summary(nvidia, fatbin("sm_80") + fatbin("sm_90")[:-1])[::2] == (1, 1)
    assert summary(amd, b"CCOB\x09\0\1\0" + bytes(99)) == GpuCode(0, (), 1)
    assert summary(amd, packed(bundle("gfx942"), 3, "zstd")[:32].ljust(999, b"x")) == GpuCode(0, (), 1)


SOUND = [
    fatbin("sm_80", "compute_90") * 2,
    bundle("gfx942") * 2,
    *(packed(bundle("gfx90a"), n, "zstd") for n in (1, 3)),
]
DAMAGE = st.lists(
    st.tuples(st.integers(0, 199), st.sampled_from([b"\0" * 8, b"\xff" * 8]) | st.binary(max_size=4)), max_size=4
)


def damaged(data, changes, start=0):
    for at, new in changes:
        data = data[: start + at] + new + data[start + at + len(new) :]
    return data


@given(st.sampled_from(SOUND), DAMAGE, st.integers(0, 1200))
def test_damaged_code_never_claims_more_than_its_bytes_could_hold(data, changes, length):
    data = damaged(data, changes)[:length]
    for reader in (nvidia, amd):
        found = summary(reader, data)
        assert found.modules + found.unread <= 2


@pytest.mark.parametrize("seed", range(3))
def test_any_bytes_among_sound_modules_give_counts_that_agree(seed):
    chance = random.Random(seed)
    parts = [*SOUND, *(packed(bundle("gfx90a", "amdgcnspirv"), version, "zlib") for version in (1, 2, 3))]
    unread = 0
    for _ in range(500):
        data = bytearray(b"".join(chance.choices(parts, k=3)))
        for _ in range(chance.randrange(1, 6)):
            at, width = chance.randrange(len(data)), chance.choice([1, 2, 4, 8])
            data[at : at + width] = chance.choice([chance.randbytes(width), b"\xff" * width, bytes(width), b""])
        for reader in (nvidia, amd):
            found = summary(reader, bytes(data))
            assert sum(each.modules for each in found.groups) == found.modules <= 6
            assert {name for each in found.groups for name in each.targets} == {each.target for each in found.code}
            unread += found.unread
    assert unread > 50


@pytest.mark.parametrize(
    "data",
    [
        lambda: fatbin() * 60_000,
        lambda: b"".join(fatbin(f"sm_{number}") for number in range(5000)),
        lambda: fatbin(*(f"sm_{number}" for number in range(5000))),
    ],
    ids=["modules", "targets", "targets in one module"],
)
def test_more_than_any_library_has_is_unread_and_gives_few_facts(data):
    found = summary(nvidia, data())
    assert found.unread
    assert max(len(found.code), len(found.groups)) <= 1024


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DAMAGE, st.sampled_from([0, -200, -400]))
def test_a_damaged_table_of_sections_gives_its_code_or_none(root, changes, start):
    library = compiled(with_section(".nv_fatbin", fatbin("sm_80")))
    found = gpu_code.read(root({"/a.so": damaged(library, changes, start % len(library))}).view, "/a.so")
    assert [each.target for each in found.code] in ([], ["sm_80"])


@pytest.mark.parametrize(
    ("target", "runs", "does_not"),
    [
        ("sm_80", "sm_80 sm_89", "sm_75 sm_90 gfx90a"),
        ("sm_86", "sm_89", "sm_80"),
        ("sm_100a", "sm_100", "sm_103"),
        ("sm_100f", "sm_100 sm_103", "sm_120"),
        ("compute_86", "sm_86 sm_120", "sm_80"),
        ("compute_90a", "sm_90", "sm_100"),
        ("gfx90a:xnack-", "gfx90a", "gfx942 sm_90"),
        ("amdgcnspirv", "gfx90a gfx1201", "sm_90"),
        ("gfx11-generic", "gfx1100 gfx1151", "gfx1030 gfx1200"),
    ],
)
def test_code_runs_on_just_the_gpus_that_its_vendor_says(target, runs, does_not):
    assert [gpu for gpu in f"{runs} {does_not}".split() if architectures.runs(target, gpu)] == runs.split()


def test_a_list_of_architectures_is_read_as_people_write_it():
    assert architectures.listed("'10.0a;Ampere 9.0+PTX,all'") == ["sm_80", "sm_90", "sm_100"]
    assert architectures.listed("gfx942:xnack-;gfx1100;native") == ["gfx942", "gfx1100"]
