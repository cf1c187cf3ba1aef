"""Turns the edits in a source tree into a diff among a recipe's files, and a step that applies it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from imgkit.authoring import git
from imgkit.authoring.patch_check import InImage
from imgkit.guest.support import StepError
from imgkit.guest.tools import diff
from imgkit.recipe import load
from imgkit.recipe.model import DEFAULT, Recipe
from imgkit.util.errors import ImgkitError, UsageError
from imgkit.util.files import BUILTIN_RECIPES, write_whole

_DIFF = (*git.DIFF, "--no-renames", "--src-prefix=a/", "--dst-prefix=b/", "-U5")
_LITTER = re.compile(rb"\Adiff --git .*(/__pycache__/|/\.git/)")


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
        from imgkit.authoring import image_source

        theirs = image_source.text_files(recipe, original, location.get("root"), location.get("package"))
        if not tree.exists():
            image_source.copy(theirs, tree)
            return NewPatch(recipe.path, None, tuple(theirs), tree)
        data = image_source.edits(theirs, tree)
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
