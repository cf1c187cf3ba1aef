"""Runs in the image."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from imgkit.plugin import View


class Settings(NamedTuple):
    path: str
    values: dict[str, str]


def settings(view: View, path: str) -> Settings:
    return Settings(path, dict(line.split("=", 1) for line in view.files.text(path).splitlines()))
