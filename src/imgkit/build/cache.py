"""Which image each earlier build gave. A label would not do, since images built on top inherit it."""

import json
from dataclasses import dataclass

from imgkit.registry.identity import Identity
from imgkit.util import serialization
from imgkit.util.files import state_folder, write_whole
from imgkit.verify.report import StepCost


@dataclass(frozen=True)
class Remembered:
    identity: Identity
    steps: tuple[StepCost, ...] = ()


def recall(key: str) -> Remembered | None:
    try:
        return serialization.restore(Remembered, json.loads((state_folder() / "builds" / key).read_bytes()))
    except (OSError, ValueError):
        return None


def remember(key: str, build: Remembered) -> None:
    write_whole(state_folder() / "builds" / key, serialization.dumps(build))
