"""Small inputs of the common kinds, with which a library call that needs the input can still be made."""

from __future__ import annotations

import contextlib
import io
import json
import os
import re
import struct
import sys
import wave
import zipfile
import zlib
from typing import Any, Iterator

from . import files, own_code
from .placeholder import NO_SAMPLE, WORD, is_unknown, sample_of

FOLDER = f"/tmp/{WORD}"
_MOST_FIELDS, _SIDE, _RATE = 200, 32, 16000

SIZES = (1, 3, 4, _SIDE)
_READS_A_TABLE = re.compile(
    r"(read|scan)_(csv|table|parquet|feather|orc|ipc|(nd)?json|delta|excel|sql\w*|database\w*)|DataFrame"
)
_WRITES = re.compile(r"(to|write|sink)_(?!string|text|bytes)\w+|save(fig)?|imwrite|export")
# With these, a reader gives several frames, or a series.
_IN_PARTS = {"chunksize", "iterator", "iter_batches", "sheet_name", "sheet_id", "typ"}

# Each of these runs of candidates differ in their kind of file, so an error that one shares does not come of the input.
OF_EVERY_KIND = (slice(0, 3), slice(1, 6), slice(7, 11), slice(11, 15))

# The names in the application's code. A sample table has a column for each, so that the code finds the ones it wants.
fields: dict[str, None] = {}


def candidates(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Iterator[Any]:
    if features := features_of(function):
        yield from [[[0.0] * features]] * 3
    name = getattr(function, "__name__", "")
    if "excel" in name.lower():
        yield from [_path("xlsx", _workbook())] * 3
    if name == "create_engine" and "connect_args" not in named:
        yield "sqlite://"
    if name in ("DataFrame", "Series") and _are_cells(given[0] if given else None):
        yield 1.0
    if name in ("DataFrame", "from_records", "from_dicts", "json_normalize"):
        yield [dict.fromkeys(_names(), each) for each in (0, 1, 0, 1)]
    yield WORD
    contents = {"csv": _table(), "json": _record(), "png": _picture(), "wav": _sound(), "pdf": _page()}
    yield from (_path(suffix, data) for suffix, data in contents.items())
    bare = [contents[each] for each in ("png", "json", "wav", "pdf")]
    yield from (FOLDER, *bare, *map(io.BytesIO, bare), [WORD], [1], 1)
    if own_code.package_of(function) == "PIL" and "PIL.Image" in sys.modules:  # it takes only its own pictures
        yield sys.modules["PIL.Image"].new("RGB", (_SIDE, _SIDE))


def _are_cells(rows: Any) -> bool:
    """Whether the application has laid out the table, so that the input only fills it."""
    parts = list(rows.values()) if type(rows) is dict else rows if type(rows) is list else []
    return bool(parts) and type(parts[0]) in (dict, list, tuple)


def as_output(value: Any, writer: Any) -> Any:
    """A file that the application has named, in a folder that the input chooses, goes to a folder that is there."""
    sample: Any = sample_of(value) if is_unknown(value) else None
    folder, name = os.path.split(sample) if files.is_path(sample) else ("", "")
    suffix = name.partition(".")[2]
    if (
        WORD not in folder
        or folder == FOLDER
        or WORD in suffix
        or not suffix
        or not _WRITES.fullmatch(getattr(writer, "__name__", ""))
    ):
        return value
    with contextlib.suppress(OSError):
        os.makedirs(FOLDER, exist_ok=True)
    return f"{FOLDER}/output.{suffix}"


def sound() -> str:
    return _path("wav", _sound())


def features_of(method: Any) -> int:
    """An estimator knows how many numbers it takes."""
    return int(getattr(getattr(method, "__self__", None), "n_features_in_", 0))


def keeps_the_table(method: Any) -> bool:
    """Whether a data frame's method says that it gives another such frame."""
    kind = type(getattr(method, "__self__", None)).__name__
    gives = getattr(method, "__annotations__", {}).get("return")
    return kind in ("DataFrame", "LazyFrame") and gives in (kind, "Self", f"{kind} | None", "Self | None")


def passed_on_by(method: Any) -> tuple[Any, ...]:
    """The table, if any, that a method gives to a function: the whole of it, or one like each of its groups."""
    owner = getattr(method, "__self__", None)
    called = f"{type(owner).__name__}.{getattr(method, '__name__', '')}"
    return (
        (owner,) if called == "DataFrame.pipe" else (vars(owner)["obj"],) if called == "DataFrameGroupBy.apply" else ()
    )


def joined_by(function: Any, result: Any) -> Any:
    """The table that it has made of others. Samples share every column, which a merge would rename."""
    if type(result).__name__ != "DataFrame" or getattr(function, "__name__", "") not in ("concat", "merge"):
        return NO_SAMPLE
    return result.rename(columns=lambda each: re.sub("_x$", "", str(each))) if function.__name__ == "merge" else result


def table_for(function: Any, named: dict[str, Any]) -> Any:
    """In place of the data frame that it would give, if it had its database, its file or the right columns."""
    if keeps_the_table(function):
        return NO_SAMPLE if "inplace" in named else function.__self__
    package, name = own_code.package_of(function), getattr(function, "__name__", "")
    if package in ("pandas", "polars") and _READS_A_TABLE.fullmatch(name) and not _IN_PARTS & named.keys():
        with contextlib.suppress(Exception):
            return getattr(sys.modules[package], "scan_csv" if "scan" in name else "read_csv")(_path("csv", _table()))
    return NO_SAMPLE


def is_raw(sample: object) -> bool:
    """Whether it may be of another kind than the real input. A text that the application has put together is not."""
    if isinstance(sample, str):
        return sample == WORD or sample.startswith(FOLDER) or WORD not in sample
    return isinstance(sample, (bytes, os.PathLike, io.IOBase, int))


def _path(suffix: str, data: bytes) -> str:
    """It is written anew, since a call may have taken it for its output."""
    path = f"{FOLDER}/{WORD}.{suffix}"
    with contextlib.suppress(OSError):
        os.makedirs(FOLDER, exist_ok=True)
        with open(path, "wb") as file:
            file.write(data)
    return path


def _names() -> list[str]:
    return [WORD, *fields][:_MOST_FIELDS]


def _table() -> bytes:
    return "".join(",".join(row) + "\n" for row in (_names(), *([each] * len(_names()) for each in "0101"))).encode()


def _record() -> bytes:
    return json.dumps(dict.fromkeys(_names(), WORD)).encode()


def _picture() -> bytes:
    header = b"IHDR" + struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(bytes(_SIDE * (1 + 3 * _SIDE))), b"IEND")
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _sound() -> bytes:
    with wave.open(data := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, _RATE, 0, "NONE", ""))
        sound.writeframes(bytes(_RATE // 2))
    return data.getvalue()


def _page() -> bytes:
    objects = (
        "/Type/Catalog/Pages 2 0 R",
        "/Type/Pages/Kids[3 0 R]/Count 1",
        "/Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]",
    )
    text, table = "%PDF-1.4\n", "xref\n0 4\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n<<{each}>>\nendobj\n"
    return f"{text}{table}trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def _workbook() -> bytes:
    """Only enough to be taken for one."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    return data.getvalue()
