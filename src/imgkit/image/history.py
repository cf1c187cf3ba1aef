"""An entry of an image's history, as the step that its author wrote."""

import re

from imgkit.util.credentials import Redactor

_TITLE = re.compile(r"-c : '((?:[^']|'\"'\"')*)' ")
_CLOSING = re.compile(r"sh -c : manifest\s+&& ")


def brief(instruction: str) -> str:
    """imgkit starts each RUN with its step's title."""
    if title := _TITLE.search(instruction):
        return title[1].replace("'\"'\"'", "'")
    if _CLOSING.search(instruction):
        return "manifest and settings"
    text = re.sub(r"^/bin/sh -c #\(nop\) +| # buildkit$", "", instruction)
    text = re.sub(r"^(RUN )?(\|\d+ .*?)?/bin/(ba)?sh -c ", "RUN ", text, flags=re.DOTALL)
    return Redactor()(" ".join(text.split()))[:2000] or "an imported file system"
