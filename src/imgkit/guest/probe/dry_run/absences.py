"""What the application has looked for in vain, and has gone on without. A later error may come of that."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from types import CodeType
from typing import Any, Callable, Sequence

from . import written
from .placeholder import own

_OF_ANY_PLUGIN = re.compile(r"backend|plugin|provider|engine|loader|handler|model|init|base|main|lib|py|.{0,2}")
_NO_PLUGINS = "no installed package has an entry point in the group {!r}"

# The programs and the libraries that it has not found by their names.
sought: list[str] = []
# Each import that has failed, with the names that it would have set.
_imports: list[tuple[BaseException, Sequence[str]]] = []
# The modules that have found a group of entry points empty, each with the group.
_groups: dict[str, str] = {}


def seek(find: Callable[[], Any], name: str) -> Any:
    found = find()
    sought.extend([name] * (not found))
    return found


def seek_plugins(find: Callable[[], Any], group: str, module: str) -> Any:
    if not (found := find()):
        _groups[module] = group
    return found


def note_import(names: Sequence[str]) -> None:
    """Called as an error is caught."""
    error = sys.exc_info()[1]
    if isinstance(error, ImportError):
        _imports.append((error, names))


def cause_of(error: BaseException, said: str, is_deliberate: bool) -> BaseException | None:
    """For a use of what an import has not set, or a lookup of what a module or a package has not registered."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    path, line = next((each for each in reversed(places) if each[0] in own), ("", 0))
    for failure, names in reversed(_imports):
        is_used = any(_fails_on(name, said, linecache.getline(path, line)) for name in names)
        if is_used or written.is_unknown_to_it(said, _words_of(failure)):
            return failure
    is_a_lookup = isinstance(error, (KeyError, IndexError, StopIteration)) or "not enough values to unpack" in said
    if (group := _groups.get(path)) and (is_a_lookup or is_deliberate):
        kind = re.split(r"[\W_]", group)[-1].rstrip("s") or "plugin"
        if re.search(f"(?i)entry.?point|plugin|regist|{kind}", said + linecache.getline(path, line)):
            return ImportError(_NO_PLUGINS.format(group)).with_traceback(error.__traceback__)
    return None


def _fails_on(name: str, said: str, line: str) -> bool:
    if lacked := re.match(r"AttributeError: 'NoneType' object has no attribute '(\w+)'", said):
        return bool(re.search(rf"\b{name}\.{lacked[1]}\b", line))
    is_called = "'NoneType' object is not callable" in said and re.search(rf"\b{name}\(", line)
    return bool(is_called) or f"name '{name}' is not defined" in said


def _is_a_back_end(codes: Sequence[CodeType]) -> bool:
    return any(
        each.co_name == "import_module" or (each.co_name == "<module>" and each.co_filename in own) for each in codes
    )


def _words_of(failure: Any) -> list[str]:
    """A back end that has a module of its own goes by a part of that name, or of its library's."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(failure.__traceback__)]
    codes = [each for each in codes if each is not codes[0]]
    modules = (os.path.basename(each.co_filename) for each in codes if each.co_filename in own)
    words = re.split(r"[\W_]+", " ".join([failure.name or "", *modules])) if _is_a_back_end(codes) else []
    return [rf"(?:\w+[_-])?{each}(?:[_-]\w+)?" for each in words if not _OF_ANY_PLUGIN.fullmatch(each.rstrip("s"))]
