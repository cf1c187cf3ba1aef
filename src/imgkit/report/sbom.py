"""An inspection as a CycloneDX 1.6 bill of materials."""

import posixpath
import uuid
from typing import Any
from urllib.parse import quote

from imgkit import __version__
from imgkit.insight.inspection import Inspection


def cyclonedx(inspection: Inspection) -> dict[str, Any]:
    stack = inspection.stack
    distribution = stack.os.partition(" ")[0].lower() or "debian"
    components = [_package(f"pypi/{name}", name, version) for name, version in stack.packages.items()]
    components += [
        _package(f"deb/{distribution}/{name}", name, version) for name, version in stack.system_packages.items()
    ]
    components += [{"type": "framework", "name": name, "version": version} for name, version in stack.toolkit.items()]
    versions = {copy.path: copy.version for copy in stack.collectives if copy.version}
    for library in inspection.libraries:
        component = {
            "type": "library",
            "bom-ref": library.path,
            "name": posixpath.basename(library.path),
            "evidence": {"occurrences": [{"location": library.path}]},
            "properties": [{"name": "imgkit:owner", "value": library.owner}] if library.owner else [],
        }
        components.append(component | ({"version": versions[library.path]} if library.path in versions else {}))
    applied = [patch for patch in inspection.patches if patch.outcome == "applied"]
    image = {
        "type": "container",
        "name": inspection.reference,
        "version": inspection.image,
        "pedigree": {
            "patches": [{"type": "unofficial", "resolves": [{"type": "defect", "name": each.name}]} for each in applied]
        },
    }
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "imgkit", "version": __version__}]},
            "component": image,
        },
        "components": components,
    }


def _package(path: str, name: str, version: str) -> dict[str, Any]:
    purl = f"pkg:{quote(path)}@{quote(version, safe='')}"
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}
