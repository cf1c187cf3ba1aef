"""Packages that rpmbuild makes, and the databases in which rpm installs them."""

import contextlib
import functools
import sqlite3
import struct
import tempfile
from pathlib import Path

from support import downloads
from support.project import program, run
from support.roots import apk, conda, deb

DATABASE = "/var/lib/rpm"


def build(folder, name, version, files, more="", listed="", arch="noarch"):
    """The package's file. Its source package is NAME-project. `more` and `listed` are further lines of its spec."""
    epoch, _, rest = version.rpartition(":")
    version, _, release = rest.partition("-")
    top = Path(tempfile.mkdtemp(dir=folder))
    (top / "files").mkdir()
    for path, content in files.items():
        (file := top / "files" / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    paths = "\n".join(f'"{path}"' for path in files if path not in listed)
    (top / "spec").write_text(
        f"Name: {name}-project\nVersion: {version}\nRelease: {release or 1}\nSummary: s\nLicense: none\n"
        + (f"Epoch: {epoch}\n" if epoch else "")
        + f"%description\n%package -n {name}\nSummary: s\nAutoReqProv: no\n{more}\n%description -n {name}\n"
        + f"%install\ncp -a {top}/files/. %{{buildroot}}\n%files -n {name}\n{paths}\n{listed}\n"
    )
    macros = (f"_topdir {top}", f"_dbpath {top}/db", "__os_install_post %{nil}", "_build_id_links none")
    macros += ("_binaries_in_noarch_packages_terminate_build 0", "__find_requires %{nil}", "__find_provides %{nil}")
    macros += ("_use_internal_dependency_generator 0",)
    run(program("rpmbuild"), "-bb", f"--target={arch}", *(f"--define={each}" for each in macros), top / "spec")
    [made] = top.glob("RPMS/*/*.rpm")
    return made


def manage(root, *arguments, backend="sqlite", rpm=None):
    options = (f"--root={root}", f"--dbpath={DATABASE}", f"--define=_db_backend {backend}")
    return run(rpm or program("rpm"), *options, *arguments)


def install(root, *arguments, **how):
    manage(root, "--upgrade", "--nodeps", "--ignorearch", "--nosignature", *arguments, **how)


def contents(root):
    return {f"/{path.relative_to(root)}": path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def rpm(name, version, files):
    """As `deb`: the files, and a database that has only this package."""
    return dict(_installed(name, version, tuple(files.items())))


@functools.cache
def _installed(name, version, files):
    with tempfile.TemporaryDirectory() as folder:
        install(f"{folder}/root", build(folder, name, version, dict(files)))
        return contents(f"{folder}/root")


PACKAGED = {"dpkg": deb, "rpm": rpm, "apk": apk, "conda": conda}


def of_centos():
    """By name, the databases of CentOS 5 to 8 images that a package of Debian's has."""
    folder = downloads.unpacked("golang-github-knqyf263-go-rpmdb-dev")
    return {path.parent.name: path for path in folder.glob("**/testdata/centos*/Packages")}


def headers(root):
    with contextlib.closing(sqlite3.connect(f"{root}{DATABASE}/rpmdb.sqlite")) as database:
        return dict(database.execute("select hnum, blob from Packages"))


def write_berkeley(root, numbered, page_size=4096, order="<"):
    """No rpm since 4.16 writes this. So Berkeley DB's own loader stores rpm's headers, under rpm's keys."""
    (folder := Path(f"{root}{DATABASE}")).mkdir(parents=True)
    rows = {0: struct.pack(order + "I", max(numbered)), **numbered}
    lines = "".join(f" {struct.pack(order + 'I', number).hex()}\n {blob.hex()}\n" for number, blob in rows.items())
    start = (
        f"VERSION=3\nformat=bytevalue\ntype=hash\ndb_pagesize={page_size}\ndb_lorder={1234 if order == '<' else 4321}\n"
    )
    run(program("db5.3_load"), folder / "Packages", input=f"{start}HEADER=END\n{lines}DATA=END\n")


def write_ndb(root, numbered):
    """Debian's rpm is built without ndb. A slow test has the real one."""
    slots, blobs = b"", b""
    for number, header in numbered.items():
        blob = struct.pack("<4sIII", b"BlbS", number, 1, len(header)) + header + bytes(12 + (4 - len(header)) % 16)
        slots += struct.pack("<4sIII", b"Slot", number, 256 + len(blobs) // 16, len(blob) // 16)
        blobs += blob
    (folder := Path(f"{root}{DATABASE}")).mkdir(parents=True)
    start = struct.pack("<4sIII16x", b"RpmP", 0, 1, 1) + slots + (b"Slot" + bytes(12)) * (254 - len(numbered))
    (folder / "Packages.db").write_bytes(start + blobs)
