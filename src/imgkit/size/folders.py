"""Many paths as a few folders."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping

# The depth at which a folder is usually one thing, such as one package or one application.
_FOLDER = re.compile(
    r"(?:.*?/(?:site|dist)-packages(?:/[^/]+)?|/usr/local(?:/[^/]+){1,2}|/(?:usr|var|home)(?:/[^/]+){1,2}"
    r"|/root/\.[^/]+/[^/]+|(?:/[^/]+){1,2})(?=/)"
)
_MOST = 0.8


def folder_of(path: str) -> str:
    found = _FOLDER.match(path)
    return found[0] if found else "/"


def where(sizes: Mapping[str, int]) -> str:
    """In words: the deepest file or folder that has most of these bytes."""
    whole, place, within = sum(sizes.values()), "", sizes
    while place not in within:
        below: Counter[str] = Counter()
        for path, size in within.items():
            below[path[len(place) + 1 :].partition("/")[0]] += size
        name, size = min(below.items(), key=lambda pair: (-pair[1], pair[0]))
        if size < _MOST * whole:
            break
        place = f"{place}/{name}"
        within = {path: size for path, size in within.items() if f"{path}/".startswith(f"{place}/")}
    if place in within:
        others = len(sizes) - 1
        return place + (f" and {others:,} more file{'s' * (others > 1)}" if others else "")
    if not place:
        tops = Counter[str]()
        for path, size in sizes.items():
            tops[folder_of(path)] += size
        return f"{len(sizes):,} files, the most in {min(tops, key=lambda name: (-tops[name], name))}"
    return f"{len(sizes):,} files{' in' if len(within) == len(sizes) else ', mostly in'} {place}"


def common(paths: list[str]) -> str:
    """The deepest folder that has them all; for one path, that path."""
    return posixpath.commonpath([min(paths), max(paths)])
