"""The handlers that no decorator marks: Django's views, and the methods of a framework's view classes."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from typing import Any, Callable

from . import command_lines, own_code, report

_OF_HTTP = "get|post|put|patch"
# The classes whose subclasses have handlers, with the names of those.
_BASES = {
    ("flask.views", "View"): _OF_HTTP,
    ("tornado.web", "RequestHandler"): _OF_HTTP,
    ("starlette.endpoints", "HTTPEndpoint"): _OF_HTTP,
    ("rest_framework.serializers", "Serializer"): r"create|update|validate\w*",
    ("django.forms.forms", "BaseForm"): r"clean\w*|save",
    ("django.db.models", "Model"): "save",
}
_OF_A_VIEW = f"{_OF_HTTP}|list|retrieve|(perform_)?(create|update)|form_valid|get_(context_data|queryset)"


def find() -> None:
    if "django.core.management" in sys.modules:
        _find_djangos_command()
    if not command_lines.serves_requests():
        return
    _find_djangos()
    for (module, name), methods in _BASES.items():
        waiting = [vars(sys.modules[module])[name]] if module in sys.modules else []
        for kind in waiting:
            waiting += kind.__subclasses__()
            for each in own_code.methods_of(kind, methods):
                own_code.handler(kind.__name__)(each)
    if "django.core.handlers.base" in sys.modules:
        _render(_open_cache, "CACHES")
    if "django.contrib.auth.models" in sys.modules:  # every login needs the first of its hashers
        _render(importlib.import_module("django.contrib.auth.hashers").make_password, "PASSWORD_HASHERS")


def _find_djangos_command() -> None:
    management = sys.modules["django.core.management"]
    for name in set(management.get_commands()).intersection(command_lines.command.split()):
        if own_code.is_own(handle := management.load_command_class(management.get_commands()[name], name).handle):
            own_code.handler("")(handle)


def _open_cache(_: str) -> object:
    """A back end imports its client only when it is first used."""
    return getattr(importlib.import_module("django.core.cache").caches["default"], "_cache", None)


def _find_djangos() -> None:
    """They are in a table, which it reads at the first request."""
    waiting = (
        list(importlib.import_module("django.urls").get_resolver().url_patterns) if "django" in sys.modules else []
    )
    for pattern in waiting:
        waiting += getattr(pattern, "url_patterns", ())
        view: Any = getattr(pattern, "callback", None)
        kind = getattr(view, "view_class", getattr(view, "cls", object))
        methods = own_code.methods_of(kind, "|".join([_OF_A_VIEW, *getattr(view, "actions", {}).values()]))
        for each in [*map(inspect.unwrap, filter(own_code.is_own, [view])), *methods]:
            own_code.handler(repr(f"/{pattern.pattern}"))(each)
        if template := getattr(view, "view_initkwargs", {}).get("template_name") or _template_of(kind):
            _render(importlib.import_module("django.template.loader").render_to_string, template)
        if getattr(pattern, "app_name", "") == "admin":
            _render(importlib.import_module("django.templatetags.static").static, "admin/css/base.css")


def _template_of(kind: Any) -> str:
    """A generic view that lists or shows a model names its template after that."""
    model = getattr(kind, "model", None) or getattr(getattr(kind, "queryset", None), "model", None)
    suffix, named = getattr(kind, "template_name_suffix", ""), getattr(kind, "template_name", None)
    chooses = any(own_code.methods_of(kind, "get|dispatch|render_to_response|get_template_names"))
    if model and suffix in ("_list", "_detail") and not (named or chooses):
        return f"{model._meta.app_label}/{model._meta.model_name}{suffix}.html"
    return vars(kind).get("template_name") or ""


def _render(render: Callable[[str], object], subject: str) -> None:
    """For what is all Django's own code. Its place is the line that names `subject`."""
    try:
        render(subject)
    except Exception as error:
        if "No template names" in str(error):  # it includes one that its context names
            return
        urls = sys.modules[importlib.import_module("django.conf").settings.ROOT_URLCONF]
        unnamed = (subject if subject.endswith(".html") else str(urls.__file__), 1, "")
        path, line, _ = next((each for each in own_code.lines() if subject in each[2]), unnamed)
        report.tell(compile("", path, "exec"), line, traceback.format_exc())
