"""Dataclasses and named tuples to JSON and back, by their annotations."""

import dataclasses
import functools
import json
import types
from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")


def dumps(value: object) -> str:
    return json.dumps(value, default=_plain, indent=2) + "\n"


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


def restore(cls: type[T], data: Any) -> T:
    """Unknown fields are ignored, so that a newer release can add some. Raises ValueError on a wrong shape."""
    import msgspec  # 13 ms, and most commands only write JSON

    try:
        return msgspec.convert(data, cls)
    except msgspec.ValidationError as error:
        raise ValueError(f"not a {getattr(cls, '__name__', 'value').lower()}: {error}") from None


@functools.cache
def returned_by(function: Callable[..., Any]) -> Any:
    """Its return type alone, since its parameters may name types that only the type checker imports."""
    returned = types.SimpleNamespace(__annotations__={"return": function.__annotations__["return"]})
    return get_type_hints(returned, function.__globals__)["return"]
