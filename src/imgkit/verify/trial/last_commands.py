"""A script that waits for a database, or migrates one, does not get to the command that it ends with."""

import re
from dataclasses import replace

from imgkit.guest.probe import wrappers
from imgkit.guest.probe.programs import Program
from imgkit.verify.trial.session import Start

_SETS_UP = re.compile(r"(export |cd |source |\. |mkdir |umask |\w+=(\S*|\"[^\"]*\")$)")
_WAITS = re.compile(r"(until|while) |\S*wait\S* ")
# The last command may rely on what these make.
_MAKES = re.compile(
    r"\b(install|download\w*|fetch\w*|sync|setup|bootstrap|curl|wget|clone|envsubst|sed|cp|ln|tar|unzip|chown|chmod"
    r"|make|eval|shift|set --|collectstatic|locale-gen)\b|\.sh\b|>>? *(?!/dev/|&)[/\w$\"]|<<"
)
_OF_A_BLOCK = re.compile(r"(fi|done|esac|then|else|do)\b|[})]")


def start_of(start: Start, shell: Program, script: str) -> Start | None:
    """A start of that command after only the lines that set its variables. It needs no entrypoint."""
    letters, operands = wrappers.shell_operands(shell.argv[1:])
    lines = re.split(r" *(?:&&|;) *" if "c" in letters else r"\n", script.replace("\\\n", " "))
    *before, last = [each.rstrip() for each in lines if each.strip() and not each.lstrip().startswith("#")] or [""]
    kept = [each for each in before if _SETS_UP.match(each)]
    dropped = [each.strip() for each in before if each not in kept]
    is_lost = any(_SETS_UP.match(each) or _MAKES.search(each) for each in dropped if not _WAITS.match(each))
    is_whole = all(each.count('"') % 2 == each.count("'") % 2 == 0 for each in (*kept, last))
    if not dropped or is_lost or not is_whole or _OF_A_BLOCK.match(last) or last[:1].isspace():
        return None
    named = operands[1:] if "c" in letters else operands
    return replace(start, args=(shell.argv[0], "-c", "\n".join([*kept, last]), *named))
