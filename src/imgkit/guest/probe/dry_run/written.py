"""What the application's code has written out. An error about that is the same for any input."""

from __future__ import annotations

import ast
import os
import re
import threading
import traceback
from pathlib import PurePath
from typing import Any, Iterable

from ..read.data_files import MODEL_SUFFIX
from . import own_code
from .placeholder import own

# What a library offers a choice of. A name, an address or a key is a deployment's to replace.
_OPTION = (
    r"(freq|encod|codec|hash|algorithm|format|extension|compress|engine|method|style|colou?rmap|cmap|locale|zone"
    r"|solver|loss|metric|scoring|optimizer|option|strategy|dialect|protocol|filter|lexer|interpolation|orient)"
)
_REFUSALS = (
    rf"(?i)\b(invalid|unknown|unsupported|unrecogni[sz]ed) [\w ]{{0,12}}{_OPTION}[\w ]{{0,12}}:? ['\"]?WORD(?![\w-])",
    rf"(?i)['\"]WORD['\"] is not a (valid|supported|known) [\w ]{{0,12}}{_OPTION}",
    r"(?i)(?<!\d\] )\b(unrecogni[sz]ed|unknown|invalid) (option|argument|flag)s?:? ['`\"]?WORD(?![\w-])",
    r"No time zone found with key WORD|UnknownTimeZoneError: 'WORD'",
    r"(get(pw|gr)nam\(\): name not found|LookupError: no such (user|group)): 'WORD'",
)
_DOES_NOT_KNOW = (
    r"""^KeyError: 'WORD'$|(?i:unknown|unsupported|invalid|\bno) [\w ]{0,24}[:=]? ?['"]?WORD(?![\w-])"""
    r"""|(?<![\w-])WORD['"]? (is )?not (registered|available|loaded|found)"""
)
_CANNOT_PARSE = (
    r"(for int\(\) with base 10|string to float|Unknown level|Invalid isoformat string): 'WORD'|input_value='WORD'"
    r"|'WORD' is not a valid"
)
# A deployment is meant to replace such a value.
_STANDS_IN = re.compile(
    r"(?i)change|replace|todo|unset|none|null|required|example|xxx|dummy|placeholder|set.?me|[<$]|^_"
)
_OF_A_DEPLOYMENT = re.compile(r"KEY|TOKEN|SECRET|PASS|UR[IL]|DSN|HOST|BUCKET|PATH|DIR|FILE|ENDPOINT|_ID$|DATE")
_CHOOSES = re.compile(r"(^|_)(BACKEND|ENGINE|FORMAT|PROVIDER|STRATEGY|KIND|METHOD|ALGORITHM|CODEC|RUNTIME|LOADER)$")
# No deployment mounts a file into these.
NEVER_MOUNTED = ("/usr/share/fonts/", "/usr/lib/", "/usr/bin/")
# Not a host, a table or a model of a hub, which have dots too, nor a font, which is looked for by its name.
_FILE = re.compile(rf"\.?/[\w./-]+\.\w+|[\w./-]+({MODEL_SUFFIX}|\.(txt|json|bin|model|index|xml|npz|cfg)|/.*\.[ot]tf)")
_MISSES_A_FILE = re.compile(r"(?i)No such file|NO_SUCHFILE|(could not|can't|cannot|unable to) (open|read|find)")
_SETS_A_SECRET = re.compile(r"(?i)secret_key|config\.(from_|update)")
_MOST_WORDS = 40
_PLAIN_BASES = ("builtins", "abc", "typing", "pydantic", "pydantic_settings")

# The names that it reads, and the whole numbers that it has given to a library.
used: set[str] = set()
sizes: set[int] = set()
# The keys that it assigns to in any table.
stored_keys: set[object] = set()
_defined: set[str] = set()
_last = threading.local()


def note_module(tree: ast.Module) -> None:
    """Every name that it may define, in whatever way."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            stored_keys.update(each.value for each in ast.walk(node.slice) if isinstance(each, ast.Constant))
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            texts = (each for _, value in ast.iter_fields(node) for each in (value if type(value) is list else [value]))
            _defined.update(each.partition(".")[0] for each in texts if type(each) is str)
        else:
            used.add(getattr(node, "id", getattr(node, "attr", "")))


def is_defined(name: str) -> bool:
    return name.partition(".")[0] in _defined


def note_call(arguments: Iterable[Any]) -> None:
    """A list may be a program's arguments."""
    listed = [each for one in arguments for each in (one[:_MOST_WORDS] if type(one) in (list, tuple) else [one])]
    sizes.update(each for each in listed if type(each) is int)
    texts = (str(each) for each in listed if type(each) is str or issubclass(type(each), PurePath))
    _last.words = [each for each in texts if 0 < len(each) < 200]


def note_absent(path: str) -> None:
    """The application has looked for it, and so may refuse to go on."""
    _last.absent = path


def absent_file(said: str) -> str:
    """One that the last call was given, and that a library misses in its own words."""
    given = (each for each in getattr(_last, "words", ()) if _FILE.fullmatch(each) and not os.path.lexists(each))
    is_missed = _MISSES_A_FILE.search(said)
    return next((each for each in given if is_missed and (each in said or "(os error 2)" in said)), "")


def refused_for(said: str) -> str:
    """The file that the application has looked for in vain, if its refusal names that."""
    path = getattr(_last, "absent", "")
    return path if path and os.path.basename(path) in said else ""


def is_refused(said: str) -> bool:
    """Whether a library does not know an option of the last call, or misses a system's file that it names."""
    given = getattr(_last, "words", ())
    if refuses_a_variable(said) or any(
        each.startswith(NEVER_MOUNTED) and each in said and not os.path.lexists(each) for each in given
    ):
        return True
    if "no secret key was set" in said:  # Flask's, which `flash` alone meets only on bad input
        return "session" in used and not any(_SETS_A_SECRET.search(each[2]) for each in own_code.lines())
    words = ["-*" + re.escape(re.sub("^-+|^[rwx]:", "", each)) for each in given if each.strip("-")]
    return any(_names(each, words, said) for each in _REFUSALS)


def refuses_a_variable(said: str) -> bool:
    """Whether the application cannot parse the image's own variable, or does not know the back end that it chooses."""
    chosen = [re.escape(value) for name, value in os.environ.items() if _CHOOSES.search(name) and value[2:]]
    kept = {name: each for name, each in os.environ.items() if each and not _OF_A_DEPLOYMENT.search(name)}
    kept = {name: each for name, each in kept.items() if not _STANDS_IN.search(each)}
    fields = re.findall(r'error parsing value for field "(\w+)" from source "Env', said)
    is_unparsed = any(name.endswith(each.upper()) for each in fields for name in kept)
    return is_unparsed or _names(_CANNOT_PARSE, map(re.escape, kept.values()), said) or is_unknown_to_it(said, chosen)


def is_of_a_picture_format(error: BaseException) -> bool:
    """Pillow has no more to say of a format that it cannot write."""
    last = "".join(traceback.format_tb(error.__traceback__)[-1:])
    is_given = str(error).strip("'") in map(str.upper, getattr(_last, "words", ()))
    return type(error) is KeyError and is_given and bool(re.search(r"/PIL/Image.py.* in save\n", last))


def is_unknown_to_it(said: str, words: Iterable[str]) -> bool:
    return _names(_DOES_NOT_KNOW, words, said)


def _names(wording: str, words: Iterable[str], said: str) -> bool:
    """`words` are patterns."""
    either = "|".join(words)
    return bool(either and re.search(wording.replace("WORD", f"(?:{either})"), said))


def subject_of(said: str) -> str:
    """The font or the locale of the last call, for the errors that do not name theirs."""
    is_unnamed = said.rstrip().endswith(("cannot open resource", "unsupported locale setting"))
    return "".join(f": {each!r}" for each in getattr(_last, "words", [])[:1] if is_unnamed)


def is_defined_nowhere(error: BaseException, is_called: bool) -> bool:
    """Whether it uses a name, a filter or a member of its own class that none of its code defines."""
    if lacked := re.match(r"No filter named '(\w+)'", str(error)):  # in a template
        return lacked[1] not in _defined
    named = re.fullmatch(r"name '(\w\w+)' is not defined|'\w+' object has no attribute '([a-zA-Z]\w+)'", str(error))
    if not named or (named[1] or named[2]) in _defined:
        return False
    if type(error) is NameError:
        return not (_defined & {"*", "builtins"} or used & {"globals", "exec"})
    kind = type(getattr(error, "obj", None))
    is_plain = (
        own_code.file_of(each) in own or each.__module__.partition(".")[0] in _PLAIN_BASES for each in kind.__mro__
    )
    is_open = _defined & {"__getattr__", "allow"} or used & {"setattr", "vars", "__dict__"} or type.__subclasses__(kind)
    has_fields = any(hasattr(kind, each) for each in ("__dataclass_fields__", "__pydantic_fields__"))
    return own_code.is_own_class(kind) and all(is_plain) and (is_called or has_fields) and not is_open
