"""The step kinds, one module each."""

import dataclasses
import inspect
from typing import Any

from imgkit.config.decoding import keys_of
from imgkit.steps.action import Action
from imgkit.steps.env import Env
from imgkit.steps.patch import Patch
from imgkit.steps.step import Step
from imgkit.util.plugins import Kinds, OneModuleEach

__all__ = ["KINDS", "Action", "Env", "Patch", "Step"]


def _accept(name: str, kind: Any) -> type[Action]:
    if not (isinstance(kind, type) and issubclass(kind, Action) and "__dataclass_fields__" in vars(kind)):
        raise TypeError("it is not a dataclass that extends imgkit.plugin.Action")
    if inspect.isabstract(kind):
        raise TypeError(f"it does not define {', '.join(sorted(kind.__abstractmethods__))}")
    if getattr(kind, "kind", None) != name or name in (*keys_of(Step), "only", "except"):
        raise TypeError("its `kind` must be that name, and no key that every step has")
    if any(isinstance(field.type, str) for field in dataclasses.fields(kind)):  # type: ignore[arg-type]
        raise TypeError("its keys are read by their types, so it cannot use `from __future__ import annotations`")
    return kind


_OWN = {
    "apt": "Apt",
    "dnf": "Dnf",
    "pip": "Pip",
    "conda": "Conda",
    "source": "Source",
    "file": "File",
    "patch": "Patch",
    "dist_info": "DistInfo",
    "shim": "Shim",
    "run": "Run",
    "copy": "Copy",
    "env": "Env",
}
KINDS = Kinds("steps", OneModuleEach[type[Action]](__name__, _OWN), _accept)
