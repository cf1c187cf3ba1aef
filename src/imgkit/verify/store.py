"""This machine's reports, kept by image ID. `build` reuses them and `release` reads them."""

import contextlib
import json
import re
from pathlib import Path

from imgkit import serial
from imgkit.files import state_folder, write_whole
from imgkit.verify.report import Report


def _folder(image: str) -> Path:
    return state_folder() / "reports" / image.rpartition(":")[2]


def save(report: Report) -> None:
    write_whole(_folder(report.image) / (re.sub(r"\W", "", report.created) + ".json"), serial.dumps(report))


def reports(image: str) -> list[Report]:
    """Oldest first."""
    found = []
    for path in _folder(image).glob("*.json"):
        with contextlib.suppress(OSError, ValueError):
            found.append(Report.from_json(json.loads(path.read_bytes())))
    return sorted((report for report in found if report.image == image), key=lambda report: report.created)
