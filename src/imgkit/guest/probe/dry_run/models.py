"""Whether what the application gives a model fits it, as far as the code and not the input decides that."""

from __future__ import annotations

import re
from typing import Any

from . import samples, written
from .callbacks import Given
from .placeholder import WORD, is_unknown, sample_of, unknowns_in

_MISNAMED = re.compile(r"Required inputs \(\['[^']+'\]\) are missing from input feed \(\['[^']+'\]\)")
# With these, a table's columns may depend on its rows.
_ADDS_COLUMNS = re.compile(r"get_dummies|merge|assign|concat|pivot\w*|unstack|json_normalize|rename|reindex|insert")


def refusal_of_features(method: Any, given: Given, line: str) -> Exception | None:
    """Of an estimator, for a row that the line lists, or for a table whose columns the code has named."""
    rows: Any = given[0] if given and samples.features_of(method) else None
    if type(rows) is list and rows and type(rows[0]) is list and re.search(r"\(\[\[[^*]*$", line):
        try:
            method([[0.0] * len(rows[0])])
        except Exception as error:
            return error if "features, but" in str(error) else None
    table: Any = sample_of(rows) if is_unknown(rows) else None
    columns = list(map(str, table.columns)) if type(table).__name__ == "DataFrame" else []
    are_named = columns and WORD not in columns and all(map(written.is_defined, columns))
    if are_named and not any(map(_ADDS_COLUMNS.fullmatch, written.used)):
        wanted = getattr(method.__self__, "feature_names_in_", ())
        if absent := [each for each in wanted if not written.is_defined(each)]:
            return ValueError(f"the model was fitted with {', '.join(absent[:5])}, and gets only {', '.join(columns)}")
    return None


def is_misfed(error: BaseException, given: Given) -> bool:
    """Of ONNX Runtime. Only a picture's sample has the type and the axes that the real input has."""
    said, arrays = str(error), [sample_of(each) for each in unknowns_in(given)]
    is_picture = len(arrays) == 1 and getattr(arrays[0], "ndim", 0) == 4
    sizes = map(int, re.findall(r"index: [1-3] Got: (\d+) Expected", said))
    is_of_another_size = any(each in written.sizes and each not in samples.SIZES for each in sizes)
    is_of_another_type = "Actual: (tensor(double))" in said
    return bool(_MISNAMED.search(said)) or (is_picture and (is_of_another_size or is_of_another_type))
