"""Files that a recipe names, read byte for byte."""

import codecs
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from imgkit.config import dockerignore
from imgkit.config.decoding import Context, decode_value, refuse_unless_one_line
from imgkit.config.yaml_nodes import Node
from imgkit.util import limits
from imgkit.util.errors import LimitError, Place, UsageError, suggest
from imgkit.util.files import BUILTIN_RECIPES

_BUILTIN = "builtin:"
_LITTER = {"__pycache__", ".git", ".DS_Store"}


@dataclass(frozen=True)
class RecipeFile:
    name: str
    data: bytes = field(repr=False)

    schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "RecipeFile":
        name = decode_value(str, node, context, what)
        return _read(name, locate(name, node.place), context, node.place)

    @property
    def is_script(self) -> bool:
        return self.data.startswith(b"#!")

    def text(self) -> str:
        return self.data.decode("utf-8-sig", "replace")

    def start_fault(self) -> str:
        """Why the kernel could not start this file as a program; empty if it can."""
        if self.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return f"{self.name} is saved as UTF-16, so it cannot start"
        if self.data.startswith(codecs.BOM_UTF8 + b"#!"):
            return f"{self.name} has a byte order mark before its #! line, so it cannot start"
        if self.is_script and self.data.partition(b"\n")[0].endswith(b"\r"):
            return f"{self.name} has CRLF line endings, so its #! line names a program that does not exist"
        return ""


@dataclass(frozen=True)
class RecipeTree:
    """One file, or a folder's files under their paths inside it."""

    name: str
    is_folder: bool
    files: tuple[RecipeFile, ...]

    schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "RecipeTree":
        name = decode_value(str, node, context, what)
        top = locate(name, node.place)
        if not top.is_dir():
            return cls(name, False, (_read(name, top, context, node.place),))
        files, lists = [], _ignore_files(top, context, node.place)

        def is_taken(path: Path, may_enter: bool = False) -> bool:
            for home, listed in lists.items():
                inner = path.relative_to(home).as_posix()
                if (line := listed.listing(inner)) and not (may_enter and listed.may_keep_below(inner)):
                    context.left_out.append(
                        f"{node.place}: left out {name}/{path.relative_to(top)}, as {line.place} says"
                    )
                    return False
            return True

        for folder, folders, names in os.walk(top):
            folders[:] = [sub for sub in sorted(set(folders) - _LITTER) if is_taken(Path(folder, sub), may_enter=True)]
            links = {sub for sub in folders if Path(folder, sub).is_symlink()}
            for entry in (entry for entry in sorted((set(names) - _LITTER) | links) if is_taken(Path(folder, entry))):
                inner = Path(folder, entry).relative_to(top).as_posix()
                refuse_unless_one_line(inner, f"a file name in {name}", node.place)
                files.append(_read(inner, locate(f"{name}/{inner}", node.place), context, node.place))
        if not files:
            but = f" but those that {dockerignore.NAME} lists" if any(top.iterdir()) and lists else ""
            raise UsageError(f"the folder {name} holds no files{but}", place=node.place)
        return cls(name, True, tuple(sorted(files, key=lambda file: file.name)))


def _ignore_files(top: Path, context: Context, place: Place) -> dict[Path, dockerignore.Ignore]:
    """Those from the project's folder down to `top`, each without the lines that would leave out `top` itself."""
    recipe = Path(place.file).parent
    root = context.project_root or recipe.resolve()
    homes = [home for home in (top, *top.parents) if home == top or home.is_relative_to(root)]
    return {
        home: dockerignore.Ignore.read(file, os.path.normpath(recipe / os.path.relpath(file, recipe.resolve()))).inside(
            os.path.relpath(top, home)
        )
        for home in homes
        if (file := home / dockerignore.NAME).is_file()
    }


def catalogue_of(folder: Path) -> Path:
    """Recipes in one catalogue may share files. Nothing else on the host may end up in an image."""
    return folder.parent if folder.parent.name == "recipes" else folder


def locate(name: str, place: Place) -> Path:
    folder = BUILTIN_RECIPES if name.startswith(_BUILTIN) else Path(place.file).parent
    folder = folder.resolve()
    fence = catalogue_of(folder)
    path = Path(os.path.realpath(folder / name.removeprefix(_BUILTIN)))
    if not path.is_relative_to(fence):
        raise UsageError(f"{name} is outside {fence}", place=place, advice="Copy it into the recipe's folder.")
    if not os.path.exists(path):
        near = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        advice = suggest(path.name, near) if near else "Paths start at the recipe's folder."
        raise UsageError(f"{name} does not exist", place=place, advice=advice)
    return path


def _read(name: str, path: Path, context: Context, place: Place) -> RecipeFile:
    if not path.is_file():
        raise UsageError(f"{name} is not a regular file", place=place)
    context.embedded_bytes += path.stat().st_size
    context.embedded_files += 1
    if context.embedded_bytes > limits.EMBEDDED_BYTES or context.embedded_files > limits.EMBEDDED_FILES:
        raise LimitError(
            f"with {name}, the recipe embeds more than {limits.EMBEDDED_BYTES:,} bytes "
            f"or {limits.EMBEDDED_FILES:,} files",
            place=place,
            advice="Take large files with `copy: {local: PATH, to: ...}`, or fetch them with a `source` step.",
        )
    try:
        return RecipeFile(name, path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}", place=place) from error
