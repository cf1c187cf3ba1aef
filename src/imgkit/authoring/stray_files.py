"""Files that would get into an image, or into its committed Dockerfile, and probably should not."""

import contextlib
import dataclasses
import posixpath
import re
import stat
from collections.abc import Iterator

from imgkit.config import context_snapshot, dockerignore
from imgkit.config.build_context import BuildContext, LocalPath
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.util import credential_files, limits
from imgkit.util.errors import Place

_BY_NAME = re.compile(
    r"(?:^|/)(?:\.env(?:\.(?:local|secrets?|prod(?:uction)?)(?:\.local)?)?|\.netrc|\.git-credentials|\.pypirc|\.pgpass"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|\.aws/credentials|\.kube/config|\.docker/config\.json)$"
)
_READ_BYTES = 64 * limits.KIB


def strays(recipe: Recipe) -> Iterator[tuple[str, Place, str]]:
    for step in recipe.steps:
        for name, data in _embedded(step.action):
            if cause := _secret(name, data):
                cure = f"Use `secrets`, or list it in {dockerignore.NAME} if it only came along with its folder."
                yield "likely-secret", step.place, f"{name} {cause}, and the Dockerfile would hold it. {cure}"
    if context := recipe.build_context:
        yield from _in_context(context)
        yield from _own_files(recipe, context)


def _embedded(value: object) -> Iterator[tuple[str, bytes]]:
    if isinstance(value, RecipeTree) and value.is_folder:
        yield from ((posixpath.join(value.name, file.name), file.data) for file in value.files)
    elif isinstance(value, RecipeFile):
        yield value.name, value.data
    elif isinstance(value, tuple) or dataclasses.is_dataclass(value):
        for item in value if isinstance(value, tuple) else vars(value).values():
            yield from _embedded(item)


def _in_context(context: BuildContext) -> Iterator[tuple[str, Place, str]]:
    found = context_snapshot.listed(context)

    def place_of(path: str) -> Place:
        return (_holder(context, path) or context.sources[0]).place

    for path, status in sorted(found.items()):
        # A context can be large, so only the files in which people keep settings are read.
        if stat.S_ISREG(status.st_mode) and (_BY_NAME.search(path) or credential_files.is_settings(path)):
            data = b""
            with contextlib.suppress(OSError), open(context.top / path, "rb") as file:  # a build will say so
                data = file.read(_READ_BYTES)
            if cause := _secret(path, data):
                cure = f"List it in {context.ignore_file.name}, and give the build what it needs as a secret."
                yield "likely-secret", place_of(path), f"{path} {cause}, and the build would get it. {cure}"
    if ".git" in found:
        effect = "so any use of git changes the image, and `plan` finds it out of date in every new checkout"
        yield (
            "git-in-context",
            place_of(".git"),
            f"the build gets .git, {effect}. List it in {context.ignore_file.name}.",
        )


def _own_files(recipe: Recipe, context: BuildContext) -> Iterator[tuple[str, Place, str]]:
    """The lock need not exist yet."""
    files = (recipe.path.resolve(), lockfile.path_of(recipe.project, recipe.name))
    inside = (file.relative_to(context.top).as_posix() for file in files if file.is_relative_to(context.top))
    ignored = dockerignore.Ignore.read(context.ignore_file)
    taken = {path: holder for path in inside if (holder := _holder(context, path)) and not ignored.listing(path)}
    if taken:
        names = " and ".join(posixpath.dirname(path) or path for path in taken)
        effect = "so a new check or lock changes the image, and the steps from here on run again"
        cure = f"List {'them' if len(taken) > 1 else 'it'} in {context.ignore_file.name}."
        yield "recipe-in-context", next(iter(taken.values())).place, f"the build gets {names}, {effect}. {cure}"


def _holder(context: BuildContext, path: str) -> LocalPath | None:
    return next((each for each in context.sources if re.match(rf"(?:{_regex(each.path)})(?:/|$)", path)), None)


def _regex(source: str) -> str:
    with contextlib.suppress(ValueError):
        return ".*" if source == "." else dockerignore.translate(source)
    return re.escape(source)


def _secret(name: str, data: bytes) -> str:
    """Why the file is taken for a secret, without a word of what it holds."""
    if cause := credential_files.credential_in_file(name, data):
        return cause
    return "is where passwords are usually kept" if _BY_NAME.search(name) and data.strip() else ""
