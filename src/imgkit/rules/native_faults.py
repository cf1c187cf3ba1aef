"""Faults of native libraries: what they miss, and what others claim of their version."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from imgkit.base.text import some
from imgkit.facts.asking import Facts
from imgkit.facts.collectives import release
from imgkit.facts.stack import Stack
from imgkit.platforms import Platform
from imgkit.rules.findings import Finding


def linking(facts: Facts) -> Iterator[Finding]:
    unused: dict[str, list[str]] = defaultdict(list)
    for file in facts["files"]:
        path = file["path"]
        owner = next((f"{each['name']} {each['version']}" for each in file["owners"]), "it")
        if "damaged" in file:
            yield Finding("fault", "damaged-library", path, file["damaged"], f"Install {owner} again.")
        if file.get("libraries"):
            evidence = f"needs {some(file['libraries'])}, which the image does not have"
            yield Finding(
                "fault", "missing-library", path, evidence, f"Install that, or a build of {owner} without it."
            )
        cure = f"Install the library that {owner} was built against. `imgkit blame` names the step that changed it."
        if file.get("versions"):
            yield Finding("fault", "missing-symbol", path, f"needs the symbol version {some(file['versions'])}", cure)
        elif file.get("symbols"):
            yield Finding("fault", "missing-symbol", path, f"undefined symbol: {some(file['symbols'])}", cure)
        if file.get("unused"):
            unused[path if owner == "it" else owner] += file["unused"]
    for owner, names in unused.items():
        evidence = f"has a library that nothing links and that would need {some(sorted(set(names)))}"
        yield Finding("note", "unused-library", owner, evidence)
    if found := sorted(facts["elsewhere"]):
        evidence = "off the loader's path, and found only if a package or the entrypoint points there"
        yield Finding("note", "off-path-library", some(found, 2), evidence)


def collective_libraries(stack: Stack, known: Mapping[str, Platform]) -> Iterator[Finding]:
    for table in (each.collective for each in known.values() if each.collective):
        copies = [copy for copy in stack.collectives if copy.library == table.name]
        for copy in copies:
            for who, claimed in copy.disagreements:
                evidence = f"{who} says {claimed}, and the library says {copy.version}"
                cure = "Install one version again, in one step."
                yield Finding("fault" if copy.loads else "note", "version-disagrees", copy.path, evidence, cure)
            if copy.fault:
                yield Finding("note", "collective-version", copy.path, copy.fault)
        versions = {copy.version for copy in copies if copy.version}
        if len(versions) > 1:
            yield Finding("note", "several-copies", table.name, f"the image has {some(sorted(versions))}")
        stated = stack.env.get(table.env or "")
        if stated and versions and release(stated) not in versions:
            evidence = f"is {stated}, and the image's {table.name} is {some(sorted(versions))}"
            cure = f"Install {table.name} {release(stated)}, or correct the variable."
            yield Finding("fault", "version-disagrees", f"ENV {table.env}", evidence, cure)


def toolkits(facts: Facts) -> Iterator[Finding]:
    for sources in facts["toolkits"].values():
        on_disk, *others = [each for each in sources if each] or [{}]
        for stated in (each for each in others if each["origin"].startswith("$")):
            if stated["version"].split(".")[:2] != on_disk["version"].split(".")[:2]:
                evidence = f"is {stated['version']}, and {on_disk['origin']} says {on_disk['version']}"
                yield Finding(
                    "fault", "version-disagrees", f"ENV {stated['origin'][1:]}", evidence, "Correct the variable."
                )
