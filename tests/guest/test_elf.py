"""The guest's ELF reader and loader, beside pyelftools and the real loader."""

import contextlib
import os
import random
import re
import struct
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.layers import Made
from support.project import program, run
from support.roots import SITE, compiled

from imgkit import api
from imgkit.guest.probe import elf, loader
from imgkit.guest.probe.files import LiveRoot
from imgkit.guest.probe.live import Live

MODULES = sorted(Path(sysconfig.get_config_var("DESTSHARED")).glob("_[cs]*.so"))[:12]
SYSTEM = sorted(
    {each[0] for name, each in loader.cache(Live()).items() if re.match(r"lib(c|m|z|ssl|stdc\+\+)\.so", name)}
)


@pytest.mark.parametrize("path", [*MODULES, *SYSTEM], ids=os.path.basename)
def test_the_tables_are_those_that_pyelftools_reads(path):
    with open(path, "rb") as file:
        theirs = ELFFile(file)
        needed = [tag.needed for tag in theirs.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        symbols = [
            (each.name, each["st_info"]["bind"], each["st_shndx"] != "SHN_UNDEF")
            for each in theirs.get_section_by_name(".dynsym").iter_symbols()
        ]
    ours = elf.Elf(LiveRoot(), str(path))
    assert ours.needed == needed
    assert ours.symbols.defined == {name for name, bind, defined in symbols if defined and bind != "STB_LOCAL"}
    assert ours.symbols.required == {name for name, bind, defined in symbols if not defined and bind == "STB_GLOBAL"}


def compile_to(path, *flags):
    path.parent.mkdir(exist_ok=True)
    source = 'int puts(const char *); int a(void) { return puts(""); } int b;'
    run(
        program("gcc"),
        "-x",
        "c",
        "-",
        "-x",
        "none",
        "-shared",
        "-fPIC",
        "-Wl,--no-as-needed",
        *flags,
        "-o",
        path,
        input=source,
    )
    return path


@pytest.mark.parametrize("tags", ["enable", "disable"])
@pytest.mark.parametrize("has_path", [True, False])
def test_the_copy_that_would_load_is_the_one_that_the_real_loader_takes(tmp_path, monkeypatch, tags, has_path):
    for folder in ("own", "env"):
        compile_to(tmp_path / folder / "libx.so")
    top = compile_to(tmp_path / "top.so", f"-L{tmp_path}/own", "-lx", f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/own")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "env") if has_path else "")
    assert loader.Process(Live()).load(str(top))[1].path == re.search(r"libx.so => (\S+)", run("ldd", top))[1]


def test_symbols_are_read_without_section_headers(tmp_path):
    whole = compile_to(tmp_path / "a.so", "-Wl,--hash-style=gnu")
    data = bytearray(whole.read_bytes())
    data[40:48], data[60:62] = bytes(8), bytes(2)
    (tmp_path / "b.so").write_bytes(data)
    assert elf.Elf(LiveRoot(), str(tmp_path / "b.so")).symbols == elf.Elf(LiveRoot(), str(whole)).symbols


def test_a_damaged_file_is_read_or_refused(tmp_path):
    whole, chance, read = compile_to(tmp_path / "a.so").read_bytes(), random.Random(1), 0
    for _ in range(500):
        data = bytearray(whole[: chance.choice([len(whole)] * 4 + [chance.randrange(len(whole))])])
        for _ in range(8 if data else 0):
            data[chance.randrange(min(len(data), 1400))] = chance.randrange(256)
        (tmp_path / "b.so").write_bytes(data)
        with contextlib.suppress(elf.NotElfError):
            read += bool(elf.Elf(LiveRoot(), str(tmp_path / "b.so")).symbols)
    assert 50 < read < 450


def test_damaged_libraries_of_any_kind_give_findings_and_no_error(project):
    """Whole fields get the values at which loops and slices go wrong, all over the file."""
    flags = ("-Wl,-z,noseparate-code", "-Wl,--hash-style=gnu", "-Wl,-rpath,$ORIGIN", "-s")
    source = "int PyInit_m, PyCapsule_GetPointer(void), g(void); int f(void) { return g() + PyCapsule_GetPointer(); }"
    whole, chance = compiled(source, "m.so", (("int g;", "libg.so", (), (), "G_1"),), flags, "M_1"), random.Random(3)
    places = [at for at in range(4, len(whole) - 8, 4) if any(whole[at - 4 : at + 8])]
    files = {}
    for number in range(600):
        data = bytearray(whole)
        for at in chance.sample(places, chance.choice([1, 3, 20])):
            value = chance.choice([0, 1, 8, 0xFFFF, len(whole) - 1, 1 << 31, (1 << 32) - 1, (1 << 64) - 1])
            width = 8 if value >> 32 else 4
            data[at : at + width] = value.to_bytes(width, "little")
        files[f"{SITE}/p{number}/m.so" if number % 2 else f"/opt/{number}/libnccl.so.2"] = bytes(data)
    found = api.inspect(Made(files).write(project.folder / "image"))
    kinds = Counter(each.kind for each in found.faults)
    assert len(found.libraries) == 600 and 50 < kinds["damaged-library"] < 550


def test_tables_that_would_cost_far_more_than_their_file_are_damaged():
    whole = compiled("".join(f"int s{number};" for number in range(500)) + f"int {'x' * 5000};")
    start, end = elf.sections(whole)[".dynstr"]
    assert elf.symbols(whole)
    assert not elf.symbols(whole[:start] + b"x" * (end - start - 1) + whole[end - 1 :]), (
        "each name ends with all the rest"
    )

    whole = compiled("int a;", "liba.so", version="A_1")
    start, _ = elf.sections(whole)[".gnu.version_d"]
    for count, is_read in ((100, True), (5000, False)):
        records = struct.pack("<HHHHIII", 1, 0, 1, 1, 0, 0, 20) * count + bytes(20)
        jump = struct.pack("<I", len(whole) - start)
        assert bool(elf.tables(whole[: start + 16] + jump + whole[start + 20 :] + records)) == is_read
