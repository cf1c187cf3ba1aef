"""The loading of a file that came with the image: a model, a table or settings. No input has a part in that."""

from __future__ import annotations

import contextlib
import io
import re
from pathlib import PurePath
from typing import Any, Callable

from ..read.data_files import LFS_POINTER, MODEL_SUFFIX
from . import files, own_code, runtime, written
from .callbacks import Given, Named

_LOADS = re.compile(r"(safe_)?loads?|load_\w+|read_\w+|from_(pretrained|file)|InferenceSession|readNet\w*")
_PARSES = re.compile(r"loads|(safe_)?load")
_MODEL = re.compile(rf"({MODEL_SUFFIX}|\.(model|mmdb)|model\w*\.(txt|bin|json))$")
_MERGES = re.compile(r"(?i)update$|merge|overr|overl|setdefault")
# A deployment may put a fuller file in the place of the image's, to give it these.
_OF_A_DEPLOYMENT = re.compile(
    r"(?i)key|token|secret|pass|cred|auth|ur[il]|dsn|host|bucket|path|dir|user|endpoint|id$|region|queue|topic|db|data"
    r"|source|input|output|target|sink|tenant|account|smtp|s3|kafka|redis|postgres|prod"
)
_MOST_BYTES, _PLACEHOLDER_BYTES, _MOST_TABLES = 1 << 20, 50, 1000
_NOT_FETCHED = "{} is a Git LFS pointer, and not the file itself. Run `git lfs pull` before the build."

# The tables in what has been loaded, by their ids, with the sizes that they had.
_tables: dict[int, tuple[object, int]] = {}


def instead_of(function: Any, name: str, given: Given, named: Named) -> Callable[[], Any] | None:
    """For a library's call that loads such a file."""
    first: Any = next(iter((*given, *named.values())), None)
    path = first.name if type(first) in (io.BufferedReader, io.TextIOWrapper) else first
    if _PARSES.fullmatch(name) and type(first) in (str, bytes) and _holds(files.last_read, first):
        path = files.last_read
    is_made_of_it = isinstance(function, type) and not own_code.is_own_class(function)
    is_made_of_it = is_made_of_it and not issubclass(function, (str, PurePath))
    is_of_a_model = is_made_of_it and files.is_path(path) and _MODEL.search(str(path))
    if (_LOADS.fullmatch(name) or is_of_a_model) and files.came_with_the_image(path):
        return lambda: _load(function, given, named, str(path))
    return None


def absence_of(table: dict[Any, Any], key: str) -> KeyError:
    """It counts if the table is as the image's file has it, and no code would have added the key."""
    error, is_added = KeyError(key), any(map(_MERGES.search, written.used)) or key in written.stored_keys
    if table and _tables.get(id(table), (None, 0))[1] == len(table) and not (is_added or _OF_A_DEPLOYMENT.search(key)):
        runtime.mark_sure(error)
    return error


def _start_of(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(_MOST_BYTES)
    return b""


def _holds(path: str, text: str | bytes) -> bool:
    return files.came_with_the_image(path) and _start_of(path) == (text.encode() if isinstance(text, str) else text)


def _load(function: Any, given: Given, named: Named, path: str) -> Any:
    """All that it gets is the image's, so an error needs no known wording."""
    options, start = "" if "CPU" in str(named) else named, _start_of(path)  # it falls back
    # A script may fill in a template's blanks before the application starts.
    is_whole = not re.search(rb"\$\{|\{\{|__[A-Z_]+__", start) or b"\0" in start or _MODEL.search(path)
    try:
        if start.startswith(LFS_POINTER.encode()):
            raise ValueError(_NOT_FETCHED.format(path))
        loaded = function(*given, **named)
    except Exception as error:
        is_of_its_content = not isinstance(error, OSError) or "signature not found" in str(error)
        if is_whole and is_of_its_content and not runtime.OF_A_DEVICE.search(f"{error} {options}"):
            runtime.mark_sure(error, is_of_a_file=True)
        raise
    may_be_replaced = path.startswith("/etc/") or (re.search("conf|settings", path) and len(start) < _PLACEHOLDER_BYTES)
    waiting = [loaded] * bool(is_whole and not may_be_replaced)
    for each in (each for each in waiting if type(each) is dict and len(waiting) < _MOST_TABLES):
        _tables[id(each)] = each, len(each)
        waiting += each.values()
    return loaded
