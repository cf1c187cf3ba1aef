"""The platforms in reach: one YAML file each, built in, in the user's platforms/ or in a package."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from imgkit.config import yaml_nodes
from imgkit.config.decoding import Context, decode
from imgkit.config.project import Project
from imgkit.util.errors import Place, UsageError, suggest
from imgkit.util.files import BUILTIN_PLATFORMS
from imgkit.util.plugins import Kinds
from imgkit.vendors.platform import Platform, Signs

__all__ = ["Platform", "Platforms", "builtin", "find", "is_builtin", "known"]


class Platforms(Mapping[str, Platform]):
    """The platforms in reach, by name. A file is read, and other packages are looked through, only on demand."""

    def __init__(self, near: Mapping[str, Platform | Path], added: Mapping[str, Path]) -> None:
        self._near, self._added = near, added

    def __getitem__(self, name: str) -> Platform:
        found = self._near[name] if name in self._near else self._added[name]
        return found if isinstance(found, Platform) else _read(found, name)

    def __iter__(self) -> Iterator[str]:
        yield from self._near
        yield from (name for name in self._added if name not in self._near)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def with_collective(self, library: str) -> Platform | None:
        """A platform of your own has first claim to the name."""
        nearest_first = itertools.chain((self[name] for name in reversed(list(self._near))), self.values())
        return next((each for each in nearest_first if each.collective and each.collective.name == library), None)


def find(name: str, project: Project, recipe_folders: Sequence[Path], place: Place) -> Platform:
    """The platform of that name: beside a recipe's catalogue, in the project, built in, or from another package."""
    near = [above / "platforms" for folder in recipe_folders for above in (folder, folder.resolve().parent.parent)]
    files = _files(
        [BUILTIN_PLATFORMS, project.platforms, *reversed([each for each in near if each != BUILTIN_PLATFORMS])]
    )
    if not (file := files.get(name) or _installed().get(name)):
        advice = f"{suggest(name, {*files, *_installed()})} A new one goes in platforms/{name}.yaml."
        raise UsageError(f"no platform is named '{name}'", place=place, advice=advice)
    return _read(file, name)


def is_builtin(platform: Platform) -> bool:
    file = _installed().own.get(platform.name)
    # A copy made before there were `signs` and `gpus` is still a copy, and keeps its evidence.
    return bool(file and platform in (own := _read(file, platform.name), replace(own, signs=Signs(), gpus=None)))


def builtin() -> Platforms:
    """Those that come with imgkit, whatever the folder and the installed packages."""
    return Platforms(_installed().own, {})


def known(project: Project, *own: Platform) -> Platforms:
    """Every platform in reach, with `own` taking the place of any of the same name."""
    return Platforms(
        {**_files([BUILTIN_PLATFORMS, project.platforms]), **{each.name: each for each in own}}, _installed()
    )


@functools.cache
def _installed() -> Kinds[Path]:
    return Kinds("platforms", _files([BUILTIN_PLATFORMS]), _accept)


def _accept(name: str, file: object) -> Path:
    if not isinstance(file, Path) or not file.is_file():
        raise TypeError("it is not the Path of a YAML file")
    return file


def _files(folders: Sequence[Path]) -> dict[str, Path]:
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.y*ml"))}


def _read(path: Path, name: str) -> Platform:
    return _decode(path.absolute(), name, path.stat().st_mtime_ns)


@functools.cache
def _decode(path: Path, name: str, _modified: int) -> Platform:
    return decode(Platform, yaml_nodes.read(path), Context(), "a platform", name=name)
