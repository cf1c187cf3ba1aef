import json
import random
import re
from pathlib import Path

import pytest
from support.gpu_code import bundle, fatbin, packed, with_section
from support.layers import Hard
from support.layouts import deleted, owned
from support.roots import SITE, compiled, deb, load_checks, misses, wheel

from imgkit import api
from imgkit.facts.request import Answer
from imgkit.report import treemap
from imgkit.util import serialization

KB = 1000


def blob(size, seed=0):
    return random.Random(seed).randbytes(size)


def waste(size):
    return [(each.kind, each.subject, each.bytes) for each in size.waste]


def test_bytes_are_counted_by_step_and_by_package_in_every_environment(layout):
    conda = {"/opt/conda/conda-meta/mkl-2025.1-h1_0.json": json.dumps({"files": ["lib/libmkl.so"]})}
    apk = {"/lib/apk/db/installed": "P:musl\nV:1.2.5-r0\nF:lib\nR:ld-musl.so.1\n\n", "/lib/ld-musl.so.1": blob(2 * KB)}
    layers = [
        deb("libc6", "2.41", {"/usr/lib/libc.so.6": blob(30 * KB)}) | apk,
        wheel("big", "1.0", {"big/a.py": blob(50 * KB)}) | {f"{SITE}/big/__pycache__/a.cpython-312.pyc": blob(KB)},
        wheel("big", "2.0", {"big/a.py": blob(40 * KB)}, site="/other/site-packages"),
        conda | {"/opt/conda/lib/libmkl.so": blob(20 * KB), "/app/src/a": blob(9 * KB), "/app/src/b/c": blob(KB)},
    ]
    size = api.size(layout(*layers))
    assert [(each.name, each.version, each.kind, each.where, each.bytes // KB) for each in size.packages] == [
        ("big", "1.0", "python", SITE, 51),
        ("big", "2.0", "python", "/other/site-packages", 40),
        ("libc6", "2.41", "system", "dpkg", 30),
        ("mkl", "2025.1", "conda", "/opt/conda", 20),
        ("musl", "1.2.5-r0", "system", "apk", 2),
    ]
    assert (size.folders[0].name, size.folders[0].bytes) == ("/app/src", 10 * KB)
    assert [(each.step, each.instruction, each.bytes) for each in size.steps] == [
        (number, f"RUN {name}", sum(map(len, files.values())))
        for number, (name, files) in enumerate(zip(("one", "two", "three", "four"), layers, strict=True), 1)
    ]
    assert not size.waste


def test_a_file_that_dpkg_lists_behind_a_link_is_its_packages(layout):
    files = deb("bash", "5", {"/bin/bash": ""})
    del files["/bin/bash"]
    size = api.size(layout(files | {"/usr/bin/bash": blob(5 * KB), "/bin": Path("usr/bin")}))
    assert [(each.name, each.bytes) for each in size.packages] == [("bash", 5 * KB)]


@pytest.mark.parametrize(
    ("later", "kind", "said"),
    [
        (deleted("/data/w.tar"), "deleted", "deleted by step 3"),
        (deleted("/data"), "deleted", "deleted by step 3"),
        ({"/data/.wh..wh..opq": b""}, "deleted", "deleted by step 3"),
        ({"/data/w.tar": b"other"}, "replaced", "replaced by step 3"),
        ({"/data/w.tar": owned(blob(9 * KB), uid=1000)}, "rewritten", "written again with the same bytes by step 3"),
    ],
)
def test_what_a_later_step_hides_is_waste(layout, later, kind, said):
    size = api.size(layout({"/a": "a"}, {"/data/w.tar": blob(9 * KB)}, later))
    assert waste(size) == [(kind, f"/data/w.tar: added by step 2, {said}", 9 * KB)]
    assert (size.hidden, size.steps[1].hidden, size.waste[0].step) == (9 * KB, 9 * KB, 2)
    assert "2" in size.waste[0].cure


@pytest.mark.parametrize(
    ("path", "kind", "subject", "cure", "twin"),
    [
        ("/root/.cache/pip/http/a", "cache", "/root/.cache/pip", "--no-cache-dir", "/root/.cache/huggingface/a"),
        ("/home/app/.cache/uv/a", "cache", "/home/app/.cache/uv", "uv --no-cache", "/home/app/uv/a"),
        ("/var/lib/apt/lists/a", "cache", "/var/lib/apt/lists", "apt-get clean", "/var/lib/apt/extended_states"),
        ("/opt/miniforge3/pkgs/a.conda", "cache", "/opt/miniforge3/pkgs", "conda clean", "/app/pkgs/a"),
        ("/src/vllm/.git/objects/a", "git-history", "/src/vllm/.git", "--depth 1", "/src/vllm/.github/a"),
        ("/cuda/libcublas_static.a", "static-library", "/cuda/libcublas_static.a", "linker", "/usr/lib/libgcc.a"),
    ],
)
def test_caches_and_static_libraries_are_waste_and_their_like_is_not(layout, path, kind, subject, cure, twin):
    size = api.size(layout({path: blob(9 * KB), twin: blob(8 * KB)}))
    assert waste(size) == [(kind, subject, 9 * KB)]
    assert cure in size.waste[0].cure


def test_a_second_copy_of_a_library_is_waste_and_a_link_to_it_is_not(layout):
    library = blob(70 * KB)
    first = deb("libnccl2", "2", {"/usr/lib/libnccl.so.2": library})
    first |= {"/usr/lib/hard.so": Hard("/usr/lib/libnccl.so.2"), "/usr/lib/soft.so": Path("libnccl.so.2")}
    size = api.size(layout(first, wheel("nccl", "2", {"nccl/libnccl.so.2": library, "nccl/near.so": blob(70 * KB, 1)})))
    subject = f"{SITE}/nccl/libnccl.so.2 (nccl), the same as /usr/lib/libnccl.so.2"
    assert waste(size) == [("duplicate", subject, 70 * KB)]


def test_a_cache_whose_files_are_hard_links_into_the_environment_costs_nothing(layout):
    installed = wheel("big", "1.0", {"big/a.so": blob(70 * KB)})
    cached = {path.replace(SITE, "/root/.cache/uv/archive-v0/x"): data for path, data in installed.items()}
    image = cached | {path: Hard(shared) for path, shared in zip(installed, cached, strict=True)}
    for layers in ([image], [image, deleted("/root/.cache")]):
        size = api.size(layout(*layers))
        assert [(each.name, each.where, each.bytes // KB) for each in size.parts[:1]] == [("big", SITE, 70)]
        assert size.bytes // KB == 70
        assert size.wasted < KB


def test_gpu_code_is_counted_by_target_in_libraries_and_in_kernel_files(layout):
    nvidia = compiled(with_section(".nv_fatbin", fatbin("sm_80", "sm_90a", "compute_90") + fatbin("sm_80")))
    amd = compiled(with_section(".hip_fatbin", bundle("gfx90a:xnack-", "gfx90a:xnack+")))
    files = {"/opt/rocm/lib/librccl.so": amd, "/opt/rocm/lib/rocblas/TensileLibrary_gfx942.co": blob(500)}
    files |= {"/opt/rocm/gfx942.txt": "not code", "/k/fmhaSm100aKernel.cubin": blob(300)}
    size = api.size(layout(wheel("ops", "1", {"ops/_C.so": nvidia}) | files))
    assert [(each.target, each.bytes) for each in size.gpu_code] == [
        *[("gfx942", 500), ("sm_100a", 300), ("sm_80", 144), ("compute_90", 72), ("sm_90a", 72), ("gfx90a", 16)]
    ]
    assert (size.gpu_code[2].owners, size.packages[0].gpu_code) == (("ops",), 288)


def test_packed_gpu_code_counts_as_the_bytes_that_it_takes(layout):
    data = bundle("gfx942")[:-8] + bytes(8)
    section = packed(data, 2, "zlib")
    [target] = api.size(layout({"/a.so": compiled(with_section(".hip_fatbin", section))})).gpu_code
    assert target.bytes == 8 * len(section) // len(data) < 8


def test_damaged_lists_of_files_leave_their_files_to_be_counted_by_folder(layout):
    files = wheel("a", "1", {"a/a.py": blob(KB)}) | {f"{SITE}/a-1.dist-info/RECORD": b"\xff" + b"x" * 200_000}
    size = api.size(layout(files | {"/c/conda-meta/b-1-0.json": "[", "/c/conda-meta/d-1-0.json": '{"files": [1]}'}))
    assert not size.packages
    assert sum(each.bytes for each in size.folders) == size.bytes


def _random_layer(chance):
    files = {}
    for _ in range(chance.randint(1, 12)):
        path = "/" + "/".join(chance.choice(["a", "b", ".git", "x.a"]) for _ in range(chance.randint(1, 3)))
        stored = [each for each, value in files.items() if isinstance(value, bytes) and value]
        if chance.random() < 0.2:
            files |= deleted(path)
        elif not any(f"{each}/".startswith(f"{path}/") or path.startswith(f"{each}/") for each in files):
            linked = stored and chance.random() < 0.3
            files[path] = (
                Hard(chance.choice(stored)) if linked else blob(chance.choice([1, 70 * KB]), chance.randrange(2))
            )
    return files


def test_every_byte_is_counted_once_whatever_the_layers_do(layout):
    chance = random.Random(1)
    for _ in range(40):
        layers = [_random_layer(chance) for _ in range(chance.randint(1, 5))]
        size = api.size(layout(*layers))
        assert size.bytes == sum(len(each) for files in layers for each in files.values() if isinstance(each, bytes))
        assert size.bytes == size.hidden + sum(each.bytes for each in size.parts)
        assert size.hidden <= size.wasted <= size.bytes
        assert serialization.restore(api.Size, json.loads(serialization.dumps(size))) == size
        tiles = treemap.tiles(size)
        for tile in tiles:
            assert tile.width * tile.height == pytest.approx(treemap.WIDTH * treemap.HEIGHT * tile.bytes / size.bytes)
            assert tile.left + tile.width < treemap.WIDTH + 0.01
            assert tile.top + tile.height < treemap.HEIGHT + 0.01


@pytest.fixture
def wasteful(layout):
    layers = {"/app/<b>": blob(3000)}, {"/w.tar": blob(5000)}, deleted("/w.tar")
    return layout(*layers, steps=("echo '<script>'", "curl https://me:hunter2@example.com/w.tar", "rm /w.tar"))


def test_the_command_shows_each_list_and_writes_a_page_in_which_names_stay_text(project, wasteful):
    shown = project.run("size", wasteful, "--html", "size.html").out
    assert f"{wasteful} is 8.0 kB unpacked, of which 5.0 kB is waste." in shown
    assert re.search(r"5\.0 kB  deleted  /w\.tar: added by step 2, deleted by step 3\n +Delete them in step 2", shown)
    page = Path("size.html").read_text()
    assert all(text in page for text in ("/app/&lt;b&gt;", "&lt;script&gt;", "deleted or replaced"))
    assert not any(text in page + shown for text in ("<script>'</", "hunter2"))
    assert {"bytes", "steps", "packages", "gpu_code", "waste"} <= set(project.run("size", wasteful, "--json").json)


def test_an_image_with_no_files_has_a_size_and_a_page(layout):
    size = api.size(layout())
    assert size.bytes == 0
    assert "0 B unpacked" in api.size_html("empty", size)


@pytest.mark.parametrize(
    ("key", "fits", "over", "said"),
    [
        ("max", "8kB", "7999 B", "1 byte too many. Its largest parts are /app/<b> (3.0 kB). 5.0 kB is waste"),
        ("max", "7.82KiB", "7.81KiB", "3 bytes too many"),
        ("max_step", "0.005MB", "4kB", "It is: RUN curl"),
        ("max_waste", "5kB", "0B", "/w.tar: added by step 2, deleted by step 3"),
    ],
)
def test_the_check_fails_past_its_limit_and_says_where_to_look(tmp_path, wasteful, key, fits, over, said):
    (sound, broken), scope = load_checks(tmp_path, [{"size": {key: fits}}, {"size": {key: over}}])
    answer = Answer(api.size(wasteful))
    assert not misses(sound.judge(answer, scope))
    assert said in misses(broken.judge(answer, scope))


@pytest.mark.parametrize(("given", "said"), [({}, "needs 'max'"), (12, "with its unit"), ("12Gb", "such as 12GB")])
def test_a_size_with_no_unit_is_refused(tmp_path, given, said):
    with pytest.raises(api.UsageError, match=said):
        load_checks(tmp_path, [{"size": given}])
