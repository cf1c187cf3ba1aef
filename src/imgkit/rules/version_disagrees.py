"""Metadata, a header or ENV says another version than what is on disk."""

from collections.abc import Iterator

from imgkit.facts.collectives import release
from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for each in (_collectives, _collective_variables, _toolkit_variables, _torch):
        yield from each(image)


def _collectives(image: Overview) -> Iterator[Finding]:
    for copy in image.stack.collectives:
        finding = RULE.fault if copy.loads else RULE.note
        for who, claimed in copy.disagreements:
            evidence = f"{who} says {claimed}, and the library says {copy.version}"
            yield finding(copy.path, evidence, "Install one version again, in one step.")


def _collective_variables(image: Overview) -> Iterator[Finding]:
    for table in (each.collective for each in image.known.values() if each.collective):
        versions, stated = image.stack.versions_of(table.name), image.stack.env.get(table.env or "")
        if stated and versions and release(stated) not in versions:
            evidence = f"is {stated}, and the image's {table.name} is {some(versions)}"
            cure = f"Install {table.name} {release(stated)}, or correct the variable."
            yield RULE.fault(f"ENV {table.env}", evidence, cure)


def _toolkit_variables(image: Overview) -> Iterator[Finding]:
    for on_disk, *others in image.installed.toolkits.values():
        for stated in others:
            if stated.origin.startswith("$") and stated.version.split(".")[:2] != on_disk.version.split(".")[:2]:
                evidence = f"is {stated.version}, and {on_disk.origin} says {on_disk.version}"
                yield RULE.fault(f"ENV {stated.origin[1:]}", evidence, "Correct the variable.")


def _torch(image: Overview) -> Iterator[Finding]:
    torch, own = image.stack.torch, (image.installed.torch or {}).get("__version__")
    if torch and own and release(own) != release(torch.version):
        evidence = f"its metadata says {torch.version}, and torch/version.py says {own}"
        yield RULE.fault("torch", evidence, "Uninstall torch, and install it again.")


RULE = Rule("version-disagrees", judge)
