"""An image's bytes as tiles whose areas are their sizes, kept as near to squares as they allow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imgkit.facts.size import Size

WIDTH, HEIGHT = 1200, 340
_MOST_TILES = 40


@dataclass(frozen=True)
class Tile:
    """Its place is in the units of WIDTH and HEIGHT."""

    name: str
    kind: str
    bytes: int
    gpu_code: int
    left: float
    top: float
    width: float
    height: float


def tiles(size: Size) -> list[Tile]:
    parts: list[tuple[str, str, int, int]] = [
        (part.name, part.kind, part.bytes, part.gpu_code) for part in size.parts[:_MOST_TILES]
    ]
    parts.append(("deleted or replaced", "hidden", size.hidden, 0))
    parts.sort(key=lambda part: -part[2])
    parts.append(("all the rest", "rest", size.bytes - sum(part[2] for part in parts), 0))
    parts = [part for part in parts if part[2] > 0]
    areas = [part[2] * WIDTH * HEIGHT / size.bytes for part in parts]
    return [Tile(*part, *place) for part, place in zip(parts, _places(areas), strict=True)]


def _places(areas: Sequence[float]) -> Iterator[tuple[float, float, float, float]]:
    """Fills the shorter side of what is left with a strip, for as long as one more tile makes its tiles squarer."""
    left, top = 0.0, 0.0
    while areas:
        is_column = WIDTH - left >= HEIGHT - top
        side = max(HEIGHT - top if is_column else WIDTH - left, 1e-9)
        count = 1
        while count < len(areas) and _stretch(areas[: count + 1], side) <= _stretch(areas[:count], side):
            count += 1
        strip, areas, along = areas[:count], areas[count:], 0.0
        depth = sum(strip) / side
        for area in strip:
            length = area / depth
            yield (left, top + along, depth, length) if is_column else (left + along, top, length, depth)
            along += length
        left, top = (left + depth, top) if is_column else (left, top + depth)


def _stretch(strip: Sequence[float], side: float) -> float:
    """How many times longer than wide the worst tile of a strip is."""
    square = (sum(strip) / side) ** 2
    return max(square / min(strip), max(strip) / square)
