"""What a layer holds, path by path."""

from typing import Literal, NamedTuple

Type = Literal["file", "folder", "link", "hardlink", "special", "whiteout", "opaque"]


class Entry(NamedTuple):
    """A whiteout's `path` is what it removes from the layers below, and an opaque's is the folder that it empties.

    `link` is a link's target as it is written, or the path of the file that a hard link shares.
    Only a file has a `size` and a `sha256`, which is in hex.
    """

    path: str
    type: Type
    mode: int = 0
    uid: int = 0
    gid: int = 0
    size: int = 0
    link: str = ""
    sha256: str = ""
    is_elf: bool = False


class DamagedError(Exception):
    """Says what is wrong with a layer or an archive, or which limit it is past."""
