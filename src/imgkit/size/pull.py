"""What a node that has one image must download to get another."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from imgkit.facts.size import Pull, PulledLayer
from imgkit.image import history, packing
from imgkit.image.engine_layers import read_layers
from imgkit.image.history import Group
from imgkit.image.reader import ImageReader
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.util.text import escaped, some

# The words by which a step is known to install the packages of each section of a diff.
_INSTALLERS = {
    "package": r"\b(pip\d?|uv|poetry|pdm)\b",
    "conda package": r"conda|mamba|pixi",
    "system package": r"\b(apt|dnf|yum|apk|microdnf|tdnf)\b",
}


def between(
    old: ImageReader, new: ImageReader, moved: Mapping[str, Sequence[str]] = {}, compresses: bool = False
) -> Pull:
    """`moved` has the names of the packages that changed, by the section of a diff.

    Docker's older store knows no layer's compressed size. There it is measured only if this `compresses`.
    """
    before, after = old.image.layers, new.image.layers
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))
    had, has = old.stored_blobs(), new.stored_blobs()
    held = {each for each in before if each not in had or each not in has or had[each].digest == has[each].digest}
    wanted = {after[at]: at for at in range(shared, len(after)) if after[at] not in held}
    sizes, is_unpacked = _sizes(new, range(shared, len(after)), compresses)
    documents = len(new.config_bytes()) if before != after or new.config_bytes() != old.config_bytes() else 0
    # The older store's config comes with the layers, so this is asked after their sizes.
    entries, redact = history.of_layers(new.config(), len(after)), Redactor(secrets_among(new.image.env))
    members = {name: own for each in history.groups(old.config()) for name, own in each.members.items()}
    causes = [PulledLayer(escaped(redact(_cause(*entries[at], members, moved))), sizes[at]) for at in wanted.values()]
    return Pull(
        since=old.name,
        with_blobs=documents + sum(each.bytes for each in causes),
        without_blobs=documents + sum(sizes.values()),
        layers=tuple(sorted(causes, key=lambda each: (-each.bytes, each.cause))),
        is_unpacked=is_unpacked and bool(sizes),
    )


def _sizes(image: ImageReader, numbers: Sequence[int], compresses: bool) -> tuple[dict[int, int], bool]:
    if not numbers or (stored := image.stored_sizes):
        return {at: stored[at] for at in numbers} if numbers and stored else {}, False
    if compresses and image.engine:
        return read_layers(image.engine, image.image, numbers, lambda tar: sum(map(len, packing.gzipped(tar)))), False
    layers = image.layers()
    return {at: layers[at].size for at in numbers}, True


def _cause(number: int, entry: Mapping[str, Any], before: Mapping[str, str], moved: Mapping[str, Sequence[str]]) -> str:
    if group := Group.of(entry):
        changed = [
            f"{history.unit_title(name)} {' -> '.join(filter(None, (before.get(name), version)))}"
            for name, version in group.members.items()
            if version and before.get(name) != version
        ]
        return some(changed, 3) if changed and before else group.title
    step = history.brief(str(entry.get("created_by", "")))
    names = [name for kind, words in _INSTALLERS.items() if re.search(words, step) for name in moved.get(kind, ())]
    return f"step {number} ({step[:60]})" + (f", with {some(names, 3)}" if names else "")
