"""The image's user could not start its command."""

import re
from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.guest.probe.module_source import ALWAYS
from imgkit.guest.probe.read.application import Problem
from imgkit.guest.probe.read.start import Program, PythonCode, ShellText
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some

_UNLESS = "; that stops the start unless the script before it makes up for it"
# A start with no input does not disprove that.
FOR_INPUT = ", and the script runs it for each input"
_CURES = {
    "module": "Install it, or correct its name.",
    "name": "Install releases that suit each other, or correct the name.",
    "program": "Install it.",
    "library": "Install it, or put its folder on the loader's path.",
    "syntax": "Correct it, or use the Python that it is for.",
    "permission": "Change its mode or its owner, or correct `user`.",
}


def judge(image: Overview, _: None) -> Iterator[Finding]:
    """Only the first fault, since what comes after it never starts."""
    start = image.start
    if start.refusal:
        yield RULE.fault(*start.refusal, "Create that user or folder in a step, or correct the setting.")
        return
    for each in (each for each in start.programs if each.may_be_mounted):
        yield RULE.note(each.name, f"{each.path} is not a file of the image, so the cluster must mount its folder")
    found = [(each.doubt, each.name, _fault(each)) for each in start.programs if not each.may_be_mounted]
    found += [(each.doubt, each.subject, _unparsed(each)) for each in start.scripts]
    found += [(each.doubt, _subject(each), _failure(each)) for each in start.code]
    for doubt, subject, fault in sorted(found, key=lambda each: each[0]):
        if fault:
            yield RULE.note(subject, fault[0] + _UNLESS, fault[1]) if doubt else RULE.fault(subject, *fault)
            return


def cure_of(problem: Problem) -> str:
    if problem.kind == "name" and not problem.place:
        return "Correct the name after the colon, or define it at the top of that module."
    return _CURES[problem.kind]


def disproof_of(problem: Problem) -> list[str]:
    """The import that would show the problem. The application's own modules are never imported for that."""
    return [problem.through or problem.wanted * (problem.kind == "module" and "." not in problem.wanted)]


def _subject(code: PythonCode) -> str:
    return "python -c" if code.entry.kind == "code" else code.entry.subject.partition(":")[0]


def _unparsed(script: ShellText) -> tuple[str, str] | None:
    cure = "Correct it, or name the shell that it is written for."
    return (f"{script.subject} has a syntax error: {script.fault}", cure) if script.fault else None


def _failure(code: PythonCode) -> tuple[str, str] | None:
    for problem in (each for each in code.application.problems if each.when == ALWAYS):
        what = {"module": "python -m ", "app": "the server's import of "}.get(code.entry.kind, "")
        return f"{what}{_subject(code)} would end with: {problem.error}", cure_of(problem)
    return None


def _fault(program: Program) -> tuple[str, str] | None:
    """The evidence and the cure."""
    name, status, line, is_read = program.name, program.status, program.line, program.how == "read"
    if not status and name == "source":
        return "this image's sh is dash, which has no `source`", "Write `.` for it, or name bash."
    if not status and " " in name and not is_read:
        cure = "Give each word its own item in the list. In a #! line, write `env -S`."
        return f"{name} is not on the PATH, since all of it is taken for one name", cure
    if not status or (status.type != "file" and not is_read):
        where = "a file of the image" if "/" in name or is_read else "on the PATH"
        mounted = " If the cluster mounts it, declare its folder a VOLUME." * is_read
        return f"{name} is not {where}{FOR_INPUT * program.is_for_input}", f"Install it, or correct its name.{mounted}"
    if not is_read and not status.mode & 0o111:
        return f"{name} has the mode {status.mode:04o}", "Make it executable."
    if denied := program.denied:
        file = denied.status
        return (
            f"user {denied.uid} may not {denied.verb} {denied.path}, "
            f"which has the mode {file.mode:04o} and the owner {file.uid}:{file.gid}",
            _CURES["permission"],
        )
    if program.absent_loader:
        return f"{name} needs the loader {program.absent_loader}", "Build it for this image's C library and CPU."
    if program.lacks:
        cure = "Install that, or put its folder on the loader's path."
        return f"{name} needs {some(program.lacks)}, which the loader does not find", cure
    if program.literal:
        cure = "Write the number, or start it with `sh -c 'exec ...'`."
        return f"{name} gets the text {program.literal} for its port, since no shell expands it", cure
    if (switch := program.switch) and switch.uid:
        return f"{name} works only for root, and user {switch.uid} runs it", "Remove it, or remove `user`."
    if switch and not switch.is_known:
        return f"{name} finds no user {switch.name} in /etc/passwd", "Add that user, or give its number."
    if line is None:
        return None
    if is_read and line.startswith("\x7fELF"):
        return f"a shell is given the program {name} as its script", "Take the shell out of the entrypoint."
    if not is_read and not line.startswith("#!"):
        cure = "Add that line, with no byte order mark before it."
        return None if program.how == "shell" else (f"{name} does not start with #!", cure)
    if line.endswith("\r"):
        return f"{name} has CRLF line endings", "Save it with LF."
    for evidence, cure in filter(None, (_fault(each) for each in program.interpreters)):
        if re.match(r"#!(?!/usr/|/bin/)\S+/bin/python", line) and evidence.endswith("not a file of the image"):
            cure = "A virtual environment works only at the path where it was made, and with the Python that made it."
        return f"{name} starts with {line}, and {evidence}", cure
    return None


RULE = Rule("entrypoint", judge)
