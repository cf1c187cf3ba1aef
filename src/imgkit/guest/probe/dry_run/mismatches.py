"""The application's refusal of its own files or packages: a wrong checksum, or a model for another release.

It counts where the function that refuses has read the image's files, and has had nothing to do with the input.
"""

from __future__ import annotations

import re
import sys
import traceback
from types import FrameType

from . import files
from .placeholder import own, unknowns_in

_OF_A_RELEASE = re.compile(r"(?i)(trained|built|exported|saved|fitted|pickled) (with|under|for|by)\b.* v?\d+\.\d")
_OF_A_FILE = re.compile(
    r"(?i)checksum|sha-?256|digest|mismatch|not match|differ|incompatible|expect|corrupt|\bbut\b|supported|truncated"
)
_OF_WHAT_IS_ABSENT = re.compile(r"""(?i)None|''|""|\[\]|\(\)|(?<![\w.])0(?![\w.])|database|\bdb\b|migrat|placeholder""")
# A deployment may replace settings with its own.
_IS_NO_DATA = re.compile(r"\.pyc?$|-info/|^/(etc|proc|sys|dev|usr/(lib|share))/|conf|settings|\.env")

# Calls of the application's functions. One that has ended may pass its key on to the next call of the same function.
_readers: set[object] = set()
_doubted: set[object] = set()


def _frames() -> list[FrameType]:
    codes = ((each, each.f_code) for each, _ in traceback.walk_stack(sys._getframe()))
    return [each for each, code in codes if code.co_filename in own and code.co_name != "<lambda>"]


def _key(frame: FrameType) -> object:
    return id(frame), id(frame.f_code)


def note_opened(path: str) -> None:
    if not _IS_NO_DATA.search(path) and files.came_with_the_image(path):
        _readers.update(map(_key, _frames()))


def doubt() -> None:
    """Called where the placeholder is used, or a statement is passed over."""
    _doubted.update(map(_key, _frames()))


def is_told_in(said: str) -> bool:
    """The refusal may come from a helper, which its caller has given what it read."""
    frames = _frames()[:2]
    readers = [at for at, each in enumerate(frames) if _key(each) in _readers]
    if not (_OF_A_RELEASE.search(said) or (readers and _OF_A_FILE.search(said))) or _OF_WHAT_IS_ABSENT.search(said):
        return False
    return not any(_key(each) in _doubted or _has_input(each) for each in frames[: min(readers, default=0) + 1])


def _has_input(frame: FrameType) -> bool:
    return bool(unknowns_in(list(frame.f_locals.values())[:100]))
