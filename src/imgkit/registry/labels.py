"""The labels that imgkit puts on an image and reads back."""

import hashlib
import json
from collections.abc import Mapping, Sequence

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


def base_layers(labels: Mapping[str, str], layers: int) -> int | None:
    """How many of an image's `layers` hold its base.

    An image that was built from the portable Dockerfile inherits the record of its base, for another target.
    """
    record = table(labels, BASE)
    is_own = TARGET in labels and record.get("target") == labels[TARGET] and record.get("layers", "").isdecimal()
    return int(record["layers"]) if is_own and int(record["layers"]) <= layers else None


def layers_hash(diff_ids: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(diff_ids).encode()).hexdigest()


def with_repacked_base(labels: Mapping[str, str], diff_ids: Sequence[str], layers: int) -> str | None:
    """The record for an image whose base is now in so many layers. `was` stands for the layers that the base had."""
    if not (before := base_layers(labels, len(diff_ids))):
        return None
    return json.dumps(
        {"was": layers_hash(diff_ids[:before]), **json.loads(labels[BASE]), "layers": layers}, sort_keys=True
    )
