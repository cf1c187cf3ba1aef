"""The programs that the application runs on its input."""

from __future__ import annotations

import os
import shutil
import subprocess
from typing import Any

from .. import absent_parts
from . import absences, runtime, samples
from .callbacks import Given, Named
from .placeholder import WORD, is_unknown, sample_or_word

_KEPT = ("cwd", "env", "shell", "executable", "input", "text", "encoding")


def as_checked(function: Any, given: Given, named: Named) -> tuple[Any, Given, Named]:
    """Any way to start one, as a call that fails if the program does.

    What the application makes of an exit code is not seen, since that comes of a sample.
    """
    kept = {name: each for name, each in named.items() if name in _KEPT}
    name = function.__name__ if getattr(function, "__module__", "") in ("subprocess", "asyncio.subprocess") else ""
    if function in (os.execv, os.execvp, os.execvpe, os.execl, os.execlp) and type(given[0]) is str:
        given = (["true" if shutil.which(given[0]) else given[0]],)
    elif name == "create_subprocess_exec":
        given = (list(given),)
    elif name in ("create_subprocess_shell", "getoutput", "getstatusoutput") or function in (os.system, os.popen):
        kept["shell"] = True
    elif name not in ("run", "call", "Popen") or not given:
        return function, given, named
    if type(given[0]) is list and given[0] and given[0][0] is None and absences.sought:
        given = ([absences.sought[-1], *given[0][1:]],)
    kept.setdefault("input", "" if kept.get("text") or kept.get("encoding") else b"")
    return subprocess.run, given[:1], {**kept, "check": True, "capture_output": True}


def refusal_of_format(function: Any, given: Given) -> Exception | None:
    """A converter looks for an encoder only once it has read a sound. The other files keep their suffixes."""
    words: list[Any] = given[0] if function is subprocess.run and type(given[0]) is list else [""]
    if is_unknown(words[0]) or os.path.basename(words[0]) not in ("sox", "ffmpeg"):
        return None
    unknown = [at for at, each in enumerate(words) if is_unknown(each)]
    words = [str(sample_or_word(each) if is_unknown(each) else each) for each in words]
    for at in (each for each in unknown if WORD in words[each]):
        words[at] = samples.sound() if at == unknown[0] else f"{samples.FOLDER}/out{os.path.splitext(words[at])[1]}"
    try:
        subprocess.run(words, input=b"", check=True, capture_output=True)
    except (subprocess.CalledProcessError, OSError) as error:
        return error if absent_parts.is_told_in(runtime.said_by(error)) else None
    return None
