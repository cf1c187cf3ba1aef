"""Puts a file of the build context within reach of one RUN.

BuildKit mounts it, so that it is in no layer. Without mounts it is copied and removed, and stays in the COPY's layer.
"""

import posixpath
import re
from typing import NamedTuple

from imgkit.config.build_context import LocalPath
from imgkit.config.dockerignore import has_wildcard
from imgkit.steps.quoting import exec_form, word

_FOLDER = "/tmp/imgkit-local"
CLEAN_UP = f"rm -rf {_FOLDER}-*"


class Loan(NamedTuple):
    mount: str
    copy: str
    word: str


def loan(local: LocalPath, number: int, owner: str | None) -> Loan:
    """It keeps its name, which says what a wheel is for. Wildcards are left for the shell to expand."""
    parts = local.path.split("/")
    fixed = next((index for index, part in enumerate(parts) if has_wildcard(part)), len(parts))
    source = "/".join(parts[:fixed]) or "."
    target = posixpath.normpath(f"{_FOLDER}-{number}/{posixpath.basename(source)}")
    pieces = re.split(r"([*?]|\[\^?[\w.-]+\])", "".join(f"/{part}" for part in parts[fixed:]))
    pattern = "".join(
        piece.replace("[^", "[!") if index % 2 else piece and word(piece) for index, piece in enumerate(pieces)
    )
    # A build backend writes into the folder that it builds; with `rw` that is thrown away.
    mount = f"type=bind,source={source},target={target},rw"
    return Loan(
        "--mount=" + (f'"{mount}"' if " " in mount else mount),
        f"COPY {f'--chown={owner} ' if owner else ''}{exec_form([source, target])}",
        word(target) + pattern,
    )
