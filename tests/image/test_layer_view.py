"""imgkit's view of an image's layers, against the files that the engine gives a container."""

import hashlib
import io
import posixpath
import random
import tarfile
from pathlib import Path

import pytest
from support.images import unique
from support.layers import FOLDER, Hard, Made, tar

from imgkit.image.resolve import open_image

pytestmark = [pytest.mark.store, pytest.mark.usefixtures("project")]
NAMES, MODES, OWNERS = "abc", (0o755, 0o700, 0o644, 0o1777), (0, 7, 1000)
OF_THE_ENGINE = ("dev", "etc", "proc", "sys", ".dockerenv")


class RandomLayer:
    """Entries below `top` that every engine takes: no path twice, and nothing below a file or a dangling link.

    The stores give different modes to a folder that is only implied, so those are listed in `implied`.
    """

    def __init__(self, chance, top, is_first):
        self.contents, self.implied = {top: FOLDER}, set()
        self._chance, self._top, self._is_first = chance, top, is_first
        self._kinds, self._ways = {top: "folder"}, {top: top}
        for _ in range(chance.randrange(12)):
            self._add()

    def _add(self):
        chance = self._chance
        way, folder = chance.choice(sorted(self._ways.items()))
        if (
            folder == self._top
            and chance.random() < 0.4
            and (name := chance.choice(NAMES))
            and f"{folder}/{name}" not in self._kinds
        ):
            way, folder = f"{way}/{name}", f"{folder}/{name}"
        name = chance.choice(NAMES)
        if (path := f"{folder}/{name}") in self._kinds and self._kinds[path] != "whiteout":
            return
        kinds = ["folder", "folder", "file", "file", "link", "link", "hardlink", "hardlink", "whiteout", "opaque"]
        kind = chance.choice(kinds[: 6 if path in self._kinds else 8 if self._is_first else 10])
        written = {"whiteout": f"{way}/.wh.{name}", "opaque": f"{way}/.wh..wh..opq"}.get(kind, f"{way}/{name}")
        if written in self.contents or (content := self._content(kind, folder, written)) is None:
            return
        if folder not in self._kinds:
            self._kinds[folder], self._ways[way] = "folder", folder
            self.implied.add(folder)
        if kind != "opaque":
            self._kinds[path] = kind
        if kind == "folder":
            self._ways[written] = path
        self.contents[written] = (content, chance.choice(MODES), chance.choice(OWNERS))

    def _content(self, kind, folder, written):
        chance = self._chance
        if kind == "link" and chance.random() < 0.6:
            self._ways[written] = target = chance.choice(sorted(self._ways.values()))
            return Path(target if chance.random() < 0.5 else posixpath.relpath(target, folder))
        if kind == "link":
            return Path("nowhere")
        if kind == "hardlink":
            paths = [(f"{way}/{name}", f"{real}/{name}") for way, real in self._ways.items() for name in NAMES]
            files = [way for way, real in paths if self._kinds.get(real) in ("file", "hardlink", "link")]
            return Hard(chance.choice(files)[1:]) if files else None
        return {"folder": FOLDER, "file": str(chance.random())}.get(kind, "")


def exported(engine, made):
    tag = f"imgkit/{unique()}:latest"
    engine.load(iter([tar(made.saved(tag))]))
    container = engine.api.create_container(tag, ["never-started"], network_disabled=True)
    try:
        data = b"".join(engine.api.export(container))
    finally:
        engine.api.remove_container(container)
        engine.api.remove_image(tag)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        own = [each for each in archive if each.name.split("/")[0] not in OF_THE_ENGINE]
        return {f"/{each.name}": described(archive, each) for each in own}


def described(archive, member):
    member = archive.getmember(member.linkname) if member.islnk() else member
    if member.issym():
        return "link", member.linkname, member.uid
    content = hashlib.sha256(archive.extractfile(member).read()).hexdigest() if member.isfile() else ""
    return "file" if member.isfile() else "folder", content, member.uid, member.mode & 0o7777


def seen(made):
    entries = (each.entry for each in open_image(made.write(Path("image"))).tree())
    return {
        each.path: (each.type, each.link, each.uid)
        if each.type == "link"
        else (each.type, each.sha256, each.uid, each.mode)
        for each in entries
    }


def assert_alike(engine, layers, implied=()):
    made = Made(*layers, pack=bytes)
    ours, theirs = (
        {path: facts[:2] if path in implied and facts[0] == "folder" else facts for path, facts in view.items()}
        for view in (seen(made), exported(engine, made))
    )
    assert ours == theirs


LOWER = {"/d": FOLDER, "/d/x": "x", "/l": Path("d")}
KNOWN = {
    "an opaque marker at the root": [LOWER, {"/.wh..wh..opq": "", "/new": ""}],
    "a hard link with another mode": [{"/a": ("a", 0o644, 1), "/b": (Hard("a"), 0o700, 2)}],
    "a hard link through a link": [LOWER | {"/b": Hard("l/x")}],
    "a whiteout below a lower link": [LOWER, {"/l/.wh.x": ""}],
}


@pytest.mark.parametrize("case", KNOWN)
def test_an_odd_entry_comes_to_what_the_engine_makes_of_it(engine, case):
    assert_alike(engine, KNOWN[case])


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 8))])
def test_random_layers_come_to_what_the_engine_makes_of_them(engine, seed):
    """One image holds 200 cases, each in a folder of its own."""
    chance, layers, implied = random.Random(seed), [{}, {}, {}, {}], set()
    for number in range(200):
        for contents in layers:
            made = RandomLayer(chance, f"/case{number}", contents is layers[0])
            contents |= made.contents
            implied |= made.implied
    assert_alike(engine, layers, implied)
