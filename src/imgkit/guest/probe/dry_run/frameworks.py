"""A framework's objects, and what it would find wanting only with a real request or broker."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import multiprocessing
import os
import re
import sys
from importlib.util import find_spec
from typing import Any, AsyncIterator, Callable, Iterator

from .placeholder import WORD, Unknown, is_unknown, unknowns_in

_READ_BY_DJANGO = ("DEBUG", "LOGGING", "DATABASES", "LANGUAGE_CODE")
_NO_WEBSOCKETS = "uvicorn has no WebSocket library, so it answers 404 there. Install websockets or wsproto."
_NO_ASYNC = "Flask cannot call an async view without asgiref. Install flask[async]."


def instances(module: str, name: str) -> list[Any]:
    """A large library has a million objects, so the answer is kept. None is asked for before the entry has run."""
    return _kept(module, name) if hasattr(sys.modules.get(module), name) else []


def instances_now(module: str, name: str) -> list[Any]:
    """An application that a factory has made is in no module."""
    kind = getattr(sys.modules.get(module), name, None)
    return [each for each in gc.get_objects() if issubclass(type(each), kind)] if isinstance(kind, type) else []


_kept = functools.lru_cache(None)(instances_now)


@contextlib.asynccontextmanager
async def start_of_aiohttp(application: Any) -> AsyncIterator[None]:
    application.freeze()
    await application.startup()
    yield


def keywords_for(function: Any, name: str, named: dict[str, Any]) -> dict[str, Any]:
    """One unknown setting would keep an application or a model from being made, so it gets its default."""
    is_fussy = name in ("Celery", "Field") and str(function.__module__).startswith(("celery", "pydantic"))
    return {key: each for key, each in named.items() if not (is_fussy and is_unknown(each))}


def instead_of(owner: Any, name: str) -> Callable[[], Any] | None:
    """An empty database of SQLite's is the sample of a server's, and refuses the calls that SQLAlchemy has dropped."""
    is_an_engine = f"{type(owner).__module__}.{type(owner).__name__}" == "sqlalchemy.engine.base.Engine"
    if is_an_engine and name in ("connect", "begin") and owner.name != "sqlite":
        return lambda: Unknown(importlib.import_module("sqlalchemy").create_engine("sqlite://").connect())
    return None


def drop_unknown_settings() -> None:
    """Called as each module ends. If it is Django's settings, some must be known for Django to start."""
    module = sys._getframe(1).f_globals
    is_djangos = module.get("__name__") == os.environ.get("DJANGO_SETTINGS_MODULE", "")
    for name in (each for each in _READ_BY_DJANGO if is_djangos and _is_unreadable(each, module.get(each, {}))):
        del module[name]


def _is_unreadable(name: str, value: Any) -> bool:
    """A database needs only its driver to be known."""
    if name == "DATABASES" and not is_unknown(value):
        return any(is_unknown(each) or is_unknown(each.get("ENGINE")) for each in value.values())
    return bool(unknowns_in(value))


def request_of_flask(application: Any) -> Any:
    """Flask reads its own settings, such as the key for sessions, before any handler runs."""
    usual = {**application.default_config, "SECRET_KEY": WORD}
    application.config.update({name: each for name, each in usual.items() if unknowns_in(application.config.get(name))})
    return application.test_request_context()


def set_up(marks: str, command: str) -> None:
    """Celery's default pool runs each task in a daemon, which may start no process of its own."""
    chosen = re.findall(r" (?:-P ?|--pool[ =])(\S+)", command)
    pools = chosen or {each.conf.worker_pool for each in _celery_applications(marks)}
    multiprocessing.current_process().daemon = "task'" in marks and list(pools) == ["prefork"]


def lacks(handler: Callable[..., Any], marks: str, command: str) -> Iterator[str]:
    if "'websocket'" in marks and ("uvicorn" in command or "uvicorn" in sys.modules):
        protocol = importlib.import_module("uvicorn.protocols.websockets.auto").AutoWebSocketsProtocol
        yield from [_NO_WEBSOCKETS] * (protocol is None)
    if inspect.iscoroutinefunction(handler) and _is_of_flask(handler) and not find_spec("asgiref"):
        yield _NO_ASYNC
    settings = (each.conf for each in _celery_applications(marks))
    for conf, name in ((each, name) for each in settings for name in ("task_serializer", "result_serializer")):
        try:
            importlib.import_module("kombu.serialization").dumps({}, conf[name])
        except BaseException as error:
            if type(error).__name__ == "SerializerNotInstalled":
                yield f"Celery cannot use its {name}: {error}"


def _celery_applications(marks: str) -> list[Any]:
    return instances("celery", "Celery") if "task'" in marks else []


def _is_of_flask(handler: Callable[..., Any]) -> bool:
    """Quart has Flask's names, and needs nothing for an async view."""
    kinds = {type(each).__module__ for each in handler.__globals__.values()}
    return bool(kinds & {"flask.app", "flask.blueprints"}) and not {"quart", "starlette"} & sys.modules.keys()
