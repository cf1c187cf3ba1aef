"""A target's repository and tags. The cells of a matrix share a repository, and each has a tag suffix."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from imgkit.recipe.load import load_many
from imgkit.recipe.model import DEFAULT, Recipe
from imgkit.registry.reference import Reference
from imgkit.release.options import ReleaseOptions
from imgkit.util.errors import UsageError
from imgkit.util.versions import compare, tag_key

_SPELT_OUT = 28
# A word of a tag that tells versions apart, and not kinds of image: a number, a pre-release, a revision or a commit.
_OF_THE_VERSION = re.compile(r"(?:alpha|beta|rc|pre|preview|dev|nightly|post|r|rev|build|git)?\d*|g?[0-9a-f]{7,}")


@dataclass(frozen=True)
class Nightlies:
    """Where a target's nightly images are."""

    repository: Reference
    name: str = "nightly"
    ending: str = ""

    def tag(self, arch: str, *more: str) -> Reference:
        return self.repository.tagged("-".join([self.name, *more, *([] if arch == "amd64" else [arch])]) + self.ending)


class Places:
    """The nightlies of the targets of one run, and of the targets that are their bases."""

    def __init__(self, recipes: Sequence[Recipe], prefix: str) -> None:
        self._prefix = prefix.rstrip("/")
        owners: dict[Nightlies, str] = {}
        for recipe in recipes:
            if owners.setdefault(place := self.of(recipe), recipe.target) != recipe.target:
                cause = f"{owners[place]} and {recipe.target} would both publish to {place.repository}"
                raise UsageError(cause, advice="Rename one.")
        bases = {(base, each.project) for each in recipes for base in map(Reference.parse, each.bases) if base.is_own}
        others: list[Recipe] = []
        for name, project in {(_name(base), project) for base, project in bases if base.version != "latest"}:
            with contextlib.suppress(UsageError):  # it may be another project's
                others += load_many([name], project)
        self._by_tag = {recipe.tag: self.of(recipe) for recipe in (*others, *recipes)}

    def of(self, recipe: Recipe) -> Nightlies:
        repository = self._repository(recipe.name, DEFAULT if recipe.cell else recipe.variant)
        return Nightlies(repository, _nightly_name(recipe), ending(recipe))

    def of_base(self, base: Reference) -> Nightlies:
        known = self._by_tag.get(f"imgkit/{_name(base)}:{base.version}")
        return known or Nightlies(self._repository(_name(base), base.version))

    def _repository(self, name: str, variant: str) -> Reference:
        return Reference.parse(f"{self._prefix}/{name}" + ("" if variant in (DEFAULT, "latest") else f"-{variant}"))


def _name(base: Reference) -> str:
    return base.path.rpartition("/")[2]


def _nightly_name(recipe: Recipe) -> str:
    """What `--set` gave is spelt out where a tag can hold it without loss, and hashed where not."""
    given = sorted((name, value) for name, value in recipe.overrides.items() if name in recipe.settings.vars)
    words = [word for pair in given for word in pair]
    if not all(re.fullmatch(r"[\w.]+", word, re.ASCII) for word in words) or len("-".join(words)) > _SPELT_OUT:
        words = ["set", hashlib.sha256(json.dumps(given).encode()).hexdigest()[:12]]
    return "-".join(["nightly", *words])


def ending(recipe: Recipe) -> str:
    return f"-{recipe.cell.tag}" if recipe.cell else ""


def for_cell(recipe: Recipe, options: ReleaseOptions) -> ReleaseOptions:
    """With the tags that a release of this target sets."""
    own = ending(recipe)
    version, *also = (tag.removesuffix(own) + own if tag else tag for tag in (options.version, *options.also))
    return replace(options, version=version, also=tuple(also))


def before(recipe: Recipe, version: str, tags: Iterable[str]) -> list[str]:
    """The older versions of the same kind of image among `tags`, the newest first."""
    own = ending(recipe)
    now = version.removesuffix(own)
    named = (each.removesuffix(own) for each in versions(recipe, tags))
    return [each + own for each in named if _kind(each) == _kind(now) and compare(each, now, "tag") < 0]


def versions(recipe: Recipe, tags: Iterable[str]) -> list[str]:
    """The newest first."""
    own = ending(recipe)
    named = (tag.removesuffix(own) for tag in tags if re.match(r"v?\d", tag) and tag.endswith(own))
    return [each + own for each in sorted(named, key=tag_key, reverse=True)]


def is_same_variant(recipe: Recipe, target: str) -> bool:
    """A recipe that was renamed is still the one that it was."""
    return (target.partition(":")[2] or DEFAULT) == recipe.variant


def _kind(version: str) -> list[str]:
    """The words of 1.17.0-rc1-slim that are not of its version: slim. The numbers in py3.12 stay."""
    rest = re.sub(r"^v?\d+(?:\.\d+)*(?:\.?[ab]\d+)?", "", version.lower())
    words = re.findall(r"[a-z0-9]+(?:\.\d+)*", rest)
    return [word for word in words if not _OF_THE_VERSION.fullmatch(word.split(".")[0])]
