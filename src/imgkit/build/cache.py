"""Caches which image each build gave. A label would not do, since images built on top inherit it."""

import json
from dataclasses import dataclass

from imgkit.registry.identity import Identity
from imgkit.util import serialization
from imgkit.util.cache import Cache
from imgkit.verify.report import StepCost

_CACHE = Cache("builds")


@dataclass(frozen=True)
class CachedBuild:
    identity: Identity
    steps: tuple[StepCost, ...] = ()


def get(key: str) -> CachedBuild | None:
    try:
        return serialization.restore(CachedBuild, json.loads(_CACHE.read(key)))
    except ValueError:
        return None


def put(key: str, build: CachedBuild) -> None:
    _CACHE.write(key, serialization.dumps(build).encode())
