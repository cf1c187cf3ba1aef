"""Which units share a layer, and in which order the layers lie."""

import random

import pytest

from imgkit.image.history import Group
from imgkit.repack.grouping import arrange
from imgkit.repack.units import Unit
from imgkit.util.limits import IMAGE_LAYERS, MIB, REPACKED_LAYERS


def unit(name, megabytes, kind="python", is_base=False):
    return Unit(f"{'base-' * is_base}{kind} {name}", kind, is_base, "1", [], int(megabytes * MIB))


def environment(seed, count=200):
    chance = random.Random(seed)
    return [unit(f"p{number}", min(chance.lognormvariate(0, 2.5), 900)) for number in range(count)]


def names(layers):
    return [[each.name for each in layer] for layer in layers]


def as_earlier(layers):
    return [Group(dict.fromkeys(layer, "1"), {"/": 1}) for layer in names(layers)]


def test_what_changes_least_is_lowest_and_patches_are_on_top():
    wanted = [
        unit("libc6", 20, "system", is_base=True),
        unit("nvidia-cublas", 500),
        unit("torch", 900),
        unit("gcc", 60, "system"),
        unit("vllm", 1000),
        unit("numpy", 40),
        unit("six", 0.1),
        unit("/app", 0.1, "code"),
        unit("logs", 0.1, "state"),
        unit("vllm (patched)", 0.1, "patches"),
    ]
    assert arrange(sorted(wanted, key=lambda each: each.name), 0, []) == [[each] for each in wanted]


@pytest.mark.parametrize("kept", [0, 1, 60, 95, 120, 123])
def test_every_unit_is_in_one_layer_and_the_limit_holds(kept):
    units = [*environment(kept, 600), *(unit(f"/app/{n}", 0.9, "code") for n in range(50)), unit("l", 0, "state")]
    layers = arrange(units, kept, [])
    assert sorted(name for layer in names(layers) for name in layer) == sorted(each.name for each in units)
    assert kept + len(layers) <= (REPACKED_LAYERS if kept < 88 else IMAGE_LAYERS)


@pytest.mark.parametrize("seed", range(10))
def test_with_an_earlier_image_only_the_layers_of_what_came_or_went_differ(seed):
    units = environment(seed)
    before = arrange(units, 5, [])
    gone, *rest = units
    after = names(arrange([*rest, unit("new", 3), unit("large", 400)], 5, as_earlier(before)))
    same = [layer for layer in names(before) if layer in after]
    assert len(same) >= len(before) - 5
    assert same == [layer for layer in after if layer in same]
    assert ["python large"] in after
    assert all(gone.name not in layer for layer in after)


def test_without_an_earlier_image_a_new_small_package_moves_no_other():
    units = environment(1, 60)
    before, after = (names(arrange(each, 1, [])) for each in (units, [*units, unit("new", 0.01)]))
    assert [[name for name in layer if name != "python new"] for layer in after] == before


def test_a_package_that_has_outgrown_a_shared_layer_leaves_it():
    before = arrange([unit("a", 1), unit("b", 1)], 0, [])
    after = arrange([unit("a", 300), unit("b", 1)], 0, as_earlier(before))
    assert (names(before), names(after)) == ([["python a", "python b"]], [["python b"], ["python a"]])
