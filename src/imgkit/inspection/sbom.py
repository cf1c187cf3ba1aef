"""An image's stack as a CycloneDX 1.6 bill of materials, in the form in which scanners match it to advisories."""

import json
import posixpath
import re
import uuid
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from imgkit import __version__
from imgkit.facts.stack import PackageRecord, Stack
from imgkit.inspection.inspect import Inspection, Library
from imgkit.verify.report import PatchOutcome, Report

_IMAGE, _SYSTEM = "image", "operating-system"
Component = dict[str, Any]
# By os-release's ID, where a package URL's namespace or Trivy's name for the system is another.
_NAMESPACES = {"rhel": "redhat", "opensuse-leap": "opensuse", "opensuse-tumbleweed": "opensuse"}
_FAMILIES = {"rhel": "redhat", "almalinux": "alma", "amzn": "amazon", "ol": "oracle", "mariner": "cbl-mariner"}


def sbom(inspection: Inspection) -> dict[str, Any]:
    return _document(inspection.reference, inspection.image, inspection.stack, inspection.patches, inspection.libraries)


def of_report(report: Report, repository: str, digest: str) -> dict[str, Any]:
    """Of the native libraries, a report knows only the collective ones."""
    stack = report.stack or Stack()
    return _document(repository, digest, stack, report.patches, [Library(copy.path) for copy in stack.collectives])


def _document(
    name: str, digest: str, stack: Stack, patches: Sequence[PatchOutcome], libraries: Sequence[Library]
) -> dict[str, Any]:
    system, release = _system(stack)
    of_system = _unique(_system_package(each, system, release) for each in stack.system_records)
    own = [_operating_system(stack, system, release)] if system else []
    own += [_package(f"pypi/{package}", package, version) for package, version in stack.packages.items()]
    own += _unique(map(_conda_package, stack.conda_records))
    own += [
        {"type": "framework", "bom-ref": f"toolkit:{toolkit}", "name": toolkit, "version": version}
        for toolkit, version in stack.toolkit.items()
    ]
    versions = {copy.path: copy.version for copy in stack.collectives}
    own += [_library(library, versions.get(library.path)) for library in libraries]
    applied = [
        {"type": "unofficial", "resolves": [{"type": "defect", "name": patch.name}]}
        for patch in patches
        if patch.outcome == "applied"
    ]
    image = {"type": "container", "bom-ref": _IMAGE, "name": name, "version": digest, "pedigree": {"patches": applied}}
    content = {
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "imgkit", "version": __version__}]},
            "component": image,
        },
        "components": own + of_system,
        "dependencies": [
            {"ref": holder, "dependsOn": [each["bom-ref"] for each in held]}
            for holder, held in ((_IMAGE, own), (_SYSTEM, of_system))
            if held
        ],
    }
    if system and not of_system:  # its package database is gone, damaged, or of another kind
        content["compositions"] = [{"aggregate": "incomplete", "dependencies": [_SYSTEM]}]
    # The same image gives the same bytes, so a repeated release stores nothing new.
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(content))
    return {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1, **content}


def _system(stack: Stack) -> tuple[str, str]:
    """Its ID and release. An older report has only the name that is meant for people."""
    if stack.os_id:
        return stack.os_id, stack.os_version
    release = re.search(r"\d+(\.\d+)?", stack.os)
    unnamed = next(("debian" if each.manager == "dpkg" else "linux" for each in stack.system_records), "")
    return stack.os.partition(" ")[0].lower() or unnamed, release[0] if release else ""


def _operating_system(stack: Stack, system: str, release: str) -> Component:
    name = _FAMILIES.get(system, system)
    component: Component = {"type": "operating-system", "bom-ref": _SYSTEM, "name": name, "description": stack.os}
    if name != system:
        component["properties"] = [{"name": "syft:distro:id", "value": system}]
    return component | ({"version": release} if release else {})


def _system_package(package: PackageRecord, system: str, release: str) -> Component:
    """Advisories name the source package: without it, a scan of libc6 finds nothing, since they say glibc.

    Syft and Grype read that from the qualifier `upstream`, and Trivy from properties of its own.
    """
    source, _, in_brackets = (package.source or package.name).partition(" ")
    version, source_version = package.version, in_brackets.strip("()")
    qualifiers = {"arch": package.arch, "distro": f"{system}-{release}" if release else system}
    for_trivy = {"SrcName": source, "SrcVersion": source_version or version}
    if package.manager == "rpm":
        epoch, _, version = version.rpartition(":")
        upstream = f"{source}-{source_version}.src.rpm"
        qualifiers |= {"epoch": epoch, "rpmmod": package.build, "upstream": upstream if package.source else ""}
        own, _, revision = (source_version or version).rpartition("-")
        for_trivy |= {"SrcVersion": own, "SrcRelease": revision, "SrcEpoch": epoch, "Modularitylabel": package.build}
    elif package.source:
        qualifiers["upstream"] = f"{source}@{source_version}" if source_version else source
    kind = "deb" if package.manager == "dpkg" else package.manager
    path = f"{kind}/{_NAMESPACES.get(system, system).lower()}/{package.name}"
    properties = [{"name": f"aquasecurity:trivy:{key}", "value": value} for key, value in for_trivy.items() if value]
    return _package(path, package.name, version, **qualifiers) | {"version": package.version, "properties": properties}


def _conda_package(package: PackageRecord) -> Component:
    qualifiers = {"build": package.build, "channel": package.channel, "subdir": package.arch}
    return _package(f"conda/{package.name}", package.name, package.version, **qualifiers)


def _package(path: str, name: str, version: str, **qualifiers: str) -> Component:
    query = urlencode({key: value for key, value in qualifiers.items() if value})
    purl = f"pkg:{quote(path)}@{quote(version, safe='')}" + (f"?{query}" if query else "")
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _unique(components: Iterable[Component]) -> list[Component]:
    """Two conda environments may have the same package."""
    return list({each["bom-ref"]: each for each in components}.values())


def _library(library: Library, version: str | None) -> Component:
    return {
        "type": "library",
        "bom-ref": library.path,
        "name": posixpath.basename(library.path),
        "evidence": {"occurrences": [{"location": library.path}]},
        "properties": [{"name": "imgkit:owner", "value": library.owner}] if library.owner else [],
    } | ({"version": version} if version else {})
