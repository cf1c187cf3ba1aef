"""Reads a .dockerignore as Docker does: patterns start at the context's top, and the last one that matches decides.

Libraries for .gitignore differ on both, and docker-py's matcher ignores case and knows no `**` inside a name.
"""

import codecs
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from imgkit.util.errors import Place, UsageError

NAME = ".dockerignore"
_WILD = re.compile(r"[*?\[\\]")
_TOKEN = re.compile(r"\*\*/?|\[\^?(?:\\.|[^\]\\])+\]|\\.|.", re.DOTALL)


def has_wildcard(pattern: str) -> bool:
    return bool(_WILD.search(pattern))


def translate(pattern: str) -> str:
    """A pattern as a regular expression. Raises ValueError for one that Docker would refuse."""
    parts = []
    for found in _TOKEN.finditer(pattern):
        token = found[0]
        if token in ("[", "\\"):
            raise ValueError(f"nothing closes its {token}")
        if token.startswith("**"):
            is_suffix = not found.start() and token == "**" and not has_wildcard(pattern[2:])
            parts.append(".*" if is_suffix or found.end() == len(pattern) else "(?:.*/)?")
        elif token.startswith("["):
            parts.append("[" + re.sub(r"\\(.)|[\[&|~]", lambda each: re.escape(each[1] or each[0]), token[1:]))
        else:
            parts.append({"*": "[^/]*", "?": "[^/]"}.get(token) or re.escape(token[-1]))
    try:
        return re.compile("".join(parts)).pattern
    except re.error as error:
        raise ValueError(error.msg) from None


class Line(NamedTuple):
    pattern: str
    regex: str
    is_exception: bool
    place: Place


class Ignore:
    def __init__(self, lines: Sequence[Line] = ()) -> None:
        self._lines = tuple(lines)
        latest_first = "|".join(f"({line.regex})" for line in reversed(lines)) or "(?!)"
        self._match = re.compile(rf"(?:{latest_first})(?=/|\Z)", re.DOTALL).match
        self._exceptions = [_WILD.split(line.pattern)[0] for line in lines if line.is_exception]

    @classmethod
    def read(cls, path: Path, shown: str = "") -> "Ignore":
        """A file that does not exist lists nothing."""
        file = shown or str(path)
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except OSError as error:
            raise UsageError(f"cannot read {file}: {error.strerror}") from None
        if b"\0" in data:
            raise UsageError("this is UTF-16, which Docker cannot read", place=Place(file), advice="Save it as UTF-8.")
        if re.search(rb"\r[^\r\n]", data):
            cause = "its lines end in CR alone, and Docker would read them as one"
            raise UsageError(cause, place=Place(file), advice="Save it with LF or CRLF line endings.")
        lines = []
        for number, text in enumerate(data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape").split("\n")):
            if text.startswith("#") or not text.strip():
                continue
            place, pattern = Place(file, number + 1), text.strip().removeprefix("!").strip()
            try:
                if not pattern:
                    raise ValueError("nothing follows its !")
                pattern = posixpath.normpath(pattern).lstrip("/")
                lines.append(Line(pattern, translate(pattern), text.strip().startswith("!"), place))
            except ValueError as error:
                raise UsageError(f"'{text.strip()}' is not a pattern: {error}", place=place) from None
        return cls(lines)

    def listing(self, path: str) -> Line | None:
        """The line that leaves `path` out, by its own name or by a folder's above it."""
        found = self._match(path)
        line = self._lines[-(found.lastindex or 0)] if found else None
        return line if line and not line.is_exception else None

    def may_keep_below(self, folder: str) -> bool:
        """Whether an exception can bring back something in a folder that is left out."""
        return any(start.startswith(folder + "/") or folder.startswith(start) for start in self._exceptions)

    def inside(self, folder: str) -> "Ignore":
        """Without the lines that take in the whole of `folder`."""
        if folder == ".":
            return self
        return Ignore([line for line in self._lines if not Ignore([line._replace(is_exception=False)]).listing(folder)])
