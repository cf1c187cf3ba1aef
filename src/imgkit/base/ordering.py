"""Version ranges in a vendor's own order."""

import contextlib
import operator
import re
from typing import Any

from imgkit.guest import versions

_CANN = re.compile(
    r"(?P<major>\d+)(?:\.(?P<minor>\d+)(?:\.(?P<rc>RC)?(?P<patch>\d+)(?:\.(?P<fix>\d+))?)?)?"
    r"(?:[.-](?P<phase>alpha|beta|rc)\.?(?P<number>\d+))?",
    re.IGNORECASE,
)
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}


def cann_key(text: str) -> tuple[int, ...]:
    """Sorts CANN versions. RCn is a full release: 8.0.RC1 < 8.0.RC3 < 8.0.0. Only what is written counts."""
    found = _CANN.fullmatch(text)
    if not found:
        raise ValueError(f"'{text}' is not a CANN version")
    key = [int(part) for part in (found["major"], found["minor"]) if part]
    if found["patch"]:
        phase = ("alpha", "beta", "rc", None).index(found["phase"] and found["phase"].lower())
        key += [not found["rc"], int(found["patch"]), int(found["fix"] or 0), phase, int(found["number"] or 0)]
    return tuple(key)


def satisfies(version: str, specifier: str, order: str = "pep440") -> bool:
    """Raises ValueError if either cannot be read in that order."""
    if order != "cann":
        return versions.satisfies(version, specifier)
    verdicts = []
    for sign, bound in versions.clauses(specifier):
        if sign not in (*_COMPARE, "!="):
            raise ValueError(f"'{sign}' has no meaning for CANN versions")
        limit = cann_key(bound.removesuffix(".*"))
        own = cann_key(version)[: len(limit)]  # so that 8.3.RC2 is 8.3
        verdicts.append(own != limit if sign == "!=" else _COMPARE[sign](own, limit))
    return all(verdicts)


def compare(one: str, other: str) -> int:
    """-1, 0 or 1, for two versions of any kind: CANN's, PEP 440's, or else by their numbers as Debian does."""
    with contextlib.suppress(ValueError):
        if ".RC" in one + other:
            return _sign(cann_key(one), cann_key(other))
    with contextlib.suppress(ValueError):
        return _sign(versions.parse(one).order(), versions.parse(other).order())
    return _sign(_loose_key(one), _loose_key(other))


def _sign(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)


def _loose_key(text: str) -> list[tuple[int, int, str]]:
    """A tilde sorts before everything, even the end."""
    parts = re.findall(r"\d+|~|[^\d~]+", text if re.match(r"\d+:", text) else "0:" + text, re.ASCII)
    key = [(1, int(part), "") if part.isdecimal() else (-1 if part == "~" else 2, 0, part) for part in parts]
    return [*key, (0, 0, "")]
