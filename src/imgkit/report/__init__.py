"""Results as web pages, JUnit XML and Markdown."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from imgkit.util.errors import UsageError, suggest

if TYPE_CHECKING:
    from imgkit.verify.report import Report

# Each is a module here with a function of the same name, and becomes a flag of `build`, `verify` and `nightly`.
REPORT_FORMATS = {"junit": "JUnit XML", "html": "one web page"}


def format_reports(name: str, reports: Sequence["Report"]) -> str:
    if name not in REPORT_FORMATS:
        raise UsageError(f"no report format is named '{name}'", advice=suggest(name, REPORT_FORMATS))
    text: str = getattr(importlib.import_module(f"{__name__}.{name}"), name)(reports)
    return text
