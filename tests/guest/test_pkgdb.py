"""Each package database is read as its own package manager reads it."""

import contextlib
import random
import shutil
import sqlite3

import pytest
from support import downloads, rpms
from support.project import program, run
from support.roots import Root, apk, conda, link

from imgkit.guest.probe import pkgdb
from imgkit.guest.probe.files import Folder
from imgkit.guest.probe.pkgdb import Package

SQLITE = f"{rpms.DATABASE}/rpmdb.sqlite"
GHOST = 64


def listed(database):
    return {package: sorted(paths()) for package, paths in database.items()}


def read(root):
    database = pkgdb.system(Folder(str(root)), strict=True)
    return {(each.name, each.version, each.arch): paths for each, paths in listed(database).items()}


def as_rpm_says(root, **how):
    form = r"\n%{name} %{evr} %{arch}[\t%{filestates} %{fileflags} %{filenames}]"
    found = {}
    for line in filter(None, rpms.manage(root, "--query", "--all", f"--queryformat={form}", **how).split("\n")):
        package, *files = line.split("\t")
        rows = (each.split(" ", 2) for each in files)
        written = sorted(path for state, flags, path in rows if state == "0" and not int(flags) & GHOST)
        found |= {} if package.startswith("gpg-pubkey ") else {tuple(package.split()): written}
    return found


@pytest.fixture(scope="module")
def fill(tmp_path_factory):
    """Installs, upgrades, moves and removes packages in a root."""
    folder = tmp_path_factory.mktemp("rpms")
    many = {f"/usr/share/many/{number % 7}/fïle {number}": "" for number in range(900)}
    odd = {"/usr/lib/libodd.so.1": "", "/usr/share/doc/odd": "", "/var/log/odd": ""}
    first = [
        rpms.build(folder, "many", "1-1", many),
        rpms.build(folder, "gone", "1-1", {"/gone": ""}),
        rpms.build(folder, "libstdc++", "1-1", {"/usr/lib64/old": ""}, arch="x86_64"),
        rpms.build(folder, "odd", "2:1.0~rc1-3.el9", odd, listed="%doc /usr/share/doc/odd\n%ghost /var/log/odd"),
    ]
    second = [
        rpms.build(folder, "libstdc++", "2-1", {f"/usr/{arch}/new": ""}, arch=arch) for arch in ("x86_64", "i686")
    ]
    moved = rpms.build(folder, "moved", "1-1", {"/opt/a/file": ""}, "Prefix: /opt/a")

    def fill(root, **how):
        rpms.install(root, "--excludedocs", *first, **how)
        rpms.manage(root, "--erase", "gone", "libstdc++", **how)
        rpms.manage(root, "--install", "--ignorearch", *second, **how)
        rpms.install(root, "--prefix=/opt/b", moved, **how)
        return root

    return fill


@pytest.fixture(scope="module")
def filled(fill, tmp_path_factory):
    return fill(tmp_path_factory.mktemp("sqlite"))


def test_sqlite_is_read_as_rpm_reads_it(filled):
    found = read(filled)
    assert found == as_rpm_says(filled)
    assert found["odd", "2:1.0~rc1-3.el9", "noarch"] == ["/usr/lib/libodd.so.1"]
    assert found["moved", "1-1", "noarch"] == ["/opt/b/file"]
    assert len(found) == 5
    assert "odd-project (1.0~rc1-3.el9)" in {each.source for each in pkgdb.system(Folder(str(filled)))}


@pytest.mark.parametrize(("page_size", "order"), [(512, "<"), (4096, "<"), (4096, ">"), (32768, "<")])
def test_berkeley_db_is_read_as_rpm_reads_it(filled, tmp_path, page_size, order):
    rpms.write_berkeley(tmp_path, rpms.headers(filled), page_size, order)
    assert read(tmp_path) == as_rpm_says(tmp_path, backend="bdb_ro") == read(filled)


@pytest.mark.slow
def test_the_databases_of_centos_images_are_read_as_rpm_reads_them(tmp_path):
    databases = rpms.of_centos()
    assert len(databases) > 5
    for name, data in databases.items():
        root = Root(tmp_path / name, {f"{rpms.DATABASE}/Packages": data.read_bytes()}).folder
        assert read(root) == as_rpm_says(root, backend="bdb_ro") != {}, name


def test_ndb_is_read(filled, tmp_path):
    rpms.write_ndb(tmp_path, rpms.headers(filled))
    assert read(tmp_path) == read(filled)


@pytest.mark.slow
def test_ndb_is_read_as_rpm_reads_it(fill, filled, tmp_path):
    how = {"backend": "ndb", "rpm": downloads.conda("rpm", "rpm-tools>=4.20") / "bin/rpm"}
    root = fill(tmp_path / "root", **how)
    assert not (root / SQLITE[1:]).exists()
    assert read(root) == as_rpm_says(root, **how) == read(filled)


def test_a_table_of_many_pages_and_what_is_only_in_sqlites_log_are_read(filled, tmp_path):
    shutil.copytree(filled / "var", tmp_path / "live/var")
    [blob] = [each for each in rpms.headers(filled).values() if b"\0moved\0" in each]
    with contextlib.closing(sqlite3.connect(f"{tmp_path}/live{SQLITE}")) as database:
        database.execute("pragma wal_autocheckpoint = 0")
        rows = [(blob.replace(b"\0moved\0", b"\0m%04d\0" % number) + bytes(number * 13),) for number in range(700)]
        database.executemany("insert into Packages (blob) values (?)", rows)
        database.commit()
        database.execute("pragma cache_size = 1")
        database.execute("update Packages set blob = zeroblob(9000)")  # which is never committed
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert len(read(tmp_path / "killed")) == 705
    assert read(tmp_path / "killed") == read(tmp_path / "live")


def test_the_database_is_found_where_newer_systems_keep_it_and_not_in_an_older_file(filled, root, tmp_path):
    rpms.write_berkeley(tmp_path, dict(list(rpms.headers(filled).items())[:1]))
    files = {"/usr/lib/sysimage/rpm/rpmdb.sqlite": rpms.contents(filled)[SQLITE]}
    assert read(root(files | {"/var/lib/rpm": link("../../usr/lib/sysimage/rpm")}).folder) == read(filled)
    assert read(root(files | rpms.contents(tmp_path)).folder) == read(filled)


@pytest.mark.parametrize("write", [None, rpms.write_berkeley, rpms.write_ndb])
def test_a_damaged_database_is_called_damaged_and_never_crashes(filled, tmp_path, write):
    write(tmp_path, rpms.headers(filled)) if write else shutil.copytree(filled / "var", tmp_path / "var")
    file = max((tmp_path / rpms.DATABASE[1:]).iterdir(), key=lambda path: path.stat().st_size)
    data, draw = file.read_bytes(), random.Random(1)
    for _ in range(150):
        at = draw.randrange(len(data) // 4096) * 4096 + draw.randrange(128)
        file.write_bytes(data[:at] + draw.choice([b"\0\0\0\2", b"\2\0\0\0", b"\xff" * 4]) + data[at + 4 :])
        with contextlib.suppress(pkgdb.DamagedError):
            read(tmp_path)
    file.write_bytes(data[: len(data) // 3])
    with pytest.raises(pkgdb.DamagedError, match=file.name):
        read(tmp_path)
    assert pkgdb.system(Folder(str(tmp_path))) == {}


def test_this_machines_dpkg_is_read_as_dpkg_reads_it():
    said = run(program("dpkg-query"), "-Wf", r"${Package} ${Version} ${db:Status-Status}\n").splitlines()
    present = {(name, version) for name, version, state in map(str.split, said) if state != "config-files"}
    database = {each: paths for each, paths in pkgdb.system(Folder("/")).items() if each.manager == "dpkg"}
    assert {each[:2] for each in database} == present
    [paths] = [paths for each, paths in database.items() if each.name == "dpkg"]
    assert set(paths()) == {line for line in run("dpkg-query", "-L", "dpkg").splitlines() if line.startswith("/")}


def test_a_distroless_image_has_a_file_for_each_package(root):
    files = {"libc6": "Package: libc6\nVersion: 2.36-9\nSource: glibc\n", "libc6.md5sums": "0a  lib/libc.so.6\n"}
    view = root({f"/var/lib/dpkg/status.d/{name}": text for name, text in files.items()}).view
    assert listed(pkgdb.system(view.files)) == {
        Package("libc6", "2.36-9", "dpkg", "dpkg", source="glibc"): ["/lib/libc.so.6"]
    }


@pytest.mark.parametrize("place", ["/lib", "/usr/lib"])
def test_apk_lists_files_under_their_folders(root, place):
    text = apk("libssl3", "3.3.2-r0", {"/usr/lib/libssl.so.3": "", "/top": ""}, "openssl")["/lib/apk/db/installed"]
    assert listed(
        pkgdb.system(root({f"{place}/apk/db/installed": text + "P:base\nV:1-r0\no:base\n\n"}).view.files)
    ) == {
        Package("libssl3", "3.3.2-r0", "apk", "apk", "x86_64", "openssl"): ["/top", "/usr/lib/libssl.so.3"],
        Package("base", "1-r0", "apk", "apk"): [],
    }


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("conda-forge", "conda-forge"),
        ("https://example.com/pkgs/main/linux-64", "main"),
        ("https://example.com/nvidia/label/cuda-12.8.0/linux-64/", "nvidia/label/cuda-12.8.0"),
        ("https://user:sesame@example.com/t/sesame/own", "own"),
        ("https://user:sesame@example.com/t/sesame/linux-64", ""),
    ],
)
def test_a_conda_channel_is_known_by_its_name_and_keeps_no_password(root, url, name):
    [package] = pkgdb.conda.read(root(conda("a-b", "1", {}, channel=url)).view.files, "/usr")
    assert package == Package("a-b", "1", "conda", "/usr", "linux-64", build="h1_0", channel=name)


def test_the_conda_environments_that_count_are_those_of_the_python_and_of_the_path(root):
    files = {"$PATH": "/opt/conda/bin"}
    for prefix in ("/opt/conda", "/opt/conda/envs/idle", "/opt/venv"):
        files |= conda("a", "1", {}, prefix)
    assert [each.where for each in pkgdb.conda.in_use(root(files).view)] == ["/opt/venv", "/opt/conda"]
