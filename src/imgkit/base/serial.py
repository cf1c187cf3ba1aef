"""Dataclasses to JSON and back."""

import dataclasses
import json
import types
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin

T = TypeVar("T")


def dumps(value: object) -> str:
    return json.dumps(value, default=_plain, indent=2) + "\n"


def _plain(value: Any) -> object:
    return vars(value) if dataclasses.is_dataclass(value) else str(value)


def restore(cls: type[T], data: Any) -> T:
    """Unknown fields are ignored, so that a newer release can add some. Raises ValueError on a wrong shape."""
    try:
        return cast(T, _restore(cls, data))
    except (TypeError, AttributeError) as error:
        raise ValueError(f"not a {cls.__name__.lower()}: {error}") from None


def _restore(hint: Any, data: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        return None if data is None else _restore(arguments[0], data)
    if origin is tuple and isinstance(data, list):
        return tuple(_restore(arguments[0], item) for item in data)
    if origin is dict:
        return {name: _restore(arguments[1], value) for name, value in data.items()}
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        known = {field.name: field.type for field in dataclasses.fields(hint)}
        return hint(**{name: _restore(known[name], value) for name, value in data.items() if name in known})
    if data in arguments if origin is Literal else isinstance(data, (int, float) if hint is float else origin or hint):
        return data
    raise TypeError(f"{data!r:.40} is of the wrong type")
