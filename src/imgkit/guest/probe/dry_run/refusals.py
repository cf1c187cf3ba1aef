"""What a library would refuse once it has real input, as far as a call's other arguments show that."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import sys
from importlib.util import find_spec
from typing import Any, Callable, NamedTuple

from ..read.data_files import WRITES
from . import files, migrations, own_code, report, runtime, written
from .callbacks import Given, Named
from .placeholder import Undecided, own, unknowns_in

_RUNS_A_SCRIPT = re.compile(r"(\S*/)?((ba)?sh|python[\d.]*|Rscript|node|perl) \S+\.(sh|py|R|js|pl)")
_OTHER_DRIVERS = re.compile(r"psycopg2?|asyncpg|pymysql|MySQLdb|pyodbc|duckdb|(confluent_)?kafka")
# No deployment mounts a system's own bundle into an image that has none.
_OF_A_SYSTEM = re.compile(r"/etc/(ssl/certs/ca-certificates\.crt|pki/tls/certs/ca-bundle\.crt|ssl/cert\.pem)")


class _Call(NamedTuple):
    function: Any
    first: Any
    given: Given
    named: Named


_checks: list[tuple[re.Pattern[str], Callable[[_Call], None]]] = []


def check(function: Any, name: str, given: Given, named: Named) -> None:
    """Tells of it, or raises the error that the call would lead to."""
    first = given[0] if given else named.get("path", named.get("directory"))
    for pattern, each in _checks:
        if pattern.fullmatch(f"{own_code.package_of(function)}.{name}"):
            each(_Call(function, first, given, named))


def _of(calls: str) -> Callable[[Callable[[_Call], None]], None]:
    """`calls` matches a package and a function's name."""
    return lambda function: _checks.append((re.compile(calls), function))


def _tell(error: str, path: str = "") -> None:
    frame: Any = sys._getframe()
    while frame.f_code.co_filename not in own:
        frame = frame.f_back
    if runtime.errors_count(TypeError()):
        said = report.in_words(frame.f_code, frame.f_lineno, error)
        report.tell(frame.f_code, frame.f_lineno, said, path, is_sure=True)


@_of(r"starlette\.FileResponse")
def _sent_file(call: _Call) -> None:
    if files.is_path(call.first):
        os.stat(str(call.first))


@_of(r"flask\.send_from_directory")
def _sent_from_a_folder(call: _Call) -> None:
    known = [str(each) for each in call.given[:2] if files.is_path(each)] if files.is_path(call.first) else []
    if known:
        runtime.tell_if_elsewhere(os.path.join(sys.modules["flask"].current_app.root_path, *known))


@_of(r"\w+\.(FileSystemLoader|Jinja2Templates)")
def _folder_of_templates(call: _Call) -> None:
    if files.is_path(call.first):
        runtime.tell_if_elsewhere(str(call.first))


@_of(r"jinja2\.PackageLoader")
def _templates_of_a_package(call: _Call) -> None:
    """A wheel leaves them out unless it lists them as its data."""
    try:
        call.function(*call.given, **call.named)
    except ValueError as error:
        _tell(f"ValueError: {error} List them as the package's data.")


@_of(r"starlette\.TemplateResponse")
def _order_of_arguments(call: _Call) -> None:
    if type(call.first) is str and next(iter(inspect.signature(call.function).parameters)) == "request":
        _tell("TypeError: this release of Starlette takes the request first: TemplateResponse(request, name).")


@_of(r"subprocess\.\w+")
def _script(call: _Call) -> None:
    words = [str(each) for each in call.first[:2] if files.is_path(each)] if type(call.first) is list else []
    if "cwd" not in call.named and _RUNS_A_SCRIPT.fullmatch(" ".join(words)):
        os.stat(words[1])


@_of(r"jwt\.decode(_complete)?")
def _algorithms(call: _Call) -> None:
    wanted, options = call.named.get("algorithms"), call.named.get("options")
    is_verified = options is None or (type(options) is dict and options.get("verify_signature", True) is True)
    listed = wanted if is_verified and type(wanted) in (list, tuple) and not unknowns_in(wanted) else ()
    if listed and not sys.modules["jwt.algorithms"].has_crypto and not any(each[:2] == "HS" for each in listed):
        _tell(f"ImportError: PyJWT refuses every {listed[0]} token without cryptography. Install pyjwt[crypto].")


@_of(r"\w+\.commit")
def _unwritable_database(_: _Call) -> None:
    """One that came with the image, if the application has opened no other of any kind."""
    path = "".join(set(files.databases))
    is_the_only = files.came_with_the_image(path) and not any(map(_OTHER_DRIVERS.fullmatch, list(sys.modules)))
    is_writable = os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)
    if is_the_only and not is_writable and any(WRITES.search(each[2]) for each in own_code.lines()):
        _tell(f"sqlite3.OperationalError: attempt to write a readonly database: Permission denied: {path!r}", path)


@_of(r"alembic\.upgrade")
def _revisions(call: _Call) -> None:
    """Of a folder that a file of the image's names."""
    target = call.given[1] if call.given[1:] and type(call.given[1]) is str else ""
    is_known = type(call.first).__name__ == "Config" and not written.is_defined("script_location")
    if is_known and target in ("head", "heads") and (error := migrations.refusal_of_alembic(call.first, target)):
        _tell(error)


@_of(r"kafka\.KafkaProducer")
def _compression(call: _Call) -> None:
    codec = call.named.get("compression_type")
    if type(codec) is str and not getattr(sys.modules["kafka.codec"], f"has_{codec}", lambda: True)():
        _tell(f"ImportError: Kafka's producer has no library for its {codec} compression.")


@_of(r"(requests|httpx|ssl|urllib3)\.\w+")
def _certificates(call: _Call) -> None:
    for path in (str(each) for name in ("verify", "cafile", "ca_certs") if files.is_path(each := call.named.get(name))):
        if _OF_A_SYSTEM.fullmatch(path) and not os.path.exists(path):
            _tell(f"OSError: the image has no certificates at {path}, so no request can be verified.")


@_of(r"xarray\.open_data(set|array)")
def _chunks(call: _Call) -> None:
    if type(call.named.get("chunks")) in (dict, str) and not (find_spec("dask") or "chunked_array_type" in call.named):
        _tell("ImportError: xarray needs dask to read in chunks.")


@_of(r"sklearn\.[A-Z]\w+")
def _parameters(call: _Call) -> None:
    """An estimator checks them only as it is fitted."""
    words = {name: each for name, each in call.named.items() if type(each) is str and each}
    with contextlib.suppress(Exception, Undecided):
        for name in words.keys() & call.function._parameter_constraints.keys():
            try:
                sys.modules["sklearn.utils._param_validation"].validate_parameter_constraints(
                    call.function._parameter_constraints, {name: words[name]}, call.function.__name__
                )
            except ValueError as error:
                _tell(f"{type(error).__name__}: {error}")


@_of(r"gettext\.translation")
def _catalogue(call: _Call) -> None:
    """A build compiles it from a source, which is there."""
    known = inspect.signature(call.function).bind(*call.given, **call.named).arguments
    folder, languages = known.get("localedir"), known.get("languages")
    if files.came_with_the_image(folder) and type(call.first) is str and known.get("fallback", False) is False:
        listed = languages if languages and not unknowns_in(languages) else os.listdir(str(folder))
        if not sys.modules["gettext"].find(call.first, folder, listed):
            _tell(f"LookupError: {folder} has no compiled {call.first}.mo for {', '.join(listed[:5])}.")
