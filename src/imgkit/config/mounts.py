"""A file or folder of the host that a trial or a check gets, as a deployment would mount it."""

import hashlib
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from imgkit.config import values
from imgkit.config.build_context import inside
from imgkit.config.decoding import Context, InvalidError, decode, decode_value, key
from imgkit.config.embedded import catalogue_of
from imgkit.config.yaml_nodes import Node, source_bytes
from imgkit.util import limits
from imgkit.util.errors import Place, UsageError

_FLAG = Place("-v")


@dataclass(frozen=True, kw_only=True)
class Mount:
    """A file or folder that the container gets, read-only. It may have any size."""

    place: Place
    source: str = key("A path in the project, from the recipe's folder.", name="from")
    to: values.AbsolutePath = key("Its path in the container.")

    def __post_init__(self) -> None:
        if not self.to.strip("/."):
            raise InvalidError("nothing can be mounted at /", at="to")

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "Mount":
        """A check can print what it is given, so a recipe may not reach outside its project."""
        mount = decode(cls, node, context, what, place=node.place)
        try:
            _in_project(mount.source, node.place, context)
        except UsageError as error:
            error.advice = f"Name a path in the project, and give any other with `-v PATH:{mount.to}`."
            raise
        return mount

    @classmethod
    def parse(cls, text: str) -> "Mount":
        """HOST:CONTAINER, as `docker run -v` has it."""
        source, _, to = text.removesuffix(":ro").rpartition(":")
        if not source or not to.startswith("/") or not to.strip("/.") or ".." in to.split("/"):
            advice = "Write it like -v ./models/tiny:/models/tiny. A mount is always read-only."
            raise UsageError(f"'{text}' is not HOST:CONTAINER, with an absolute path in the container", advice=advice)
        return cls(place=_FLAG, source=os.path.abspath(os.path.expanduser(source)), to=to)

    @property
    def is_from_recipe(self) -> bool:
        return self.place != _FLAG

    @property
    def target(self) -> str:
        return "/" + posixpath.normpath(self.to).lstrip("/")

    @property
    def path(self) -> Path:
        return (Path(self.place.file).parent / self.source).resolve()


@dataclass(frozen=True)
class ProjectPath:
    """A project's file or folder that a verification reads. `sha256` is a file's, so that a change to it counts."""

    name: str
    place: Place
    sha256: str = ""

    schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "ProjectPath":
        name = decode_value(str, node, context, what)
        path = _in_project(name, node.place, context)
        data = source_bytes(path, name, node.place, limits.CLUSTER_BYTES) if path.is_file() else None
        return cls(name, node.place, hashlib.sha256(data).hexdigest() if data is not None else "")

    @property
    def path(self) -> Path:
        return (Path(self.place.file).parent / self.name).resolve()


def _in_project(name: str, place: Place, context: Context) -> Path:
    folder, root = Path(place.file).parent.resolve(), context.project_root
    return inside(root if root and root in folder.parents else catalogue_of(folder), name, place)


def parsed(texts: Iterable[str]) -> tuple[Mount, ...]:
    return merged(map(Mount.parse, texts))


def merged(*groups: Iterable[Mount]) -> tuple[Mount, ...]:
    """Of those for one place in the container, the last counts."""
    return tuple({each.target: each for group in groups for each in group}.values())
