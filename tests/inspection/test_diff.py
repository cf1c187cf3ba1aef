from pathlib import Path

import pytest
from support.gpu_code import fatbin, with_section
from support.layers import Hard, Made
from support.layouts import deleted, owned
from support.roots import SITE, compiled, deb, wheel

from imgkit import api
from imgkit.facts.stack import Stack
from imgkit.inspection import stack_diff

APP = {"/app/main.py": "one", "/app/util.py": "two", "/etc/app.conf": "a"}


def rows(*images, **options):
    return [(each.kind, each.section, each.name, each.text) for each in api.diff(*images, **options)]


def events(image, name):
    return [(each.step, each.action, each.where, each.detail) for each in api.blame(image, name)]


@pytest.mark.parametrize(
    ("config", "change"),
    [
        ({"User": "1000"}, ("changed", "config", "user", "root -> 1000")),
        ({"WorkingDir": "/app"}, ("changed", "config", "workdir", "/ -> /app")),
        ({"Cmd": ["serve", "a b"]}, ("changed", "config", "cmd", '["sh"] -> ["serve", "a b"]')),
        (
            {"Entrypoint": ["get", "https://me:pw@a.example"]},
            ("added", "config", "entrypoint", '["get", "https://****@a.example"]'),
        ),
        ({"ExposedPorts": {"80/tcp": {}, "53/udp": {}}}, ("added", "config", "ports", "53/udp, 80/tcp")),
        ({"Volumes": {"/models": {}}}, ("added", "config", "volumes", "/models")),
        ({"StopSignal": "SIGINT"}, ("added", "config", "stop signal", "SIGINT")),
        ({"Shell": ["bash", "-c"]}, ("added", "config", "shell", '["bash", "-c"]')),
        ({"OnBuild": ["RUN a"]}, ("added", "config", "onbuild", '["RUN a"]')),
        (
            {"Healthcheck": {"Test": ["CMD", "true"], "Interval": 30 * 10**9, "Retries": 3}},
            ("added", "config", "healthcheck", '["CMD", "true"] Interval=30s Retries=3'),
        ),
        ({"Labels": {"api_key": "abc"}}, ("added", "label", "api_key", "****")),
    ],
)
def test_diff_sees_each_setting(layout, config, change):
    assert rows(layout(APP, Cmd=["sh"]), layout(APP, **{"Cmd": ["sh"], **config})) == [change]


def test_a_report_from_before_stacks_had_a_config_shows_no_change_of_it():
    assert stack_diff.compare(Stack(), Stack(config={"user": "root"})) == []


def test_the_same_files_in_other_layers_are_no_change(project, layout):
    again = layout({"/app/main.py": "old", "/gone": "a"}, APP | deleted("/gone"), {"/app": owned(None, mode=0o755)})
    ran = project.run("diff", first := layout(APP), again)
    assert (ran.out, "a node with blobs kept pulls 31.2 kB" in ran.err) == ("The images are the same.\n", True)
    listed = [project.run("diff", first, again, "--json", *flag).json for flag in ([], ["--pull-size"])]
    assert [[each["section"] for each in changes] for changes in listed] == [[], ["pull", "pull"]]
    assert rows(layout({"/a": "x", "/b": "x"}), layout({"/a": "x", "/b": Hard("/a")})) == []


@pytest.mark.parametrize(
    ("later", "change"),
    [
        ({"/app/main.py": "uno"}, ("changed", "/app/main.py", "contents (3 B -> 3 B)")),
        ({"/app/main.py": owned("one", 7, 0o755)}, ("changed", "/app/main.py", "mode 644 -> 755, owner 0:0 -> 7:7")),
        ({"/app": owned(None, 7, 0o755)}, ("changed", "/app", "owner 0:0 -> 7:7")),
        ({"/data": owned(None, 7, 0o700)}, ("added", "/data", "folder, mode 700, owner 7:7")),
        ({"/etc/app.conf": Path("b")}, ("changed", "/etc/app.conf", "1 B, mode 644, owner 0:0 -> link to b")),
        (deleted("/app"), ("removed", "/app", "2 removed (6 B): main.py, util.py")),
        (
            {"/app/new.py": "new", "/app/util.py": "dos"},
            ("changed", "/app", "1 changed, 1 added (3 B -> 6 B): util.py, new.py"),
        ),
    ],
)
def test_diff_shows_changed_files_by_folder(layout, later, change):
    assert rows(layout(APP), layout(APP, later)) == [(change[0], "files", *change[1:])]


def test_a_few_bytes_are_no_change_of_an_images_size(layout):
    def sizes(size):
        return [
            text for _, section, _, text in rows(layout({"/a": "x"}), layout({"/a": bytes(size)})) if section == "size"
        ]

    assert (sizes(20), sizes(300), sizes(1500)) == ([], ["1 B -> 300 B"], ["1 B -> 1.5 kB"])


def test_files_that_a_new_version_explains_do_not_bury_one_that_was_edited(layout):
    def image(version, text):
        files = wheel("big", version, {f"big/{number}.py": version for number in range(30)})
        files |= wheel("six", "1", {"six.py": "sound"}) | {f"{SITE}/six.py": text}
        return layout(files | {f"/app/__pycache__/{name}.cpython-312.pyc": version for name in "ab"})

    found = {
        each.name: each.text for each in api.diff(image("1", "sound"), image("2", "edits")) if each.section == "files"
    }
    assert list(found) == [f"{SITE}/six.py", "of changed packages", "bytecode"]
    assert found["of changed packages"].startswith("30 changed, 2 added, 2 removed")
    assert found["of changed packages"].endswith(": big")


def test_under_lists_each_file_and_no_files_lists_none(project, layout):
    link = {"/srv": Path("app")}
    old, new = layout(APP | link), layout(APP | link, {"/app/a": "", "/app/b/c": "", "/application": ""})
    assert [each["name"] for each in project.run("diff", old, new, "--under", "/srv", "--json").json] == [
        "/app/a",
        "/app/b/c",
    ]
    assert "neither image has /ap" in project.run("diff", old, new, "--under", "/ap", code=2).err
    assert rows(old, new, files=False) == []


def test_diff_names_the_gpu_targets_that_a_package_lost(layout):
    def image(*targets):
        return layout(wheel("ops", "1", {"ops/_C.so": compiled(with_section(".nv_fatbin", fatbin(*targets)))}))

    [change] = [
        each for each in api.diff(image("sm_70", "sm_90"), image("sm_90", "sm_120")) if each.section == "gpu code"
    ]
    assert (change.name, change.before, change.after) == ("ops", "sm_70 sm_90", "sm_90 sm_120")
    assert change.text == "loses sm_70; gains sm_120"


@pytest.mark.parametrize(
    "asked", ["/root/weights.tar", "//root/./weights.tar", "/root/*.tar", "weights.tar", "./weights.tar"]
)
def test_blame_finds_a_file_that_a_later_step_deleted(layout, asked):
    image = layout({"/root/other": ""}, {"/root/weights.tar": bytes(5000)}, deleted("/root"), WorkingDir="/root")
    assert events(image, asked) == [
        (2, "installed", "/root/weights.tar", "5.0 kB, mode 644, owner 0:0"),
        (3, "removed", "/root/weights.tar", "its 5.0 kB stay in the layers below"),
    ]
    assert not events(image, "/root/weights")


def test_blame_offers_a_pattern_for_a_part_of_a_name(project, layout):
    image = layout({"/usr/lib/libpq.so.5": "x"})
    assert "try 'libpq*'" in project.run("blame", image, "libpq").out
    assert "/usr/lib/libpq.so.5" in project.run("blame", image, "libpq*").out
    assert "try" not in project.run("blame", image, "libz*").out.split()


def test_blame_says_what_each_step_did_to_a_file(layout):
    image = layout({"/a": "one"}, {"/b": ""}, {"/a": owned("one", 7)}, {"/a": owned("one", 7)}, {"/a": owned("two", 7)})
    assert [(step, detail) for step, _, _, detail in events(image, "/a")[1:]] == [
        (3, "owner 0:0 -> 7:7"),
        (4, "written again with the same bytes"),
        (5, "contents (3 B -> 3 B)"),
    ]


def test_blame_sums_up_a_folder_by_step(layout):
    again = {"/app": owned(None, mode=0o755)}
    image = layout(APP, again, {"/app/b/c": bytes(2000), "/application": ""} | deleted("/app/util.py"), deleted("/app"))
    assert events(image, "/app/") == [
        (1, "installed", "/app", "wrote main.py, util.py (6 B)"),
        (3, "changed", "/app", "wrote b/c (2.0 kB); removed util.py (3 B)"),
        (4, "removed", "/app", "its 2.0 kB stay in the layers below"),
    ]


def test_blame_tells_a_new_mode_or_owner_in_a_folder_from_new_bytes(layout):
    chmod = {"/app/main.py": owned("one", mode=0o755), "/app/util.py": owned("longer", mode=0o755)}
    chown = {"/app/main.py": owned("one", 7, 0o755), "/app/util.py": owned("longer", 7, 0o700)}
    assert [detail for *_, detail in events(layout(APP, chmod, chown), "/app")[1:]] == [
        "wrote util.py (6 B); changed the mode of main.py (3 B)",
        "changed the mode and owner of util.py (6 B); changed the owner of main.py (3 B)",
    ]


def test_blame_follows_links_to_what_they_ever_named(layout):
    first = {"/usr/lib/a.so.1": "1", "/usr/lib/a.so.2": "2", "/usr/lib/a.so": Path("a.so.1"), "/lib": Path("usr/lib")}
    image = layout(first, {"/usr/lib/a.so": Path("a.so.2")})
    assert [each[:3] for each in events(image, "/lib/a.so")] == [
        *[(1, "installed", f"/usr/lib/a.so{end}") for end in ("", ".1", ".2")],
        (2, "changed", "/usr/lib/a.so"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_pattern_matches_behind_a_link_whichever_of_the_two_came_first(layout, order):
    steps = [{"/opt/app/lib": Path("/shared")}, {"/shared/a.so": "", "/shared/b.txt": ""}][::order]
    found = events(layout(*steps, deleted("/shared")), "/opt/*/lib/*.so")
    assert [each[1:3] for each in found] == [("installed", "/shared/a.so"), ("removed", "/shared/a.so")]


def test_blame_follows_a_package_and_the_files_that_it_lists(layout):
    image = layout(
        wheel("Six", "1.17.0", {"six.py": "a"}) | deb("six", "2:1", {"/usr/bin/six": ""}),
        deleted(f"{SITE}/Six-1.17.0.dist-info") | wheel("Six", "1.16.0", {"six.py": "b"}),
        wheel("six-more", "1", {"more.py": ""}),
        {f"{SITE}/six.py": "edited", "/usr/bin/six": "edited"},
        deleted("/opt"),
    )
    assert events(image, "six") == [
        (1, "installed", SITE, ""),
        (1, "installed", "dpkg", ""),
        (2, "downgraded", SITE, ""),
        (4, "changed", SITE, "six.py"),
        (4, "changed", "dpkg", "/usr/bin/six"),
        (5, "removed", SITE, ""),
    ]


def test_blame_reads_a_collective_librarys_version_from_its_bytes(layout):
    def nccl(text):
        return {"/lib/libnccl.so.2": compiled(f'const char banner[] = "{text}";')}

    layers = nccl("NCCL version 2.30.7+cuda13.0"), nccl("NCCL version 2.28.9+cuda13.0"), nccl("none"), deleted("/lib")
    found = [(each.action, each.version and each.version[:7]) for each in api.blame(layout(*layers), "nccl")]
    assert found == [("installed", "2.30.7"), ("downgraded", "2.28.9"), ("changed", "sha256:"), ("removed", None)]


def test_a_password_in_env_shows_nowhere_and_its_change_does(project, layout):
    def image(password):
        step = f"RUN |1 DB_PASS={password} /bin/sh -c login {password}"
        return Made(APP, steps=[step], Env=[f"DB_PASS={password}"], Cmd=["serve", "--api-key", "sesame77"]).write(
            Path(password[-1])
        )

    old, new = image("hunter21"), image("hunter22")
    commands = [("diff", layout(APP), new), ("inspect", new), ("size", new), ("blame", new, "/app/main.py")]
    for command in commands:
        shown = project.run(*command, "--json", code=None).out
        assert ("****" in shown, "hunter2" in shown, "sesame77" in shown) == (True, False, False), command
    assert rows(old, new) == [("changed", "env", "DB_PASS", "**** -> ****")]


def test_a_password_that_an_earlier_report_stored_is_not_shown_as_a_change():
    assert stack_diff.compare(Stack(env={"DB_PASS": "hunter22"}), Stack(env={"DB_PASS": "****"})) == []


@pytest.mark.parametrize("end", ["\n", "\u2028"])
def test_no_name_in_an_image_can_start_a_line(project, layout, end):
    forged = f"{end}removed  package  forged"
    files = {
        f"/opt/a{forged}/.git/b": "x" * 2000,
        f"/srv/a{forged}": "a",
        "/srv/b": Path(forged),
        "/gone" + forged: "x",
    }
    old, new = layout(APP), layout(APP | files, deleted("/gone" + forged), Env=[f"A=1{forged}"])
    for command in (("diff", old, new), ("diff", old, new, "--under", "/"), ("size", new)):
        lines = project.run(*command).out.splitlines()
        assert any(repr(forged)[1:-1] in line for line in lines)
        assert not [line for line in lines if line.strip().startswith("removed")]
