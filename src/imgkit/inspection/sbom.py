"""An image's stack as a CycloneDX 1.6 bill of materials, in the form in which scanners match it to advisories."""

import json
import posixpath
import re
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlencode

from imgkit import __version__
from imgkit.facts.stack import Stack
from imgkit.inspection.inspect import Inspection, Library
from imgkit.verify.report import PatchOutcome, Report

_IMAGE, _SYSTEM = "image", "operating-system"
Component = dict[str, Any]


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
    debs = [_deb(package, stack, system, release) for package in stack.system_packages]
    own = [_operating_system(stack, system, release)] if system else []
    own += [_package(f"pypi/{package}", package, version) for package, version in stack.packages.items()]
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
        "components": own + debs,
        "dependencies": [
            {"ref": holder, "dependsOn": [each["bom-ref"] for each in held]}
            for holder, held in ((_IMAGE, own), (_SYSTEM, debs))
            if held
        ],
    }
    if system and not debs:  # only dpkg's records are read
        content["compositions"] = [{"aggregate": "incomplete", "dependencies": [_SYSTEM]}]
    # The same image gives the same bytes, so a repeated release stores nothing new.
    serial = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(content))
    return {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1, **content}


def _system(stack: Stack) -> tuple[str, str]:
    """Its ID and release. An older report has only the name that is meant for people."""
    if stack.os_id:
        return stack.os_id, stack.os_version
    release = re.search(r"\d+(\.\d+)?", stack.os)
    return stack.os.partition(" ")[0].lower() or ("debian" if stack.system_packages else ""), release[
        0
    ] if release else ""


def _operating_system(stack: Stack, system: str, release: str) -> Component:
    component = {"type": "operating-system", "bom-ref": _SYSTEM, "name": system, "description": stack.os}
    return component | ({"version": release} if release else {})


def _deb(name: str, stack: Stack, system: str, release: str) -> Component:
    """Advisories name the source package: without it, a scan of libc6 finds nothing, since they say glibc."""
    version = stack.system_packages[name]
    source, _, own_version = stack.system_sources.get(name, name).partition(" ")
    source_version = own_version.strip("()") or version
    qualifiers = {"distro": f"{system}-{release}" if release else system}
    if name in stack.system_sources:  # as syft and Grype read it
        qualifiers["upstream"] = f"{source}@{source_version}" if own_version else source
    for_trivy = {"SrcName": source, "SrcVersion": source_version}
    return _package(f"deb/{system}/{name}", name, version, "?" + urlencode(qualifiers)) | {
        "properties": [{"name": f"aquasecurity:trivy:{key}", "value": value} for key, value in for_trivy.items()]
    }


def _package(path: str, name: str, version: str, qualifiers: str = "") -> Component:
    purl = f"pkg:{quote(path)}@{quote(version, safe='')}{qualifiers}"
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _library(library: Library, version: str | None) -> Component:
    return {
        "type": "library",
        "bom-ref": library.path,
        "name": posixpath.basename(library.path),
        "evidence": {"occurrences": [{"location": library.path}]},
        "properties": [{"name": "imgkit:owner", "value": library.owner}] if library.owner else [],
    } | ({"version": version} if version else {})
