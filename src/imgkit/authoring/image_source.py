"""Source files from an image, for making a patch where there is no checkout."""

import posixpath
import tempfile
from pathlib import Path

from imgkit.authoring import git
from imgkit.authoring.patch_check import InImage
from imgkit.engine.container import Container, ContainerSettings
from imgkit.guest.probe.run import patches
from imgkit.guest.tools.tree import Content, Tree
from imgkit.recipe.model import Recipe
from imgkit.util import limits
from imgkit.util.errors import UsageError

_LITTER = {".git", "__pycache__"}


def text_files(recipe: Recipe, where: InImage, root: str | None, package: str | None) -> dict[str, Content]:
    """Those of a folder or a package. A diff cannot change a link or a binary file."""
    if not (path := where.ask(recipe, patches.location, root=root, package=package)):
        raise UsageError(f"the image has no {root or f'package {package}'}")
    found = {}
    with (
        Container(where.engine, where.image, ["sh"], ContainerSettings(user="0")) as container,
        container.archive(path) as tar,
    ):
        while tar and (member := tar.next()):
            name = member.name.partition("/")[2] or posixpath.basename(path)
            is_small = member.isfile() and member.size <= limits.EMBEDDED_BYTES
            file = tar.extractfile(member) if is_small and _LITTER.isdisjoint(name.split("/")) else None
            if file and b"\0" not in (data := file.read()):
                found[name] = Content(data, member.mode & 0o755 | 0o600)
    return found


def copy(files: dict[str, Content], folder: Path) -> None:
    """All or nothing, since a folder that exists is taken for an edited one."""
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch, "tree")).mkdir()
            tree = Tree(str(draft))
            for name, content in files.items():
                tree.write(name, content)
            tree.commit()
            draft.rename(folder)
    except OSError as error:
        raise UsageError(f"cannot write {folder}: {error.strerror}") from None


def edits(files: dict[str, Content], folder: Path) -> bytes:
    """A file that `folder` lacks is not deleted, so the folder may hold only those that are edited."""
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    own = {
        str(name): Content(path.read_bytes(), path.stat().st_mode & 0o755 | 0o600)
        for name, path in paths.items()
        if _LITTER.isdisjoint(name.parts)
    }
    if own and own.keys().isdisjoint(files):
        raise UsageError(
            f"{folder} has none of the image's files", advice="Name a new folder, and they are copied there."
        )
    edited = {name: content for name, content in own.items() if content != files.get(name)}
    return git.diff({name: files[name] for name in edited if name in files}, edited, context=5, strip=1)
