"""Versions and their ranges, each in the order of its own scheme."""

import re
from operator import eq, ge, gt, le, lt, ne
from typing import Any, Literal

from packaging.specifiers import Specifier
from packaging.version import Version

from imgkit.util import package_versions

Scheme = Literal["pep440", "cann", "tag", "dpkg", "rpm", "apk", "conda"]

_CANN = re.compile(
    r"(?P<major>\d+)(?:\.(?P<minor>\d+)(?:\.(?P<rc>RC)?(?P<patch>\d+)(?:\.(?P<fix>\d+))?)?)?"
    r"(?:[.-](?P<phase>alpha|beta|rc)\.?(?P<number>\d+))?",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"\s*(===|~=|==|!=|<=|>=|<|>|)\s*([^\s<>=~]+)\s*")
_ARCH = re.compile(r"[-_.](?:linux[-_])?(?:amd64|x86[-_]64|arm64|aarch64)(?![a-z\d])")
_BEFORE_RELEASE = {"dev": 0, "nightly": 0, "alpha": 1, "beta": 2, "pre": 3, "preview": 3, "rc": 3}
_COMPARE = {"<": lt, "<=": le, ">": gt, ">=": ge, "==": eq, "!=": ne}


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
    """A bare version means ==, and pre-releases count. Raises ValueError if either cannot be read in that order."""
    clauses = [_CLAUSE.fullmatch(clause) for clause in specifier.split(",")]
    if not all(clauses):
        raise ValueError(f"'{specifier}' is not a version range")
    holds = _holds_in_cann if order == "cann" else _holds_in_pep440
    verdicts = [holds(version, clause[1] or "==", clause[2]) for clause in clauses if clause]
    return all(verdicts)


def pep440(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        raise ValueError(f"'{text}' is not a PEP 440 version") from None


def _holds_in_pep440(version: str, sign: str, bound: str) -> bool:
    if sign == "===":
        return version.lower() == bound.lower()
    # Users copy bounds such as 2.1+cpu, which PEP 440 allows only after == and !=.
    bound = bound if sign in ("==", "!=") else pep440(bound).public
    return Specifier(sign + bound).contains(pep440(version), prereleases=True)


def _holds_in_cann(version: str, sign: str, bound: str) -> bool:
    if sign not in _COMPARE:
        raise ValueError(f"'{sign}' has no meaning for CANN versions")
    limit = cann_key(bound.removesuffix(".*"))
    return bool(_COMPARE[sign](cann_key(version)[: len(limit)], limit))  # cut, so that 8.3.RC2 is 8.3


def tag_key(tag: str) -> tuple[Any, ...]:
    """Sorts release tags, and refuses none: 1.2-rc1 < 1.2 = v1.2.0 = 1.2-arm64 < 1.2-cu128 < 1.2-1 < 1.10."""
    text = _ARCH.sub("", tag.lower())
    found = re.match(r"v?(\d+(?:\.\d+)*)", text, re.ASCII)
    release, rest = ((Version(found[1]),), text[found.end() :]) if found else ((), text)
    # 1.2a1 is an alpha, and 1.2-a100 is for a GPU.
    rest = re.sub(r"^\.?b(?=\d)", "beta", re.sub(r"^\.?a(?=\d)", "alpha", rest))
    return (not found, release, *map(_tag_part, re.findall(r"[0-9]+|[a-z]+", rest)), (1, 0, ""))


def _tag_part(part: str) -> tuple[int, int, str]:
    """Rank 1 is the end of the tag."""
    if part in _BEFORE_RELEASE:
        return 0, _BEFORE_RELEASE[part], ""
    return (3, int(part), "") if part.isdigit() else (2, 0, part)


def compare(one: str, other: str, scheme: Scheme) -> int:
    """-1, 0 or 1. Raises ValueError if either is no version of that scheme."""
    first, second = _key(one, scheme), _key(other, scheme)
    return int(first > second) - int(first < second)


def _key(text: str, scheme: Scheme) -> Any:
    if scheme in package_versions.KEYS:
        return package_versions.KEYS[scheme](text)
    if scheme == "pep440":
        return Version(pep440(text).public)
    return cann_key(text) if scheme == "cann" else tag_key(text)
