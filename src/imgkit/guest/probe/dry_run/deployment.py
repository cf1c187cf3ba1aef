"""What a deployment would supply: its variables, and the files that it mounts."""

from __future__ import annotations

import itertools
import os
import re
import sys
from typing import Any, Callable, Iterator, Sequence

from . import files, placeholder, report, runtime, samples, written
from .placeholder import UNKNOWN, WORD, is_own_caller, is_unknown

REFUSED = "\x1eimgkit-refused "
_MADE_UP = {
    r"(API_KEY|TOKEN|SECRET|PASSWORD|_USER|_USERNAME)$": "placeholder",
    r"(^|_)((API|BASE|WEBHOOK|SERVICE|CALLBACK)_URL|ENDPOINT)$": "https://127.0.0.1:1",
    r"(DB|DATABASE|SQL)_HOST$": "127.0.0.1",
    r"^(\w+_)?RANK$": "0",
}
# A deployment changes the host in such an address, and leaves the driver.
_NAMES_A_DRIVER = re.compile(r"(postgresql|mysql|mariadb|mssql|oracle)(\+\w+)?://")
_NAMES_A_STORE = re.compile(r"(s3|gs|gcs|az|abfs|rediss?|mongodb)://")
# These name a part of the system, or of the application, whatever their values look like.
OF_THE_SYSTEM = re.compile(r"(?<![A-Z])(TZ|(TIME)?ZONE|LOCALE|BIN|BINARY|BACKEND|CLASS|FONT)$")
# A file of settings commonly leaves these out.
KEEPS_ITS_DEFAULT = re.compile(
    r"(\w+_)?(format|fmt|compression|codec|encoding|time_?zone|tz|locale|font|freq|style|steps|stages|writer|reader)"
)
NAMES_WORK = re.compile(r"(?i)job|task|command|action|step|stage|pipeline|report")
LOOKS_FOR_A_FILE = re.compile(r"exists|is_?file|is_?dir|r?glob")
_OF_A_FORMAT = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet|feather|xlsx?|html|pdf|png|jpe?g|svg)(\.(gz|zst|xz|bz2))?$")
_GOES_WITH_CODE = re.compile(r"(\.(sql|j2|jinja2?|tmpl)|(-packages/.*|/(prompt|rule|schema|template)s/[^/]*)\.\w+)$")

_IS_SUPPLIED = re.compile(
    r"(?i)key|token|secret|pass|ur[il]|dsn|host|bucket|path|dir|file|user|name|endpoint|id$|region|model|queue|topic|db"
)

_ONLY_FILES = "/"

wanted: Sequence[str] = ()
_last = ""
_get, _lookup = os.environ.get, type(os.environ).__getitem__


def optional(key: str, default: Any = None) -> Any:
    """Stands in for os.getenv."""
    if not is_own_caller():
        return _get(key, "placeholder" if key.endswith("_API_KEY") else default)  # a client is set up with any key
    if key in os.environ:
        return _get(key)
    if is_unknown(default) or _is_likely_set(key, default):
        return like(default)
    return missed(key, default) if default is None or default == "" else default


def like(default: Any) -> Any:
    """What a deployment puts in the place of a default. An address keeps its kind, and a file its suffix."""
    if type(default) is str and _NAMES_A_STORE.match(default):
        return placeholder.Unknown(default)
    suffix = _OF_A_FORMAT.search(str(default)) if files.is_path(default) and "://" not in str(default) else None
    return placeholder.Unknown(type(default)(WORD + suffix[0])) if suffix else UNKNOWN


def required(environment: Any, key: str) -> Any:
    """A client is set up with any key and address. Nothing listens on this one."""
    try:
        return _lookup(environment, key)
    except KeyError:
        unknown = placeholder.named(UNKNOWN, key * bool(NAMES_WORK.search(key)))
        if is_own_caller() and not runtime.is_caught(KeyError()):
            return next((value for name, value in _MADE_UP.items() if re.search(name, key)), unknown)
        if is_own_caller() and missed(key, None) is UNKNOWN:
            return UNKNOWN
        raise


def is_set(environment: Any, key: str) -> bool:
    """Stands in for `key in os.environ`."""
    try:
        return _lookup(environment, key) is not None
    except KeyError:
        return bool(missed(key, False)) if is_own_caller() else False


def settings(kind: Any, named: dict[str, Any]) -> Any:
    """Of pydantic. The fields that only a deployment fills are placeholders, and the rest keep their values."""
    fields, unset = getattr(kind, "model_fields", {}), []
    given = {name: UNKNOWN for name, each in named.items() if placeholder.unknowns_in(each)}
    if given.keys() - fields.keys():  # as where a file of variables is named
        return UNKNOWN
    named = {name: each for name, each in named.items() if name not in given}
    try:
        made = kind(**named)
    except ValueError as error:
        errors: list[Any] = getattr(error, "errors", list)()
        wanting = [each["loc"][0] for each in errors if re.search("missing$|^path_not", each["type"]) and each["loc"]]
        if not wanting:
            raise
        if not fields:
            return UNKNOWN
        unset = [name for name, each in fields.items() if name in wanting or each.validation_alias in wanting]
        values = {name: f"http://{WORD}" if re.search("(?i)url|dsn", name) else "1" for name in unset}
        space = {"__annotations__": dict.fromkeys(unset, Any), "__module__": kind.__module__, **values}
        made = type(kind)(kind.__name__, (kind,), space)(**named)
    empty = {name: each for name, each in vars(made).items() if each is None or (type(each) is str and not each)}
    vars(made).update({name: missed(name, each) for name, each in empty.items()}, **dict.fromkeys(unset, UNKNOWN))
    vars(made).update(given)
    return made


def exists(look: Callable[[], Any], path: Any) -> Any:
    """`look` gives whether a file is there, or the files that match. A cluster would fill an empty folder."""
    found = look()
    if found is False and files.is_path(path):
        written.note_absent(str(path))
    if re.search(r"'/(etc|usr)/", str(look)) and not isinstance(found, bool):
        return found
    if isinstance(found, Iterator):
        first = list(itertools.islice(found, 1))
        found = itertools.chain(first, found) if first else []
    if type(found) is list and not found:
        if files.is_path(path) and _GOES_WITH_CODE.search(str(path)):
            runtime.tell_if_elsewhere(str(path))
        return UNKNOWN
    return runtime.missed(found) if found is False else found


def folder_for(path: Any) -> Any:
    """To work in. The samples' stands in for one that is unknown or absent, and no error about a path in it counts."""
    try:
        if not is_unknown(path) and os.stat(path):
            return path
    except OSError as error:
        runtime.failed_within(error, sys._getframe(2))
    try:
        os.makedirs(samples.FOLDER, exist_ok=True)
    except OSError:  # what follows would look in the wrong place
        os._exit(0)
    return samples.FOLDER


def refuse(is_all: bool) -> None:
    """The application has given up in its own words. If only a handler has, a variable may have turned that off."""
    report.send(f"{REFUSED}{_last if is_all else _ONLY_FILES}\n" * runtime.has_missed)


def missed(name: str, value: Any) -> Any:
    """A later dry run assumes an address or a secret, and what it was refused for. Anything else may be a switch."""
    global _last
    _last, assumed = name, runtime.missed(value)
    return assumed if name in wanted or (_ONLY_FILES not in wanted and _IS_SUPPLIED.search(name)) else value


def _is_likely_set(key: str, default: Any) -> bool:
    """A deployment is likely to set a variable whose default is a path, unless that is the image's or the system's."""
    text = str(default)
    is_path = re.search(r"/|\.[a-z]", text) and not re.search("HOSTS|ORIGINS|DOMAIN", key)
    is_made_for_it = (re.search("UPLOAD|CACHE|LOG|TE?MP|SPOOL", key) or text.startswith("/var/")) and os.path.isdir(
        text
    )
    is_a_name = (not text.startswith(("/", ".")) or "/bin/" in text) and "://" not in text
    is_of_the_system = text.startswith(files.OF_THE_SYSTEM)
    is_kept = is_of_the_system or _NAMES_A_DRIVER.match(text) or (is_a_name and OF_THE_SYSTEM.search(key))
    return bool(is_path) and not (
        is_made_for_it or is_kept or files.came_with_the_image(re.sub("^sqlite:///", "", text))
    )
