"""`imgkit patch new`: turns the edits in a source tree, or in an image's files, into a diff and its step."""

import json
import posixpath
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from imgkit.authoring import git
from imgkit.authoring.patch_check import InImage
from imgkit.engine.container import Container, ContainerSettings
from imgkit.guest.probe.run import patches
from imgkit.guest.support import StepError
from imgkit.guest.tools import diff
from imgkit.guest.tools.tree import Content, Tree
from imgkit.recipe import load
from imgkit.recipe.model import DEFAULT, Recipe
from imgkit.util import limits
from imgkit.util.errors import ImgkitError, UsageError
from imgkit.util.files import BUILTIN_RECIPES, write_whole

_NOT_SOURCE = {".git", "__pycache__"}
_DIFF = (*git.DIFF, "--no-renames", "--src-prefix=a/", "--dst-prefix=b/", "-U5")
_LITTER = re.compile(rb"\Adiff --git .*(/__pycache__/|/\.git/)")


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
            file = tar.extractfile(member) if is_small and _NOT_SOURCE.isdisjoint(name.split("/")) else None
            if file and b"\0" not in (data := file.read()):
                found[name] = Content(data, member.mode & 0o755 | 0o600)
    return found


def copy_from_image(files: dict[str, Content], folder: Path) -> None:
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


def _edits_of_image(files: dict[str, Content], folder: Path) -> bytes:
    """A file that `folder` lacks is not deleted, so the folder may hold only those that are edited."""
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    own = {
        str(name): Content(path.read_bytes(), path.stat().st_mode & 0o755 | 0o600)
        for name, path in paths.items()
        if _NOT_SOURCE.isdisjoint(name.parts)
    }
    if own and own.keys().isdisjoint(files):
        raise UsageError(
            f"{folder} has none of the image's files", advice="Name a new folder, and they are copied there."
        )
    edited = {name: content for name, content in own.items() if content != files.get(name)}
    return git.diff({name: files[name] for name in edited if name in files}, edited, context=5, strip=1)


@dataclass(frozen=True)
class NewPatch:
    """With no `diff` yet, `files` were copied from an image into `tree`, to be edited there."""

    recipe: Path
    diff: Path | None
    files: tuple[str, ...]
    tree: Path


def new_patch(
    recipe: Recipe,
    name: str,
    tree: Path,
    *,
    original: Path | InImage | None,
    root: str | None,
    package: str | None,
    why: str,
) -> NewPatch:
    if recipe.path.is_relative_to(BUILTIN_RECIPES):
        raise UsageError(
            f"{recipe.name} is built in", advice=f"Start your own: imgkit init NAME --extends {recipe.name}"
        )
    path = recipe.path.parent / "patches" / f"{name}.diff"
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or path.exists():
        raise UsageError(f"'{name}' is taken, or is not a name of letters, digits and . _ -")
    location = _location(recipe, root, package)
    if original is None or isinstance(original, Path):
        data = _edits(tree, original)
    else:
        theirs = text_files(recipe, original, location.get("root"), location.get("package"))
        if not tree.exists():
            copy_from_image(theirs, tree)
            return NewPatch(recipe.path, None, tuple(theirs), tree)
        data = _edits_of_image(theirs, tree)
    if not data:
        raise UsageError(f"nothing in {tree} is edited")
    try:
        files = tuple(dict.fromkeys(change.new or change.old or "" for change in diff.parse(data)))
    except StepError as error:
        raise UsageError(f"the edits cannot be a patch: {error}") from None
    keys = {"name": name, "why": why, **location, "diff": f"patches/{name}.diff"}
    step = ["- patch:", *(f"    {key}: {_scalar(value)}" for key, value in keys.items() if value)]
    step += [] if recipe.variant == DEFAULT else [f"  only: [{recipe.variant}]"]
    before = recipe.path.read_bytes()
    try:
        write_whole(path, data)
        write_whole(recipe.path, _with_step(before, step))
        load.load(f"{recipe.path}:{recipe.variant}", recipe.project)
    except ImgkitError:
        write_whole(recipe.path, before)
        path.unlink(missing_ok=True)
        raise
    return NewPatch(recipe.path, path, files, tree)


def _location(recipe: Recipe, root: str | None, package: str | None) -> dict[str, str]:
    trees = [tree for step in recipe.steps for tree in step.action.trees]
    if package and not root:
        return {"package": package}
    if not package and (root or len(trees) == 1):
        return {"root": root or trees[0]}
    raise UsageError("give --root or --package, to say where the tree is in the image")


def _edits(tree: Path, original: Path | None) -> bytes:
    for folder in (tree, original or tree):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    if original:
        data = git.run(tree, *_DIFF, "--no-index", "--", str(original.resolve()), ".")
        # git names each side by the path that it was given.
        start = rb"(?:%s|\.)/" % re.escape(bytes(original.resolve()).lstrip(b"/"))
        header = re.compile(rb"^(?:diff --git|---|\+\+\+) \"?[ab]/.*", re.MULTILINE)
        data = header.sub(lambda line: re.sub(rb"(?<=[ \"][ab]/)" + start, b"", line[0]), data)
    else:
        if git.run(tree, "rev-parse", "--is-inside-work-tree", worst=128).strip() != b"true":
            raise UsageError(f"{tree} is not a git checkout", advice="Name the unedited tree with --original.")
        new = git.run(tree, "ls-files", "--others", "--exclude-standard", "-z").split(b"\0")[:-1]
        data = git.run(tree, *_DIFF, "--relative", "HEAD")
        data += b"".join(git.run(tree, *_DIFF, "--no-index", "--", "/dev/null", name) for name in new)
    return b"".join(part for part in re.split(rb"(?m)^(?=diff --git )", data) if not _LITTER.match(part))


def _scalar(text: str) -> str:
    text = text.replace("${{", "${{ '${{' }}")
    return text if re.fullmatch(r"[\w/][\w/.-]*", text) else json.dumps(text, ensure_ascii=False)


def _with_step(data: bytes, step: list[str]) -> bytes:
    """The step goes in as text, at the end of `steps`, so that comments and layout stay."""
    encoding = yaml.reader.Reader(data).encoding or "utf-8"
    text = data.decode(encoding)
    ending = "\r\n" if "\r\n" in text else "\n"
    lines = text.split(ending)
    top: Any = yaml.compose(text, yaml.SafeLoader)
    key, steps = next(((key, value) for key, value in top.value if key.value == "steps"), (None, None))
    if top.flow_style or (steps and steps.value and steps.flow_style):
        raise UsageError(
            "the recipe's steps are written inside [ ] or { }", advice="Start each with '- ', on a line of its own."
        )
    if key is None or steps is None:
        at, indent, step = len(lines), 0, ["steps:", *(f"  {line}" for line in step)]
    elif not steps.value:
        at, indent, lines[key.start_mark.line] = key.start_mark.line + 1, 2, "steps:"
    else:
        indent = steps.value[0].start_mark.column - 2
        at = steps.end_mark.line if steps.end_mark.column == 0 else len(lines)
    while not lines[at - 1].strip() or lines[at - 1].startswith("#"):
        at -= 1
    lines[at:at] = [" " * indent + line for line in step]
    return (ending.join(lines).rstrip("\r\n") + ending).encode(encoding)
