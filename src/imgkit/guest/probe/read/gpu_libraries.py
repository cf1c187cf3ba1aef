"""The one library with which a package uses the GPU, and the vendor's libraries that it opens by name."""

from __future__ import annotations

import contextlib
import re
from typing import Container, Sequence

from .. import elf, gpu_code, owners
from ..view import View

# Beside a file with this many times its GPU code, another is a plug-in.
_DOMINANT = 10


def only_ones(view: View) -> set[str]:
    """Of each wheel that has all its GPU code in one file, that file. Such a package cannot do without it on a GPU."""
    return view.once(_only_ones)


def _only_ones(view: View) -> set[str]:
    found = set()
    for name, paths in owners.of_wheels(view).items():
        real = {view.files.real(each) for each in paths if view.files.is_file(each) and not name.startswith("nvidia-")}
        *others, (modules, path) = sorted([(0, ""), *((_modules(view, each), each) for each in real)])
        if modules and all(count * _DOMINANT < modules for count, _ in others):
            found.add(path)
    return found


def _modules(view: View, path: str) -> int:
    with contextlib.suppress(elf.NotElfError):
        elf.read(view, path)
        return gpu_code.read(view, path).modules
    return 0


def absent_by_name(view: View, path: str, runtimes: Sequence[str], present: Container[str]) -> tuple[str, ...]:
    """`runtimes` are patterns of the toolkit's libraries. Of a library in several versions, any one will do."""
    with contextlib.suppress(elf.NotElfError, OSError):
        if "dlopen" in elf.read(view, path).symbols.required:
            named = view.files.scan(path, elf.named_libraries)
            named = [name for name in named if any(re.fullmatch(each, name) for each in runtimes)]
            have = {name.partition(".")[0] for name in named if name in present}
            # The runtime itself is mostly linked statically, and then carries its own name.
            return tuple(name for name in named if name.partition(".")[0] not in {*have, "libcudart"})
    return ()
