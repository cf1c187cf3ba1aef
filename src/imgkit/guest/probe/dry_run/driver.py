"""The process of a dry run: it runs the application's entry, then its start-up hooks, and then each handler."""

from __future__ import annotations

import argparse
import ast
import builtins
import contextlib
import importlib
import inspect
import json
import os
import re
import runpy
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import CodeType, MethodType, ModuleType
from typing import Any, Callable, Iterator, List

from . import calls, placeholder, runtime, samples
from .placeholder import UNKNOWN, is_own_caller, own
from .rewrite import CALLS, PLACEHOLDER, RUNTIME, rewritten

_MADE_UP = {
    r"(API_KEY|TOKEN|SECRET|PASSWORD|_USER|_USERNAME)$": "placeholder",
    r"(^|_)((API|BASE|WEBHOOK|SERVICE|CALLBACK)_URL|ENDPOINT)$": "https://127.0.0.1:1",
    r"(DB|DATABASE|SQL)_HOST$": "127.0.0.1",
}
_NO_WEBSOCKETS = "uvicorn has no WebSocket library, so it answers 404 there. Install websockets or wsproto."
_NO_ASYNC = "Flask cannot call an async view without asgiref. Install flask[async]."


class _Arguments(List[str]):
    """sys.argv, of which the application's own code knows only the program's name."""

    def __getitem__(self, at: Any) -> Any:
        return UNKNOWN if at != 0 and is_own_caller() else super().__getitem__(at)

    def __len__(self) -> int:
        return len(UNKNOWN) if is_own_caller() else super().__len__()


def main() -> None:
    plan = json.load(sys.stdin)
    runtime.channel = os.dup(1)
    runtime.errors = os.memfd_create("errors")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(runtime.errors, 2)
    own.update(plan["files"])
    calls.seconds_left = plan["sampling"]
    sys.path[:1], sys.argv = plan["path"], _Arguments([plan["subject"]])
    _intercept()
    with contextlib.suppress(BaseException):
        _enter(plan["kind"], plan["subject"])
    with contextlib.suppress(BaseException):
        _find_views()
    if runtime.handlers:
        _serve(plan["command"])
    os._exit(0)


def _compiled(path: str) -> CodeType:
    with open(path, "rb") as file:
        tree = ast.parse(file.read(), path)
    texts = (each.value for each in ast.walk(tree) if isinstance(each, ast.Constant) and isinstance(each.value, str))
    samples.fields.update(dict.fromkeys(each for each in texts if each.isidentifier()))
    return compile(rewritten(tree), path, "exec", dont_inherit=True)


def _intercept() -> None:
    get_code, parse, variable = SourceFileLoader.get_code, argparse.ArgumentParser.parse_args, os.environ.get
    lookup = type(os.environ).__getitem__

    def own_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_own = os.path.normpath(loader.path) in own
        return _compiled(os.path.normpath(loader.path)) if is_own else get_code(loader, name)

    def arguments(parser: argparse.ArgumentParser, *given: Any, **named: Any) -> Any:
        return calls.arguments(parser) if is_own_caller() else parse(parser, *given, **named)

    def setting(key: str, default: Any = None) -> Any:
        """A deployment is likely to set a variable whose default is a path, unless the image has that."""
        if key.endswith("_API_KEY") and not is_own_caller():  # a client is set up with any key
            return variable(key, "placeholder")
        is_open = key not in os.environ and is_own_caller() and re.search(r"[./]", str(default))
        return UNKNOWN if is_open and not runtime.came_with_the_image(default) else variable(key, default)

    def required(environment: Any, key: str) -> Any:
        """A client is set up with any key and address. Nothing listens on this one."""
        try:
            return lookup(environment, key)
        except KeyError:
            if not is_own_caller() or runtime.is_in("catching"):
                raise
            return next((value for name, value in _MADE_UP.items() if re.search(name, key)), UNKNOWN)

    vars(builtins).update({RUNTIME: runtime, CALLS: calls, PLACEHOLDER: placeholder})
    for holder, name, value in (
        (SourceFileLoader, "get_code", own_code),
        (argparse.ArgumentParser, "parse_args", arguments),
        (os.environ, "get", setting),
        (os, "getenv", setting),
        (type(os.environ), "__getitem__", required),
    ):
        setattr(holder, name, value)
    sys.addaudithook(runtime.audit)


def _enter(kind: str, subject: str) -> None:
    if kind == "script":
        sys.modules["__main__"] = module = ModuleType("__main__")
        module.__file__ = subject
        exec(_compiled(subject), vars(module))
    elif kind == "module":
        runpy.run_module(subject, run_name="__main__", alter_sys=True)
    else:
        name, _, wanted = subject.partition(":")
        application = getattr(importlib.import_module(name), wanted.partition("(")[0], None)
        if inspect.isfunction(application) and not inspect.signature(application).parameters:  # a factory
            application()


def _find_views() -> None:
    """Django's are in a table, which it reads at the first request."""
    waiting = (
        list(importlib.import_module("django.urls").get_resolver().url_patterns) if "django" in sys.modules else []
    )
    for pattern in waiting:
        waiting += getattr(pattern, "url_patterns", ())
        view: Any = getattr(pattern, "callback", None)
        methods = vars(view.view_class) if hasattr(view, "view_class") else {}
        for each in filter(runtime.is_own, [view, *(methods[name] for name in ("get", "post") if name in methods)]):
            runtime.handler(repr(f"/{pattern.pattern}"))(inspect.unwrap(each))


def _serve(command: str) -> None:
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    spaces = [each.__globals__ for _, each in runtime.handlers]
    spaces += [vars(each) for each in list(sys.modules.values()) if getattr(each, "__file__", None) in own]

    def finish(result: Any) -> Any:
        return loop.run_until_complete(result) if inspect.iscoroutine(result) else result

    # The handlers may rely on the hooks, so none is run after one of those has refused.
    with contextlib.suppress(BaseException):
        contexts = list(_contexts(spaces))
        for context in contexts:
            finish(context.__aenter__()) if hasattr(context, "__aenter__") else context.__enter__()
        for marks, function in list(_in_use(command)):
            with contextlib.suppress(BaseException):
                _call(_bound(function, finish), finish)
            if "'websocket'" in marks and ("uvicorn" in command or "uvicorn" in sys.modules):
                _ask_for_websockets(function)
            if inspect.iscoroutinefunction(function) and _is_of_flask(function) and not find_spec("asgiref"):
                _tell_of(function, _NO_ASYNC)
            if "task'" in marks and "celery" in sys.modules:
                _ask_for_serializers(function)


def _in_use(command: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """One source often serves several images, each with the packages for its own tasks and subcommands only."""
    is_alone = sum("'command'" in marks for marks, _ in runtime.handlers) == 1
    for marks, function in runtime.handlers:
        if "'command'" in marks:
            is_used = is_alone or function.__name__ in command.replace("-", "_").split()
        elif "task'" in marks:
            is_used = "worker" in command and not re.search(r" (-Q|--queues)", command)
        else:
            is_used = "'on_event'" not in marks
        yield from [(marks, function)] * is_used


def _contexts(spaces: list[dict[str, Any]]) -> Iterator[Any]:
    """What a handler runs in: a Starlette application's lifespan, or Flask's request."""
    flask, seen = sys.modules.get("flask"), set()
    for space in spaces:
        for name, value in list(space.items()):
            kinds = {each.__name__ for each in type(value).__mro__}
            if flask and value is flask.request:
                space[name] = UNKNOWN
            elif id(value) not in seen and kinds & {"Starlette", "Flask"}:
                seen.add(id(value))
                yield value.router.lifespan_context(value) if "Starlette" in kinds else value.test_request_context()


def _bound(function: Callable[..., Any], finish: Callable[[Any], Any]) -> Callable[..., Any]:
    """A method gets a new instance, on which only the application's own constructor has run."""
    owner = function.__globals__.get(function.__qualname__.rpartition(".")[0])
    if not isinstance(owner, type):
        return function
    instance: Any = object.__new__(owner)
    if runtime.is_own(vars(owner).get("__init__")):
        _call(instance.__init__, finish)
    return MethodType(function, instance)


def _call(function: Callable[..., Any], finish: Callable[[Any], Any]) -> Any:
    """A parameter that FastAPI would fill by `Depends` gets what that gives."""
    given = {}
    for name, each in inspect.signature(function).parameters.items():
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            marks = (each.default, *getattr(each.annotation, "__metadata__", ()))
            needed = next((mark.dependency for mark in marks if type(mark).__name__ == "Depends"), None)
            value = _call(needed, finish) if needed and runtime.is_own(needed) else UNKNOWN
            given[name] = next(value) if inspect.isgenerator(value) else value
    return finish(function(**given))


def _ask_for_websockets(function: Callable[..., Any]) -> None:
    if importlib.import_module("uvicorn.protocols.websockets.auto").AutoWebSocketsProtocol is None:
        _tell_of(function, _NO_WEBSOCKETS)


def _ask_for_serializers(function: Callable[..., Any]) -> None:
    """A worker loads them only once it has reached its broker."""
    serialization = importlib.import_module("kombu.serialization")
    for application in [each for each in function.__globals__.values() if type(each).__name__ == "Celery"]:
        try:
            serialization.dumps({}, application.conf.task_serializer)
        except BaseException as error:
            if type(error).__name__ == "SerializerNotInstalled":
                _tell_of(function, f"Celery cannot use its task_serializer: {error}")


def _is_of_flask(function: Callable[..., Any]) -> bool:
    """Quart has Flask's names, and needs nothing for an async view."""
    kinds = {type(each).__module__ for each in function.__globals__.values()}
    return bool(kinds & {"flask.app", "flask.blueprints"}) and not {"quart", "starlette"} & sys.modules.keys()


def _tell_of(function: Callable[..., Any], error: str) -> None:
    code = function.__code__
    frame = f'  File "{code.co_filename}", line {code.co_firstlineno}'
    runtime.tell(code, code.co_firstlineno, f"Traceback (most recent call last):\n{frame}\n{error}", is_sure=True)
