"""Keys that sort versions as dpkg, rpm, apk and conda do. Each raises ValueError for what is no such version."""

import math
import re
from collections.abc import Callable
from typing import Any

Key = tuple[Any, ...]

_EPOCH_AND_REVISION = re.compile(r"(?:(\d+):)?([\w.+~^:-]+?)(?:-([\w.+~^]+))?", re.ASCII)
_APK = re.compile(r"(\d+)((?:\.\d+)*)([a-z]?)((?:_[a-z]+\d*)*)(?:~([0-9a-f]+))?(?:-r(\d+))?", re.ASCII)
_APK_BEFORE, _APK_AFTER = ("alpha", "beta", "pre", "rc"), ("cvs", "svn", "git", "hg", "p")
_CONDA = re.compile(r"(?:(\d+)!)?([\w.]+)(?:\+([\w.]+))?", re.ASCII)
_UPSTREAM = re.compile(r"(?:\d+[:!])?(\d+(?:\.\d+)*)(?:[~_.]?((?:alpha|beta|pre|rc|dev)\d*|[ab]\d+))?", re.ASCII)


def upstream(version: str) -> str:
    """The project's own version, as PEP 440 reads it: 2.39.5 from 1:2.39.5-0+deb12u1, and 2.0rc1 from 2.0~rc1-3."""
    found = _UPSTREAM.match(version)
    return found[1] + (found[2] or "") if found else version


def _parts(pattern: re.Pattern[str], text: str, manager: str) -> tuple[str, ...]:
    if not (found := pattern.fullmatch(text)):
        raise ValueError(f"'{text}' is not a version for {manager}")
    return found.groups("")


def _dpkg(text: str) -> Key:
    """Text and numbers take turns. In text, ~ comes before the end, and letters before other signs."""

    def rank(sign: str) -> int:
        return -1 if sign == "~" else ord(sign) + (0 if sign.isalpha() else 256)

    def key(part: str) -> Key:
        return tuple(((*map(rank, signs), 0), int(number or 0)) for signs, number in re.findall(r"(\D*)(\d*)", part))

    epoch, version, revision = _parts(_EPOCH_AND_REVISION, text, "dpkg")
    return int(epoch or 0), key(version), key(revision or "0")


def _rpm(text: str) -> Key:
    """~ comes before the end, and after it come ^, words and numbers. Other signs only separate."""

    def rank(token: str) -> Key:
        return (3, int(token)) if token.isdigit() else ({"~": -1, "": 0, "^": 1}.get(token, 2), token)

    epoch, *parts = _parts(_EPOCH_AND_REVISION, text, "rpm")
    return int(epoch or 0), *(tuple(map(rank, re.findall(r"\d+|[A-Za-z]+|[~^]|$", part))) for part in parts)


def _apk(text: str) -> Key:
    """Where two versions part, the kind of what comes next decides: 1_rc < 1 < 1-r0 < 1_p < 1a < 1.0."""
    first, numbers, letter, suffixes, commit, revision = _parts(_APK, text, "apk")
    key: list[Key] = [(7, int(first))]
    key += [(6, 0, each) if each[0] == "0" else (6, 1, int(each)) for each in numbers.split(".")[1:]]
    key += [(5, letter)] if letter else []
    for word, number in re.findall(r"_([a-z]+)(\d*)", suffixes):
        key.append((-1, _APK_BEFORE.index(word)) if word in _APK_BEFORE else (4, _APK_AFTER.index(word)))
        key += [(3, int(number))] if number else []
    key += [(2, commit)] if commit else []
    return *key, (1, int(revision)) if revision else (0,)


def _conda(text: str) -> Key:
    """What a version leaves out counts as 0. Words come before 0, with dev first, and post after any number."""

    def key(part: str) -> Key:
        found: list[Key] = []
        # 1.1_ is how a version before 1.1a is written.
        for outer, component in enumerate(re.split(r"\.|_(?!$)", part)):
            tokens = re.findall(r"\d+|\D+", component)
            for inner, token in enumerate(tokens, 0 if component[:1].isdigit() else 1):
                if not (token.isdigit() or token == "post"):
                    found.append((-1, outer, inner, token != "dev", token))
                elif number := math.inf if token == "post" else int(token):
                    found.append((1, -outer, -inner, number))
        return *found, (0,)

    epoch, version, local = _parts(_CONDA, text.lower(), "conda")
    return int(epoch or 0), key(version), key(local)


KEYS: dict[str, Callable[[str], Key]] = {"dpkg": _dpkg, "rpm": _rpm, "apk": _apk, "conda": _conda}
