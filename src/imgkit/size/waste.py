"""Bytes that an image ships for nothing, each with its cure. A file counts under the first kind that takes it."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from imgkit.facts.size import Waste, WasteKind
from imgkit.size import folders
from imgkit.size.contents import Content

K = TypeVar("K", bound=Hashable)

_SAME_STEP = "in step {step} itself, since a later step cannot take bytes out of a layer."
_HIDDEN = {
    "deleted": "Delete them in step {step} itself, or keep them in a build stage or a mount.",
    "replaced": "Install only the final version, or join steps {step} and {hider}.",
    "rewritten": "Set owner and mode in step {step} (COPY --chown, --chmod), and do not install or copy them again.",
}
_HOME = r"(?:/root|/home/[^/]+)"
_CACHES = (
    (r".*?/\.cache/pip/", "Install with `pip --no-cache-dir`, or give step {step} a cache mount."),
    (r".*?/\.cache/uv/", "Install with `uv --no-cache`, or give step {step} a cache mount."),
    (r"/var/cache/apt/|/var/lib/apt/lists/", "Run `apt-get clean; rm -rf /var/lib/apt/lists/*` " + _SAME_STEP),
    (r"/var/cache/(?:dnf|yum|libdnf5)/", "Run `dnf clean all` " + _SAME_STEP),
    (r"/var/cache/apk/", "Install with `apk add --no-cache`."),
    (r".*?/[^/]*(?:conda|mamba|forge)[^/]*/pkgs/", "Run `conda clean --all` " + _SAME_STEP),
    (
        rf"{_HOME}/(?:\.npm/_cacache|\.cargo/registry|\.ccache|go/pkg/mod"
        r"|\.cache/(?:ccache|sccache|go-build|yarn|pypoetry/(?:cache|artifacts)|bazel))/",
        "Give step {step} a cache mount for this folder, or compile in a build stage.",
    ),
)
CACHE = re.compile("|".join(f"({pattern})" for pattern, _ in _CACHES))
# A compiler links these into any shared library, so whatever compiles at run time needs them.
_ALWAYS_LINKED = re.compile(r"/lib(?:gcc\w*|\w+_nonshared|cudadevrt|cudart_static|clang_rt\.builtins[^/]*)\.a$")
_LEAST_DUPLICATE, _PATHS = 64 << 10, 5


def find(contents: Sequence[Content], steps: Sequence[int], owner: Callable[[Content], str]) -> list[Waste]:
    """Largest first. `steps` has each layer's step, and `owner` names the package or the folder of a file."""
    finder = _Finder(steps, owner, [each for each in contents if each.paths])
    found = list(finder.hidden(each for each in contents if not each.paths))
    for kind in (finder.caches, finder.git_histories, finder.static_libraries, finder.duplicates):
        found += kind()
    return sorted(found, key=lambda each: (-each.bytes, each.subject))


def _grouped(contents: Iterable[Content], key: Callable[[Content], K]) -> dict[K, list[Content]]:
    groups: dict[K, list[Content]] = {}
    for each in contents:
        groups.setdefault(key(each), []).append(each)
    return groups


def _where(group: Sequence[Content]) -> str:
    return folders.where({each.path: each.size for each in group})


class _Finder:
    def __init__(self, steps: Sequence[int], owner: Callable[[Content], str], left: list[Content]) -> None:
        self._steps, self._owner, self._left = steps, owner, left

    def _take(self, wanted: Callable[[str], object]) -> list[Content]:
        """Removing one of several hard links saves nothing, so every path of a file must be wanted."""
        groups = _grouped(self._left, lambda each: all(map(wanted, each.paths)))
        self._left = groups.get(False, [])
        return groups.get(True, [])

    def _waste(self, kind: WasteKind, group: Sequence[Content], subject: str, cure: str, hider: int = 0) -> Waste:
        by_layer: Counter[int] = Counter()
        for each in group:
            by_layer[each.layer] += each.size
        step = self._steps[min(by_layer, key=lambda layer: (-by_layer[layer], layer))]
        paths = tuple(each.path for each in heapq.nsmallest(_PATHS, group, key=lambda each: (-each.size, each.path)))
        return Waste(kind, subject, by_layer.total(), len(group), paths, step, cure.format(step=step, hider=hider))

    def hidden(self, contents: Iterable[Content]) -> Iterator[Waste]:
        for (fate, layer, later), group in _grouped(contents, lambda each: (each.fate, each.layer, each.hider)).items():
            did = "written again with the same bytes" if fate == "rewritten" else fate
            subject = f"{_where(group)}: added by step {self._steps[layer]}, {did} by step {self._steps[later]}"
            yield self._waste(fate, group, subject, _HIDDEN[fate], self._steps[later])

    def caches(self) -> Iterator[Waste]:
        def cache(each: Content) -> tuple[str, int]:
            found = CACHE.match(each.path)
            assert found and found.lastindex
            return found[0].rstrip("/"), found.lastindex - 1

        for (folder, row), group in _grouped(self._take(CACHE.match), cache).items():
            yield self._waste("cache", group, folder, _CACHES[row][1])

    def git_histories(self) -> Iterator[Waste]:
        cure = "Clone with --depth 1, list .git in .dockerignore, or delete it " + _SAME_STEP
        taken = self._take(lambda path: "/.git/" in path)
        for folder, group in _grouped(taken, lambda each: each.path.partition("/.git/")[0]).items():
            yield self._waste("git-history", group, f"{folder}/.git", cure)

    def static_libraries(self) -> Iterator[Waste]:
        cure = "Only a linker reads these. Compile in a build stage, or delete them in step {step} itself."
        taken = self._take(lambda path: path.endswith(".a") and not _ALWAYS_LINKED.search(path))
        for owner, group in _grouped(taken, self._owner).items():
            yield self._waste("static-library", group, _of(_where(group), owner), cure)

    def duplicates(self) -> Iterator[Waste]:
        cure = "Install only one of the two, or make step {step} put a link in place of each copy."
        large = sorted(
            (each for each in self._left if each.size >= _LEAST_DUPLICATE), key=lambda each: (each.layer, each.path)
        )
        alike = _grouped(large, lambda each: each.entry.sha256).values()
        originals = {copy: first for first, *copies in alike for copy in copies}
        pairs = _grouped(originals, lambda each: (self._owner(each), self._owner(originals[each])))
        for (owner, other), group in pairs.items():
            same = originals[group[0]].path if len(group) == 1 else f"files of {other}"
            yield self._waste("duplicate", group, f"{_of(_where(group), owner)}, the same as {same}", cure)


def _of(where: str, owner: str) -> str:
    return where if owner.startswith("/") else f"{where} ({owner})"
