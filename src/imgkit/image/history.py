"""An image's history: each entry as the step that its author wrote, and what `repack` notes there of its layers."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from imgkit.util import serialization
from imgkit.util.credentials import Redactor
from imgkit.util.text import some

REPACKED = "imgkit repack: "
_TITLE = re.compile(r"-c : '((?:[^']|'\"'\"')*)' ")
_CLOSING = re.compile(r"sh -c : manifest\s+&& ")


@dataclass(frozen=True)
class Group:
    """The comment of a repacked layer's entry, and a stored format. `members` has each unit's version, if it has one.

    `steps` has the step that wrote each path. An entry holds for all below it that has none of its own.
    """

    members: dict[str, str]
    steps: dict[str, int]

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Group | None":
        with contextlib.suppress(ValueError, TypeError):
            if str(entry.get("created_by")).startswith(REPACKED) and not entry.get("empty_layer"):
                group = serialization.restore(cls, json.loads(entry.get("comment", "")))
                return group if "/" in group.steps else None
        return None

    @property
    def title(self) -> str:
        return some([f"{unit_title(name)} {version}".strip() for name, version in self.members.items()], 3)

    @property
    def has_only_packages(self) -> bool:
        return all(self.members.values())

    def step_of(self, path: str) -> int:
        while path and path not in self.steps:
            path = path.rpartition("/")[0]
        return self.steps[path or "/"]


def unit_name(is_base: bool, kind: str, title: str) -> str:
    return f"{'base-' * is_base}{kind} {title}"


def unit_title(name: str) -> str:
    return name.partition(" ")[2]


def steps_table(steps: Mapping[str, int], folder: str = "", inherited: int | None = None) -> dict[str, int]:
    """A Group's `steps`, for these paths below `folder`."""
    counts = Counter(steps.values())
    usual = min(counts, key=lambda step: (-counts[step], step))
    table = {} if usual == inherited else {folder or "/": usual}
    below: dict[str, dict[str, int]] = {}
    for path, step in sorted(steps.items()) if len(counts) > 1 else ():
        if path != folder:
            below.setdefault(f"{folder}/{path[len(folder) + 1 :].partition('/')[0]}", {})[path] = step
    for name, own in below.items():
        table |= steps_table(own, name, usual)
    return table


def of_layers(config: Mapping[str, Any], layers: int) -> list[tuple[int, Mapping[str, Any]]]:
    """The entry that made each layer, with its number from 1."""
    made = [pair for pair in enumerate(config.get("history") or (), 1) if not pair[1].get("empty_layer")]
    if len(made) != layers:  # a squashed or hand-made image
        return [(number, {"created_by": f"layer {number}"}) for number in range(1, layers + 1)]
    return made


def groups(config: Mapping[str, Any]) -> list[Group]:
    return list(filter(None, map(Group.of, config.get("history") or ())))


def repacked(config: Mapping[str, Any], layers: int, kept: int, new: Sequence[Group]) -> list[dict[str, Any]]:
    """Each step keeps its number, and those above the `kept` layers lose their layer to the `new` ones."""
    made = of_layers(config, layers)
    entries = list(config.get("history") or ())
    if any(entries[number - 1 : number] != [entry] for number, entry in made):
        entries = [entry for _, entry in made]
    first = made[kept][0] if made[kept:] else len(entries) + 1
    while len(entries) >= first and Group.of(entries[-1]):
        entries.pop()
    for at in range(first - 1, len(entries)):
        entries[at] = {**entries[at], **({"comment": ""} if Group.of(entries[at]) else {}), "empty_layer": True}
    created = {"created": config["created"]} if "created" in config else {}
    return entries + [
        {**created, "created_by": REPACKED + each.title, "comment": json.dumps(asdict(each), separators=(",", ":"))}
        for each in new
    ]


def is_of_a_recipe(instruction: str) -> bool:
    return "sh -c : " in instruction


def brief(instruction: str) -> str:
    """imgkit starts each RUN with its step's title."""
    if title := _TITLE.search(instruction):
        return title[1].replace("'\"'\"'", "'")
    if _CLOSING.search(instruction):
        return "manifest and settings"
    text = re.sub(r"^/bin/sh -c #\(nop\) +| # buildkit$", "", instruction)
    text = re.sub(r"^(RUN )?(\|\d+ .*?)?/bin/(ba)?sh -c ", "RUN ", text, flags=re.DOTALL)
    return Redactor()(" ".join(text.split()))[:2000] or "an imported file system"
