"""A script that wants a database or a variable stops before its later commands, unless it is made to go on."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from imgkit.facts import error_causes, tracebacks
from imgkit.facts.error_causes import FAULT, Setting
from imgkit.guest.probe import wrappers
from imgkit.guest.probe.programs import Program
from imgkit.verify.trial import unexplained
from imgkit.verify.trial.observed import Death, Observed
from imgkit.verify.trial.session import Start

# Only `exit 0` ends it, and a wait ends its loop. Nothing is removed, since a variable in a path may be empty.
_GOES_ON = """shopt -s expand_aliases 2> /dev/null
_imgkit_exit() { [ "${1:-1}" != 0 ] || exit 0; }
alias exit=_imgkit_exit sleep='break 2> /dev/null; :' rm=: mv=:
"""
_CHANGES = {
    r"\bset +(-[aeuxE]*[eu][aeuxE]*(o +\w+)?|-o +(errexit|nounset))(?!\w)": ":",
    r"(\$\{\w+):?\?[^}]*\}": r"\1-}",
    r"\$\{?BASH_SOURCE(\[0\])?\}?": "$0",
}
# A later command may rely on what these bring.
_BRINGS = re.compile(
    r"\b(install|uv sync|download\w*|clone|setup|bootstrap|unzip|tar -?\w*x|chmod \S*x)\b| -delete|\| *sh\b"
)
_FOLDER = re.compile(r"""(?:=|:-|> ?)["']?(/(?!dev|proc|sys|etc|run|tmp)\w[\w/-]*)""")
_OF_NGINX = re.compile(r"(?m)^[ \t]*(proxy_set_header +\S+ +\$([a-z_]+) *;)")
_LIST_THEM = "Name the variables to replace, as in `envsubst '$UPSTREAM'`."
_NOT_FOUND = re.compile(r"(\S+): (?:line )?\d+: ([\w.+-]+): (?:command )?not found")
NOT_RUN = re.compile(
    r"(/\S+): \d+: (?:Syntax error: redirection|Bad substitution)"
    r"|\S+: (?:line \d+: )?(/\S+): (?:\S+: bad interpreter|cannot execute: required file)"
)
_ONLY_TELLS = re.compile(r"tput|clear|figlet|column|hostname|logger|lsb_release|free|uptime|nproc|ps|git|mail|break")


def going_on(start: Start, shell: Program, script: str, setting: Setting) -> Start | None:
    """A start of the script in which no failure ends it, and its folders exist. It needs no entrypoint."""
    letters, operands = wrappers.shell_operands(shell.argv[1:])
    entered = set(re.findall(r"""\bcd +"?\$\{?([A-Z]\w*)""", script)) - {
        *setting.env,
        *re.findall(r"(\w+)=", script),
        "HOME",
    }
    if not script or script.startswith(_GOES_ON) or _BRINGS.search(script) or entered:
        return None
    for old, new in _CHANGES.items():
        script = re.sub(old, new, script)
    if "c" in letters and not re.search(r"[][]|\b(test|if|command|which)\b|\|\|", script):
        script = script.replace(" && ", "; ")
    named = operands[1:] if "c" in letters else operands
    folders = {error_causes.mount_of(f"{each}/", setting) for each in _FOLDER.findall(script)}
    taken = {"", "/", *setting.volumes, *start.settings.tmpfs}
    settings = replace(start.settings, tmpfs=(*start.settings.tmpfs, *sorted(folders - taken)))
    return replace(start, args=(shell.argv[0], "-c", _GOES_ON + script, *named), settings=settings)


def absent_programs(seen: Observed) -> Iterator[Death]:
    """Those that a job's script ran without a test. A shell starts no process for one, so only its log tells."""
    main = seen.activity.command.runs
    for line in seen.activity.lines() if seen.exit and main.is_shell else ():
        if found := NOT_RUN.match(line):
            text, name = unexplained.script_of(main, seen), posixpath.basename(found[1] or found[2])
            if not _is_tested(name, text):
                yield Death("its script runs another that cannot run", FAULT, line.strip(), [line])
        elif (found := _NOT_FOUND.fullmatch(line.strip())) and not _ONLY_TELLS.fullmatch(found[2]):
            text = unexplained.script_of(main, seen)
            text += "\n" + (seen.setting.text_of(found[1]) if "/" in found[1] else "")
            cause = error_causes.explain(tracebacks.entries([line])[0], seen.setting)
            if not _is_tested(found[2], text) and cause == FAULT:
                yield Death("its script runs a program that the image lacks", FAULT, line.strip(), [line])


def _is_tested(program: str, script: str) -> bool:
    name = re.escape(program)
    return bool(re.search(rf"\b(if|elif|while)\s[^;\n]*{name}|{name}[^;\n]*\|\||\|\|.*{name}|trap .*{name}", script))


def blanked_variables(seen: Observed) -> Iterator[Death]:
    """Given no list of variables, envsubst also replaces nginx's own, whatever a deployment sets."""
    main = seen.activity.command.runs
    script = unexplained.script_of(main, seen) if seen.exit and seen.exit.code and main.is_shell else ""
    for path in re.findall(r"""envsubst\s*<\s*["']?(/[\w./-]+)""", script) * ("nginx" in script):
        for line, name in _OF_NGINX.findall(seen.setting.text_of(path))[:1]:
            if name not in main.env and not re.search(rf"\b{name}=", script):
                said = f"envsubst leaves nothing of ${name} in {path}"
                yield Death("its script spoils nginx's configuration", FAULT, said, [line], _LIST_THEM)
