"""R loads a package only at the line that uses it, which a script that wants input does not reach."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from imgkit.facts.processes import Activity
from imgkit.verify.trial.session import Start

_USES = re.compile(r"""\b([A-Za-z][\w.]*):::?\w|\blibrary\(["']?([A-Za-z][\w.]*)["']?\)""")
_CHOOSES = re.compile(r"\b(if|else|switch|try|tryCatch|function)\b")
_FINDS_ITS_OWN = re.compile(r"\.libPaths\(|install\.packages|renv::|pak::")


def loading(start: Start, activity: Activity, text_of: Callable[[str], str]) -> Start | None:
    """A start that loads the packages of the script's top level, where its R ran. It needs no entrypoint."""
    for program in (each.runs for each in activity.processes.values() if each.runs.executable == "R"):
        files = (each.removeprefix("--file=") for each in program.argv if each.startswith("--file="))
        text = "".join(text_of(posixpath.join(program.folder, each)) for each in files)
        lines = (re.sub(r"""#.*|"[^"]*::[^"]*"|'[^']*::[^']*'""", "", each) for each in re.findall(r"(?m)^\w.*", text))
        names = {"".join(each) for line in lines if not _CHOOSES.search(line) for each in _USES.findall(line)}
        if names and not _FINDS_ITS_OWN.search(text):
            code = ";".join(f"invisible(loadNamespace('{each}'))" for each in sorted(names))
            words = ("sh", "-c", 'cd "$1" && exec "$R_HOME/bin/Rscript" -e "$2"', "sh", program.folder)
            return replace(start, args=(*words, code), env=program.env)
    return None
