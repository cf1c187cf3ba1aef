"""What a Jinja template that has been rendered needs only for some data: another template, a filter or a route."""

from __future__ import annotations

import sys
from typing import Any, Iterator

from . import frameworks, report, written


def check() -> None:
    for environment in frameworks.instances_now("jinja2", "Environment"):
        names = [name for _, name in list((environment.cache or {}).keys())]
        for name in names if any(map(written.is_defined, names)) else ():  # and not a library's own
            source, path, _ = environment.loader.get_source(environment, name)
            for line, error in _faults(environment, environment.parse(source), names):
                report.tell_of_a_file(path or name, error, line)


def _faults(environment: Any, tree: Any, names: list[str]) -> Iterator[tuple[int, str]]:
    """It adds the templates that it finds to `names`."""
    jinja = sys.modules["jinja2"]
    for each in tree.find_all((jinja.nodes.Include, jinja.nodes.Extends, jinja.nodes.Import, jinja.nodes.FromImport)):
        name = getattr(each.template, "value", None)
        if type(name) is str and name not in names and not getattr(each, "ignore_missing", False):
            try:
                environment.loader.get_source(environment, name)
                names.append(name)
            except jinja.TemplateNotFound:
                yield each.lineno, f"jinja2.exceptions.TemplateNotFound: {name}"
    for each in tree.find_all(jinja.nodes.Filter):
        if each.name not in environment.filters and not written.is_defined(each.name):
            yield each.lineno, f"jinja2.exceptions.TemplateRuntimeError: No filter named {each.name!r} found."
    for each in tree.find_all(jinja.nodes.Call) if hasattr(environment, "app") else ():
        route = getattr(each.args[0], "value", "") if getattr(each.node, "name", "") == "url_for" and each.args else ""
        is_known = route in environment.app.view_functions or written.is_defined(str(route).rpartition(".")[2])
        if route and not is_known and "." not in route:  # an extension may bring a blueprint
            yield each.lineno, f"werkzeug.routing.exceptions.BuildError: Could not build url for endpoint {route!r}."
