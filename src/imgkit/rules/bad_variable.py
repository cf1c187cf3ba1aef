"""A variable of the image names a back end or a path that the image lacks, or hides the GPUs by mistake."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from imgkit.facts import known_packages
from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe import gpu_vendors
from imgkit.guest.probe.read import outside_python
from imgkit.rules.rule import Rule
from imgkit.util import versions
from imgkit.util.findings import Finding
from imgkit.util.text import some

# A cluster mounts nothing here but a driver. The others are where each distribution keeps its CA bundle.
_SOFTWARE = re.compile(
    r"/(usr(?!/local/(nvidia|Ascend/driver)/)|lib\w*|s?bin)/"
    r"|/etc/(pki/tls/certs/ca-bundle\.crt|ssl/certs/ca-certificates\.crt|ssl/cert\.pem)$"
)


def judge(image: Overview, absent: dict[str, list[str]]) -> Iterator[Finding]:
    yield from _back_ends(image)
    yield from _hidden_gpus(image)
    supplied = [name for each in image.known.values() for name in each.driver_libraries]
    for name, paths in absent.items():
        paths = [path for path in paths if not any(fnmatchcase(path.rpartition("/")[2], each) for each in supplied)]
        users = [each for each in known_packages.PATH_VARIABLES.get(name, ()) if each in image.stack.packages]
        evidence = f"names {some(paths)}, which the image does not have"
        cure = "Install that, or correct the variable."
        if paths and (name == "LD_PRELOAD" or (users and _SOFTWARE.match(paths[0]))):
            yield RULE.fault(f"ENV {name}", evidence, cure, packages=users)
        elif paths:
            yield RULE.note(f"ENV {name}", evidence, cure, minor=not users)


def _back_ends(image: Overview) -> Iterator[Finding]:
    installed = image.stack.packages
    for row in known_packages.BACK_END_VARIABLES:
        value, version = image.stack.env.get(row.variable, ""), installed.get(row.package)
        is_chosen = version and re.fullmatch(row.value, value, re.IGNORECASE) and _is_within(version, row.releases)
        if is_chosen and not any(fnmatchcase(name, each) for name in installed for each in row.needs):
            evidence = f"is {value}, for which {row.package} {version} needs {row.needs[0]}, and the image has none"
            cure = "Install that, or change the variable."
            yield RULE.fault(f"ENV {row.variable}", evidence, cure, packages=[row.package])


def _hidden_gpus(image: Overview) -> Iterator[Finding]:
    """An empty list, -1 and words such as none are how people choose the CPU."""
    for vendor in gpu_vendors.every() if image.stack.platform != "cpu" else ():
        value = image.stack.env.get(vendor.visible_variable, "")
        if re.search(r"(?i)all|(?<!-)\d", value) and vendor.gpus_needed(value) is None:
            evidence = f"is '{value}', which is no list of GPUs, and so hides them all"
            yield RULE.fault(f"ENV {vendor.visible_variable}", evidence, "Unset it.")


def _is_within(version: str, releases: str) -> bool:
    try:
        return not releases or versions.satisfies(version, releases, "pep440")
    except ValueError:
        return False


RULE = Rule(
    "bad-variable", judge, lambda _: Request(read(outside_python.absent_paths, [*known_packages.PATH_VARIABLES]))
)
