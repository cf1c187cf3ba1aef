"""What an image has at the paths that a pod mounts over, or names."""

from __future__ import annotations

import contextlib
import itertools
import posixpath
from typing import NamedTuple, Sequence

from ..view import View

_SHOWN = 3


class Held(NamedTuple):
    """`real` is the path behind any links, and `files` are the first few there. Hidden ones do not count."""

    real: str
    files: tuple[str, ...]


def gather(view: View, paths: Sequence[str]) -> dict[str, Held]:
    """Of those at which the image has a file."""
    found = {}
    for path in paths:
        with contextlib.suppress(OSError):
            real = view.files.real(path)
            below = (posixpath.join(folder, name) for folder, names in view.files.walk(real) for name in sorted(names))
            visible = (each for each in below if "/." not in each[len(real) :])
            files = (real,) if view.files.is_file(real) else tuple(itertools.islice(visible, _SHOWN))
            if files:
                found[path] = Held(real, files)
    return found
