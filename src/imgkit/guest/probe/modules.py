"""What is known of a Python module, whether it was imported or its source was read."""

from __future__ import annotations

from typing import NamedTuple


class Attribute(NamedTuple):
    """`detail` says what it is, or why it is not there."""

    found: bool
    detail: str


class ModuleFacts(NamedTuple):
    file: str | None
    attributes: dict[str, Attribute]
