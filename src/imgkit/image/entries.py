"""What a layer holds, path by path."""

from typing import Literal, NamedTuple

Type = Literal["file", "folder", "link", "hardlink", "special", "whiteout", "opaque"]


class Entry(NamedTuple):
    """A whiteout's `path` is what it removes from the layers below, and an opaque's is the folder that it empties.

    `link` is a link's target as it is written, or the path of the file that a hard link shares.
    Only a file has a `size` and a `sha256`, which is in hex. `offset` is where its bytes are in the layer's tar stream.
    `device` has a special file's tar type, major and minor number, and `xattrs` is a JSON object or empty.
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
    mtime: int = 0
    offset: int = 0
    device: str = ""
    xattrs: str = ""


class DamagedError(Exception):
    """Says what is wrong with a layer or an archive, or which limit it is past."""
