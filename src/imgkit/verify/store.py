"""This machine's reports, kept by the image's identity. `build` reuses them and `release` reads them."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from imgkit.base import serial
from imgkit.base.files import state_folder, write_whole
from imgkit.oci.identity import Identity
from imgkit.verify.report import Report


def _folder(digest: str) -> Path:
    return state_folder() / "reports" / digest.rpartition(":")[2]


def save(report: Report) -> None:
    write_whole(_folder(report.subject.key) / (re.sub(r"\W", "", report.created) + ".json"), serial.dumps(report))


def reports(image: Identity) -> Iterator[Report]:
    """Newest first. Each is read only when it is asked for."""
    paths = [path for digest in image.digests for path in _folder(digest).glob("*.json")]
    return (report for report in _read(paths) if report.subject.is_same(image))


def without_identity() -> Iterator[Report]:
    """Those that know their image only by what one engine called it."""
    return (report for report in _read(state_folder().glob("reports/*/*.json")) if not report.subject.config)


def _read(paths: Iterable[Path]) -> Iterator[Report]:
    for path in sorted(paths, key=lambda path: path.name, reverse=True):
        with contextlib.suppress(OSError, ValueError):
            yield Report.from_json(json.loads(path.read_bytes()))
