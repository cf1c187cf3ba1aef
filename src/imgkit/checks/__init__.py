"""The check kinds, one module each."""

import dataclasses
from typing import Any

from imgkit.base.plugins import Kinds
from imgkit.checks.all_reduce import AllReduceTest
from imgkit.checks.check import Check, Test
from imgkit.checks.collective import CollectiveTest
from imgkit.checks.command import CommandTest
from imgkit.checks.elf import ElfTest
from imgkit.checks.file import FileTest
from imgkit.checks.imports import ImportsTest
from imgkit.checks.package import PackageTest
from imgkit.checks.platform import PlatformTest
from imgkit.checks.python import PythonTest
from imgkit.checks.service import ServiceTest
from imgkit.config.shape import keys_of

_OWN: tuple[type[Test[Any]], ...] = (
    CommandTest,
    PackageTest,
    FileTest,
    PythonTest,
    ImportsTest,
    PlatformTest,
    CollectiveTest,
    ElfTest,
    AllReduceTest,
    ServiceTest,
)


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


KINDS = Kinds("checks", {kind.kind: kind for kind in _OWN}, _accept)
