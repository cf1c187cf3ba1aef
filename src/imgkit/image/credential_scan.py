"""One pass over a layer, for the files that hold a credential and that no installed package brought."""

import contextlib
import functools
import hashlib
import itertools
import json
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from imgkit.image import cache
from imgkit.image.blobs import Unpacking
from imgkit.image.scan import members
from imgkit.util import credential_files, credentials, limits

BUILD_SECRET = "holds a secret of the build"

TEXT_BYTES, _LISTS_BYTES = 2 * limits.MIB, 128 * limits.MIB
_PYTHON = re.compile(r"/(?:site|dist)-packages/")
# Where other package managers keep what they have downloaded.
_DOWNLOADED = re.compile(
    r"/node_modules/|/pkg/mod/|/\.?cargo/(?:registry|git)/|/gems/|(?:conda|forge|mamba)\d?/pkgs/|/uv/(?:archive|sdists|git)-v"
    r"|/lib/python\d\.\d+t?/test/|^/usr/local/go/|^/nix/store/"
)
_FILE_LIST = re.compile(r"\.dist-info/RECORD$|^/var/lib/dpkg/info/[^/]+\.list$")
# These do not list their files as text.
_OTHER_DATABASE = re.compile(r"/(?:rpm/(?:rpmdb\.sqlite|Packages)|lib/apk/db/installed)")
_OF_THE_SYSTEM = re.compile(r"/usr/(?!local/|src/)")


class Suspect(NamedTuple):
    """`cause` goes on from the path in a sentence. `sha256` is empty for a large file."""

    path: str
    cause: str
    sha256: str


def cached(diff_id: str, secrets: Collection[str]) -> list[Suspect] | None:
    with contextlib.suppress(ValueError, TypeError):
        return [Suspect(*each) for each in json.loads(cache.result(diff_id, _key(secrets)))]
    return None


def keep(diff_id: str, secrets: Collection[str], found: list[Suspect]) -> None:
    cache.keep_result(diff_id, _key(secrets), json.dumps(found).encode())


def scan(blob: Unpacking, secrets: Collection[str]) -> list[Suspect]:
    """`secrets` are looked for in every byte of every file, also a package's."""
    needles, packages, found = [each.encode() for each in secrets], _Packages(), list[Suspect]()
    for entry, stream in members(blob):
        if entry.type != "file" or not entry.size:
            continue
        path, is_list = entry.path, bool(_FILE_LIST.search(entry.path))
        is_read = not _DOWNLOADED.search(path) and (
            not _PYTHON.search(path) or credential_files.is_for_credentials(path)
        )
        start = stream.read(min(entry.size, _LISTS_BYTES if is_list else TEXT_BYTES if is_read else 0))
        packages.notice(path, start if is_list else b"")
        if needles and _holds(itertools.chain([start], map(bytes, stream.pieces(entry.size - len(start)))), needles):
            cause = BUILD_SECRET
        elif is_read and not is_list and b"\0" not in start[: limits.KIB]:
            cause = credential_files.credential_in(path, start.decode("latin-1"))
        else:
            continue
        if cause:
            found.append(Suspect(path, cause, hashlib.sha256(start).hexdigest() if len(start) == entry.size else ""))
    theirs = packages.among({each.path for each in found})
    return [each for each in found if each.cause == BUILD_SECRET or each.path not in theirs]


def _holds(pieces: Iterable[bytes], needles: list[bytes]) -> bool:
    overlap, tail = max(map(len, needles)), b""
    for piece in pieces:
        seam = tail + piece[:overlap]
        if any(each in piece or each in seam for each in needles):
            return True
        tail = (tail + piece[-overlap:])[-overlap:]
    return False


class _Packages:
    """What the packages that a layer installs say that they have brought."""

    def __init__(self) -> None:
        self._lists: dict[str, bytes] = {}
        self._room = _LISTS_BYTES
        self._built_here: set[str] = set()
        self._has_other_database = False

    def notice(self, path: str, file_list: bytes) -> None:
        if file_list and len(file_list) <= self._room:
            self._lists[path], self._room = file_list, self._room - len(file_list)
        elif path.endswith(".dist-info/direct_url.json"):
            self._built_here.add(posixpath.dirname(path))
        elif _OTHER_DATABASE.search(path):
            self._has_other_database = True

    def among(self, paths: set[str]) -> set[str]:
        """The step may have written a password into a package's file in /etc, or packed its own .env into a wheel."""
        paths = {path for path in paths if not path.startswith("/etc/")}
        found = {path for path in paths if self._has_other_database and _OF_THE_SYSTEM.match(path)}
        for name, data in self._lists.items() if paths else ():
            lines, folder = data.decode(errors="surrogateescape").splitlines(), posixpath.dirname(name)
            if name.endswith(".list"):
                found |= paths.intersection(each for line in lines for each in (line, f"/usr{line}"))
                continue
            listed = paths.intersection(posixpath.normpath(f"{folder}/../{line.rsplit(',', 2)[0]}") for line in lines)
            found |= {
                each
                for each in listed
                if folder not in self._built_here or not credential_files.is_for_credentials(each)
            }
        return found


def _key(secrets: Collection[str]) -> str:
    return hashlib.sha256(json.dumps([_code(), sorted(secrets)]).encode()).hexdigest()[:24]


@functools.cache
def _code() -> str:
    paths = (__file__, credential_files.__file__, credentials.__file__)
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()
