"""Every command knows the packages of dpkg, rpm, apk and conda alike."""

import json
import re
from dataclasses import replace

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support import downloads
from support.layers import Made
from support.project import program, run
from support.roots import SITE, apk, compiled, conda, load_checks, misses, wheel
from support.rpms import PACKAGED, of_centos

from imgkit import api
from imgkit.facts.request import Request
from imgkit.guest.probe.pkgdb import DamagedError
from imgkit.image.reader import ImageReader
from imgkit.inspection import stack_diff

LIBRARY = "/usr/lib/libplugin.so.1"
NEEDY = {LIBRARY: compiled("", "libplugin.so.1", ("libabsent.so.1",))}
# The second is the older by that manager's order.
VERSIONS = {
    "dpkg": ("1:2.5-1", "1:2.5~rc1-1"),
    "rpm": ("1:2.5-1.el9", "1:2.5~rc1-1.el9"),
    "apk": ("2.5-r1", "2.5_rc1-r1"),
    "conda": ("2.5", "2.5a1"),
}
each_manager = pytest.mark.parametrize("manager", PACKAGED)


def plugin(manager, older=False):
    return PACKAGED[manager]("plugin", VERSIONS[manager][older], NEEDY)


def system(name, release):
    return {"/etc/os-release": f'ID="{name}"\nVERSION_ID="{release}"\n'}


@each_manager
def test_an_unused_library_is_a_fault_only_if_no_package_owns_it(root, manager):
    def found(files):
        return [(each.severity, each.kind, each.subject) for each in root(files).findings()]

    assert found(plugin(manager)) == [("note", "unused-library", f"plugin {VERSIONS[manager][0]}")]
    beside = {"/usr/lib/libown.so": NEEDY[LIBRARY]}
    assert ("fault", "missing-library", "/usr/lib/libown.so") in found(plugin(manager) | beside)


@each_manager
def test_size_diff_and_blame_know_the_package_and_read_no_layer_twice(layout, manager, monkeypatch):
    monkeypatch.delattr(ImageReader, "_extract")
    new, old = VERSIONS[manager]
    one, other = layout(plugin(manager)), layout(plugin(manager, older=True))
    where, section = ("/usr", "conda package") if manager == "conda" else (manager, "system package")
    assert [(each.name, each.version, each.where) for each in api.size(one).packages] == [("plugin", new, where)]
    first = api.diff(one, other)[0]
    assert (first.kind, first.section, first.name, first.after) == ("downgraded", section, "plugin", old)
    removed = {"/usr/conda-meta/.wh..wh..opq": ""}
    image = layout(plugin(manager), removed | plugin(manager, older=True), {LIBRARY: "edited"})
    events = [(each.action, each.version, each.where) for each in api.blame(image, "plugin")]
    assert events == [("installed", new, where), ("downgraded", old, where), ("changed", old, where)]


def test_a_diff_tells_another_build_of_a_conda_package(layout):
    one, other = (layout(conda("pytorch", "2.5", {}, build=build)) for build in ("cuda126_0", "cpu_0"))
    changes = [(each.section, each.name, each.text) for each in api.diff(one, other) if "conda" in each.section]
    assert changes == [("conda build", "pytorch", "cuda126_0 -> cpu_0")]


def test_packages_that_an_older_report_could_not_have_are_not_called_added(root):
    new = root(plugin("rpm") | plugin("conda")).overview().stack
    assert stack_diff.compare(replace(new, system_packages={}, package_records=None), new) == []
    assert len(stack_diff.compare(replace(new, system_packages={}, package_records=()), new)) == 2


@pytest.fixture
def missed(root, tmp_path_factory):
    def check(files, packages=(), **keys):
        [entry], scope = load_checks(tmp_path_factory.mktemp("recipe"), [{"package": {"name": "plugin", **keys}}])
        scope = replace(scope, packages=frozenset(packages))
        return misses(entry.test.judge(root(files).answer(Request(entry.test.question(scope))), scope))

    return check


@each_manager
def test_a_package_check_compares_the_projects_own_version(missed, manager):
    new, old = (f"{each} ({manager})" for each in VERSIONS[manager])
    assert missed(plugin(manager), version="2.5") == ""
    assert missed(plugin(manager, older=True), version=">=2.5") == old
    assert missed(plugin(manager), name="plugin", absent=True) == f"plugin {new}"
    assert missed(plugin(manager), type="python") == missed(plugin(manager), name="g++") == "not installed"


def test_no_other_package_stands_in_for_a_python_package(missed):
    assert missed(plugin("dpkg"), packages=["plugin"]) == "not installed"
    assert missed(plugin("dpkg"), packages=["plugin"], type="system") == ""
    assert missed(plugin("dpkg") | wheel("plugin", "1.0"), version="2.5") == "1.0"
    removed_by_pip = conda("plugin", "1", {f"{SITE}/plugin-1.dist-info/METADATA": ""}, "/opt/venv")
    assert missed(removed_by_pip) == "not installed"
    assert missed(removed_by_pip, absent=True) == ""


def test_a_damaged_database_proves_no_package_absent(missed):
    with pytest.raises(DamagedError, match="/var/lib/rpm/Packages cannot be read"):
        missed({"/var/lib/rpm/Packages": "cut"}, absent=True)


def bill(image, path):
    path.write_text(text := json.dumps(api.sbom(api.inspect(image))))
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    return {each["purl"]: each["version"] for each in json.loads(text)["components"] if "purl" in each}


def syft(*arguments):
    return json.loads(run("env", "SYFT_CHECK_FOR_APP_UPDATE=false", program("syft"), *arguments, "-qosyft-json"))


def trivy(path):
    flags = ("--quiet", "--scanners=license", "--list-all-pkgs", "--format=json", "--disable-telemetry")
    read = json.loads(run(program("trivy"), "sbom", *flags, "--skip-version-check", f"--cache-dir={path.parent}", path))
    [packages] = [each["Packages"] for each in read["Results"] if each["Class"] == "os-pkgs"]
    return read["Metadata"]["OS"]["Family"], packages


def test_scanners_read_rpm_packages_from_the_sbom_as_from_the_image(layout, tmp_path):
    image, path = layout(plugin("rpm") | system("rhel", "9.4")), tmp_path / "sbom.json"
    theirs = {each["purl"]: each["version"] for each in syft(f"oci-dir:{image}")["artifacts"] if each["type"] == "rpm"}
    assert bill(image, path) == theirs != {}
    assert syft("convert", path)["distro"]["id"] == "rhel"
    family, [package] = trivy(path)
    parts = [package[of + part] for of in ("", "Src") for part in ("Name", "Epoch", "Version", "Release")]
    assert parts == ["plugin", 1, "2.5", "1.el9", "plugin-project", 1, "2.5", "1.el9"]
    assert (family, package["Arch"]) == ("redhat", "noarch")


def test_scanners_read_apk_packages_from_the_sbom_as_from_the_image(layout, tmp_path):
    image, path = layout(apk("libssl3", "3.3.2-r0", NEEDY, "openssl") | system("alpine", "3.20.3")), tmp_path / "s.json"
    theirs = {each["purl"]: each["version"] for each in syft(f"oci-dir:{image}")["artifacts"] if each["type"] == "apk"}
    assert bill(image, path) == theirs != {}
    family, [package] = trivy(path)
    assert (family, package["SrcName"], package["SrcVersion"]) == ("alpine", "openssl", "3.3.2-r0")


def test_a_conda_package_in_two_environments_is_one_component(layout, tmp_path):
    image = layout(conda("nccl", "2.27.3", {}, "/opt/a") | conda("nccl", "2.27.3", {}, "/opt/b"))
    purl = "pkg:conda/nccl@2.27.3?build=h1_0&channel=conda-forge&subdir=linux-64"
    assert bill(image, tmp_path / "sbom.json") == {purl: "2.27.3"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "release"), [("centos7-many", "7"), ("centos8-modularitylabel", "8")])
def test_the_sbom_of_a_real_rpm_database_has_what_syft_finds(layout, tmp_path, name, release):
    """Syft also lists rpm's keys, and keeps a package's module out of its URL."""
    image = layout({"/var/lib/rpm/Packages": of_centos()[name].read_bytes()} | system("centos", release))
    ours = {re.sub("&rpmmod=[^&]+", "", purl): each for purl, each in bill(image, tmp_path / "sbom.json").items()}
    theirs = [each for each in syft(f"oci-dir:{image}")["artifacts"] if each["name"] != "gpg-pubkey"]
    assert ours == {each["purl"]: each["version"] for each in theirs}
    assert len(trivy(tmp_path / "sbom.json")[1]) == len(ours) > 300


@pytest.mark.slow
def test_the_sbom_of_a_real_conda_environment_has_what_syft_finds(tmp_path):
    prefix = downloads.conda("six", "python=3.8", "six")
    run("tar", "-C", prefix, "--transform=s,^.,opt/conda,S", "-cf", tmp_path / "layer.tar", ".")
    image = Made((tmp_path / "layer.tar").read_bytes(), pack=bytes, Env=["PATH=/opt/conda/bin"]).write(tmp_path / "oci")
    ours = {purl.partition("?")[0] for purl in bill(image, tmp_path / "sbom.json")}
    theirs = [each for each in syft(f"dir:{prefix}")["artifacts"] if each["type"] == "conda"]
    assert {each for each in ours if "pkg:conda" in each} == {f"pkg:conda/{p['name']}@{p['version']}" for p in theirs}
    assert len(theirs) > 10
    assert any(each.startswith("pkg:pypi/six@") for each in ours)
