"""Values in a few words, for messages and tables."""

from collections.abc import Sequence

from imgkit.base.credentials import Redactor


def size_text(size: int) -> str:
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if abs(size) >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size} B"


def some(names: Sequence[str], shown: int = 4, between: str = ", ") -> str:
    return between.join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def brief(text: str, limit: int = 300) -> str:
    """The end of some output, short enough for a table."""
    text = Redactor()(text.strip()[-8 * limit - 2000 :])  # before the cut, which could leave half of a login
    return "nothing" if not text else text if len(text) <= limit else "..." + text[-limit:]
