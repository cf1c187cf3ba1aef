"""Amounts of memory, as Docker's and Kubernetes' users write them."""

import re
from decimal import Decimal

from imgkit.util.errors import UsageError


def memory_bytes(what: str, text: str | None) -> int | None:
    """Every unit is a power of 1024, as with `docker run`."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?([kmgt]?)i?b?", text.strip().lower())
    size = int(Decimal(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else 0
    if not 0 < size < 1 << 62:
        raise UsageError(f"{what} takes a size such as 512m or 2GiB, and not '{text}'")
    return size
