"""This machine's reports, kept by image ID. `build` reuses them and `release` reads them."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path

from imgkit.base import serial
from imgkit.base.files import state_folder, write_whole
from imgkit.verify.report import Report


def _folder(image: str) -> Path:
    return state_folder() / "reports" / image.rpartition(":")[2]


def save(report: Report) -> None:
    write_whole(_folder(report.image) / (re.sub(r"\W", "", report.created) + ".json"), serial.dumps(report))


def reports(image: str) -> Iterator[Report]:
    """Newest first. Each is read only when it is asked for."""
    for path in sorted(_folder(image).glob("*.json"), reverse=True):
        with contextlib.suppress(OSError, ValueError):
            if (report := Report.from_json(json.loads(path.read_bytes()))).image == image:
                yield report
