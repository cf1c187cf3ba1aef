"""An image's software stack. Each report holds one, so that two images can be compared without pulling them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from imgkit.facts import collectives, vendor
from imgkit.facts.collectives import Copy
from imgkit.facts.request import Request, run
from imgkit.guest.probe.pkgdb import Manager, Package
from imgkit.guest.probe.read import stack as installed
from imgkit.guest.probe.read.collective import Copies
from imgkit.guest.probe.read.stack import Installed
from imgkit.guest.probe.run.collective import gather_stack
from imgkit.registry import labels
from imgkit.util.credentials import Redactor, hide
from imgkit.util.text import size_text
from imgkit.vendors import Platform

if TYPE_CHECKING:
    from imgkit.engine.image import Image

_ENGINES = re.compile(r"vllm.*|sglang|tensorrt-llm|lmdeploy|transformers|deep-ep|flash-attn|xformers|triton.*|torch.+")


def is_notable(package: str) -> bool:
    """Whether it is one of the packages that make an accelerator image what it is."""
    return package == "torch" or bool(_ENGINES.fullmatch(package))


@dataclass(frozen=True)
class PackageRecord:
    """A conda or system package. The fields are among those of `pkgdb.Package`."""

    name: str
    version: str
    manager: Manager
    where: str = ""
    arch: str = ""
    source: str = ""
    build: str = ""
    channel: str = ""

    @classmethod
    def of(cls, package: Package) -> "PackageRecord":
        return cls(**{each.name: getattr(package, each.name) for each in fields(cls)})


@dataclass(frozen=True)
class Stack:
    """`toolkit` is a name and a version. `patches` has each one's outcome, and `config` how the image starts.

    `os_id` and `os_version` are os-release's, and `system_sources` has the source of each package that names one.
    `package_records` has the packages of conda, rpm and apk, which a name and a version do not identify. It is None in
    a report from before imgkit read those.
    """

    os: str = ""
    python: str = ""
    platform: str = "cpu"
    toolkit: dict[str, str] = field(default_factory=dict)
    torch: vendor.Torch | None = None
    collectives: tuple[Copy, ...] = ()
    packages: dict[str, str] = field(default_factory=dict)
    system_packages: dict[str, str] = field(default_factory=dict)
    patches: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    size: int = 0
    os_id: str = ""
    os_version: str = ""
    system_sources: dict[str, str] = field(default_factory=dict)
    config: dict[str, str] = field(default_factory=dict)
    package_records: tuple[PackageRecord, ...] | None = None

    @property
    def system_records(self) -> list[PackageRecord]:
        """A system package with no record is dpkg's."""
        found = [each for each in self.package_records or () if each.manager != "conda"]
        recorded = {each.name for each in found}
        return found + [
            PackageRecord(name, version, "dpkg", source=self.system_sources.get(name, ""))
            for name, version in self.system_packages.items()
            if name not in recorded
        ]

    @property
    def conda_records(self) -> list[PackageRecord]:
        """Those of the command's own environment come first."""
        return [each for each in self.package_records or () if each.manager == "conda"]

    def versions_of(self, library: str) -> list[str]:
        """Those of a collective library's copies."""
        return sorted({copy.version for copy in self.collectives if copy.library == library and copy.version})

    def rows(self) -> list[tuple[str, str]]:
        """The stack on one screen."""
        toolkit = "".join(f", {name} {version}" for name, version in self.toolkit.items())
        rows = [("system", f"{self.os or 'unknown'}, {size_text(self.size)}"), ("platform", self.platform + toolkit)]
        rows += [("python", f"{self.python}, {len(self.packages)} packages" if self.python else "none")]
        rows += [("torch", str(self.torch or "none"))]
        rows += [(name, version) for name, version in self.packages.items() if _ENGINES.fullmatch(name)]
        for copy in self.collectives:
            notes = "".join(f" ({note})" for note in (copy.loads, copy.fault) if note)
            rows.append((copy.library, f"{copy.version or 'unknown'}  {copy.path}{notes}"))
        return rows + [("patch", f"{name}: {outcome}") for name, outcome in self.patches.items()]


def request(known: Mapping[str, Platform]) -> Request[Installed]:
    toolkits = {name: each.toolkit.version for name, each in known.items() if each.toolkit}
    libraries = [each.collective for each in known.values() if each.collective]
    return Request(run(gather_stack, toolkits, libraries).or_read(installed.gather), timeout=300)


def read(facts: Installed, image: "Image", patches: Mapping[str, str], known: Mapping[str, Platform]) -> Stack:
    packages = dict(sorted(facts.packages.items()))
    torch = vendor.identify(facts.torch, packages, known)
    toolkits = {name: found[0].version for name, found in facts.toolkits.items()}
    copies = _copies(facts.collectives, known)
    by_library = [
        name
        for name, each in known.items()
        for copy in copies
        if each.collective and each.collective.name == copy.library
    ]
    by_torch = [torch.platform] if torch else []
    signs = [
        image.labels.get(labels.PLATFORM),
        *(name for name in by_torch if name in toolkits),
        *toolkits,
        *by_torch,
        *by_library,
    ]
    name = next((name for name in signs if name and name != "cpu"), "cpu")
    toolkit = known[name].toolkit if name in toolkits else None
    system = {key: value.strip().strip("\"'") for key, value in re.findall(r"^(\w+)=(.*)", facts.os, re.MULTILINE)}
    of_system = [each for each in facts.outside_python if each.kind == "system"]
    return Stack(
        os=system.get("PRETTY_NAME", ""),
        python=facts.python,
        platform=name,
        toolkit={toolkit.name: toolkits[name]} if toolkit else {},
        torch=torch,
        collectives=tuple(copies),
        packages=packages,
        system_packages={each.name: each.version for each in of_system},
        patches=dict(patches),
        env={variable: hide(variable, value) for variable, value in image.env.items()},
        size=image.size,
        os_id=system.get("ID", ""),
        os_version=system.get("VERSION_ID", ""),
        system_sources={each.name: each.source for each in of_system if each.source},
        config=_config(image),
        package_records=tuple(PackageRecord.of(each) for each in facts.outside_python if each.manager != "dpkg"),
    )


def _config(image: "Image") -> dict[str, str]:
    own = {"architecture": image.arch, "user": image.user or "root", "workdir": image.workdir}
    settings = {**own, "entrypoint": image.entrypoint, "cmd": image.cmd, **image.more}
    return {name: Redactor()(_shown(value)) for name, value in settings.items() if value}


def _shown(value: object) -> str:
    """Ports and volumes are the keys of a table. Of a health check, the times are in nanoseconds."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if "Test" not in value:
        return ", ".join(sorted(value))
    numbers = {name: each for name, each in sorted(value.items()) if each and isinstance(each, int)}
    options = (f"{name}={each}" if name == "Retries" else f"{name}={each / 1e9:g}s" for name, each in numbers.items())
    return " ".join((_shown(value["Test"]), *options))


def _copies(found: Mapping[str, Copies], known: Mapping[str, Platform]) -> list[Copy]:
    tables = [each.collective for each in known.values() if each.collective and each.collective.name in found]
    # A library that borrows another's file name is told by where it lives, and has first claim to the file.
    tables.sort(key=lambda table: not table.under)
    copies: dict[str, Copy] = {}
    for table in tables:
        for copy in collectives.copies(table, found[table.name]):
            if not copy.foreign:
                copies.setdefault(copy.path, copy)
    return list(copies.values())
