"""What a handler is called with: what its framework would give it, as far as that does not come of the input."""

from __future__ import annotations

import contextlib
import inspect
import os
from pathlib import Path
from typing import Any, Callable

from . import choices, command_lines, frameworks, own_code, records
from .command_lines import Namespace
from .placeholder import UNKNOWN, Unknown, named

Finish = Callable[[Any], Any]
OF_NO_REQUEST = "constructor"

# A request's attributes that are the same for all requests.
of_requests: dict[str, Any] = {}
_context = Namespace(obj=None)
_generators: list[Any] = []


def call(function: Callable[..., Any], finish: Finish, marks: str = "") -> Any:
    """`finish` awaits a result. `marks` is the text of the function's decorators."""
    listed = inspect.signature(function).parameters.values()
    listed_ones = [each for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    given = {each.name: _value(each, _hint(function, each), finish, marks) for each in listed_ones}
    commands = (
        (each for each in frameworks.instances("click", "Command") if each.callback)
        if own_code.is_command(marks)
        else ()
    )
    for command in (each for each in commands if inspect.unwrap(each.callback) is function):
        options = {each.name: each for each in command.params}
        shared = _context if "'pass_context'" in marks else UNKNOWN if _context.obj is None else _context.obj
        given = {name: _of_click(options[name]) if name in options else shared for name in given}
    return finish(function(**given))


def _hint(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """One that is a text, and names what only a function or a type checker sees, stays that text."""
    with contextlib.suppress(Exception):
        if isinstance(parameter.annotation, str):
            return eval(parameter.annotation, inspect.unwrap(function).__globals__)
    return parameter.annotation


def _of_click(option: Any) -> Any:
    """Its default is in its decorator, and not in the signature."""
    offered = getattr(option.type, "choices", ())
    if offered and option.required and command_lines.chooses_work(option.name) and option.nargs == 1:
        return choices.among(option.name, command_lines.chosen(map(str, offered))) or UNKNOWN
    default = option.default is True if getattr(option, "is_bool_flag", False) else option.default
    default = None if "UNSET" in repr(default) else default
    is_set = isinstance(option.envvar, str) and option.envvar in os.environ and not isinstance(default, bool)
    default = os.environ[option.envvar] if is_set else UNKNOWN if option.required else default
    is_plain = option.type.name in ("text", "boolean", "choice", "path", "file", "directory") or default is None
    if not is_plain or option.callback or (option.envvar and default is None) or option.multiple or option.nargs != 1:
        return UNKNOWN
    return command_lines.value_of(default, (*option.opts, *option.secondary_opts), getattr(option.type, "type", None))


def _value(parameter: inspect.Parameter, hint: Any, finish: Finish, marks: str) -> Any:
    extras = (parameter.default, *getattr(hint, "__metadata__", ()))
    for each in (each for each in extras if type(each).__name__ in ("Depends", "Security")):
        return dependency(each.dependency or getattr(hint, "__origin__", hint), finish)
    kind = hint if isinstance(hint, str) else getattr(hint, "__name__", "")
    if (kind in ("Request", "WebSocket") or parameter.name == "request") and of_requests:
        return Unknown(attributes=of_requests, name="request")
    if not own_code.is_command(marks):
        is_injected = type(parameter.default).__name__ in ("Provide", "Dependency")
        return UNKNOWN if is_injected or marks == OF_NO_REQUEST else _of_a_request(parameter, hint)
    option = "--" + parameter.name.replace("_", "-")
    default = parameter.default.default if type(parameter.default).__name__ == "OptionInfo" else parameter.default
    return _context if kind == "Context" else command_lines.value_of(default, [option], hint if hint is Path else None)


def _of_a_request(parameter: inspect.Parameter, hint: Any) -> Any:
    hint = hint.__origin__ if hasattr(hint, "__metadata__") else hint
    value = records.of_kind(named(UNKNOWN, parameter.name), hint)
    records.validate(hint, value)
    return records.offered(value, hint, getattr(parameter.default, "default", parameter.default))


def dependency(needed: Any, finish: Finish) -> Any:
    needed = needed.__call__ if own_code.is_own_class(type(needed)) and callable(needed) else needed
    is_class = isinstance(needed, type) and own_code.is_own(vars(needed).get("__init__"))
    value = call(needed, finish, OF_NO_REQUEST * is_class) if is_class or own_code.is_own(needed) else UNKNOWN
    _generators.append(value)  # or it would be closed before the handler runs
    if inspect.isasyncgen(value):
        return finish(_first(value))
    return next(value) if inspect.isgenerator(value) else value


async def _first(generator: Any) -> Any:
    return await generator.__anext__()


def _ensure_object(kind: Callable[[], Any]) -> Any:
    _context.obj = kind() if _context.obj is None else _context.obj
    return _context.obj


_context.ensure_object = _ensure_object
