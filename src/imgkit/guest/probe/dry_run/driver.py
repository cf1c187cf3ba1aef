"""The process of a dry run: it runs the application's entry, then its start-up hooks, and then each handler."""

from __future__ import annotations

import argparse
import ast
import builtins
import contextlib
import importlib
import inspect
import json
import linecache
import os
import re
import runpy
import sys
import traceback
from importlib.machinery import SourceFileLoader
from multiprocessing import spawn
from types import CodeType, MethodType, ModuleType
from typing import Any, Callable, Iterator, List

from . import answers, calls, command_lines, frameworks, parameters, placeholder, runtime, samples
from .placeholder import UNKNOWN, is_own_caller, own
from .rewrite import CALLS, PLACEHOLDER, RUNTIME, rewritten

_MADE_UP = {
    r"(API_KEY|TOKEN|SECRET|PASSWORD|_USER|_USERNAME)$": "placeholder",
    r"(^|_)((API|BASE|WEBHOOK|SERVICE|CALLBACK)_URL|ENDPOINT)$": "https://127.0.0.1:1",
    r"(DB|DATABASE|SQL)_HOST$": "127.0.0.1",
}
_UNGUARDED = (
    "RuntimeError: each process that this starts runs the script again, and dies here. "
    'Put the script\'s work under `if __name__ == "__main__":`.'
)

_made: list[object] = []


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
    calls.seconds_left, command_lines.command = plan["sampling"], plan["command"]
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
    lookup, prepare = type(os.environ).__getitem__, spawn.get_preparation_data

    def own_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_own = os.path.normpath(loader.path) in own
        return _compiled(os.path.normpath(loader.path)) if is_own else get_code(loader, name)

    def arguments(parser: argparse.ArgumentParser, *given: Any, **named: Any) -> Any:
        return command_lines.parsed(parser) if is_own_caller() else parse(parser, *given, **named)

    def setting(key: str, default: Any = None) -> Any:
        if key.endswith("_API_KEY") and not is_own_caller():  # a client is set up with any key
            return variable(key, "placeholder")
        is_open = key not in os.environ and is_own_caller() and _is_likely_set(key, default)
        return UNKNOWN if is_open else variable(key, default)

    def required(environment: Any, key: str) -> Any:
        """A client is set up with any key and address. Nothing listens on this one."""
        try:
            return lookup(environment, key)
        except KeyError:
            if not is_own_caller() or runtime.is_caught(KeyError()):
                raise
            return next((value for name, value in _MADE_UP.items() if re.search(name, key)), UNKNOWN)

    def preparation(name: str) -> Any:
        """For a process that imports the main module anew, as every one does from Python 3.14 on."""
        script = getattr(sys.modules["__main__"], "__file__", "")
        text = "".join(linecache.getlines(script)) if script in own and not script.endswith("__main__.py") else ""
        if text and not re.search(r"__main__|(parent|current)_process", text) and runtime.errors_count(RuntimeError()):
            frame, line = next(
                each for each in traceback.walk_stack(sys._getframe()) if each[0].f_code.co_filename in own
            )
            runtime.tell_in_words(frame.f_code, line, _UNGUARDED)
            os._exit(0)
        return prepare(name)

    vars(builtins).update({RUNTIME: runtime, CALLS: calls, PLACEHOLDER: placeholder})
    for holder, name, value in (
        (SourceFileLoader, "get_code", own_code),
        (argparse.ArgumentParser, "parse_args", arguments),
        (os.environ, "get", setting),
        (os, "getenv", setting),
        (spawn, "get_preparation_data", preparation),
        (type(os.environ), "__getitem__", required),
    ):
        setattr(holder, name, value)
    sys.addaudithook(runtime.audit)


def _is_likely_set(key: str, default: Any) -> bool:
    """A deployment is likely to set a variable whose default is a path, unless that is the image's or the system's."""
    is_path = re.search(r"/|\.[a-z]", str(default)) and not re.search("HOSTS|ORIGINS|DOMAIN", key)
    is_made_for_it = re.search("UPLOAD|CACHE|LOG|TE?MP|SPOOL", key) and os.path.isdir(str(default))
    is_of_the_system = str(default).startswith(("/usr/share/", "/usr/bin/", "/usr/lib/"))
    return bool(is_path) and not (is_made_for_it or is_of_the_system or runtime.came_with_the_image(default))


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
        if inspect.isfunction(application):  # a factory, unless it needs arguments
            inspect.signature(application).bind()
            _made.append(application())
    for application in frameworks.instances("celery", "Celery") if command_lines.is_named("worker") else ():
        application.loader.import_default_modules()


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
        if template := getattr(view, "view_initkwargs", {}).get("template_name") or methods.get("template_name"):
            _render(template)


def _render(template: str) -> None:
    """For a view that is all Django's own code."""
    try:
        importlib.import_module("django.template.loader").render_to_string(template)
    except Exception as error:
        if "No template names" in str(error):  # it includes one that its context names
            return
        urls = sys.modules[importlib.import_module("django.conf").settings.ROOT_URLCONF]
        runtime.tell(compile("", str(urls.__file__), "exec"), 1, traceback.format_exc())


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
            state = finish(context.__aenter__()) if hasattr(context, "__aenter__") else context.__enter__()
            parameters.of_requests["state"] = command_lines.Namespace(**state if type(state) is dict else {})
        for marks, function in list(_in_use(command)):
            runtime.send(f"{runtime.CALLED}{function.__name__}\n" * function.__name__.isidentifier())
            with contextlib.suppress(BaseException):
                frameworks.set_up(function, marks, command)
            with contextlib.suppress(BaseException):
                result = parameters.call(_bound(function, finish), finish, marks)
                if refusal := answers.refusal_of_result(function, marks, result):
                    _tell_of(function, refusal)
            for lacked in frameworks.lacks(function, marks, command):
                _tell_of(function, lacked)


def _in_use(command: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """One source often serves several images, each with the packages for its own tasks and subcommands only."""
    names = {
        function: "".join(re.findall(r"'command'.{0,60}?Constant\(value='([\w-]+)'", marks)[:1]) or function.__name__
        for marks, function in runtime.handlers
        if "'command'" in marks
    }
    is_server = any(not runtime.is_command(marks) and "task'" not in marks for marks, _ in runtime.handlers)
    named = command_lines.chosen(names.values()) if not is_server else command.replace("-", "_").split()
    for marks, function in runtime.handlers:
        if function in names:
            is_used = names[function] in named or len(names) == 1
        elif "task'" in marks:
            is_used = command_lines.is_named("worker") and not re.search(r" (-Q|--queues)", command)
        else:
            is_used = "'on_event'" not in marks and (bool(names) or not runtime.is_command(marks))
        yield from [(marks, function)] * is_used


def _contexts(spaces: list[dict[str, Any]]) -> Iterator[Any]:
    """What a handler runs in: a Starlette application's lifespan, or Flask's request."""
    flask = sys.modules.get("flask")
    for space in spaces if flask else ():
        space.update({name: UNKNOWN for name, value in space.items() if value is getattr(flask, "request", None)})
    yield from (each.test_request_context() for each in frameworks.instances("flask", "Flask"))
    for application in frameworks.instances("starlette.applications", "Starlette"):
        if not type(application).__module__.startswith("gradio"):
            parameters.of_requests["app"] = UNKNOWN if "app" in parameters.of_requests else application
            yield application.router.lifespan_context(application)


def _bound(function: Callable[..., Any], finish: Callable[[Any], Any]) -> Callable[..., Any]:
    """A method gets a new instance, on which only the application's own constructor has run."""
    owner = function.__globals__.get(function.__qualname__.rpartition(".")[0])
    if not isinstance(owner, type):
        return function
    instance: Any = object.__new__(owner)
    if runtime.is_own(vars(owner).get("__init__")):
        parameters.call(instance.__init__, finish)
    return MethodType(function, instance)


def _tell_of(function: Callable[..., Any], error: str) -> None:
    runtime.tell_in_words(function.__code__, function.__code__.co_firstlineno, error)
