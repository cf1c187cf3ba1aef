"""The process of a dry run: it runs the application's entry, then its start-up hooks, and then each handler."""

from __future__ import annotations

import argparse
import ast
import builtins
import contextlib
import functools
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

from . import (
    absences,
    addresses,
    answers,
    attempts,
    branches,
    callbacks,
    calls,
    choices,
    command_lines,
    coverage,
    deployment,
    frameworks,
    methods,
    migrations,
    operations,
    own_code,
    parameters,
    placeholder,
    report,
    routers,
    runtime,
    samples,
    stand_ins,
    templates,
    views,
    watchdog,
    workers,
    written,
)
from .placeholder import UNKNOWN, Unknown, is_own_caller, named, own
from .rewrite import rewritten

_OF_A_ROUTE = re.compile(
    r"'(/|(get|post|put|patch|delete|route|api_route|api_view|websocket|middleware|after\w*_request)')"
)
_OF_A_TASK = re.compile(r"task'|'actor'")
_OF_A_WORKER = re.compile(r"(^|[ /])(worker|dramatiq|huey_consumer)\b(?!s)")
_OF_FLASK = ("app", "application", "create_app", "make_app")
_UNGUARDED = (
    "RuntimeError: each process that this starts runs the script again, and dies here. "
    'Put the script\'s work under `if __name__ == "__main__":`.'
)
_CALLED_BY_REWRITTEN_CODE = (
    absences,
    addresses,
    branches,
    calls,
    coverage,
    frameworks,
    operations,
    own_code,
    placeholder,
    runtime,
    stand_ins,
)

_made: list[object] = []


class _Arguments(List[str]):
    """sys.argv, of which the application's own code knows only the program's name."""

    def __getitem__(self, at: Any) -> Any:
        return (
            named(UNKNOWN, "argv" * (type(at) is int or at.start == 1))
            if at != 0 and is_own_caller()
            else super().__getitem__(at)
        )

    def __len__(self) -> int:
        return len(UNKNOWN) if is_own_caller() else super().__len__()


def main() -> None:
    plan = json.load(sys.stdin)
    report.channel = os.dup(1)
    runtime.errors = os.memfd_create("errors")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(runtime.errors, 2)
    own.update(plan["files"])
    attempts.seconds_left, command_lines.command = plan["sampling"], plan["command"]
    command_lines.needs_no_more = plan["has_started"]
    runtime.is_assumed, deployment.wanted = bool(plan["assumed"]), plan["assumed"]
    sys.path[:1], sys.argv = plan["path"], _Arguments([plan["subject"]])
    _intercept()
    watchdog.start()
    choices.pick, branches.are_taken = command_lines.each_in_turn, bool(plan["sampling"])
    with _refusing():
        _enter(plan["kind"], plan["subject"])
    choices.pick = None
    for find in (migrations.check, workers.check, views.find):
        with contextlib.suppress(BaseException):
            find()
    with contextlib.suppress(BaseException):
        _serve(plan["command"])
    for last in (templates.check, workers.check_metrics, watchdog.settle, *reversed(callbacks.at_exit)):
        with contextlib.suppress(BaseException):
            last()
    os._exit(0)


@contextlib.contextmanager
def _refusing(is_relied_on: bool = True) -> Iterator[None]:
    """Around code that may give up for want of what a deployment supplies. A handler then answers 503."""
    try:
        yield
    except BaseException as error:
        *_, (last, _) = traceback.walk_tb(error.__traceback__)
        is_usage = isinstance(error, SystemExit) and bool(re.search("/(click|typer)/", last.f_code.co_filename))
        status = getattr(error, "status_code", getattr(error, "code", 1))
        if status == 503 or (is_relied_on and status not in (0, None) and not is_usage):
            deployment.refuse(is_relied_on)


def _compiled(path: str) -> CodeType:
    with open(path, "rb") as file:
        tree = ast.parse(source := file.read(), path)
    texts = (each.value for each in ast.walk(tree) if isinstance(each, ast.Constant) and isinstance(each.value, str))
    samples.fields.update(dict.fromkeys(each for each in texts if each.isidentifier()))
    written.note_module(tree)
    with contextlib.suppress(SyntaxError, RecursionError):  # it may now be nested too deeply
        return compile(rewritten(tree), path, "exec", dont_inherit=True)
    return compile(source, path, "exec", dont_inherit=True)


def _intercept() -> None:
    get_code, prepare = SourceFileLoader.get_code, spawn.get_preparation_data
    parse, parse_known = argparse.ArgumentParser.parse_args, argparse.ArgumentParser.parse_known_args

    def rewritten_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_own = os.path.normpath(loader.path) in own
        return _compiled(os.path.normpath(loader.path)) if is_own else get_code(loader, name)

    def arguments(parser: argparse.ArgumentParser, *given: Any, **more: Any) -> Any:
        return command_lines.parsed(parser) if is_own_caller() else parse(parser, *given, **more)

    def known_arguments(parser: argparse.ArgumentParser, *given: Any, **more: Any) -> Any:
        return (command_lines.parsed(parser), UNKNOWN) if is_own_caller() else parse_known(parser, *given, **more)

    def preparation(name: str) -> Any:
        """For a process that imports the main module anew, as every one does from Python 3.14 on."""
        script = getattr(sys.modules["__main__"], "__file__", "")
        text = "".join(linecache.getlines(script)) if script in own and not script.endswith("__main__.py") else ""
        if text and not re.search(r"__main__|(parent|current)_process", text) and runtime.errors_count(RuntimeError()):
            frame, line = next(
                each for each in traceback.walk_stack(sys._getframe()) if each[0].f_code.co_filename in own
            )
            report.tell_in_words(frame.f_code, line, _UNGUARDED)
            os._exit(0)
        return prepare(name)

    for module in _CALLED_BY_REWRITTEN_CODE:
        vars(builtins)[f"__imgkit_{module.__name__.rpartition('.')[2]}__"] = module
    placeholder.find_member = methods.of_unknown
    for holder, name, value in (
        (SourceFileLoader, "get_code", rewritten_code),
        (argparse.ArgumentParser, "parse_args", arguments),
        (argparse.ArgumentParser, "parse_known_args", known_arguments),
        (os.environ, "get", deployment.optional),
        (os, "getenv", deployment.optional),
        (spawn, "get_preparation_data", preparation),
        (type(os.environ), "__contains__", deployment.is_set),
        (type(os.environ), "__getitem__", deployment.required),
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
        space = vars(module := importlib.import_module(name))
        usual = (each for each in _OF_FLASK if each in space and command_lines.is_named("run"))
        application = getattr(module, wanted or next(usual, ""), None)
        if inspect.isfunction(application):  # a factory, unless it needs arguments
            inspect.signature(application).bind()
            _made.append(application())
    for application in frameworks.instances("celery", "Celery") if command_lines.is_named("worker") else ():
        application.loader.import_default_modules()
        workers.has_imported = True


def _serve(command: str) -> None:
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    spaces = [getattr(each, "__globals__", {}) for _, each in own_code.handlers]
    spaces += [vars(each) for each in list(sys.modules.values()) if getattr(each, "__file__", None) in own]

    def finish(result: Any) -> Any:
        return loop.run_until_complete(result) if inspect.iscoroutine(result) else result

    callbacks.run_what_is_left(finish)
    # The handlers may rely on the hooks, so none is run after one of those has refused.
    with _refusing():
        for context in _contexts(spaces) if own_code.handlers else ():
            _made.append(context)  # or it would be left before the handlers run
            state = finish(context.__aenter__()) if hasattr(context, "__aenter__") else context.__enter__()
            if hasattr(context, "__aexit__"):
                callbacks.at_exit.append(functools.partial(_leave, context, finish))
            parameters.of_requests["state"] = command_lines.Namespace(**state if type(state) is dict else {})
        callbacks.wait_for_loading(loop)
        # A group prepares what its commands share, though their modules may be imported before its own.
        in_use = sorted(_in_use(command), key=lambda each: not re.search("'(group|callback)'", each[0]))
        for are_deleting in (False, True):  # those may take away what the others need
            for marks, function in (each for each in in_use if ("'delete'" in each[0]) == are_deleting):
                name = function.__qualname__.rpartition(">.")[2]
                report.send(f"{report.CALLED}{name}\n" * function.__name__.isidentifier())
                choices.call(functools.partial(_call, function, marks, command, finish))
                for lacked in frameworks.lacks(function, marks, command):
                    _tell_of(function, lacked)
            choices.call_again()


def _leave(context: Any, finish: parameters.Finish) -> None:
    finish(context.__aexit__(None, None, None))


def _call(function: Callable[..., Any], marks: str, command: str, finish: parameters.Finish) -> None:
    branches.are_taken = attempts.seconds_left > 0 and not _OF_A_ROUTE.search(marks)
    with contextlib.suppress(BaseException):
        frameworks.set_up(marks, command)
    for hook in routers.before(function, marks):
        try:
            answer = parameters.dependency(hook, finish)
        except BaseException as error:
            answer = error
        if routers.is_turned_off(answer):
            return
    with _refusing(own_code.is_command(marks)):
        callbacks.leave(result := parameters.call(_bound(function, finish), finish, marks))
        if refusal := answers.refusal_of_result(function, marks, result):
            _tell_of(function, refusal)
    callbacks.run_what_is_left(finish)


def _in_use(command: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """One source often serves several images, each with the packages for its own tasks and subcommands only."""
    names = {
        function: "".join(re.findall(r"'command'.{0,60}?Constant\(value='([\w-]+)'", marks)[:1]) or function.__name__
        for marks, function in own_code.handlers
        if "'command'" in marks
    }
    is_server = any(not own_code.is_command(marks) and not _OF_A_TASK.search(marks) for marks, _ in own_code.handlers)
    named = command_lines.chosen(names.values()) if not is_server else command.replace("-", "_").split()
    serves = command_lines.serves_requests(names.values())
    for marks, function in own_code.handlers:
        if function in names:
            is_used = names[function] in named or len(names) == 1
        elif _OF_A_TASK.search(marks):
            is_used = bool(_OF_A_WORKER.search(command)) and not re.search(r" (-Q|--queues)", command)
        else:
            is_used = "'on_event'" not in marks and (bool(names) or not own_code.is_command(marks))
            is_used &= routers.is_mounted(function, marks) and (serves or not _OF_A_ROUTE.search(marks))
        yield from [(marks, function)] * is_used


def _contexts(spaces: list[dict[str, Any]]) -> Iterator[Any]:
    """What a handler runs in: a Starlette application's lifespan, or Flask's request."""
    flask = sys.modules.get("flask")
    for space in spaces if flask else ():
        space.update(
            {name: Unknown(name="request") for name, value in space.items() if value is getattr(flask, "request", None)}
        )
    yield from map(frameworks.request_of_flask, frameworks.instances("flask", "Flask"))
    for application in frameworks.instances("aiohttp.web_app", "Application")[:1]:
        parameters.of_requests["app"] = application
        yield frameworks.start_of_aiohttp(application)
    listed = frameworks.instances("starlette.applications", "Starlette")
    applications = [each for each in listed if not type(each).__module__.startswith("gradio")]
    yield from (each.router.lifespan_context(each) for each in applications)
    if applications:
        # Of several, the one that has been given some state.
        filled = [each for each in applications if vars(each.state).get("_state")] or applications
        parameters.of_requests["app"] = UNKNOWN if filled[1:] else filled[0]


def _bound(function: Callable[..., Any], finish: Callable[[Any], Any]) -> Callable[..., Any]:
    """A method gets the server's instance, or a new one on which only the application's own constructor has run."""
    if not (owner := own_code.owner_of(function)):
        return function
    if (instance := callbacks.service_of(owner)) is not None:
        return MethodType(function, instance)
    instance = object.__new__(owner)
    is_of_http_server = hasattr(owner, "send_response")
    for name in ("request", *("path", "headers", "rfile", "wfile") * is_of_http_server):
        getattr(instance, "__dict__", {})[name] = Unknown(name=name)
    if own_code.is_own(vars(owner).get("__init__")):
        parameters.call(MethodType(vars(owner)["__init__"], instance), finish, parameters.OF_NO_REQUEST)
    return MethodType(function, instance)


def _tell_of(function: Callable[..., Any], error: str) -> None:
    report.tell_in_words(function.__code__, function.__code__.co_firstlineno, error)
