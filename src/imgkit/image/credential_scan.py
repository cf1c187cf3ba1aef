"""One pass over a layer, for the files that hold a credential and that no installed package brought."""

import contextlib
import functools
import hashlib
import io
import itertools
import json
import posixpath
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO, NamedTuple

from imgkit.guest.probe import pkgdb
from imgkit.guest.probe.files import Files, Status
from imgkit.guest.probe.view import Python, View
from imgkit.image import cache
from imgkit.image.blobs import Unpacking
from imgkit.image.scan import members
from imgkit.util import credential_files, credentials, limits
from imgkit.util.credentials import BUILD_SECRET

TEXT_BYTES, _LISTS_BYTES = 2 * limits.MIB, 256 * limits.MIB
_PYTHON = re.compile(r"/(?:site|dist)-packages/")
# Where other package managers keep what they have downloaded.
_DOWNLOADED = re.compile(
    r"/node_modules/|/pkg/mod/|/\.?cargo/(?:registry|git)/|/gems/|(?:conda|forge|mamba)\d?/pkgs/|/uv/(?:archive|sdists|git)-v"
    r"|/lib/python\d\.\d+t?/test/|^/usr/local/go/|^/nix/store/"
)
_RECORD = ".dist-info/RECORD"


class Suspect(NamedTuple):
    """`cause` goes on from the path in a sentence. `sha256` is empty for a large file with no secret of the build."""

    path: str
    cause: str
    sha256: str


class Secrets(NamedTuple):
    """The build's. `leaked` are the files that held one when it had another value."""

    values: Collection[str] = ()
    leaked: Collection[Suspect] = ()


def cached(diff_id: str, secrets: Secrets) -> list[Suspect] | None:
    with contextlib.suppress(ValueError, TypeError):
        return [Suspect(*each) for each in json.loads(cache.result(diff_id, _key(secrets)))]
    return None


def keep(diff_id: str, secrets: Secrets, found: list[Suspect]) -> None:
    cache.keep_result(diff_id, _key(secrets), json.dumps(found).encode())


def scan(blob: Unpacking, secrets: Secrets) -> list[Suspect]:
    """`secrets` are looked for in every byte of every file, also a package's."""
    needles, packages, found = [each.encode() for each in secrets.values], _Packages(), list[Suspect]()
    watched = {each.path for each in secrets.leaked}
    for entry, stream in members(blob):
        if entry.type != "file" or not entry.size:
            continue
        path = entry.path
        is_database = path.endswith(_RECORD) or pkgdb.is_database(path)
        is_list = is_database and path.endswith((_RECORD, ".list"))
        is_read = not _DOWNLOADED.search(path) and (
            not _PYTHON.search(path) or credential_files.is_for_credentials(path)
        )
        start = stream.read(min(entry.size, _LISTS_BYTES if is_database else TEXT_BYTES if is_read else 0))
        packages.notice(path, start if is_database else b"")
        if needles or path in watched:
            holds, digest = _search(
                itertools.chain([start], map(bytes, stream.pieces(entry.size - len(start)))), needles
            )
            if (leak := Suspect(path, BUILD_SECRET, digest)) in secrets.leaked or holds:
                found.append(leak)
                continue
        if is_read and not is_list and (cause := credential_files.credential_in_file(path, start[:TEXT_BYTES])):
            found.append(Suspect(path, cause, hashlib.sha256(start).hexdigest() if len(start) == entry.size else ""))
    theirs = packages.among({each.path for each in found})
    return [each for each in found if each.cause == BUILD_SECRET or each.path not in theirs]


def _search(pieces: Iterable[bytes], needles: list[bytes]) -> tuple[bool, str]:
    """Whether a file holds one of them, and its hash."""
    overlap, tail, holds, hasher = max(map(len, needles), default=1), b"", False, hashlib.sha256()
    for piece in pieces:
        seam = tail + piece[:overlap]
        holds = holds or any(each in piece or each in seam for each in needles)
        tail = (tail + piece[-overlap:])[-overlap:]
        hasher.update(piece)
    return holds, hasher.hexdigest()


class _Packages(Files):
    """The package databases that a layer writes, as the only files of an image."""

    def __init__(self) -> None:
        super().__init__()
        self._folders: dict[str, dict[str, bytes]] = {}
        self._room = _LISTS_BYTES
        self._built_here: set[str] = set()

    def notice(self, path: str, database: bytes) -> None:
        folder, name = posixpath.split(path)
        if database and len(database) <= self._room:
            self._folders.setdefault(folder, {})[name] = database
            self._room -= len(database)
        elif path.endswith(".dist-info/direct_url.json"):
            self._built_here.add(folder)

    def among(self, paths: set[str]) -> set[str]:
        """The step may have written a password into a package's file in /etc, or packed its own .env into a wheel."""
        if not (paths := {path for path in paths if not path.startswith("/etc/")}):
            return set()
        database, view = pkgdb.system(self), View(self, {}, Python("", (), "", ()))
        found = set[str]()
        for folder in self._folders:
            if folder.endswith(".dist-info"):
                own = paths.intersection(pkgdb.python.paths(view, folder))
                is_packed = credential_files.is_for_credentials
                found |= {each for each in own if not (folder in self._built_here and is_packed(each))}
            elif prefix := pkgdb.conda.prefix_of(folder):
                database |= pkgdb.conda.read(self, prefix)
        # The link from /lib to /usr/lib is in a lower layer.
        listed = (each for own in database.values() for path in own() for each in (path, f"/usr{path}"))
        return found | paths.intersection(listed)

    def _status(self, path: str) -> Status:
        folder, name = posixpath.split(path)
        return Status("file" if name in self._folders.get(folder, ()) else "folder", 0, 0)

    def _entries(self, folder: str) -> dict[str, bool]:
        return dict.fromkeys(self._folders.get(folder, ()), False)

    def _open(self, path: str) -> IO[bytes]:
        if not self.is_file(path):
            raise FileNotFoundError(path)
        return io.BytesIO(self._folders[posixpath.dirname(path)][posixpath.basename(path)])


def _key(secrets: Secrets) -> str:
    return hashlib.sha256(json.dumps([_code(), sorted(secrets.values), sorted(secrets.leaked)]).encode()).hexdigest()[
        :24
    ]


@functools.cache
def _code() -> str:
    paths = [*map(Path, (__file__, credential_files.__file__, credentials.__file__))]
    paths += sorted(Path(pkgdb.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
