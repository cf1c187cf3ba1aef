"""The bad image with some changes taken back: one layer of the good image's files, which lasts for one run."""

import contextlib
import json
import posixpath
from collections.abc import Iterator, Sequence

from imgkit.bisection.changes import Change, Side
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.temporary import temporary
from imgkit.image.entries import Entry
from imgkit.repack import destinations, files
from imgkit.repack.files import EPOCH, File
from imgkit.repack.layer import Scratch
from imgkit.repack.writer import Writer


@contextlib.contextmanager
def without(engine: Engine, good: Side, bad: Side, undone: Sequence[Change], scratch: Scratch) -> Iterator[Image]:
    source = bad.contents.opened
    with contextlib.ExitStack() as stack:
        destination = destinations.of_engine(engine, [source], stack)
        members = _swapped(good, bad, {path for each in undone for path in each.paths})
        layers = [*Writer(bad.contents, destination, scratch).kept(len(bad.image.layers))]
        layers += Writer(good.contents, destination, scratch).write([members], [0], lambda _: None)
        config = source.config()
        if any(each.has_settings for each in undone):
            config["config"] = good.contents.opened.config().get("config")
        config["rootfs"]["diff_ids"] = [each.diff_id for each in layers]
        config["history"] = [*config["history"], {"created_by": "imgkit bisect"}] if config.get("history") else []
        digest = destination.finish(json.dumps(config).encode(), layers, lambda: None)
    with temporary(engine, destinations.loaded(engine, digest, bad.image.arch)) as image:
        yield image


def _swapped(good: Side, bad: Side, paths: set[str]) -> list[File]:
    restored = list(filter(None, map(good.contents.tree.at, paths)))
    written = {
        each.path: each for each in good.contents.opened.settled(lambda: list(files.fixed(good.contents, restored)))
    }
    gone = {path for path in paths if path in bad.entries and path not in written}
    needed = {above for path in written for above in _folders(path)}
    # Python would import an empty folder, and pip take one for a damaged package.
    for folder in sorted({above for path in gone for above in _folders(path)}, key=len, reverse=True):
        is_empty = all(f"{folder}/{name}" in gone for name in bad.contents.tree.names(folder))
        if is_empty and folder not in good.entries and folder not in needed:
            gone.add(folder)
    hidden = gone | {path for path, each in written.items() if each.entry.type != "folder"}
    for path in (path for path in gone if hidden.isdisjoint(_folders(path))):
        written[path] = File(Entry(path, "whiteout", mtime=EPOCH), 0, 0)
    for folder in {above for path in written for above in _folders(path)} - written.keys():
        if folder in bad.entries and bad.entries[folder].type == "folder":
            written[folder] = File(bad.entries[folder]._replace(mtime=EPOCH), 0, 0)
    return list(written.values())


def _folders(path: str) -> Iterator[str]:
    while (path := posixpath.dirname(path)) != "/":
        yield path
