"""Whether a request can reach a handler: its router must be mounted, and nothing on the way may turn it off."""

from __future__ import annotations

import inspect
import re
from typing import Any, Callable, Iterator

from . import frameworks, own_code
from .placeholder import is_unknown, own

_TURNED_OFF = (404, 501, 503)

# Each router that was mounted, with the keywords of that call.
mounted: list[tuple[Any, dict[str, Any]]] = []


def is_mounted(handler: Callable[..., Any], marks: str) -> bool:
    router, owner = _router_of(handler, marks), own_code.owner_of(handler)
    if owner and hasattr(owner, "dispatch_request"):
        views = (each for one in frameworks.instances("flask", "Flask") for each in one.view_functions.values())
        return any(issubclass(getattr(each, "view_class", object), owner) for each in views)
    has_application = frameworks.instances("flask", "Flask") or frameworks.instances("fastapi", "FastAPI")
    is_part = type(router).__name__ in ("APIRouter", "Blueprint") and has_application
    return not is_part or any(each is router for each, _ in mounted)


def before(handler: Callable[..., Any], marks: str) -> Iterator[Callable[..., Any]]:
    """What runs first, though the handler's signature does not say so. Its own decorators come last."""
    router = _router_of(handler, marks)
    for each in (*frameworks.instances("flask", "Flask"), *[router] * (type(router).__name__ == "Blueprint")):
        yield from each.before_request_funcs.get(None, ())
    if type(router).__name__ in ("APIRouter", "FastAPI"):
        routes = (each for each in router.routes if inspect.unwrap(getattr(each, "endpoint", int)) is handler)
        listed = [
            *(each.dependencies for each in routes),
            *(more.get("dependencies") for each, more in mounted if each is router),
        ]
        yield from (each.dependency for some in listed if type(some) is list for each in some)
    outer = getattr(handler, "__globals__", {}).get(handler.__name__) if router is not None else None
    if inspect.isfunction(outer) and outer.__code__.co_filename in own and outer is not handler:
        yield from [outer] * (own_code.is_own(outer) and inspect.unwrap(outer) is handler)


def is_turned_off(answer: Any) -> bool:
    """`answer` is a result or an error."""
    status = answer[1] if type(answer) is tuple and answer[1:] else answer
    if not is_unknown(status) and type(status) is not int:
        status = getattr(status, "status_code", getattr(status, "code", None))
    return type(status) is int and status in _TURNED_OFF


def _router_of(handler: Callable[..., Any], marks: str) -> Any:
    names = re.findall(
        r"Name\(id='(\w+)', ctx=Load\(\)\), attr='(?:get|post|put|patch|delete|route|api_route|websocket)'", marks
    )
    return getattr(handler, "__globals__", {}).get(names[0]) if names else None
