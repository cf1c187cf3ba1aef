"""A layer on its way in: how it is unpacked and checked, and what is kept of it."""

import bz2
import gzip
import hashlib
import lzma
import random
import tarfile
import time
from pathlib import Path

import pytest
import zstandard
from support.layers import SAMPLE, Made, opened, paths, tar
from support.roots import compiled

from imgkit.guest.probe import elf
from imgkit.guest.probe.files import search
from imgkit.image import cache, scan
from imgkit.image.resolve import open_image
from imgkit.registry.manifest import Manifest
from imgkit.util import limits
from imgkit.util.errors import UsageError
from imgkit.util.files import state_folder

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def passes(monkeypatch):
    """One item for each time that a layer streams past."""
    seen, real = [], scan.members
    monkeypatch.setattr(scan, "members", lambda blob: seen.append(blob) or real(blob))
    return seen


def in_parts(pack):
    return lambda data: pack(data[:700]) + pack(data[700:])


PACKINGS = {
    "plain, labelled gzip": bytes,
    "gzip of two members": in_parts(gzip.compress),
    "zstd of two frames": in_parts(zstandard.compress),
    "zstd after a frame to skip": lambda data: b"\x50\x2a\x4d\x18\1\0\0\0x" + zstandard.compress(data),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_layer_is_unpacked_by_its_first_bytes(packing):
    [entry] = opened({"/a": ("x" * 2000, 0o4750, 7)}, pack=PACKINGS[packing]).layers()[0].entries
    assert entry[:6] == ("/a", "file", 0o4750, 7, 7, 2000)
    assert entry.sha256 == hashlib.sha256(b"x" * 2000).hexdigest()


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_layer_with_any_byte_changed_is_refused_and_not_remembered(packing):
    made, chance = Made(SAMPLE, pack=PACKINGS[packing]), random.Random(2)
    folder, [whole] = made.write(Path("image")), made.packed
    blob = Path(folder, "blobs/sha256", hashlib.sha256(whole).hexdigest())
    for at in [0, len(whole) - 1, *(chance.randrange(len(whole)) for _ in range(12))]:
        for changed in (whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :], whole[:at], whole + b"more"):
            blob.write_bytes(changed)
            with pytest.raises(UsageError, match="cannot read the layer sha256:"):
                open_image(folder).layers()
    assert not list(state_folder().glob("layers/*"))


def test_a_library_is_known_by_its_tables_with_no_second_pass(passes):
    library = compiled("int f;", "libnccl.so.2", ("libm.so.6",)) + bytes(5 << 20) + b"NCCL version 2.30.7\0"
    tree = opened({"/libnccl.so.2": library, "/small.so": compiled("int g;")}).tree()
    file = elf.Elf(tree, "/libnccl.so.2")
    assert (file.soname, file.needed, file.symbols.defined) == ("libnccl.so.2", ["libm.so.6"], {"f"})
    assert tree.scan("/libnccl.so.2", search, r"NCCL version (\d+\.\d+\.\d+)")[1] == "2.30.7"
    assert (elf.Elf(tree, "/small.so").symbols.defined, len(passes)) == ({"g"}, 1)
    assert sum(each.stat().st_size for each in state_folder().glob("layers/*")) < 10_000
    assert (tree.scan("/libnccl.so.2", search, "NCCL (v)"), len(passes)) == (["NCCL v", "v"], 2)


def test_files_that_were_not_kept_are_fetched_in_one_pass_and_never_taken_for_empty(passes):
    layers = ({"/a": "/b", "/b": "found", "/c": "too"}, {"/other": ""})
    for expected in (4, 4):
        image = opened(*layers)
        tree = image.tree()
        assert image.settled(lambda tree=tree: (tree.text(tree.text("/a")), tree.read("/c"))) == ("found", b"too")
        assert len(passes) == expected, "two to scan, one for /a and /c, and one for what /a names"


def test_a_chain_of_files_longer_than_the_trials_is_followed_to_its_end():
    image = opened({f"/{number}": f"/{number + 1}" for number in range(8)} | {"/8": "end"})
    tree = image.tree()

    def follow(path="/0"):
        return follow(text) if (text := tree.text(path)).startswith("/") else text

    assert image.settled(follow) == "end"


def test_only_a_new_layer_is_read(passes):
    opened({"/a": ""}, {"/b": ""}).layers()
    assert (paths(opened({"/a": ""}, {"/c": ""}, {"/a": ""}).tree()), len(passes)) == (["/a", "/c"], 3)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-20], lambda data: data[:-30] + bytes(22) + data[-8:]]
)
def test_a_damaged_cache_file_is_read_again(damage):
    opened({"/a.py": "text"}).layers()
    [file] = state_folder().glob("layers/*")
    file.write_bytes(damage(file.read_bytes()))
    assert opened({"/a.py": "text"}).tree().text("/a.py") == "text"


def test_damage_that_shows_only_later_is_an_error_and_a_rerun_succeeds():
    opened({"/a.py": "text"}).layers()
    [file] = state_folder().glob("layers/*")
    file.write_bytes(file.read_bytes().replace(b"text", b"test"))
    with pytest.raises(UsageError, match="was damaged"):
        opened({"/a.py": "text"}).tree().text("/a.py")
    assert opened({"/a.py": "text"}).tree().text("/a.py") == "text"


def test_the_cache_forgets_what_was_used_longest_ago_and_an_open_layer_outlives_that(monkeypatch, passes):
    layers = [{"/a.py": random.Random(number).randbytes(20_000)} for number in range(4)]
    monkeypatch.setattr(cache._CACHE, "max_bytes", 50_000)
    trees = []
    for number in (0, 1, 0, 2, 0, 3, 0):
        trees.append(opened(layers[number]).tree())
        time.sleep(0.01)  # the clock of a file's time is coarse
    assert (len(passes), len(list(state_folder().glob("layers/*")))) == (4, 2)
    assert trees[1].read("/a.py") == layers[1]["/a.py"]


def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch, project):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.write("a-file", "")))
    assert opened({"/a": "not kept"}).tree().text("/a") == "not kept"


def declaring(size):
    info = tarfile.TarInfo("huge")
    info.size = size
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("layer", "limit", "cause"),
    [
        (declaring(1 << 40), {}, "unpack to more than 4.3 GB"),
        (bytes(9 << 20), {"LAYER_BYTES": 1 << 20}, "unpack to more than"),
        ({f"/{number}": "" for number in range(11)}, {"LAYER_ENTRIES": 10}, "more than 10 entries"),
        ({f"/{number}": "" for number in range(11)}, {"IMAGE_ENTRIES": 10}, "layers have more than 10 entries"),
        ({"/a" * 300: ""}, {}, "200 folders"),
        ({"/" + "a" * (2 << 20): ""}, {}, "extended header of more than 1 MiB"),
        (b"not a tar" * 100, {}, "not a tar archive"),
    ],
    ids=["declared", "zeros", "entries", "all entries", "depth", "header", "no tar"],
)
def test_a_layer_past_a_limit_is_refused(monkeypatch, layer, limit, cause):
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(UsageError, match=cause):
        opened(layer).layers()


TWO_FILES = tar({"/a": random.Random(3).randbytes(300_000), "/b": "last"})


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: b"",
        lambda data: gzip.compress(data[: 512 + 300_032]),
        lambda data: data[: 512 + 300_032],
        lambda data: zstandard.compress(tar({"/other": ""})),
    ],
    ids=["empty", "cut between files", "cut and not compressed", "another layer"],
)
def test_a_layer_that_is_not_the_one_in_the_config_is_refused_even_from_the_cache(pack):
    for _ in range(2):
        with pytest.raises(UsageError, match=r"it unpacks to sha256:\w+, and the image's config names sha256:"):
            opened(TWO_FILES, pack=pack).layers()
    assert paths(opened(TWO_FILES).tree()) == ["/a", "/b"]


@pytest.mark.parametrize("kept", [8, 100, 200_000, -25, -5, -4, -1])
def test_a_zstd_stream_is_refused_wherever_it_is_cut(kept):
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(TWO_FILES)
    with pytest.raises(UsageError, match=r"cannot be unpacked|cut short"):
        opened(TWO_FILES, pack=lambda _: packed[:kept]).layers()


def test_a_manifest_with_fewer_layers_than_its_config_is_refused():
    made = Made({"/a": ""}, {"/b": ""})
    fields = made.manifest.fields
    made.manifest = Manifest.of(made.manifest.media_type, config=fields["config"], layers=fields["layers"][:1])
    with pytest.raises(UsageError, match="its config names 2 layers, and its manifest 1"):
        open_image(made.write(Path("image")))
