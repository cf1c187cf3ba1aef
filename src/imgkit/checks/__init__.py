"""The check kinds, one module each."""

import dataclasses
from typing import Any

from imgkit.checks.check import Check, Test
from imgkit.config.decoding import keys_of
from imgkit.util.plugins import Kinds, OneModuleEach

_OWN = {
    "command": "CommandTest",
    "package": "PackageTest",
    "file": "FileTest",
    "python": "PythonTest",
    "imports": "ImportsTest",
    "platform": "PlatformTest",
    "collective": "CollectiveTest",
    "elf": "ElfTest",
    "all_reduce": "AllReduceTest",
    "service": "ServiceTest",
    "size": "SizeTest",
}


def _accept(name: str, kind: Any) -> type[Test[Any]]:
    if not (isinstance(kind, type) and issubclass(kind, Test) and getattr(kind, "kind", None) == name):
        raise TypeError(f"it is not a subclass of Test whose `kind` is '{name}'")
    if name in (*keys_of(Check), "only", "except"):
        raise TypeError("every check has a key of that name")
    _refuse_unreadable_keys(kind)
    return kind


def _refuse_unreadable_keys(kind: Any) -> None:
    if not dataclasses.is_dataclass(kind):
        raise TypeError("it is not a dataclass")
    if any(isinstance(field.type, str) for field in dataclasses.fields(kind)):
        raise TypeError(
            "its keys are read by their types, so its module cannot use `from __future__ import annotations`"
        )


KINDS = Kinds("checks", OneModuleEach[type[Test[Any]]](__name__, _OWN), _accept)
