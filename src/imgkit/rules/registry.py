"""Every rule, in the order in which its findings are shown."""

from typing import Any

from imgkit.base.plugins import Kinds
from imgkit.rules import (
    abi_mismatch,
    collective_version,
    cpu_torch,
    damaged_library,
    driver_hidden,
    duplicate_metadata,
    entrypoint,
    hidden_package,
    invalid_version,
    lost_patch,
    missing_architecture,
    missing_library,
    missing_symbol,
    no_compiler,
    no_rdma_provider,
    not_inspected,
    off_path_library,
    several_copies,
    shadowed_library,
    shared_file,
    torch_mismatch,
    unmet_requirement,
    unused_library,
    version_disagrees,
    wrong_vendor,
)
from imgkit.rules.rule import Rule

_OWN: tuple[Rule[Any], ...] = (
    lost_patch.RULE,
    entrypoint.RULE,
    not_inspected.RULE,
    damaged_library.RULE,
    missing_library.RULE,
    missing_symbol.RULE,
    abi_mismatch.RULE,
    shadowed_library.RULE,
    driver_hidden.RULE,
    unused_library.RULE,
    off_path_library.RULE,
    version_disagrees.RULE,
    collective_version.RULE,
    several_copies.RULE,
    shared_file.RULE,
    invalid_version.RULE,
    duplicate_metadata.RULE,
    hidden_package.RULE,
    wrong_vendor.RULE,
    cpu_torch.RULE,
    torch_mismatch.RULE,
    unmet_requirement.RULE,
    no_compiler.RULE,
    no_rdma_provider.RULE,
    missing_architecture.RULE,
)


def _accept(name: str, rule: object) -> Rule[Any]:
    if not isinstance(rule, Rule) or rule.name != name:
        raise TypeError(f"it is not a Rule named '{name}'")
    return rule


RULES = Kinds("rules", {rule.name: rule for rule in _OWN}, _accept)
