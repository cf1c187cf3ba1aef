"""Keeps tokens out of images and logs.

Whatever a recipe, `--set` or `--build-arg` holds ends up in the image's history, so a credential there is
refused. One that arrives properly, as a secret, is blanked wherever a build step prints it.
"""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from imgkit.base.errors import Place, UsageError

# A `$` in the place of the credential refers to a variable, which is the safe way to write it.
_IN_URL = re.compile(r"(?i)\bhttps?://([^/\s@$'\"]+)@")
_IN_QUERY = re.compile(r"(?i)[?&](?:(?:access_|private_|api_)?token|sig|x-amz-signature)=([^\s&$'\"]+)")
_KNOWN_TOKEN = re.compile(r"\b((?:hf_|gh[pousr]_)[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})")
_PATTERNS = (_IN_URL, _IN_QUERY, _KNOWN_TOKEN)
_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?<![be]os_)(?<!pad_)(?<!unk_)(?:token|password|passwd|secret|api_?key|(?:access|secret)_key)$"
)
_ADVICE = "It would stay in the image's history. Declare it under `secrets:` and give it to the step."


def refuse_credential(text: str, place: Place, name: str = "") -> None:
    """Stop, without repeating it, if `text` holds a credential or `name` says that it is one."""
    if any(pattern.search(text) for pattern in _PATTERNS):
        raise UsageError("this value holds a credential", place=place, advice=_ADVICE)
    if text and _SECRET_NAME.search(name):
        raise UsageError(f"'{name}' is named like a credential", place=place, advice=_ADVICE)


def hide(name: str, value: str) -> str:
    """A variable's value as it may be shown."""
    return "****" if value and _SECRET_NAME.search(name) else Redactor()(value)


class Redactor:
    """Blanks the given secrets, and anything shaped like a credential, in a line of output."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        parts: set[str] = set()
        for secret in secrets:
            parts.update(line.strip() for line in secret.splitlines())
            for login in _IN_URL.findall(secret):
                password = login.rpartition(":")[2]
                parts.update((password, unquote(password)))
        # Blanking every "}" of a JSON key file would only garble the log.
        self._parts = sorted((part for part in parts if len(part) >= 4), key=len, reverse=True)

    def __call__(self, line: str) -> str:
        for part in self._parts:
            line = line.replace(part, "****")
        if "://" in line or "_" in line or "-" in line:
            for pattern in _PATTERNS:
                line = pattern.sub(lambda found: found[0].replace(found[1], "****"), line)
        return line
