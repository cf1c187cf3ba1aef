"""Puts units into layers, so that a change to one of them moves few bytes, and few other units."""

import hashlib
import math
from collections.abc import Sequence
from fnmatch import fnmatchcase

from imgkit.facts import known_packages
from imgkit.image import history
from imgkit.repack.units import SMALL_BYTES, Kind, Unit
from imgkit.util import limits

Layer = list[Unit]
_SHARED_BYTES = 8 * limits.MIB
_FEWEST_LAYERS, _CODE_LAYERS = 8, 4
_BULK: tuple[Kind, ...] = ("system", "conda", "python", "data")


def arrange(units: Sequence[Unit], kept: int, earlier: Sequence[history.Group]) -> list[Layer]:
    """The lowest first, above `kept` layers. Packages and data stay in the groups and the order of `earlier`."""
    room = max(limits.REPACKED_LAYERS - kept, min(_FEWEST_LAYERS, limits.IMAGE_LAYERS - kept))
    top = _top(units)
    bulk = [each for each in units if each.kind in _BULK]
    bound = _least_bound(bulk, _SHARED_BYTES, room - len(top))
    layers = _following(bulk, earlier, bound, room - len(top)) + top
    if len(layers) > room:
        layers = [own for is_base in (True, False) if (own := [each for each in units if each.is_base == is_base])]
    return sorted(layers, key=lambda layer: not layer[0].is_base)


def _top(units: Sequence[Unit]) -> list[Layer]:
    """The base's small files change only with the base, so they are one layer."""
    own = [each for each in units if each.kind not in _BULK and not each.is_base]
    code = [each for each in own if each.kind == "code"]
    layers = [[each for each in units if each.kind not in _BULK and each.is_base]]
    layers += _grouped(code, _least_bound(code, SMALL_BYTES, _CODE_LAYERS))
    layers += ([each for each in own if each.kind == kind] for kind in ("state", "patches"))
    return list(filter(None, layers))


def _least_bound(units: Sequence[Unit], bound: float, room: int) -> float:
    """For the size of a shared layer. It grows in steps, so that it stays the same while an image changes a little."""
    whole = sum(each.size for each in units)
    while bound < 2 * whole and len(_grouped(units, bound)) > room:
        bound *= 2**0.25
    return bound


def _grouped(units: Sequence[Unit], bound: float) -> list[Layer]:
    layers = [[each] for each in units if each.size > bound / 2]
    shared: dict[tuple[bool, Kind], Layer] = {}
    for each in (each for each in units if each.size <= bound / 2):
        shared.setdefault((each.is_base, each.kind), []).append(each)
    ranked = [(_rank(layer[0], True), layer) for layer in layers]
    ranked += [(_rank(own[0], False), layer) for own in shared.values() for layer in _halved(own, bound)]
    return [layer for _, layer in sorted(ranked, key=lambda pair: pair[0])]


def _halved(units: Layer, bound: float, bit: int = 0) -> list[Layer]:
    """By the hashes of their names, so a unit that comes or goes affects no layer but its own."""
    if _size(units) <= bound:
        return [units] if units else []
    halves: tuple[Layer, Layer] = [], []
    for each in units:
        digest = hashlib.sha256(each.name.encode(errors="surrogateescape")).digest()
        halves[int.from_bytes(digest, "big") >> bit & 1].append(each)
    return [layer for half in halves for layer in _halved(half, bound, bit + 1)]


def _rank(unit: Unit, is_alone: bool) -> tuple[int, bool, int, str]:
    """What changes least comes first, and among equals the largest, which the older store then keeps most often."""
    title = history.unit_title(unit.name)
    settled = (at for at, names in enumerate(known_packages.SETTLED) if any(fnmatchcase(title, n) for n in names))
    order = {"system": 0, "conda": 1, "python": 2 if is_alone else 3, "data": 2 if len(unit.files) == 1 else 4}
    later = len(known_packages.SETTLED) + order.get(unit.kind, 0)
    if not is_alone:
        return later + (unit.kind == "data" and len(unit.files) == 1) * 2, True, 0, unit.kind
    return next(settled, later), False, -int(math.log(unit.size + 1, 4)), unit.name


def _following(units: Sequence[Unit], earlier: Sequence[history.Group], bound: float, room: int) -> list[Layer]:
    """New units go on top, and so does one that has outgrown a shared layer."""
    left, layers = {each.name: each for each in units}, []
    for group in earlier:
        own = [left[name] for name in group.members if name in left]
        own = [each for each in own if len(own) == 1 or each.size <= 2 * bound]
        layers += [[left.pop(each.name) for each in own]] if own else []
    layers += _grouped(list(left.values()), bound)
    while len(layers) > max(room, 2):
        pairs = (sorted((each for each in layers if each[0].is_base == side), key=_size)[:2] for side in (True, False))
        smallest, second = min((pair for pair in pairs if pair[1:]), key=lambda pair: sum(map(_size, pair)))
        second += smallest
        layers = [each for each in layers if each is not smallest]
    return [sorted(layer, key=lambda each: each.name) for layer in layers]


def _size(layer: Layer) -> int:
    return sum(each.size for each in layer)
