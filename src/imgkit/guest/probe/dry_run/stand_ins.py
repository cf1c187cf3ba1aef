"""Code that stands in for a library's method, where no sample would get as far as the part that it needs."""

from __future__ import annotations

import inspect
import os
import re
import sys
import traceback
from typing import Any

from ..read.data_files import WRITES
from . import files, own_code, report, runtime
from .callbacks import Given, Named
from .placeholder import unknowns_in

_FRAME = "import pandas; pandas.DataFrame({'a': [1]})"
_FORM = (
    "import starlette.requests as r\nif not r.parse_options_header: raise ImportError('forms need python-multipart')"
)
_BCRYPT = (
    "import passlib.hash\ntry: passlib.hash.bcrypt.get_backend()\n"
    "except ValueError: raise ImportError('passlib does not work with this release of bcrypt: pin bcrypt<5')"
)
_KERNEL = (
    "from jupyter_client import kernelspec\n"
    "if not kernelspec.find_kernel_specs(): raise ImportError('no kernel can run a notebook: install ipykernel')"
)
# Methods that load a back end only once they have real input. Where the module is in use, the code stands in for them.
# Some do so only if a text is given for a keyword.
STAND_INS = {
    "to_parquet": ("pandas", f"{_FRAME}.to_parquet('/tmp/a.parquet')"),
    "to_feather": ("pandas", f"{_FRAME}.to_feather('/tmp/a.feather')"),
    "to_excel": ("pandas", f"{_FRAME}.to_excel('/tmp/a.xlsx')"),
    "to_markdown": ("pandas", f"{_FRAME}.to_markdown()"),
    "to_pandas": ("polars", "import polars; polars.DataFrame({'a': [1]}).to_pandas()"),
    "open_mfdataset": ("xarray", "import dask"),
    "to_netcdf": ("xarray", "import xarray; xarray.Dataset().to_netcdf('/tmp/a.nc')"),
    **dict.fromkeys(("df", "fetchdf", "fetch_df"), ("duckdb", "import duckdb; duckdb.sql('select 1').df()")),
    **dict.fromkeys(("pl", "arrow", "fetch_arrow_table"), ("duckdb", "import pyarrow")),
    "apply_chat_template": ("transformers", "import jinja2"),
    "from_pretrained(device_map)": ("transformers", "import accelerate"),
    "pipeline(device_map)": ("transformers", "import accelerate"),
    "execute_notebook": ("papermill", _KERNEL),
    "ExecutePreprocessor": ("nbconvert", _KERNEL),
    "NotebookClient": ("nbclient", _KERNEL),
    "form": ("starlette.requests", _FORM),
    "hash": ("passlib.handlers.bcrypt", _BCRYPT),
    "verify": ("passlib.handlers.bcrypt", _BCRYPT),
}
_RUNS_A_SCRIPT = re.compile(r"(\S*/)?((ba)?sh|python[\d.]*|Rscript|node|perl) \S+\.(sh|py|R|js|pl)")
_OTHER_DRIVERS = {
    "psycopg",
    "psycopg2",
    "asyncpg",
    "pymysql",
    "MySQLdb",
    "pyodbc",
    "duckdb",
    "kafka",
    "confluent_kafka",
}
_WITH_SUCH_METHODS = {"polars", "datasets", "pyspark", "dask"}


def check(function: Any, name: str, given: Given, named: Named) -> None:
    """Raises what the call would lead to with a real request, or once its answer is sent."""
    package = own_code.package_of(function)
    first = given[0] if given else named.get("path", named.get("directory"))
    if (package, name) == ("starlette", "FileResponse") and files.is_path(first):
        os.stat(str(first))
    elif name in ("FileSystemLoader", "Jinja2Templates") and files.is_path(first):
        runtime.tell_if_elsewhere(str(first))
    elif package == "subprocess" and type(first) is list and "cwd" not in named:
        words = [str(each) for each in first[:2] if files.is_path(each)]
        if _RUNS_A_SCRIPT.fullmatch(" ".join(words)):
            os.stat(words[1])
    elif (package, name) == ("starlette", "TemplateResponse") and type(first) is str:
        if next(iter(inspect.signature(function).parameters)) == "request":
            _tell("TypeError: this release of Starlette takes the request first: TemplateResponse(request, name).")
    elif package == "jwt" and name in ("decode", "decode_complete") and _is_verified(named.get("options")):
        wanted = named.get("algorithms")
        listed = wanted if type(wanted) in (list, tuple) and not unknowns_in(wanted) else ()
        if listed and not sys.modules["jwt.algorithms"].has_crypto and not any(each[:2] == "HS" for each in listed):
            _tell(f"ImportError: PyJWT refuses every {listed[0]} token without cryptography. Install pyjwt[crypto].")
    elif name == "commit" and (path := _unwritable_database()):
        _tell(f"sqlite3.OperationalError: attempt to write a readonly database: Permission denied: {path!r}", path)
    elif (package, name) == ("kafka", "KafkaProducer"):
        codec = named.get("compression_type")
        if type(codec) is str and not getattr(sys.modules["kafka.codec"], f"has_{codec}", lambda: True)():
            _tell(f"ImportError: Kafka's producer has no library for its {codec} compression.")


def _is_verified(options: Any) -> bool:
    return options is None or (type(options) is dict and options.get("verify_signature", True) is True)


def _unwritable_database() -> str:
    """One that came with the image, if the application has opened no other of any kind."""
    path = "".join(set(files.databases))
    is_the_only = files.came_with_the_image(path) and not _OTHER_DRIVERS & sys.modules.keys()
    is_writable = os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)
    return path if is_the_only and not is_writable and any(WRITES.search(each[2]) for each in own_code.lines()) else ""


def _tell(error: str, path: str = "") -> None:
    if runtime.errors_count(TypeError()):
        code, line = sys._getframe(3).f_code, sys._getframe(3).f_lineno
        report.tell(code, line, report.in_words(code, line, error), path, is_sure=True)


def run(method: str) -> None:
    module, code = STAND_INS[method]
    if module in sys.modules and not (
        method.startswith("to_") and (_WITH_SUCH_METHODS - {module}) & sys.modules.keys()
    ):
        try:
            exec(code, {})
        except Exception as error:
            if runtime.errors_count(error):
                frame = sys._getframe(1)
                report.tell(frame.f_code, frame.f_lineno, traceback.format_exc(), is_sure=True)
