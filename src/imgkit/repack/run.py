"""Repacks one image: chooses its files, groups them, and writes the layers and the config."""

import copy
import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from imgkit.guest.probe.read import pruned
from imgkit.image import cache, history
from imgkit.image.entries import Entry
from imgkit.image.history import Group
from imgkit.image.reader import ImageReader, Meter
from imgkit.registry import labels
from imgkit.registry.manifest import digest_of
from imgkit.repack import files, grouping, units
from imgkit.repack.contents import Contents
from imgkit.repack.destinations import Destination
from imgkit.repack.files import File
from imgkit.repack.layer import Scratch
from imgkit.repack.writer import Writer
from imgkit.size import prune
from imgkit.util.files import unnamed
from imgkit.util.progress import Progress
from imgkit.util.text import size_text


@dataclass(frozen=True, kw_only=True)
class Plan:
    """With `base`, the base's layers are written again too. Kernels for any target but `gpus` are left out."""

    base: bool = False
    gpus: tuple[str, ...] = ()
    without_caches: bool = False
    like: ImageReader | None = None


@dataclass(frozen=True)
class RepackedLayer:
    """`bytes` are unpacked, and `stored` compressed, which Docker's older store does not know."""

    title: str
    bytes: int
    stored: int | None
    reused: bool


@dataclass(frozen=True, kw_only=True)
class Written:
    """`layers` lie above the `kept` ones of the base. `pruned` are the bytes that were left out."""

    digest: str
    kept: int
    layers: tuple[RepackedLayer, ...]
    pruned: int


def repack(source: ImageReader, plan: Plan, destination: Destination, progress: Progress, name: str) -> Written:
    """`name` is the one to show progress under."""
    base_layers = labels.base_layers(source.image.labels, len(source.image.layers)) or 0
    kept = 0 if plan.base else base_layers
    earlier = history.groups(plan.like.config()) if plan.like else []
    with Contents(source, kept) as contents, unnamed(is_large=True) as scratch_file:
        left_out, record = _pruned(contents, plan, progress)
        chosen = files.above_kept(contents, left_out, record)
        names = {member for group in earlier for member in group.members}
        arranged = grouping.arrange(units.divide(contents, chosen, base_layers, names), kept, earlier)
        own = [[file for unit in layer for file in unit.files] for layer in arranged]
        sizes = [sum(unit.size for unit in layer) for layer in arranged]
        meter = Meter(progress, name, "packing", len(own), sum(sizes))
        writer = Writer(contents, destination, Scratch(scratch_file))
        layers = [*writer.kept(kept), *writer.write(own, sizes, meter.add)]
        groups = [
            Group({unit.name: unit.version for unit in layer}, history.steps_table({f.path: f.step for f in members}))
            for layer, members in zip(arranged, own, strict=True)
        ]
        of_base = kept + sum(layer[0].is_base for layer in arranged)
        config = _config(source, kept, [each.diff_id for each in layers], groups, of_base if plan.base else None)
        progress.step(name, f"storing {len(layers)} layers")
        digest = destination.finish(config, layers, contents.close)
    cache.keep_file(digest_of(config).removeprefix("sha256:"), io.BytesIO(config))
    listed = (
        RepackedLayer(group.title, size, layer.blob and layer.blob.size, not layer.was_packed)
        for group, size, layer in zip(groups, sizes, layers[kept:], strict=True)
    )
    return Written(digest=digest, kept=kept, layers=tuple(listed), pruned=sum(left_out.values()))


def _pruned(contents: Contents, plan: Plan, progress: Progress) -> tuple[dict[str, int], list[File]]:
    """The size of each path to leave out, and the file that records which GPUs have lost their kernels."""
    tree = contents.tree
    kernels = prune.kernels(tree, plan.gpus, contents.opened.image.env) if plan.gpus else {}
    paths = {*kernels, *(prune.caches(tree, contents.ownership) if plan.without_caches else ())}
    placed = list(filter(None, map(tree.at, paths)))
    sizes = {each.entry.path: each.entry.size for each in placed if contents.position_of(each) >= contents.kept}
    if (in_base := sum(each.entry.size for each in placed) - sum(sizes.values())) > units.SMALL_BYTES:
        progress.note(f"{size_text(in_base)} more could be pruned from the base, with `base: true` or --base")
    if not (dropped := {target for path, targets in kernels.items() if path in sizes for target in targets}):
        return sizes, []
    record = pruned.Pruned(tuple(sorted(set(plan.gpus))), tuple(sorted({*pruned.read(tree).dropped, *dropped})))
    data = json.dumps(asdict(record)).encode() + b"\n"
    entry = Entry(pruned.PATH, "file", 0o644, size=len(data), sha256=hashlib.sha256(data).hexdigest())
    last = contents.steps[-1]
    return sizes, [File(entry._replace(mtime=files.EPOCH), last.number, last.position + 1, data=data)]


def _config(source: ImageReader, kept: int, diff_ids: list[str], groups: Sequence[Group], of_base: int | None) -> bytes:
    """`of_base` is the number of layers that now hold the base's files, if those were written again."""
    config: dict[str, Any] = copy.deepcopy(source.config())
    config["history"] = history.repacked(config, len(source.image.layers), kept, groups)
    config["rootfs"] = {"type": "layers", "diff_ids": diff_ids}
    if of_base and (record := labels.with_repacked_base(source.image.labels, source.image.layers, of_base)):
        config["config"]["Labels"][labels.BASE] = record
    return json.dumps(config, separators=(",", ":")).encode()
