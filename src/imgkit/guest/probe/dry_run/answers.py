"""Whether what a handler answers can be sent. A model gives NumPy's types, most of which JSON does not have."""

from __future__ import annotations

import importlib
import inspect
import json
import re
import sys
from typing import Any, Callable, Iterator

from .placeholder import is_typical, is_unknown, sample_of

_DEEPEST, _MOST_ITEMS = 4, 100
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
    for part in _of_numpy(value, _DEEPEST):
        try:
            encode([part])
        except (TypeError, ValueError):
            return f"TypeError: {who} cannot make JSON of a numpy.{type(part).__name__}. Convert it with .tolist()."
        except RuntimeError:  # Flask's, outside a request
            break
    return ""


def _of_numpy(value: Any, depth: int) -> Iterator[Any]:
    """Only a sample whose type the real value is sure to have."""
    if is_unknown(value):
        value = sample_of(value) if is_typical(value) else None
    if type(value).__module__ == "numpy":
        yield value
    elif type(value) in (dict, list, tuple) and depth:
        for part in list(value.values() if type(value) is dict else value)[:_MOST_ITEMS]:
            yield from _of_numpy(part, depth - 1)
