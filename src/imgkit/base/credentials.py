"""Keeps tokens out of images and logs.

Whatever a recipe, `--set` or `--build-arg` holds ends up in the image's history, so a credential there is
refused. One that arrives properly, as a secret, is blanked wherever a build step prints it.
"""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from imgkit.base.errors import Place, UsageError

# A quote ends the URL only where a list or a call goes on after it.
_IN_URL = re.compile(r"(?i)(?<![a-z])([a-z][a-z0-9+.-]{0,30})://((?:[^/\s'\"]|['\"](?![,;)\]}])){1,2000})@(?!sha256:)")
# In the place of the credential, these refer to a variable, which is the safe way to write it.
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|\d)|\$?\{[^{}]*\}|\$\([^)]*\)|%s|['\"]")
_IN_QUERY = re.compile(r"(?i)[?&](?:(?:access_|private_|api_)?token|sig|x-amz-signature)=([^\s&$'\"]+)")
_KNOWN_TOKEN = re.compile(r"\b((?:hf_|gh[pousr]_)[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})")
_PATTERNS = (_IN_QUERY, _KNOWN_TOKEN)
_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?<![be]os_)(?<!pad_)(?<!unk_)(?:token|password|passwd|secret|api_?key|(?:access|secret)_key)$"
)
_ADVICE = "It would stay in the image's history. Declare it under `secrets:` and give it to the step."


def _credential_in(url: re.Match[str]) -> str:
    """Its password. Over HTTP, a name without one is a token; git@ in an ssh URL is not."""
    user, colon, password = url[2].partition(":")
    if not colon or password in ("", "x-oauth-basic"):
        password = user if url[1].lower().endswith(("http", "https")) else ""
    return password if _VARIABLE.sub("", password) else ""


def _passwords(text: str) -> list[str]:
    return [password for url in _IN_URL.finditer(text) if (password := _credential_in(url))] if "@" in text else []


def holds_credential(text: str) -> bool:
    return bool(_passwords(text)) or any(pattern.search(text) for pattern in _PATTERNS)


def refuse_credential(text: str, place: Place, name: str = "") -> None:
    """Stop, without repeating it, if `text` holds a credential or `name` says that it is one."""
    if holds_credential(text):
        raise UsageError("this value holds a credential", place=place, advice=_ADVICE)
    if text and _SECRET_NAME.search(name):
        raise UsageError(f"'{name}' is named like a credential", place=place, advice=_ADVICE)


def hide(name: str, value: str) -> str:
    """A variable's value as it may be shown."""
    return "****" if value and _SECRET_NAME.search(name) else Redactor()(value)


def secrets_among(variables: Mapping[str, str]) -> list[str]:
    """The credentials that an image's ENV holds."""
    named = [value for name, value in variables.items() if _SECRET_NAME.search(name)]
    return named + [form for each in _passwords(" ".join(variables.values())) for form in (each, unquote(each))]


class Redactor:
    """Blanks the given secrets, and anything shaped like a credential, in a line of output."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        parts: set[str] = set()
        for secret in secrets:
            parts.update(line.strip() for line in secret.splitlines())
            parts.update(form for password in _passwords(secret) for form in (password, unquote(password)))
        # Blanking every "}" of a JSON key file would only garble the log.
        self._parts = sorted((part for part in parts if len(part) >= 4), key=len, reverse=True)

    def __call__(self, line: str) -> str:
        for part in self._parts:
            line = line.replace(part, "****")
        if "@" in line and "://" in line:
            line = _IN_URL.sub(lambda url: f"{url[1]}://****@" if _credential_in(url) else url[0], line)
        if "://" in line or "_" in line or "-" in line:
            for pattern in _PATTERNS:
                line = pattern.sub(lambda found: found[0].replace(found[1], "****"), line)
        return line
