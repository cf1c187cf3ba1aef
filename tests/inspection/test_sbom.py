"""Scanners read the bill of materials as they read the image itself. They run offline, so with no advisories."""

import json
from dataclasses import replace

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support.images import inside
from support.project import ROOT, program, run

from imgkit import api
from imgkit.facts.stack import Stack
from imgkit.inspection import sbom


@pytest.fixture(scope="module")
def installed(debian):
    """By dpkg's own word: each package's version, its source and that one's version."""
    listing = inside(debian, "dpkg-query", "-Wf", "${Package} ${Version} ${source:Package} ${source:Version}\n")
    return {name: tuple(rest) for name, *rest in map(str.split, listing.splitlines())}


@pytest.fixture(scope="module")
def document(debian, tmp_path_factory):
    (path := tmp_path_factory.mktemp("sbom") / "sbom.json").write_text(json.dumps(api.sbom(api.inspect(debian))))
    return path


def trivy(path):
    flags = ("--quiet", "--scanners=license", "--list-all-pkgs", "--format=json", "--disable-telemetry")
    return json.loads(run(program("trivy"), "sbom", *flags, "--skip-version-check", f"--cache-dir={path.parent}", path))


def test_trivy_knows_the_system_and_the_source_of_every_package(document, installed):
    def version(package, of=""):
        epoch, upstream, release = (package.get(of + part) for part in ("Epoch", "Version", "Release"))
        return (f"{epoch}:" if epoch else "") + upstream + (f"-{release}" if release else "")

    read = trivy(document)
    assert (read["Metadata"]["OS"]["Family"], read["Metadata"]["OS"]["Name"]) == ("debian", "13")
    [packages] = [each["Packages"] for each in read["Results"] if each["Class"] == "os-pkgs"]
    assert {each["Name"]: (version(each), each["SrcName"], version(each, "Src")) for each in packages} == installed
    assert installed["libc6"][1] == "glibc"


def test_syft_knows_the_system_and_the_source_of_every_package(document, installed, monkeypatch):
    monkeypatch.setenv("SYFT_CHECK_FOR_APP_UPDATE", "false")
    read = json.loads(run(program("syft"), "convert", "--quiet", "--output=syft-json", document))
    assert (read["distro"]["id"], read["distro"]["versionID"]) == ("debian", "13")
    packages = [each for each in read["artifacts"] if each["type"] == "deb"]
    assert {each["name"]: each["version"] for each in packages} == {name: each[0] for name, each in installed.items()}
    assert next(each["purl"] for each in packages if each["name"] == "libc6").endswith(
        "?distro=debian-13&upstream=glibc"
    )


def test_an_older_report_gives_its_system_too(tmp_path):
    report = api.Report.from_json(json.loads((ROOT / "tests/formats/1/report.json").read_bytes()))
    (path := tmp_path / "sbom.json").write_text(text := json.dumps(sbom.of_report(report, "app", report.image)))
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    [packages] = [each["Packages"] for each in trivy(path)["Results"] if each["Class"] == "os-pkgs"]
    assert {each["Name"] for each in packages} == set(report.stack.system_packages)
    ubuntu = replace(report, stack=Stack(os="Ubuntu 22.04.4 LTS", system_packages={"bash": "5.1-6"}))
    assert "pkg:deb/ubuntu/bash@5.1-6?distro=ubuntu-22.04" in json.dumps(sbom.of_report(ubuntu, "app", report.image))


def test_a_system_whose_packages_are_not_read_is_marked_incomplete():
    report = api.Report.from_json(json.loads((ROOT / "tests/formats/1/report.json").read_bytes()))
    assert "compositions" not in sbom.of_report(report, "app", report.image)
    written = sbom.of_report(replace(report, stack=Stack(os_id="openEuler", os_version="22.03")), "app", report.image)
    assert written["compositions"][0]["aggregate"] == "incomplete"
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(json.dumps(written)) is None
