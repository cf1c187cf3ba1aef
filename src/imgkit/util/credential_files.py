"""Whether a file holds a credential, by its path and its text. The answer never has a word of what it holds.

The more surely a file's name says that credentials are kept in it, the less its content has to look like one.
"""

import codecs
import re
from collections.abc import Iterator
from urllib.parse import unquote

from imgkit.util import credentials
from imgkit.util.credentials import is_secret, looks_random

PRIVATE_KEY, PASSWORD = "holds a private key", "holds a token or a password"

_FOR_CREDENTIALS = re.compile(
    r"(?:^|/)(?:[^/]*\.env|\.env[._-][\w.-]+|\.envrc|[._]netrc|\.git-credentials|\.git/(?:modules/.+/)?config"
    r"|\.gitconfig|\.pypirc|pip\.conf|uv\.toml|\.condarc|\.npmrc|\.yarnrc\.yml|\.cargo/credentials(?:\.toml)?"
    r"|\.gem/credentials|\.m2/settings\.xml|apt/(?:auth\.conf|sources\.list)(?:\.d/[^/]+)?|\.pgpass|\.my\.cnf"
    r"|\.aws/(?:credentials|config)|\.s3cfg|\.boto|rclone\.conf|application_default_credentials\.json|\.vault-token"
    r"|\.kube/config|kubeconfig|\.docker/config\.json|\.dockercfg|containers/auth\.json|gh/hosts\.yml|\.ssh/[^/]+"
    r"|huggingface/(?:token|stored_tokens)|kaggle\.json|\.ngc/config|\.streamlit/secrets\.toml)$"
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.[^/]*|Dockerfile[^/]*)$|\.(?:pem|key|json|ya?ml|toml|ini|cfg|conf|properties|repo|txt|sh|tfvars|tfstate)$"
)
_SAMPLE_NAME = re.compile(r"(?:^|[./_-])(?:example|sample|template|tmpl|tpl|dist|defaults?|test(?:ing)?)(?:\.[^/]*)?$")

# Between the lines of a key, which may be a string in JSON or in code.
_BREAK = r"(?:\\[nr]|[\s\"',+\\]){1,200}"
_KEY = re.compile(
    rf"PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}[\w-]{{1,20}}: [^\n\\]{{1,80}}){{0,3}}{_BREAK}([\w+/]{{48}})"
    r"|Private-Lines: \d+\s+([\w+/]{40})"
)
_LOGIN = re.compile(r"://([^/\s'\"<>@:]{0,200})(?::([^/\s'\"]{1,2000}))?@([\w.-]+)")
_QUERY = re.compile(r"[?&](?:(?:access_|private_|api_)?token|sig)=([\w%+/=-]{16,})")
_TOKEN_STARTS = ("hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "pypi-Ag")
# These fail no recipe, as the known tokens of `credentials` do, and count only in files.
_MORE_TOKENS = re.compile(
    r"\b(?:sk-(?:proj|ant|svcacct)-[\w-]{40,}|sk_live_\w{24,}|xox[abps]-\d[\w-]{30,}|nvapi-[\w-]{60,}"
    r"|npm_[A-Za-z0-9]{36}\b|dckr_pat_[\w-]{24,})"
)
_MORE_STARTS = ("sk-proj-", "sk-ant-", "sk-svcacct-", "sk_live_", "xox", "nvapi-", "npm_", "dckr_pat_")
_AWS_ID, _AWS_SECRET = re.compile(r"\bAKIA[A-Z2-7]{16}\b(?<!EXAMPLE)"), re.compile(r"(?<![\w/+])[\w/+]{40}(?![\w/+])")
# PKCS #8, PKCS #1 and SEC 1.
_DER_KEY = re.compile(
    rb"(?s)\x30(?:\x82..|\x81.|[^\x81\x82])\x02\x01(?:\x00\x30.\x06|\x00\x02[\x81\x82]|\x01\x04[\x20\x30\x42])"
)
# A file that is nothing but the secret, and a constant among an application's settings.
_BARE_FORMS = [
    (re.compile(path), re.compile(form))
    for path, form in (
        (r"(?i)[/_.-](?:password|token|secret|api[_-]?key)(?:\.txt)?$|/master\.key$", r"\A(\S{16,200})\s*\Z"),
        (
            r"(?:settings|config|secrets?|credentials)(?:/\w+)?\.py$",
            r"""(?m)^[A-Z_]*(?:SECRET|SECRET_KEY|PASSWORD|API_KEY|TOKEN) *= *["'](?!django-insecure)([^\s"']{16,})""",
        ),
    )
]
# Forms in which one program keeps its login. Each is looked for in the files that the first pattern names.
_OWN_FORMS = [
    (re.compile(path), re.compile(form))
    for path, form in (
        (r"config$", r"(?i)authorization: *(?:basic|bearer) +(\S+)"),
        (r"config$", r"client-key-data: *(\S+)"),
        (r"(?:\.json|\.dockercfg)$", r'"(?:auth|identitytoken|key)": *"([^"]+)"'),
        (r"\.pgpass$", r"(?m)^[^#:\n]*(?::[^:\n]*){3}:(.+)$"),
        (r"\.xml$", r"<password>([^<]+)</password>"),
        (r"[/-]token$", r"\A(\S+)\s*\Z"),
        (r"\.condarc$", r"/t/([\w-]{16,})"),
    )
]
_PLACEHOLDER = re.compile(
    r"(?i)^(?:\$[{(a-z_]|[<{\[(]|%[(s{]|%\w+%$|@\w+@$|ENC[\[(]|op://|vault:|[*.?-]+$|\d{1,5}$)"
    r"|^(?:true|false|yes|no|on|off|none|null|nil|unset|empty|todo|tbd|n/a|x|pw|pwd|pass|passwd|password|secret|token)$"
    r"|^(?:your|my|some|insert|enter|put|add)[ _.-]|^(?:your|my)(?:pass|secret|token|api|key)"
    r"|x{4}|example|placeholder|change[ _-]?(?:me|this|it)|replace[ _-]?(?:me|this|with)|dummy|fake"
    r"|redacted|[ _-]here$|\.\.\."
)
_NO_HOST = re.compile(r"(?i)localhost|127\.0\.0\.1|(?:.+\.)?example\.(?:com|org|net)")
_STRONG_NAME = re.compile(r"(?i)pass|pw|secret|token|api[_.-]?key|_auth$")
_PASSWORD_NAME = re.compile(r"(?i)(?:password|passwd|[_.-]pass|[_.-]pwd)$")
_PUBLIC_NAME = re.compile(r"(?i)public|publishable|^vite_|^react_app_")
_NAMES_A_FILE = re.compile(r"[\w@./-]+\.(?:css|[cm]?js|map|html?|svg|png|jpe?g|gif|ico|woff2?|py|md|txt|json)")
_TELLING = re.compile(r"pass|pw|secret|token|key")


def is_for_credentials(path: str) -> bool:
    """Whether programs keep their logins under that name. `.env.example` is no such name."""
    return bool(_FOR_CREDENTIALS.search(path)) and not _is_sample(path)


def is_settings(path: str) -> bool:
    """And not code or prose, in which a password is more often an example."""
    return bool(_SETTINGS.search(path) or _FOR_CREDENTIALS.search(path))


def credential_in_file(path: str, data: bytes) -> str:
    """Of binary files, only keys and login files are read. Those may be UTF-16, or an editor's swap file."""
    if _DER_KEY.match(data):
        return PRIVATE_KEY
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return credential_in(path, data.decode("utf-16", "replace"))
    is_read = b"\0" not in data[:1024] or is_for_credentials(path)
    return credential_in(path, data.decode("latin-1").replace("\0", "\n")) if is_read else ""


def credential_in(path: str, text: str) -> str:
    """What the file holds, as the rest of a sentence about it. Empty if it holds no credential."""
    if ("PRIVATE KEY" in text or "Private-Lines" in text) and any(map(_is_key, _KEY.finditer(text))):
        return PRIVATE_KEY
    if any(_is_token(each.partition("_")[2] or each) for each in _tokens(text)) or _has_aws_key(text):
        return PASSWORD
    if _is_sample(path):
        return ""
    is_meant, has_settings = is_for_credentials(path), is_settings(path)
    found = _has_login(text, is_meant, has_settings) or (has_settings and _has_setting(text, is_meant))
    found = found or any(map(_is_token, _values(_BARE_FORMS, path, text)))
    return PASSWORD if found or (is_meant and _has_own_form(path, text)) else ""


def _is_sample(path: str) -> bool:
    return bool(_SAMPLE_NAME.search(path.rpartition("/")[2]))


def _is_key(found: re.Match[str]) -> bool:
    return len(set(found[1] or found[2])) > 10


def _tokens(text: str) -> Iterator[str]:
    """Looking for their starts first is many times quicker."""
    for starts, pattern in ((_TOKEN_STARTS, credentials.KNOWN_TOKEN), (_MORE_STARTS, _MORE_TOKENS)):
        for start in starts:
            at = -1
            while (at := text.find(start, at + 1)) >= 0:
                if found := pattern.match(text, at):
                    yield found[0]


def _has_aws_key(text: str) -> bool:
    """Its ID alone is no secret, and stands in every signed URL."""
    ids = _AWS_ID.finditer(text) if "AKIA" in text else ()
    near = (text[max(each.start() - 200, 0) : each.end() + 200] for each in ids)
    return any(_is_token(each) and each != each.lower() for part in near for each in _AWS_SECRET.findall(part))


def _is_token(value: str) -> bool:
    """Random enough that nobody typed it."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", value)
    changes = sum(len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", run)) for run in runs)
    return len(value) >= 16 and changes >= 3 and not _PLACEHOLDER.search(value)


def _has_login(text: str, is_meant: bool, has_settings: bool) -> bool:
    for user, password, host in _LOGIN.findall(text) if "@" in text else ():
        if password in ("", "x-oauth-basic"):
            if _is_token(user) and "sentry" not in host:  # whose key is public
                return True
        elif not _PLACEHOLDER.search(password := unquote(password)) and password != user and host != "sha256":
            is_real = not _NO_HOST.fullmatch(host) and looks_random(password, 6)
            if is_meant or (is_real and (has_settings or ("." in host and _is_token(password)))):
                return True
    return has_settings and any(map(_is_token, _QUERY.findall(text)))


def _has_setting(text: str, is_meant: bool) -> bool:
    for line in text.splitlines():
        if not is_meant and not _TELLING.search(line.lower()):
            continue
        is_comment = line.lstrip().startswith(("#", ";"))
        for name, value in credentials.settings_in(line):
            if not is_secret(name, value) or _PLACEHOLDER.search(value) or _PUBLIC_NAME.search(name):
                continue
            if _NAMES_A_FILE.fullmatch(value):
                continue
            if is_meant and not is_comment:
                found = len(value) >= 4 if _STRONG_NAME.search(name) else _is_token(value)
            elif (
                _PASSWORD_NAME.search(name)
                and not is_comment
                and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s/]{8,}", value)
            ):
                found = True
            else:
                found = bool(_STRONG_NAME.search(name)) and _is_token(value) and not re.search(r"\s|^sha\d", value)
            if found:
                return True
    return False


def _has_own_form(path: str, text: str) -> bool:
    return any(not _PLACEHOLDER.search(value) for value in _values(_OWN_FORMS, path, text))


def _values(forms: list[tuple[re.Pattern[str], re.Pattern[str]]], path: str, text: str) -> Iterator[str]:
    return (value for named, form in forms if named.search(path) for value in form.findall(text))
