"""A condition on an address's scheme. An address is of the kind that its default is, and else a local path."""

from __future__ import annotations

import ast
import contextlib
import re
from typing import Any, Callable

from .placeholder import WORD, Undecided, is_unknown, sample_or_word
from .syntax import can_be_later, texts_in

_PREFIX = re.compile(r"(s3a?|gs|gcs|az|abfss?|https?|hdfs|s?ftp|memory)://")


def asked_in(test: ast.expr) -> tuple[ast.expr, tuple[str, ...]] | None:
    """What it asks about, and the starts of the addresses that meet it."""
    if not can_be_later(test):
        return None
    if isinstance(test, ast.Call) and getattr(test.func, "attr", "") == "startswith" and test.args:
        subject, words = vars(test.func)["value"], tuple(texts_in(test.args[0]))
        return (subject, words) if words and all(map(_PREFIX.match, words)) else None
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.In)):
        is_of_one = getattr(test.left, "attr", getattr(test.left, "id", "")) == "scheme"
        words = tuple(f"{each or 'file'}://" for each in texts_in(test.comparators[0]))
        return (
            (test.left, words) if is_of_one and any(_PREFIX.match(each) or "file" in each for each in words) else None
        )
    return None


def is_met(test: Callable[[], bool], subject: Callable[[], Any], starts: tuple[str, ...]) -> bool:
    with contextlib.suppress(Undecided):
        return test()
    sample = sample_or_word(value) if is_unknown(value := subject()) else WORD
    known = re.match(r"(\w+)(://|$)", sample) if type(sample) is str and WORD not in sample[: len(WORD)] else None
    return (f"{known[1]}://" if known else "file://").startswith(starts)
