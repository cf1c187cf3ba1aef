"""The step kinds, one module each."""

import dataclasses
import inspect
from typing import Any

from imgkit.base.plugins import Kinds
from imgkit.config.shape import keys_of
from imgkit.steps.action import Action
from imgkit.steps.apt import Apt
from imgkit.steps.copy import Copy
from imgkit.steps.dist_info import DistInfo
from imgkit.steps.env import Env
from imgkit.steps.file import File
from imgkit.steps.patch import Patch
from imgkit.steps.pip import Pip
from imgkit.steps.run import Run
from imgkit.steps.shim import Shim
from imgkit.steps.source import Source
from imgkit.steps.step import Step

__all__ = ["KINDS", "Action", "Env", "File", "Patch", "Step"]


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


_OWN: tuple[type[Action], ...] = (Apt, Pip, Source, File, Patch, DistInfo, Shim, Run, Copy, Env)
KINDS = Kinds("steps", {cls.kind: cls for cls in _OWN}, _accept)
