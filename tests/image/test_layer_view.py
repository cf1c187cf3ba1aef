"""imgkit's view of an image's layers, against the files that the engine gives a container."""

import random
from pathlib import Path

import pytest
from support.exports import RandomLayer, exported
from support.images import unique
from support.layers import FOLDER, Hard, Made, tar

from imgkit.image.resolve import open_image

pytestmark = [pytest.mark.store, pytest.mark.usefixtures("project")]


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
    engine.load(iter([tar(made.saved(tag := f"imgkit/{unique()}:latest"))]))
    in_container = exported(engine, tag)[0]
    engine.api.remove_image(tag)
    ours, theirs = (
        {path: facts[:2] if path in implied and facts[0] == "folder" else facts for path, facts in view.items()}
        for view in (seen(made), in_container)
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
