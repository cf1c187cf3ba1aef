"""The application's own code that it gives to a library to run: later, in a pool, or for each item of the input."""

from __future__ import annotations

import atexit
import contextlib
import functools
import inspect
import itertools
import re
import sys
import threading
from signal import SIGTERM
from typing import Any, Callable, Dict, Tuple

from . import own_code, routers
from .placeholder import UNKNOWN, Undecided, own

Given = Tuple[Any, ...]
Named = Dict[str, Any]

_MOST_ITEMS = 100
# These call a function for each request or message, or at set times.
_TAKES_A_HANDLER = re.compile(
    r"(Chat)?Interface|click|Route|add_(api_route|route|url_rule|get|post|job)|post|put|basic_consume|subscribe|do"
    r"|Timer"
)
_TAKES_A_SERVICE = re.compile(r"add_\w+_to_server|add_route|schedule")
_SENDS_A_STREAM = re.compile(r"\w*Response|stream_with_context")
# These call a function with the arguments that follow it.
_PASSES_ON = re.compile(r"add_task|submit|call_soon\w*|to_thread|run_in_threadpool|spawn|start_background_task")
_AWAIT_A_THREAD = ("to_thread", "run_in_threadpool", "run_sync")
_MAPS = re.compile(r"(i|star|process_|thread_)?map(_\w+)?")
_LOADS = re.compile(r"(^|_)((pre)?load|warm(up)?|init(iali[sz]e)?)(_|$)")
# Another image may be the one that runs it.
_SENDS_AWAY = re.compile(r"(enqueue\w*|async_task)\(")

at_exit: list[functools.partial[Any]] = []
_entered: set[object] = set()
_services: list[object] = []
_left: list[Any] = []


def note(function: Any, name: str, given: Given, named: Named) -> None:
    """Of every call."""
    if function is atexit.register and given and own_code.is_own(given[0]):
        at_exit.append(functools.partial(given[0], *given[1:], **named))
    if name in ("signal", "add_signal_handler") and given[1:] and given[0] is SIGTERM and own_code.is_own(given[1]):
        at_exit.insert(0, functools.partial(given[1], *((SIGTERM, None) if name == "signal" else given[2:])))
    if function is atexit.unregister:
        at_exit[:] = (each for each in at_exit if each.func not in given)
    if _TAKES_A_HANDLER.fullmatch(name):
        for each in [each for each in (*given, *named.values()) if own_code.is_own(each)][:1]:
            own_code.handler(" ".join(repr(each) for each in given if type(each) is str))(each)
    if name in ("add_middleware", "Middleware") and given and own_code.is_own_class(given[0]):
        for each in own_code.methods_of(given[0], "dispatch"):
            own_code.handler("'middleware'")(each)
    if name in ("include_router", "register_blueprint") and given:
        routers.mounted.append((given[0], named))
    if _TAKES_A_SERVICE.fullmatch(name):
        _services.extend(given)
    if _SENDS_A_STREAM.fullmatch(name):
        _left.extend(filter(_is_own_generator, (*given, *named.values())))


def awaited_call(name: str, given: Given) -> Given:
    """A library's function and its arguments, where those are given to a thread. Its result can be awaited too."""
    passed = given[1:] if name == "run_in_executor" else given if name in _AWAIT_A_THREAD else ()
    is_of_a_library = passed and callable(passed[0]) and not own_code.is_own(passed[0])
    return passed if is_of_a_library and not own_code.is_own_class(type(passed[0])) else ()


def call_of_a_library(name: str, given: Given) -> Given:
    """A library's function and its arguments, where a pool or `map` is given those."""
    if not (given and inspect.isfunction(given[0])) or own_code.is_own(given[0]):
        return ()
    if name == "submit":
        return given
    return (given[0], UNKNOWN) if _MAPS.fullmatch(name) and "star" not in name and not given[2:] else ()


def service_of(kind: type) -> object:
    """The instance that the application made for its server."""
    return next((each for each in _services if type(each) is kind), None)


def would_lose(function: Any, name: str, given: Given) -> bool:
    """Whether the placeholder would go to a pool's own thread or process, which would die of it."""
    is_of_processes = type(getattr(function, "__self__", None)).__name__ in ("Pool", "ProcessPoolExecutor")
    return any(map(own_code.is_own, given[:1])) and bool(is_of_processes or _MAPS.fullmatch(name))


def run_instead(name: str, line: str, given: Given, named: Named) -> bool:
    """Does with the application's code what a library would have done with real input. False if it got none."""
    values = (*given, *(each for key, each in named.items() if not re.search("err|fail|fallback", key)))
    for each in filter(_is_own_generator, values):
        _drain(each) if inspect.isgenerator(each) else _left.append(each)
    at = next((at for at, each in enumerate(values) if own_code.is_own(each)), None)
    if at is not None and not _SENDS_AWAY.search(line):
        passed = given[at + 1 :] if _PASSES_ON.fullmatch(name) else ()
        _enter(values[at], passed, named, "star" in name or bool({"args", "kwargs", "kwds"} & named.keys()))
    return at is not None


def _enter(function: Any, given: Given, named: Named, has_more: bool) -> None:
    key = function.func if isinstance(function, functools.partial) else function
    if (key := getattr(key, "__func__", key)) not in _entered:
        _entered.add(key)
        with contextlib.suppress(TypeError, ValueError):  # a decorator may take other arguments than it shows
            known = {name: each for name, each in named.items() if name in inspect.signature(function).parameters}
            leave(function(*given, **completed(function, given, known, has_more)))


def completed(function: Any, given: Given, named: Named, has_more: bool) -> Named:
    """With the placeholder for each parameter that is left. Unless it `has_more`, one with a default keeps that."""
    signature = inspect.signature(function)
    bound = signature.bind_partial(*given, **named).arguments.keys() | getattr(function, "keywords", {}).keys()
    listed = (
        each for each in signature.parameters.values() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )
    left = (each.name for each in listed if each.name not in bound and (has_more or each.default is each.empty))
    return {**named, **dict.fromkeys(left, UNKNOWN)}


def leave(result: object) -> None:
    """For `run_what_is_left`, if it has yet to run."""
    _left.extend([result] * (inspect.iscoroutine(result) or _is_own_generator(result)))


def run_what_is_left(finish: Callable[[Any], Any]) -> None:
    """`finish` awaits a result."""
    while _left:
        with contextlib.suppress(BaseException):
            each = _left.pop(0)
            _drain(each) if inspect.isgenerator(each) else finish(_drained(each) if inspect.isasyncgen(each) else each)


def wait_for_loading(loop: Any) -> None:
    """A server may load its model in a task or a thread, and answer 503 until then."""
    asyncio = sys.modules["asyncio"]
    with contextlib.suppress(Undecided):
        if tasks := [each for each in asyncio.all_tasks(loop) if _LOADS.search(each.get_coro().__name__)]:
            loop.run_until_complete(asyncio.wait(tasks))
        for each in threading.enumerate():
            if _LOADS.search(getattr(getattr(each, "_target", None), "__name__", "")):
                each.join()


def _is_own_generator(value: Any) -> bool:
    code = value.gi_code if inspect.isgenerator(value) else value.ag_code if inspect.isasyncgen(value) else None
    return bool(code and code.co_filename in own)


def _drain(generator: Any) -> None:
    list(itertools.islice(generator, _MOST_ITEMS))


async def _drained(generator: Any) -> None:
    for _ in range(_MOST_ITEMS):
        await generator.__anext__()
