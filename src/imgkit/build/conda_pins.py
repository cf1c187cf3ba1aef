"""Reads the exact files of a conda environment that a step has just created."""

import json
import re
from collections.abc import Iterator
from typing import Any

from imgkit.engine.container import Container
from imgkit.recipe.pins import StepPins
from imgkit.util.errors import BuildError

_Records = dict[str, dict[str, Any]]


def folder(prefix: str) -> str:
    return f"{prefix}/conda-meta"


def read(container: Container, prefix: str, title: str, key: str) -> StepPins:
    with container.archive(folder(prefix)) as tar:
        files = (tar.extractfile(each) for each in tar if each.name.endswith(".json")) if tar else ()
        try:
            records = {each["name"]: each for each in map(json.load, filter(None, files))}
            ordered = list(_in_order(records, sorted(records, key=lambda name: (name != "python", name)), set()))
            urls = tuple(f"{_public(each['url'])}#{each['md5']}" for each in ordered)
            return StepPins(title, key, {name: records[name]["version"] for name in sorted(records)}, files=urls)
        except (ValueError, KeyError, TypeError) as error:
            raise BuildError(f"a record in {folder(prefix)} cannot be read: {error!r}") from None


def _in_order(records: _Records, names: list[str], seen: set[str]) -> Iterator[dict[str, Any]]:
    """An explicit list is installed as it stands, so each comes after what it depends on."""
    for name in names:
        if name in records and name not in seen:
            seen.add(name)
            yield from _in_order(records, sorted(each.split()[0] for each in records[name].get("depends", ())), seen)
            yield records[name]


def _public(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@|/t/[^/]+(?=/)", "", url)
