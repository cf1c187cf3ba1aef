"""The labels that imgkit puts on an image and reads back."""

import json
from collections.abc import Mapping

OCI = "org.opencontainers.image."
TARGET = "imgkit.target"
PLATFORM = "imgkit.platform"
REHEARSAL = "imgkit.rehearsal"
STANDS_IN_FOR = "imgkit.stands-in-for"
INPUT = "imgkit.input"
RESOLVED = "imgkit.resolved"
ARGUMENTS = "imgkit.arguments"
PACKAGES = "imgkit.packages"
BASE = "imgkit.base"
OVERRIDES = "imgkit.overrides"
PARTIAL = "imgkit.partial"


def is_rehearsal(labels: Mapping[str, str]) -> bool:
    """Labels are inherited, so this holds for whatever is built on a rehearsal too."""
    return REHEARSAL in labels


def resolved(labels: Mapping[str, str]) -> dict[str, str]:
    """What each base and each tracked git ref was when the image was built."""
    return table(labels, RESOLVED)


def table(labels: Mapping[str, str], label: str) -> dict[str, str]:
    """A label that holds a JSON object; empty if it does not."""
    try:
        return {name: str(value) for name, value in json.loads(labels.get(label, "{}")).items()}
    except (ValueError, AttributeError):
        return {}
