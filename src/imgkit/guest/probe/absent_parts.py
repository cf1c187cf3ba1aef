"""Errors that say that software is absent or of the wrong release. No input causes these, not even a made-up one."""

import re

WORDINGS = (
    r"No module named|cannot import name|AttributeError: module '|got an unexpected keyword argument",
    r"while loading shared libraries|cannot open shared object|Can't open lib '|Rebuild the library with",
    r"(command|executable|(: \d+|exec): \S+:) not found|: Cannot exec: |git: '\S+' is not a git command",
    r"No \S+ (executable|was) found|(Executable|Java|JVM|Tesseract)NotFound|Unknown (en|de)coder '",
    r"(must be|is not) installed|Do you have [\w-]+ installed|Is poppler installed|pip install |You must install ",
    r"Please use the NLTK Downloader|Failed loading language|Path doesn't exist: \w|Couldn't find a tree builder",
    r"[Ll]ibrar(y|ies) for \w+ (compression codec )?not found|\w>=[\d.]+ is required|Can't load plugin: sqlalchemy",
    r"no handler for (given file type|file extension) `(mp3|opus|m4a|amr)|No such filter: '|\w+latex not found",
    r"not (allowed|authorized) by the security policy `[A-Z]|Protocol \"\w+\" not supported",
    r"there is no package called|Cannot find module|ERR_MODULE_NOT_FOUND|Can't locate \S+ in @INC",
    r"cannot load such file|ClassNotFoundException|NoClassDefFoundError|UnsatisfiedLinkError",
    r"Install it first using .INSTALL|Not an executable object: '|Textual SQL expression .* should be explicitly",
    r"OSError: (service/proto|protocol) not found|Passing coroutines is forbidden|`from_attributes=True` to use",
)
_ANY = re.compile("|".join((r"\b(Import|ModuleNotFound)Error\b", *WORDINGS)))


def is_told_in(error: str) -> bool:
    return bool(_ANY.search(error))
