"""This machine's reports, kept by the image's identity. `build` reuses them and `release` reads them."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from imgkit.registry.identity import Identity
from imgkit.util import serialization
from imgkit.util.errors import UsageError
from imgkit.util.files import replacing, state_folder, write_whole
from imgkit.verify import history
from imgkit.verify.fingerprint import plugin_rules
from imgkit.verify.report import Report, now


class Unreadable(NamedTuple):
    """A file that may hold a failure. A later verification lists its `id` as seen."""

    path: Path
    cause: str

    @property
    def id(self) -> str:
        return hashlib.sha256(os.fsencode(self.path.name)).hexdigest()[:16]


def record(
    image: Identity,
    verify: Callable[[], Report],
    elsewhere: Iterable[Report] = (),
    warn: Callable[[str], None] | None = None,
) -> Report:
    """Runs `verify`, and keeps its report. That lists as seen this machine's reports, and those from `elsewhere`.

    Its file is made first, so that nothing runs whose failure could not be kept. A caller that stores the report in
    another place too gives `warn`, which is then told in place of the error.
    """
    own, damaged = _load(image)
    seen = history.known_from([*own, *elsewhere]) | {each.id for each in damaged}
    path, draft = _new_path(image), None
    with contextlib.ExitStack() as stack:
        with _writing(path, warn):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = stack.enter_context(replacing(path))
        report = replace(verify(), seen=tuple(sorted(seen)), plugin_rules=plugin_rules())
        if draft:
            with _writing(path, warn):
                _finish(stack.pop_all(), draft, report)
    return report


def save(report: Report) -> None:
    """One that is complete already."""
    write_whole(_new_path(report.subject), serialization.dumps(report))


def reports(image: Identity) -> list[Report]:
    """Newest first. A pass is left out if a file that cannot be read may be a later failure."""
    found, damaged = _load(image)
    sound = (each for each in found if not each.passed or all(file.id in (each.seen or ()) for file in damaged))
    return history.in_order(sound)[::-1]


def unreadable(image: Identity) -> list[Unreadable]:
    return _load(image)[1]


def without_identity() -> Iterator[Report]:
    """The reports that name their image only by one engine's ID, as those of imgkit 0.1 do."""
    found = map(_read, state_folder().glob("reports/*/*.json"))
    return (each for each in found if isinstance(each, Report) and not each.subject.config)


def _folder(digest: str) -> Path:
    return state_folder() / "reports" / digest.rpartition(":")[2]


def _new_path(image: Identity) -> Path:
    return _folder(image.key) / (re.sub(r"\W", "", now()) + f"-{os.urandom(4).hex()}.json")


def _load(image: Identity) -> tuple[list[Report], list[Unreadable]]:
    found: list[Report | Unreadable] = []
    for folder in map(_folder, image.digests):
        try:
            found += [_read(path) for path in folder.iterdir() if path.suffix == ".json"]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            found.append(Unreadable(folder, str(error.strerror)))
    own = [each for each in found if isinstance(each, Report) and each.subject.is_same(image)]
    return own, [each for each in found if isinstance(each, Unreadable)]


def _read(path: Path) -> Report | Unreadable:
    try:
        return Report.from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        return Unreadable(path, getattr(error, "strerror", None) or str(error))


def _finish(replacement: contextlib.ExitStack, draft: IO[bytes], report: Report) -> None:
    """A failure that does not fit on the disk takes its place cut short, and so stops a release all the same."""
    fault = None
    with replacement:
        try:
            with open(draft.fileno(), "wb", closefd=False) as file:  # with a buffer that is not flushed again
                file.write(serialization.dumps(report).encode())
        except OSError as error:
            if report.passed:
                raise
            fault = error
    if fault:
        raise fault


@contextlib.contextmanager
def _writing(path: Path, warn: Callable[[str], None] | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror}"
        if not warn:
            raise UsageError(cause, advice="Make that folder writable, or set XDG_STATE_HOME to another.") from error
        warn(f"warning: this machine does not keep the report: {cause}")
