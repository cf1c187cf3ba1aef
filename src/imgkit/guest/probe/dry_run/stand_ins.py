"""Code that stands in for a library's method, where no sample would get as far as the part that it needs."""

from __future__ import annotations

import sys
import traceback

from . import report, runtime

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
# Methods that load a back end, or turn out to be gone, only with real input.
# Where the module is in use, the code stands in for them.
# Some do so only if a text is given for a keyword.
STAND_INS = {
    "to_parquet": ("pandas", f"{_FRAME}.to_parquet('/tmp/a.parquet')"),
    "to_feather": ("pandas", f"{_FRAME}.to_feather('/tmp/a.feather')"),
    "to_excel": ("pandas", f"{_FRAME}.to_excel('/tmp/a.xlsx')"),
    "to_markdown": ("pandas", f"{_FRAME}.to_markdown()"),
    "applymap": ("pandas", f"{_FRAME}.applymap(str)"),
    "fillna(method)": ("pandas", f"{_FRAME}.fillna(method='ffill')"),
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
_WITH_SUCH_METHODS = {"polars", "datasets", "pyspark", "dask", "modin", "cudf"}


def run(method: str) -> None:
    module, code = STAND_INS[method]
    is_shared = module in ("pandas", "polars", "xarray") and (_WITH_SUCH_METHODS - {module}) & sys.modules.keys()
    if module in sys.modules and not is_shared:
        try:
            exec(code, {})
        except Exception as error:
            if runtime.errors_count(error):
                frame = sys._getframe(1)
                report.tell(frame.f_code, frame.f_lineno, traceback.format_exc(), is_sure=True)
