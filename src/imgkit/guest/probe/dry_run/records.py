"""The application's own dataclasses and pydantic models. Their fields are unknown, but their methods are not."""

from __future__ import annotations

import contextlib
import inspect
import typing
from enum import EnumMeta
from typing import Any

from . import choices, own_code
from .deployment import KEEPS_ITS_DEFAULT
from .placeholder import UNKNOWN, Unknown, attributes_of, is_typical, is_unknown, name_of, named


def _class_of(maker: Any) -> Any:
    return maker.__self__ if inspect.ismethod(maker) and not own_code.is_own(maker) else maker


def members(maker: Any) -> dict[str, Any]:
    """`maker` is such a class, or a class method that pydantic gives it. One with subclasses may be abstract."""
    kind = _class_of(maker)
    if not own_code.is_own_class(kind) or type.__subclasses__(kind):
        return {}
    listed = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
    if not {"__dataclass_fields__", "__pydantic_fields__", "__fields__"} & listed.keys():
        return {}
    plain = {name: each for name, each in listed.items() if inspect.isfunction(each) or type(each) is property}
    return {name: each for name, each in plain.items() if own_code.is_own(getattr(each, "fget", each))}


def _known_fields(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Those that pydantic would leave as they are given, or at their defaults."""
    decorators = vars(kind).get("__pydantic_decorators__") if own_code.is_own_class(kind) else None
    if not decorators or decorators.model_validators or decorators.field_validators:
        return {}
    fields = {name: each for name, each in kind.model_fields.items() if not each.alias}
    values = {name: given.get(name, each.default) for name, each in fields.items()}
    return {
        name: each
        for name, each in values.items()
        if type(each) is fields[name].annotation and type(each) in (str, bool)
    }


def of_kind(value: Any, maker: Any, given: dict[str, Any] | None = None, has_more: bool = False) -> Any:
    """`given` are the keywords with which the application has made it."""
    if name_of(value) and typing.get_origin(maker) is list:
        item = of_kind(
            named(UNKNOWN, f"{name_of(value)}.0"), typing.get_args(maker)[0] if typing.get_args(maker) else None
        )
        return Unknown(attributes={"0": item}, name=name_of(value))
    own = members(maker) if is_unknown(value) else {}
    own.update(_known_fields(maker, given) if given and is_unknown(value) and not has_more else {})
    maker = _class_of(maker)
    if is_unknown(value) and not name_of(value) and own_code.is_own_class(maker):
        left = _known_fields(maker, {}).items()
        own.update(
            {name: each for name, each in left if KEEPS_ITS_DEFAULT.fullmatch(name) and name not in (given or ())}
        )
    fields = vars(maker).get("__pydantic_fields__", {}) if name_of(value) and own_code.is_own_class(maker) else {}
    parts = {name: named(UNKNOWN, f"{name_of(value)}.{name}") for name in fields}
    for name, field in fields.items():
        own[name] = property(lambda _, part=parts[name], field=field: offered(part, field.annotation, field.default))  # type: ignore[misc]
    if own_code.is_own_class(maker) and hasattr(maker, "model_dump_json") and is_unknown(value):
        own.setdefault("json", lambda _, **options: maker.model_construct().json(**options) and UNKNOWN)
    if fields:
        for name in {"model_dump", "dict"} - own.keys():
            own[name] = lambda _, **options: UNKNOWN if options else dict(parts)
    return Unknown(attributes=own, name=name_of(value)) if own else value


def item_of(items: Unknown, sample: object) -> Any:
    typed = attributes_of(items).get("0")
    return named(part_of(items, sample), name_of(items) and f"{name_of(items)}.0") if typed is None else typed


def part_of(whole: Unknown, sample: Any) -> Unknown:
    """A table's chunks and groups are tables, whatever the data."""
    last = sample[-1] if type(sample) is tuple and sample else sample
    return Unknown(sample, is_typical(whole) and type(last).__name__ == "DataFrame")


def check_fields(kind: Any, given: tuple[Any, ...], named: dict[str, Any]) -> None:
    """pydantic would not get as far as a field that is left out. Since its version 2, an `Optional` one is required."""
    listed = vars(kind).get("__pydantic_decorators__") if own_code.is_own_class(kind) and not given else None
    is_plain = listed and not (listed.model_validators or listed.root_validators or own_code.is_own(kind.__init__))
    if is_plain and not any(each.__name__ in ("BaseSettings", "RootModel", "SQLModel") for each in kind.__mro__):
        required = (
            name for name, each in kind.model_fields.items() if each.is_required() and not each.validation_alias
        )
        if absent := [name for name in required if name not in named]:
            raise TypeError(f"{kind.__name__}() missing {len(absent)} required of its fields: {', '.join(absent)}")


def offered(value: Any, hint: Any, default: object) -> Any:
    """A part of a request is each value that its type lists, or else its default."""
    listed = hint.__args__ if typing.get_origin(hint) is typing.Literal else hint if isinstance(hint, EnumMeta) else ()
    chosen = choices.among(name_of(value), listed or [default]) if name_of(value) else None
    return chosen if chosen is not None else UNKNOWN if listed else of_kind(value, hint)


def validate(kind: Any, value: Unknown) -> None:
    """As pydantic would, before a handler is called."""
    listed = vars(kind).get("__pydantic_decorators__") if own_code.is_own_class(kind) else None
    for each in (*listed.field_validators.values(), *listed.model_validators.values()) if listed else ():
        with contextlib.suppress(Exception):
            count = len(inspect.signature(each.func).parameters)
            each.func(*[UNKNOWN if inspect.ismethod(each.func) else value] * count)
