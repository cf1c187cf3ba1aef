"""Whether what a handler answers can be sent. A model gives NumPy's types, most of which JSON does not have."""

from __future__ import annotations

import datetime
import importlib
import inspect
import json
import re
import sys
from pathlib import PurePath
from typing import Any, Callable, Iterator

from . import written
from .placeholder import is_typical, is_unknown, sample_of

_DEEPEST, _MOST_ITEMS = 4, 100
_NOT_IN_JSON = (datetime.date, datetime.timedelta, PurePath, set)
_OF_HTTP = re.compile(r"attr='(get|post|put|patch|route|api_route)'")


def refusal_of_call(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> str:
    """For a call that makes JSON."""
    name = getattr(function, "__name__", "")
    if function in (json.dump, json.dumps) and not {"default", "cls"} & named.keys():
        return _refusal(given[:1], json.dumps, f"json.{name}")
    if name in ("jsonify", "JSONResponse") and function.__module__.startswith(("flask.", "starlette.")):
        return _refusal((*given, named), function, name)
    return ""


def refusal_of_result(handler: Callable[..., Any], marks: str, result: Any) -> str:
    """FastAPI converts the result first if the route has a model for it."""
    kinds = {type(each).__module__.partition(".")[0] for each in handler.__globals__.values()}
    has_model = "response_model" in marks or inspect.signature(handler).return_annotation is not inspect.Signature.empty
    if not _OF_HTTP.search(marks) or type(result) not in (dict, list, tuple):
        return ""
    if "fastapi" in kinds and not has_model:
        return _refusal(result, importlib.import_module("fastapi.encoders").jsonable_encoder, "FastAPI")
    if "flask" in kinds and "fastapi" not in kinds:
        body = result[0] if type(result) is tuple else result
        return _refusal(body, sys.modules["flask"].jsonify, "Flask") if type(body) in (dict, list) else ""
    return ""


def _refusal(value: Any, encode: Callable[[Any], object], who: str) -> str:
    for part in _unusual(value, _DEEPEST):
        try:
            encode([part])
        except (TypeError, ValueError):
            kind = f"{type(part).__module__}.{type(part).__name__}".replace("builtins.", "")
            return f"TypeError: {who} cannot make JSON of a {kind}." + " Convert it with .tolist()." * ("numpy" in kind)
        except RuntimeError:  # Flask's, outside a request
            break
    return ""


def _unusual(value: Any, depth: int) -> Iterator[Any]:
    """Only a sample whose type the real value is sure to have."""
    if is_unknown(value):
        value = sample_of(value) if is_typical(value) else None
    if type(value).__module__ == "numpy" or issubclass(type(value), _NOT_IN_JSON):
        yield value
    elif type(value) in (dict, list, tuple) and depth:
        for key, part in list(value.items() if type(value) is dict else enumerate(value))[:_MOST_ITEMS]:
            may_be_replaced = key in written.stored_keys and issubclass(type(part), _NOT_IN_JSON)
            yield from () if may_be_replaced else _unusual(part, depth - 1)
