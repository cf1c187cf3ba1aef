"""Decodes nodes into dataclasses by their annotations. `imgkit schema` reads the same annotations."""

import dataclasses
import functools
import math
import re
import types
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from imgkit.config.variables import Variables
from imgkit.config.yaml_nodes import Node
from imgkit.util import limits
from imgkit.util.credentials import refuse_credential
from imgkit.util.errors import Faults, Place, UsageError, suggest

T = TypeVar("T")

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_CONTROL_IN_TEXT = re.compile("[\x00\ud800-\udfff]")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# Plain `str` is one line, since a newline would end a Dockerfile instruction.
MULTILINE = "multiline"
Text = Annotated[str, MULTILINE]


class InvalidError(ValueError):
    """Raised by a dataclass or a rule that rejects its values; the decoder adds the place."""

    def __init__(self, cause: str, *, at: str = "", advice: str = "") -> None:
        super().__init__(cause)
        self.at = at
        self.advice = advice


class Pattern(NamedTuple):
    """A rule for `Annotated[str, ...]`. Any callable that raises InvalidError is one too."""

    regex: str
    wanted: str

    def __call__(self, text: str) -> None:
        if not re.fullmatch(self.regex, text, re.ASCII):
            raise InvalidError(f"'{text}' is not {self.wanted}")


@dataclass
class Context:
    """What decoding one target needs. `left_out` gathers what a .dockerignore kept out of embedded folders."""

    variables: Variables = dataclasses.field(default_factory=lambda: Variables({}))
    embedded_bytes: int = 0
    embedded_files: int = 0
    project_root: Path | None = None
    build_context: Path | None = None
    left_out: list[str] = dataclasses.field(default_factory=list)


def key(doc: str, default: Any = MISSING, *, name: str = "") -> Any:
    """A field that is written in YAML, under `name` if its own is a Python keyword."""
    metadata = {"doc": doc, "name": name}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=dict, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@functools.cache
def keys_of(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.metadata["name"] or field.name: field for field in dataclasses.fields(cls) if field.metadata}


def is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is MISSING and field.default_factory is MISSING


def decode(cls: type[T], node: Node, context: Context, what: str, **given: Any) -> T:
    """Build the dataclass `cls`. `given` fills the fields that are not read from `node`."""
    shorthand = getattr(cls, "shorthand", "")
    if shorthand and not isinstance(node.value, dict):
        node = Node({shorthand: node}, node.place)
    given = decode_fields(cls, node, context, what, **given)
    try:
        return cls(**given)
    except InvalidError as error:
        raise UsageError(str(error), place=node.mapping(what).get(error.at, node).place, advice=error.advice) from None


def decode_fields(cls: type, node: Node, context: Context, what: str, **given: Any) -> dict[str, Any]:
    """The arguments for `cls`. Every key is read before any mistake is raised."""
    fields, written, faults = keys_of(cls), node.mapping(what), Faults()
    with faults:
        refuse_unknown(written, fields, what)
    misspelt = bool(faults.count)
    for name, field in fields.items():
        if field.name in given:
            continue
        if name in written:
            with faults:
                given[field.name] = decode_value(field.type, written[name], context, f"'{name}'")
        elif is_required(field) and not misspelt:
            faults.add(UsageError(f"{what} needs '{name}'", place=node.place, advice=field.metadata["doc"]))
    faults.raise_any()
    return given


def refuse_unknown(written: dict[str, Node], known: Any, what: str) -> None:
    def refuse(name: str) -> None:
        if name not in known:
            raise UsageError(f"{what} has no key '{name}'", place=written[name].place, advice=suggest(name, known))

    _each(refuse, written)


def _each(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    done, faults = [], Faults()
    for item in items:
        with faults:
            done.append(work(item))
    faults.raise_any()
    return done


def decode_value(hint: Any, node: Node, context: Context, what: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        words = get_args(arguments[1])  # bool | Literal[...]
        if words and (text := _text(node, context, what, multiline=False)).lower() not in _BOOLEANS:
            return decode_value(Literal[("true", "false", *words)], Node(text, node.place), context, what)
        return decode_value(arguments[0], node, context, what)  # X | None: leaving the key out gives None
    if origin is tuple:
        return tuple(
            _each(lambda item: decode_value(arguments[0], item, context, f"an item of {what}"), node.items(what))
        )
    if origin is dict:
        written = node.mapping(what)

        def pair(name: str) -> tuple[Any, Any]:
            own = decode_value(arguments[0], Node(name, written[name].place), context, f"a key of {what}")
            return own, decode_value(arguments[1], written[name], context, f"'{name}'")

        return dict(_each(pair, written))
    if hasattr(hint, "from_node"):
        return hint.from_node(node, context, what)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return decode(hint, node, context, what)
    text = _text(node, context, what, multiline=MULTILINE in arguments)
    try:
        return _scalar(hint, text)
    except InvalidError as error:
        raise UsageError(f"{what}: {error}", place=node.place, advice=error.advice) from None


def _text(node: Node, context: Context, what: str, *, multiline: bool) -> str:
    text = context.variables.expand(node.text(what), node.place)
    refuse_credential(text, node.place)
    if multiline:
        if _CONTROL_IN_TEXT.search(text):
            raise UsageError(f"{what} holds a NUL or a broken character", place=node.place)
    else:
        refuse_unless_one_line(text, what, node.place)
    return text


def refuse_unless_one_line(text: str, what: str, place: Place) -> None:
    if found := _CONTROL.search(text):
        if found[0] == "\n":
            advice = "Write it on one line, or start the block with >- to fold it."
            raise UsageError(f"{what} cannot hold a newline", place=place, advice=advice)
        raise UsageError(f"{what} cannot hold the character {found[0]!a}", place=place)
    if len(text.encode()) > limits.LINE_BYTES:
        raise UsageError(f"{what} is longer than {limits.LINE_BYTES:,} bytes", place=place)


def _scalar(hint: Any, text: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        rules: list[Callable[[str], object]] = [rule for rule in arguments[1:] if callable(rule)]
        for rule in rules:
            rule(text)
    elif origin is Literal:
        if text not in arguments:
            raise InvalidError(f"'{text}' is not a known value", advice=suggest(text, arguments))
    elif hint is bool:
        if text.lower() not in _BOOLEANS:
            raise InvalidError(f"'{text}' is neither true nor false")
        return _BOOLEANS[text.lower()]
    elif hint in (int, float):
        try:
            number = hint(text)
        except ValueError:
            number = -1
        if not 0 <= number < math.inf:
            raise InvalidError(f"'{text}' is not a {'whole ' if hint is int else ''}number from 0 up")
        return number
    return text


def one_of(what: str, **values: object) -> str:
    """The name of the only one of `values` that was written."""
    written = [name for name, value in values.items() if value is not None]
    if len(written) != 1:
        raise InvalidError(
            f"{what} needs exactly one of {', '.join(values)}; it has {' and '.join(written) or 'none'}",
            at=written[-1] if written else "",
        )
    return written[0]
