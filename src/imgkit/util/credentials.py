"""Keeps tokens out of images and logs.

Whatever a recipe, `--set` or `--build-arg` holds ends up in the image's history, so a credential there is
refused. One that arrives properly, as a secret, is blanked wherever a build step prints it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from imgkit.util.errors import Place, UsageError

# The name under which a verification reports a credential in a layer, and a recipe accepts it.
RULE = "credential"
BUILD_SECRET = "holds a secret of the build"

# A quote ends the URL only where a list or a call goes on after it.
_IN_URL = re.compile(r"(?i)(?<![a-z])([a-z][a-z0-9+.-]{0,30})://((?:[^/\s'\"]|['\"](?![,;)\]}])){1,2000})@(?!sha256:)")
# In the place of the credential, these refer to a variable, which is the safe way to write it.
_VARIABLE = re.compile(r"\$(?:[A-Za-z_]\w*|\d)|\$?\{[^{}]*\}|\$\([^)]*\)|%s|['\"]")
_IN_QUERY = re.compile(r"(?i)[?&](?:(?:access_|private_|api_)?token|sig|x-amz-signature)=([^\s&$'\"]+)")
KNOWN_TOKEN = re.compile(r"\b((?:hf_|gh[pousr]_)[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})")
_PATTERNS = (_IN_QUERY, KNOWN_TOKEN)
_SECRET_NAME = re.compile(
    r"(?i)(?:^|_)(?<![be]os_)(?<!pad_)(?<!unk_)(?:token|password|passwd|secret|api_?key|(?:access|secret)_key)$"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDS_SECRET = re.compile(
    r"(?:(?:^|_|db|pg|ssh|root|admin)(?:pass|pwd|pw)|(?:^|_)(?:creds?|credentials?|authorization|cookie)"
    r"|_(?:keys?|auth|pat|webhook|webhook_url)|(?:auth|access|api|private|secret)(?:token|key))(?:_b|_base)?$"
)
_SAYS_SECRET = re.compile(r"password|passwd|passphrase|secret|(?:^|_)(?:token|api_?key)(?:_|$)")
_PUBLIC = re.compile(
    r"(?:^|_)(?:(?:gpg|pgp|pub|public|cache|sort)_keys?|(?:[be]os|pad|unk|sep|cls|mask)_token)$"
    r"|_(?:file|path|dir|url|uri|endpoint|name|id|mode|type|header|backend|length|limit|ttl|timeout|required|enabled)$"
    r"(?<!webhook_url)"
)
_NO_SECRET = re.compile(r"(?i)true|false|yes|no|on|off|none|null|[01]|(?-i:[~.]?(?:/[a-z0-9._-]+)+/?|/.*\.[a-z]{3,4})")
_VALUE = r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s"',;)=][^\s"',;)]*)"""
_ASSIGNED = re.compile(
    rf"(?i)(?<![\w.-])(?P<name>(?=[\w.-]{{0,80}}(?:pass|pw|secret|token|key|auth|cred))[\w.-]{{1,80}})={_VALUE}"
)
_AFTER_FLAG = re.compile(
    rf"""(?<![\w-])--(?P<name>[\w-]{{1,80}})(?:", (?="[^-])| (?!-|(?:[a-z]+|[A-Z_]+)\b\W?(?:\s|$))){_VALUE}"""
)
_SETTING = re.compile(
    rf"""(?P<name>(?<![\w.-])[\w.-]{{1,80}}(?=["']?[ \t]*[=:])|\bpassword(?= ))["']?[ \t]*[=: ][ \t]*{_VALUE}"""
)
_URL = re.compile(r"""://(?:[^/\s]*@)?([^/?\s'"]+)([^\s'"]*)""")
_OF_ANY_INDEX = {"", "simple", "+simple", "pypi", "python", "packages", "api", "whl"}
_BLANK = "****"
_ADVICE = "It would stay in the image's history. Declare it under `secrets:` and give it to the step."


def _credential_in(url: re.Match[str]) -> str:
    """Its password. Over HTTP, a name without one is a token; git@ in an ssh URL is not."""
    user, colon, password = url[2].partition(":")
    if not colon or password in ("", "x-oauth-basic"):
        password = user if url[1].lower().endswith(("http", "https")) else ""
    return password if _VARIABLE.sub("", password) else ""


def _passwords(text: str) -> list[str]:
    return [password for url in _IN_URL.finditer(text) if (password := _credential_in(url))] if "@" in text else []


def _holds_credential(text: str) -> bool:
    return bool(_passwords(text)) or any(pattern.search(text) for pattern in _PATTERNS)


def refuse_credential(text: str, place: Place, name: str = "") -> None:
    """Stop, without repeating it, if `text` holds a credential or `name` says that it is one."""
    if _holds_credential(text):
        raise UsageError("this value holds a credential", place=place, advice=_ADVICE)
    if text and _SECRET_NAME.search(name):
        raise UsageError(f"'{name}' is named like a credential", place=place, advice=_ADVICE)


def is_secret(name: str, value: str) -> bool:
    """Whether such a setting is best not shown. Fewer are refused, since there a wrong guess stops a build."""
    if not value or _SECRET_NAME.search(name):
        return bool(value)
    words = "_".join(_WORD.findall(name)).lower()
    if _NO_SECRET.fullmatch(value) or name == "PWD" or _PUBLIC.search(words):
        return False
    return bool(_ENDS_SECRET.search(words) or (_SAYS_SECRET.search(words) and not value.isdigit()))


def hide(name: str, value: str) -> str:
    """A variable's value as it may be shown."""
    return _BLANK if is_secret(name, value) else Redactor()(value)


def secrets_among(variables: Mapping[str, str]) -> list[str]:
    """The credentials that an image's ENV holds."""
    named = [value for name, value in variables.items() if is_secret(name, value)]
    return named + [form for each in _passwords(" ".join(variables.values())) for form in (each, unquote(each))]


def looks_random(word: str, least: int = 8) -> bool:
    """As a token does, and a name does not."""
    has_digit, is_mixed = any(map(str.isdigit, word)), word[1:].lower() != word[1:] and word.upper() != word
    return len(word) >= least and (has_digit or is_mixed) and len(set(word)) > 4


def settings_in(text: str) -> Iterator[tuple[str, str]]:
    """Each name and value, as a shell, JSON, YAML, an INI file or .netrc writes them."""
    return ((each["name"], each["value"].strip("\"'")) for each in _SETTING.finditer(text))


def credentials_in(secret: str) -> set[str]:
    """The parts of a secret that are worth as much alone: passwords, and the tokens in its URLs and settings."""
    found = set(_passwords(secret))
    for url in _URL.finditer(secret):
        parts = re.split(r"[/?&=;#]", url[2])
        found.update(
            part for part in parts if looks_random(part, 16) and len(re.findall(r"[._-]", part)) * 5 < len(part)
        )
    found.update(value for name, value in settings_in(secret) if is_secret(name, value))
    if "://" not in secret and len(words := secret.split()) == 1:
        found.update(words)
    return {form for each in found for form in (each, unquote(each))}


class Redactor:
    """Blanks the given secrets, and anything shaped like a credential, in a line of output.

    Of a secret URL, any part of the path may be the token, and a program prints other URLs that hold it.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        parts: set[str] = set()
        self._paths: dict[str, set[str]] = {}
        for secret in secrets:
            parts.update(line.strip() for line in secret.splitlines())
            parts.update(form for each in credentials_in(secret) for form in (each, quote(each, safe="")))
            for host, path in _URL.findall(secret):
                names = {form for name in re.split(r"[/?&=;#]", path) for form in (name, unquote(name))} - _OF_ANY_INDEX
                parts.update(name for name in (*names, host.partition(".")[0]) if looks_random(name, 12))
                # urllib3 prints a path without its host.
                first = next((f"/{name}/" for name in path.split("/") if name), host)
                for sign in (host, first) if names else ():
                    self._paths.setdefault(sign, set()).update(names)
        # Blanking every "}" of a JSON key file would only garble the log.
        self._parts = sorted((part for part in parts if len(part) >= 4), key=len, reverse=True)

    def __call__(self, line: str) -> str:
        for part in self._parts:
            line = line.replace(part, _BLANK)
        if any(sign in line for sign in self._paths):
            line = re.sub(r"[^\s'\"()<>]+", lambda word: self._in_path(word[0]), line)
        if "@" in line and "://" in line:
            line = _IN_URL.sub(lambda url: f"{url[1]}://{_BLANK}@" if _credential_in(url) else url[0], line)
        if "://" in line or "_" in line or "-" in line:
            for pattern in _PATTERNS:
                line = pattern.sub(lambda found: found[0].replace(found[1], _BLANK), line)
        if "=" in line:
            line = _ASSIGNED.sub(_blank_value, line)
        return _AFTER_FLAG.sub(_blank_value, line) if "--" in line else line

    def _in_path(self, word: str) -> str:
        signs = (sign for sign in self._paths if (word.startswith(sign) if sign[0] == "/" else sign in word))
        if not (names := {name for sign in signs for name in self._paths[sign]}):
            return word
        return re.sub(r"(?<=[/=])(?<!//)[^/?&=;#]+", lambda part: _BLANK if part[0] in names else part[0], word)


def _blank_value(found: re.Match[str]) -> str:
    value = found["value"].strip("\"'")
    # As in the line of a traceback, which passes a variable as a keyword argument.
    is_code = found["name"].islower() and value.isidentifier() and found.string.startswith((",", ")"), found.end())
    is_code |= value in ("os.environ[", "os.environ.get(", "os.getenv(")
    if is_code or _VARIABLE.match(value) or not is_secret(found["name"].replace("-", "_"), value):
        return found[0]
    start = found.start("value") - found.start()
    return found[0][:start] + found[0][start:].replace(value, _BLANK, 1)
