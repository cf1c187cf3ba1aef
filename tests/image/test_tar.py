"""The tar reader, beside the standard library's."""

import contextlib
import io
import random
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.layers import FOLDER, SAMPLE, tar
from support.roots import link

from imgkit.image import tar as reader
from imgkit.image.entries import DamagedError, Entry
from imgkit.util import limits

NAMES = st.lists(st.text("ab é.", min_size=1, max_size=60).filter(lambda name: name.strip(".")), min_size=1, max_size=4)
CONTENTS = st.dictionaries(
    NAMES.map(lambda parts: "/" + "/".join(parts)),
    st.tuples(
        st.binary(max_size=1100) | st.just(FOLDER) | NAMES.map("/".join).map(link),
        st.integers(0, 0o7777),
        st.sampled_from([0, 1000, 1 << 31]),
    ),
    max_size=4,
)


def members(data, step=700):
    stream = reader.Stream(data[at : at + step] for at in range(0, len(data), step))
    return [(entry, stream.read(entry.size)) for entry in reader.members(stream)]


def header(name="a", kind=tarfile.REGTYPE, form=tarfile.USTAR_FORMAT, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for key, value in fields.items():
        setattr(info, key, value)
    return info.tobuf(form)


def extended(body, kind=tarfile.XHDTYPE):
    return header("x", kind, size=len(body)) + body + bytes(-len(body) % 512)


def entries(data):
    return [entry for entry, _ in members(data)]


def test_each_type_of_entry_has_its_kind_and_only_a_file_has_bytes():
    kinds = {
        b"0": "file",
        b"7": "file",
        b"1": "hardlink",
        b"2": "link",
        b"5": "folder",
        b"3": "special",
        b"6": "special",
    }
    links = {"hardlink": "/b", "link": "./b"}
    for flag, kind in kinds.items():
        size = 3 * (kind == "file")
        data = header(kind=flag, size=3, linkname="./b", mode=0o4751, uid=1, gid=2) + bytes(512 * bool(size))
        device = f"{flag.decode()} 0 0" * (kind == "special")
        assert entries(data + header("z")) == [
            Entry("/a", kind, 0o4751, 1, 2, size, links.get(kind, ""), offset=512, device=device),
            Entry("/z", "file", 0o644, offset=len(data) + 512),
        ]


def test_in_the_oldest_form_a_slash_makes_a_folder():
    data = header("a/", b"\0") + header("b", b"\0") + header("c/", b"0")
    assert [each.type for each in entries(data)] == ["folder", "file", "file"]


def test_an_extended_header_is_for_the_next_entry_alone_and_a_global_one_for_none():
    records = b"10 path=b\n9 size=2\n8 uid=7\n8 gid=8\n"
    data = extended(b"10 path=g\n", b"g") + header() + extended(records) + header() + b"hi".ljust(512) + header()
    assert [(each.path, each.uid, each.gid, body) for each, body in members(data)] == [
        ("/a", 0, 0, b""),
        ("/b", 7, 8, b"hi"),
        ("/a", 0, 0, b""),
    ]


def test_an_archive_may_end_after_a_whole_file_and_what_follows_its_end_is_not_read():
    assert members(header(size=2) + b"hi") == [(Entry("/a", "file", 0o644, size=2, offset=512), b"hi")]
    assert len(members(header() + bytes(512) + b"anything" * 64)) == 1
    assert members(b"") == []


def test_bytes_that_nobody_reads_are_skipped():
    data = header(size=600) + bytes(1024) + header("b", size=1) + b"!"
    assert [each.path for each in reader.members(reader.Stream([b"", data]))] == ["/a", "/b"]


def test_what_is_just_within_a_limit_is_read():
    deep, long = "a/" * limits.PATH_DEPTH + "a", "a" * limits.PATH_BYTES
    assert [each.path for each in entries(tar({deep: "", long: ""}))] == [f"/{deep}", f"/{long}"]
    assert len(entries((extended(b"") * 8 + header()) * 2)) == 2
    assert len(members(extended(bytes(limits.MIB), b"g") + header(), 1 << 20)) == 1
    assert entries(extended(b"28 uid=" + b"1" * 20 + b"\n") + header())[0].uid == int("1" * 20)


DAMAGED = {
    "not a tar archive": [b"x" * 512],
    "cut short": [header()[:-1], header(size=2) + b"h", header(size=2) + b"hi\0"],
    "more than 8 in a row": [
        extended(b"") * 9 + header(),
        header() + extended(b"") * 9,
        header(kind=b"x", size=1 << 21),
    ],
    "damaged extended header": [
        extended(body) + header()
        for body in (b"7 path\n", b"9 path=bc", b"x path=b\n", b"9 uid=-1\n", b"29 uid=" + b"1" * 21 + b"\n")
    ],
    "/b in tar's sparse form": [header("b", b"S"), extended(b"21 GNU.sparse.name=b\n") + header()],
    "unknown type": [header(kind=b"V")],
    "a path of more than": [tar({"a" * 4097: ""}), tar({"a/" * 201 + "a": ""})],
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_named(cause):
    for data in DAMAGED[cause]:
        with pytest.raises(DamagedError, match=cause):
            members(data)


@given(CONTENTS, st.sampled_from([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]), st.integers(1, 2000))
def test_the_tar_reader_reads_what_tarfile_reads(contents, form, step):
    data = tar(contents, form)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        theirs = [
            (
                "/" + each.name,
                each.mode,
                each.uid,
                each.linkname,
                archive.extractfile(each).read() if each.isfile() else b"",
            )
            for each in archive
        ]
    assert [(each.path, each.mode, each.uid, each.link, body) for each, body in members(data, step)] == theirs


def test_a_name_that_ustar_splits_is_whole_and_none_leaves_the_root():
    contents = {"/" + "a" * 90 + "/" + "b" * 90: "", "../../up": "", "./x//y/.": FOLDER}
    assert [each.path for each, _ in members(tar(contents, tarfile.USTAR_FORMAT))] == [
        *list(contents)[:1],
        "/up",
        "/x/y",
    ]


def test_a_damaged_header_is_not_taken_for_the_end():
    data = bytearray(tar({"/a": "", "/b": "", "/c": ""}))
    data[512] ^= 1
    with pytest.raises(DamagedError, match="damaged header"):
        members(bytes(data))


@pytest.mark.parametrize("form", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_any_bytes_in_a_tar_stream_are_read_or_refused(form):
    whole, chance, read = tar(SAMPLE, form).rstrip(b"\0") + bytes(1024), random.Random(1), 0
    for _ in range(1500):
        data = bytearray(whole[: chance.choice([len(whole)] * 9 + [chance.randrange(1, len(whole))])])
        for _ in range(3):
            at = chance.randrange(len(data)) // 512 * 512
            place = min(at + chance.choice([0, 1, 3, 100, 124, 134, 156, 157, 257, 345]), len(data) - 1)
            data[place] = chance.choice(b"\0\x80\xff079 -=\nxgLKS125/")
            if data[at + 257 : at + 262] == b"ustar":  # or hardly any would get past the checksum
                data[at + 148 : at + 156] = b"%06o\0 " % (
                    sum(data[at : at + 148]) + 256 + sum(data[at + 156 : at + 512])
                )
        with contextlib.suppress(DamagedError):
            read += all(each.path[0] == "/" and len(body) == each.size for each, body in members(bytes(data)))
    assert 100 < read < 1400
