"""Every rule, in the order in which its findings are shown."""

from typing import Any

from imgkit.rules.rule import Rule
from imgkit.util.plugins import Kinds, OneModuleEach

_OWN = (
    "lost-patch",
    "entrypoint",
    "missing-import",
    "not-inspected",
    "damaged-library",
    "missing-library",
    "missing-symbol",
    "abi-mismatch",
    "shadowed-library",
    "driver-hidden",
    "unused-library",
    "off-path-library",
    "version-disagrees",
    "collective-version",
    "several-copies",
    "missing-module",
    "missing-file",
    "lfs-pointer",
    "read-only-database",
    "missing-program",
    "bad-variable",
    "toolkit-python",
    "shared-file",
    "invalid-version",
    "duplicate-metadata",
    "hidden-package",
    "wrong-vendor",
    "cpu-torch",
    "torch-mismatch",
    "unmet-requirement",
    "no-compiler",
    "no-rdma-provider",
    "missing-architecture",
)


def _accept(name: str, rule: object) -> Rule[Any]:
    if not isinstance(rule, Rule) or rule.name != name:
        raise TypeError(f"it is not a Rule named '{name}'")
    return rule


RULES = Kinds("rules", OneModuleEach[Rule[Any]]("imgkit.rules", dict.fromkeys(_OWN, "RULE")), _accept)
