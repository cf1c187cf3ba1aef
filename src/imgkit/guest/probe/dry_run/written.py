"""What the application's code has written out. An error about that is the same for any input."""

from __future__ import annotations

import ast
import os
import re
import threading
from typing import Iterable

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
    r"No time zone found with key WORD|UnknownTimeZoneError: 'WORD'",
)
_DEFINE_ANY_NAME = ("globals", "exec", "setattr", "vars", "__dict__")
_OF_THE_SYSTEM = ("/usr/share/fonts/", "/usr/lib/", "/usr/bin/")
_PLAIN_BASES = ("builtins", "abc", "typing", "pydantic", "pydantic_settings")

_defined: set[str] = set()
_last = threading.local()


def note_module(tree: ast.Module) -> None:
    """Every name that it may define, in whatever way."""
    for node in ast.walk(tree):
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            texts = (each for _, value in ast.iter_fields(node) for each in (value if type(value) is list else [value]))
            _defined.update(each.partition(".")[0] for each in texts if type(each) is str)
        elif (name := getattr(node, "id", getattr(node, "attr", ""))) in _DEFINE_ANY_NAME:
            _defined.add(name)


def note_call(arguments: Iterable[object]) -> None:
    _last.words = [each for each in arguments if type(each) is str and 0 < len(each) < 200]


def is_refused(said: str) -> bool:
    """Whether a library does not know an option of the last call, or misses a system's file that it names."""
    given = getattr(_last, "words", ())
    if any(each.startswith(_OF_THE_SYSTEM) and each in said and not os.path.lexists(each) for each in given):
        return True
    words = "|".join(map(re.escape, given))
    return bool(words) and any(re.search(each.replace("WORD", f"(?:{words})"), said) for each in _REFUSALS)


def is_defined_nowhere(error: BaseException, is_called: bool) -> bool:
    """Whether it uses a name, or a member of its own class, that none of its code defines."""
    named = re.fullmatch(r"name '(\w\w+)' is not defined|'\w+' object has no attribute '([a-zA-Z]\w+)'", str(error))
    if not named or (named[1] or named[2]) in _defined:
        return False
    if type(error) is NameError:
        return not _defined & {"*", "globals", "exec", "builtins"}
    kind = type(getattr(error, "obj", None))
    is_plain = (
        own_code.file_of(each) in own or each.__module__.partition(".")[0] in _PLAIN_BASES for each in kind.__mro__
    )
    is_open = _defined & {"setattr", "__getattr__", "__dict__", "vars", "allow"} or type.__subclasses__(kind)
    has_fields = any(hasattr(kind, each) for each in ("__dataclass_fields__", "__pydantic_fields__"))
    return own_code.is_own_class(kind) and all(is_plain) and (is_called or has_fields) and not is_open
