"""The JSON Schema of recipes, from the dataclasses that load them."""

import dataclasses
import types
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin

from imgkit import checks as kinds
from imgkit import steps
from imgkit.checks.check import Check
from imgkit.config.decoding import is_required, keys_of
from imgkit.config.variables import TABLE_KEYS
from imgkit.recipe.keys import FORMAT, SELECTORS, STRUCTURE, Drop, Settings, StageSettings
from imgkit.recipe.matrix import EXCLUDE, Filter

Schema = dict[str, Any]
# imgkit keeps the text of 7.20 and no, which an editor reads as a number and a boolean.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_VARIABLE: Schema = {"type": "string", "pattern": r"\$\{\{"}


def schema() -> Schema:
    step_list, settings = _list({"$ref": "#/definitions/step"}), _properties(Settings)
    settings["vars"] |= _mapping({"anyOf": [_TEXT, _table()]})
    stage = _closed(_properties(StageSettings) | _selectors() | {"steps": step_list})
    structure = {
        "format": {"enum": [FORMAT, str(FORMAT)]},
        "name": _TEXT,
        "extends": _TEXT,
        "drop": _of(Drop),
        "stages": _mapping(stage),
        "steps": step_list,
        "checks": _list({"$ref": "#/definitions/check"}),
        "variants": _mapping(_closed(settings)),
        "matrix": _of(Filter) | {"properties": {EXCLUDE: _list(_of(Filter))}},
        "tag": _TEXT,
    }
    described = {name: structure[name] | {"description": text} for name, text in STRUCTURE.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An imgkit recipe",
        **_closed(described | settings),
        "patternProperties": {"^x-": {}},
        "anyOf": [{"required": [name]} for name in ("base", "dockerfile", "extends", "checks")],
        "definitions": {"step": _entry(steps.Step, steps.KINDS), "check": _entry(Check, kinds.KINDS)},
    }


def _entry(common: type, known: Mapping[str, type]) -> Schema:
    own = {name: _of(kind) | {"description": kind.__doc__} for name, kind in known.items()}
    return _closed(own | _properties(common) | _selectors()) | {
        "type": "object",
        "oneOf": [{"required": [name]} for name in known],
    }


def _table() -> Schema:
    keys = {"by": _TEXT, "cases": _mapping(_TEXT) | {"type": "object", "minProperties": 1}, "else": _TEXT}
    described = {name: keys[name] | {"description": text} for name, text in TABLE_KEYS.items()}
    return _closed(described) | {"type": "object", "required": ["by", "cases"]}


def _selectors() -> Schema:
    either = {"anyOf": [_of(tuple[str, ...]), _of(Filter)]}
    return {name: either | {"description": text} for name, text in SELECTORS.items()}


def _properties(cls: Any) -> Schema:
    return {name: _of(field.type) | {"description": field.metadata["doc"]} for name, field in keys_of(cls).items()}


def _closed(properties: Schema) -> Schema:
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _list(item: Schema) -> Schema:
    return {"type": ["array", "null"], "items": item}


def _mapping(value: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": value}


def _of(hint: Any) -> Schema:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        return {"anyOf": list(map(_of, arguments))} if get_origin(arguments[1]) is Literal else _of(arguments[0])
    if origin is tuple:
        return {"anyOf": [_list(_of(arguments[0])), _of(arguments[0])]}
    if origin is dict:
        return _mapping(_of(arguments[1]))
    if origin is Literal:
        return {"anyOf": [{"enum": list(arguments)}, _VARIABLE]}
    if hint in (bool, int, float):
        return {"type": [{bool: "boolean", int: "integer", float: "number"}[hint], "string"]}
    if origin or not dataclasses.is_dataclass(hint):
        return _TEXT
    return _of_class(hint)


def _of_class(cls: Any) -> Schema:
    if hasattr(cls, "schema"):
        return dict(cls.schema)
    fields = keys_of(cls)
    if getattr(cls, "bare", False):
        return _of(next(iter(fields.values())).type)
    full = _closed(_properties(cls)) | {"required": [name for name, field in fields.items() if is_required(field)]}
    return {"anyOf": [full, _of(fields[cls.shorthand].type)]} if hasattr(cls, "shorthand") else full
