"""Names the project's files that a build takes through its context. `context_snapshot` reads them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from imgkit.config import dockerignore
from imgkit.config.decoding import Context, decode_value
from imgkit.config.yaml_nodes import Node
from imgkit.util.errors import Place, UsageError


@dataclass(frozen=True)
class LocalPath:
    """`path` starts at the context's top, and may hold wildcards. `name` is how it was written.

    One that is `optional` comes from a user's Dockerfile, where the engine decides whether it may be missing.
    """

    path: str
    name: str
    place: Place
    optional: bool = False

    schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "LocalPath":
        name = decode_value(str, node, context, what)
        top = context.build_context or Path(node.place.file).parent.resolve()
        path = inside(top, name, node.place).relative_to(top).as_posix()
        if unsafe := next((char for char in path if char in "\\$\"',"), None):
            raise UsageError(
                f"a Dockerfile cannot name {path}, because of its {unsafe}",
                place=node.place,
                advice="Write ? in the place of that character, or name the folder above.",
            )
        return cls(path, name, node.place)


@dataclass(frozen=True)
class BuildContext:
    """The folder that a build gets, of which only `sources` are read. `shown` is its name in messages."""

    top: Path
    shown: Path
    ignore_file: Path
    sources: tuple[LocalPath, ...]

    @property
    def has_own_ignore_file(self) -> bool:
        """One that belongs to the Dockerfile, in place of the context's."""
        return self.ignore_file != self.top / dockerignore.NAME


def inside(top: Path, name: str, place: Place) -> Path:
    """The path that a recipe calls `name`. Nothing else on the host than what is below `top` may end up in an image."""
    path = Path(os.path.abspath(Path(place.file).parent.resolve() / name))
    if not name or not path.is_relative_to(top) or not Path(os.path.realpath(path)).is_relative_to(top):
        raise UsageError(
            f"'{name}' is not inside {top}",
            place=place,
            advice="Paths start at the recipe's folder, and stay inside the project or the context of `dockerfile`.",
        )
    return path
