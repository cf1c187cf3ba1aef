"""Why a program gave up, where it says so in words that imgkit does not know."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from imgkit.facts import error_causes
from imgkit.facts.error_causes import Cause
from imgkit.facts.processes import Process
from imgkit.guest.probe import wrappers
from imgkit.guest.probe.programs import Program
from imgkit.verify.trial.observed import Death, Observed

_READ_LINES = 1500
_OF_A_SERVICE = re.compile(r"(?i)server|broker|connect|time.?out|timed out|unavailable|retr(y|ies)|host|endpoint|auth")
_SCRIPTS = (".py", ".pl", ".rb", ".js", ".R")


def cause_of(process: Process, death: Death, seen: Observed) -> Cause | None:
    program, has_traceback = process.runs, any(each.lstrip().startswith('File "') for each in death.lines)
    is_own = not has_traceback or _OF_A_SERVICE.search(death.said) or _is_raised_by_own_code(death.lines)
    if is_own and seen.activity.has_just_failed_to_connect(process):
        return Cause("network")
    sources = () if has_traceback else (script_of(program, seen),) if program.is_shell else _sources(program, seen)
    causes = (error_causes.explain_message(death.said, each, seen.setting) for each in sources)
    if not program.is_python:
        log = "\n".join(seen.activity.lines(process.first_line)[-_READ_LINES:])
        causes = (each for each in (*causes, error_causes.explain_stack(log, seen.setting)))
    return next(filter(None, causes), None) or _unset_in_a_test(program, seen) or _tested(process, death, seen)


def unset_in_a_template(seen: Observed) -> Cause | None:
    """envsubst leaves nothing for a variable that is not set, and whatever reads its output then fails."""
    for each in (each for each in seen.activity.processes.values() if each.runs.name == "envsubst"):
        paths = re.findall(r"""envsubst[^<\n]*<\s*["']?([\w./-]+)""", script_of(each.started_by, seen))
        text = "".join(seen.setting.text_of(posixpath.join(each.runs.folder, path)) for path in paths)
        for name in (name for name in re.findall(r"\$\{?([A-Z][A-Z\d_]+)", text) if not each.runs.env.get(name)):
            return Cause("variable", name)
    return None


def _is_raised_by_own_code(lines: Sequence[str]) -> bool:
    last = "\n".join(lines).rpartition('File "')[2]
    return bool(re.match(r"(?![^\n]*(-packages/|/lib/python3))[^\n]*\n\s*raise ", last))


def _sources(program: Program, seen: Observed) -> Iterator[str]:
    """The scripts and the modules that its first arguments name."""
    for word in (each.partition(":")[0] for each in program.argv[1:4] if not each.startswith("-")):
        module = word.replace(".", "/")
        names = [word] if word.endswith(_SCRIPTS) else [f"{module}.py", f"{module}/__main__.py"] * program.is_python
        yield from (seen.setting.text_of(posixpath.join(program.folder, each)) for each in names)


def script_of(shell: Program, seen: Observed) -> str:
    letters, operands = wrappers.shell_operands(shell.argv[1:])
    if "c" in letters or not operands:
        return "".join(operands[:1])
    return seen.setting.text_of(posixpath.join(shell.folder, operands[0]))


def _unset_in_a_test(program: Program, seen: Observed) -> Cause | None:
    """An argument or a variable by which a script that gave up chooses what to do, and that nothing has set."""
    text = script_of(program, seen) if program.is_shell else ""
    if len(program.argv) == 2 and re.search(
        r"""(\bcase|\[|\btest) +(-[nz] +)?"?\$(\{1(:?-)?\}|1|#)|\b(getopts|shift)\b""", text
    ):
        return Cause("argument")
    tested = re.findall(r"""(?:\bcase|\[|\btest) +(?:-[nz] +)?"?\$\{?([A-Z]\w+)(?!\w|:?[-=][^}])""", text)
    tested += re.findall(r"\$\{([A-Z]\w+):?\?.*2> ?/dev/null", text)  # the shell's own message is hidden
    unset = (name for name in tested if not program.env.get(name) and not re.search(rf"\b{name}=", text))
    return next((Cause("variable", name) for name in unset if not error_causes.is_the_images(name)), None)


def _tested(process: Process, death: Death, seen: Observed) -> Cause | None:
    """What a script has tested with a program, in silence, or by a name that it has in another variable."""
    program = process.runs
    if program.name == "printenv" and program.argv[1:]:
        return Cause("variable", program.argv[-1])
    text = script_of(program, seen) if program.is_shell else ""
    named = (each for each in re.findall(r"\b[A-Z]\w+|\w+_\w+", death.said) if "${!" in text)
    listed = (each for each in named if re.search(rf"(?m)^[^\"'#\n]*\s{each}(?![\w=])", text))
    if name := next((each for each in listed if not program.env.get(each)), ""):
        return Cause("variable", name)
    paths = re.findall(r"""(?:\[|\btest) +(?:! +)?-[edfrs] +["']?(/[\w./-]+)""", text) * (not death.lines)
    paths += [f"{each}/" for each in program.argv[-1:] if program.name == "mountpoint"]
    return next((Cause("mount", mount) for each in paths if (mount := error_causes.mount_of(each, seen.setting))), None)
