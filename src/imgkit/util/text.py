"""Values in a few words, for messages and tables."""

import re
from collections.abc import Sequence

from imgkit.util.credentials import Redactor

# Control characters, Unicode's other line ends, and what turns the direction of text.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def size_text(size: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if abs(size) >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size} B"


def escaped(name: str) -> str:
    """A name from an image, on one line. What could start another line or hide a part is written as Python would."""
    return _UNPRINTABLE.sub(lambda char: repr(char[0])[1:-1], name)


def some(names: Sequence[str], shown: int = 4, between: str = ", ") -> str:
    return between.join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def brief(text: str, limit: int = 300) -> str:
    """The end of some output, short enough for a table."""
    text = Redactor()(text.strip()[-8 * limit - 2000 :])  # before the cut, which could leave half of a login
    return "nothing" if not text else text if len(text) <= limit else "..." + text[-limit:]
