"""The kernel could not start the image's command."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.start import Program, Start
from imgkit.rules.rule import Rule


def judge(image: Overview, _: None) -> Iterator[Finding]:
    if finding := fault(image.start):
        yield finding


def fault(start: Start) -> Finding | None:
    if not start.program:
        return None
    found = _fault(start.program) or (_fault(start.by_shell, by_shell=True) if start.by_shell else None)
    return RULE.fault(start.program.name, *found) if found else None


def _fault(program: Program, by_shell: bool = False) -> tuple[str, str] | None:
    """The evidence and the cure."""
    name, status, line = program.name, program.status, program.line
    if not status or status.type != "file":
        return (
            f"{name} is not {'a file of the image' if '/' in name else 'on the PATH'}",
            "Install it, or correct its name.",
        )
    if not status.mode & 0o111:
        return f"{name} has the mode {status.mode:04o}", "Make it executable."
    if program.absent_loader:
        return f"{name} needs the loader {program.absent_loader}", "Build it for this image's C library and CPU."
    if line is None:
        return None
    if not line.startswith("#!"):
        cure = "Add that line, with no byte order mark before it."
        return None if by_shell else (f"{name} does not start with #!", cure)
    if line.endswith("\r"):
        return f"{name} has CRLF line endings", "Save it with LF."
    for evidence, cure in filter(None, map(_fault, program.interpreters)):
        return f"{name} starts with {line}, and {evidence}", cure
    return None


RULE = Rule("entrypoint", judge)
