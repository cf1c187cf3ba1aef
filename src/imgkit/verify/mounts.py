"""Lists what a mount holds, for the container and for the report."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from imgkit.config.mounts import Mount
from imgkit.engine.mounts import HostFiles
from imgkit.guest.probe.model_command import USUAL_FOLDER
from imgkit.util import limits
from imgkit.util.errors import Place, UsageError

_CONFIGS = ("config.json", "params.json")
# What other programs leave in a folder, and what so differs between two hosts' copies of it.
_INCIDENTAL = re.compile(r"(?:^|/)(?:\.DS_Store$|(?:\.git|\.cache/huggingface/download|__pycache__)/)")


@dataclass(frozen=True)
class Mounted:
    """`sha256` is a small file's own. Else it stands for every file's name and contents, but for the `weights`.

    Those are too large to read each time, and count by their names and sizes.
    """

    to: str
    sha256: str
    weights: dict[str, int] = field(default_factory=dict)


class Mounts:
    """Lists each mount once. Raises UsageError for one that cannot be read."""

    def __init__(self) -> None:
        self._listed: dict[tuple[Path, str], HostFiles] = {}

    def of(self, mounts: Iterable[Mount]) -> tuple[HostFiles, ...]:
        return tuple(map(self._one, mounts))

    def of_model(self, path: Path, place: Place | None = None) -> HostFiles:
        """A model's own folder, or its folder in a Hugging Face cache. A recipe's gets no file from outside that."""
        folder = _snapshot(path).resolve()
        if not folder.is_dir():
            advice = "Give a folder. `hf download NAME --exclude '*.safetensors'` fetches one without its weights."
            raise UsageError(f"there is no model's folder {path}", place=place, advice=advice)
        if not any((folder / name).is_file() for name in _CONFIGS):
            raise UsageError(
                f"{folder} has no config.json", place=place, advice="Give a folder as transformers saves it."
            )
        found = _listed(Mount.parse(f"{folder}:{USUAL_FOLDER}"))
        top = folder.parent.parent if folder.parent.name == "snapshots" else folder
        own = (name for name in found.files if not place or (folder / name).resolve().is_relative_to(top))
        return self._listed.setdefault((folder, USUAL_FOLDER), replace(found, files=tuple(own)))

    def _one(self, mount: Mount) -> HostFiles:
        if (key := (mount.path, mount.target)) not in self._listed:
            self._listed[key] = _listed(mount)
        return self._listed[key]

    def recorded(self) -> tuple[Mounted, ...]:
        return tuple(sorted(map(_recorded, self._listed.values()), key=lambda each: (each.to, each.sha256)))


def _listed(mount: Mount) -> HostFiles:
    top = mount.path
    if not (top.is_file() or top.is_dir()):
        advice = f"Put it there, or give another with `-v PATH:{mount.target}`." * mount.is_from_recipe
        raise UsageError(f"there is no file or folder {top} to mount", place=mount.place, advice=advice)
    names, leaves = [], False
    for path in _files(top) if top.is_dir() else [top]:
        # A recipe gets nothing from outside its mount, and a link that is followed would give it that.
        is_outside = not path.resolve().is_relative_to(top)
        if not (is_outside and mount.is_from_recipe):
            names.append("" if path == top else path.relative_to(top).as_posix())
            leaves |= is_outside
        if len(names) > limits.CONTEXT_FILES:
            raise UsageError(f"{top} has more than {limits.CONTEXT_FILES:,} files", place=mount.place)
    return HostFiles(top, mount.target, tuple(sorted(names)), leaves)


def _snapshot(folder: Path) -> Path:
    cached = [folder] if (folder / "snapshots").is_dir() else [*folder.glob("models--*"), *folder.glob("hub/models--*")]
    if not cached or (folder / _CONFIGS[0]).exists():
        return folder
    main = cached[0] / "refs/main"
    found = (
        [cached[0] / "snapshots" / main.read_text().strip()] if main.is_file() else list(cached[0].glob("snapshots/*"))
    )
    if cached[1:] or len(found) != 1:
        choices = ", ".join(sorted(map(str, cached if cached[1:] else found))[:5])
        raise UsageError(f"{folder} is a cache of several models or revisions", advice=f"Name one, such as {choices}.")
    return found[0]


def _files(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    for folder, _, names in os.walk(top, onerror=refuse):
        yield from filter(Path.is_file, (Path(folder, name) for name in names))


def _recorded(mount: HostFiles) -> Mounted:
    try:
        sizes = {name: (mount.path / name).stat().st_size for name in mount.files if not _INCIDENTAL.search(name)}
        small = (name for name, size in sizes.items() if size <= limits.MOUNT_HASHED_BYTES)
        hashes = {name: hashlib.sha256((mount.path / name).read_bytes()).hexdigest() for name in small}
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    weights = {name or mount.path.name: size for name, size in sizes.items() if name not in hashes}
    return Mounted(
        mount.target, hashes.get("") or hashlib.sha256(json.dumps([hashes, weights]).encode()).hexdigest(), weights
    )
