"""Each libibverbs, and the providers that it could load."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Mapping, NamedTuple, Sequence

from .. import elf
from ..view import View


class Verbs(NamedTuple):
    """`configured` are the providers that its .driver files name, and `installed` those built for its `abi`."""

    path: str
    abi: str
    configured: list[str]
    installed: list[str]


def verbs(view: View, by_name: Mapping[str, Sequence[str]]) -> list[Verbs]:
    found = []
    for path in sorted({view.files.real(path) for path in by_name.get("libibverbs.so.1", ())}):
        with contextlib.suppress(elf.NotElfError):
            abi = max(re.findall(r"IBVERBS_PRIVATE_(\d+)", " ".join(elf.read(view, path).versions)), default="")
            providers = (re.fullmatch(r"lib(\w+)-rdmav" + (abi or r"\d+") + r"\.so", name) for name in by_name)
            found.append(Verbs(path, abi, _configured(view, path), sorted(each[1] for each in providers if each)))
    return found


def _configured(view: View, library: str) -> list[str]:
    folders = ("/etc", library.rpartition("/lib")[0].rpartition("/lib")[0] + "/etc")
    texts = [view.files.text(path) for folder in folders for path in view.files.glob("libibverbs.d/*", folder)]
    names = re.findall(r"^\s*driver\s+(\S+)", "\n".join(texts), re.MULTILINE)
    names += re.findall(r"[^:;]+", view.env.get("RDMAV_DRIVERS") or view.env.get("IBV_DRIVERS", ""))
    return sorted({re.sub("^lib", "", posixpath.basename(name)) if "/" in name else name for name in names})
