"""Dataclasses and named tuples to JSON and back, by their annotations.

cattrs or msgspec would add 15 to 40 ms to every command, and would write a stored 0 back as 0.0.
"""

import dataclasses
import functools
import json
import types
from collections.abc import Callable
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints, is_typeddict

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def dumps(value: object) -> str:
    return json.dumps(value, default=_plain, indent=2) + "\n"


def _plain(value: Any) -> object:
    return vars(value) if dataclasses.is_dataclass(value) else str(value)


def restore(cls: type[T], data: Any) -> T:
    """Unknown fields are ignored, so that a newer release can add some. Raises ValueError on a wrong shape."""
    try:
        return cast(T, _decoder(cast(Any, cls))(data))
    except TypeError as error:
        raise ValueError(f"not a {getattr(cls, '__name__', 'value').lower()}: {error}") from None


@functools.cache
def returned_by(function: Callable[..., Any]) -> Any:
    """Its return type alone, since its parameters may name types that only the type checker imports."""
    returned = types.SimpleNamespace(__annotations__={"return": function.__annotations__["return"]})
    return get_type_hints(returned, function.__globals__)["return"]


def _expect(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"{data!r:.40} is of the wrong type")
    return data


@functools.cache
def _decoder(hint: Any) -> _Decoder:
    """Made once for each type, since an image's facts have tens of thousands of values."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return lambda data: data
    if origin in (Union, types.UnionType):
        inner = _decoder(next(each for each in arguments if each is not type(None)))
        return lambda data: None if data is None else inner(data)
    if origin is tuple and arguments[-1] is not ...:
        return lambda data: tuple(_in_order([_decoder(each) for each in arguments], data))
    if origin in (tuple, list):
        item = _decoder(arguments[0])
        return lambda data: origin(map(item, _expect(list, data)))
    if origin is dict:
        item = _decoder(arguments[1])
        return lambda data: {name: item(value) for name, value in _expect(dict, data).items()}
    if origin is Literal:
        return lambda data: _expect(object if data in arguments else (), data)
    if dataclasses.is_dataclass(hint) or is_typeddict(hint):
        return functools.partial(_by_name, hint)
    if hasattr(hint, "_fields"):
        return lambda data: hint(*_in_order(list(_fields(hint).values()), data))
    return functools.partial(_expect, (int, float) if hint is float else hint)


@functools.cache
def _fields(cls: Any) -> dict[str, _Decoder]:
    """Read at the first value, so that a type may hold its own kind."""
    hints = get_type_hints(cls)
    names = [field.name for field in dataclasses.fields(cls) if field.init] if dataclasses.is_dataclass(cls) else hints
    return {name: _decoder(hints[name]) for name in names}


def _by_name(cls: Any, data: Any) -> Any:
    known = _fields(cls)
    return cls(**{name: known[name](value) for name, value in _expect(dict, data).items() if name in known})


def _in_order(decoders: list[_Decoder], data: Any) -> list[Any]:
    if len(_expect(list, data)) != len(decoders):
        raise TypeError(f"{data!r:.40} is of the wrong length")
    return [decode(value) for decode, value in zip(decoders, data, strict=True)]
