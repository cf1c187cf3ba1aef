"""The modules of `imgkit.guest` that a step needs in the image."""

import functools
import re
from collections.abc import Iterable

from imgkit.base.files import GUEST

_IMPORT = re.compile(rb"^from \.(?:(\w+) import| import ([\w, ]+))", re.MULTILINE)


@functools.cache
def source(module: str) -> bytes:
    return (GUEST / f"{module}.py").read_bytes()


def closure(modules: Iterable[str]) -> set[str]:
    """`modules`, and what they import at their top level."""
    return {needed for module in modules for needed in _needs(module)}


@functools.cache
def _needs(module: str) -> frozenset[str]:
    named = [name.strip() for pair in _IMPORT.findall(source(module)) for name in b"".join(pair).decode().split(",")]
    return frozenset({"__init__", module} | closure(named))
