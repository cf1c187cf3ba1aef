"""Unified diffs, from git or `diff -u`. A hunk may move, but every line of it must match."""

from __future__ import annotations

import codecs
import os
import re
from typing import NamedTuple

from ..support import StepError
from .hunks import Hunk, StaleError, apply_hunks
from .text import check_python, decode, encode
from .tree import Content, Tree

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_GIT = re.compile(r'diff --git ("(?:\\.|[^"\\])*"|.+?) ("(?:\\.|[^"\\])*"|b/.+|\S+)$')
_EXTENDED = re.compile(r"(old mode|new mode|new file mode|deleted file mode|(?:rename|copy) (?:from|to)) (.+)")
_EPOCH = re.compile(r"\t(1970-01-01|1969-12-31) \d\d:\d\d:00(\.0+)? ")


class Change(NamedTuple):
    """What a diff does to one file. A name is None on the side where the file does not exist."""

    old: str | None
    new: str | None
    old_mode: int | None
    new_mode: int | None
    hunks: list[Hunk]

    def reverse(self) -> Change:
        return Change(self.new, self.old, self.new_mode, self.old_mode, [hunk.reverse() for hunk in self.hunks])


def parse(data: bytes, strip: int | None = None, file: str | None = None) -> list[Change]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise StepError("the diff is saved as UTF-16; save it as UTF-8, or write it with `git diff --output`")
    text = data.decode("utf-8-sig", "surrogateescape")
    lines = [line[:-1] if line.endswith("\r") else line for line in text.rstrip("\n").split("\n")]
    changes = []
    at = 0
    while at < len(lines):
        if lines[at].startswith("diff --git ") or _starts_file(lines, at):
            change, at = _change(lines, at, strip)
            changes.append(change)
        elif _HUNK.match(lines[at]):
            raise StepError(f"line {at + 1}: a hunk with no file above it; is the count of the one before wrong?")
        elif re.match(r"GIT binary patch$|Binary files .* differ$", lines[at]):
            raise StepError(f"line {at + 1}: binary changes are not supported; use a 'file' step")
        else:
            at += 1
    if not changes:
        raise StepError("this is not a unified diff; make it with `git diff` or `diff -u`")
    if file and len(changes) > 1:
        raise StepError("'file' goes with a diff of one file, and this has several")
    if file:
        changes = [changes[0]._replace(old=changes[0].old and file, new=changes[0].new and file)]
    for name in (name for change in changes for name in change[:2] if isinstance(name, str)):
        if not name or name.startswith("/") or ".." in name.split("/") or "\0" in name:
            raise StepError(f"the path {name!r} does not stay under the patch's root; set 'strip' or 'file'")
    return changes


def _starts_file(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 3]] == ["--- ", "+++ ", "@@ -"]


def _change(lines: list[str], at: int, strip: int | None) -> tuple[Change, int]:
    git = _GIT.match(lines[at])
    old, new = (_name(git[1]), _name(git[2])) if git else (None, None)
    extended: dict[str, str] = {}
    if lines[at].startswith("diff --git "):
        at += 1
        while at < len(lines) and (_EXTENDED.match(lines[at]) or re.match(r"(\w+ )?index ", lines[at])):
            extended.update(_EXTENDED.findall(lines[at]))
            at += 1
    if "copy from" in extended or any(value in ("120000", "160000") for value in extended.values()):
        raise StepError(f"line {at}: copies, symbolic links and submodules are not supported in a diff")
    hunks = []
    if _starts_file(lines, at):
        old, new = _name(lines[at][4:]), _name(lines[at + 1][4:])
        epoch = [bool(_EPOCH.search(line)) for line in lines[at : at + 2]]  # how `diff -N` marks absence
        at += 2
        while at < len(lines) and _HUNK.match(lines[at]):
            hunk, at = _hunk(lines, at)
            hunks.append(hunk)
        if not hunks:
            raise StepError(f"line {at + 1}: the hunk's header cannot be read")
        if (
            at < len(lines)
            and lines[at][:1] in ("+", "-")
            and lines[at].strip() != "--"
            and not _starts_file(lines, at)
        ):
            raise StepError(f"line {at + 1}: the hunk above has more lines than its header counts")
        absent = (epoch[0] and not hunks[0].old_start, epoch[1] and not hunks[0].new_start)
    else:
        absent = (False, False)
    old, new = _stripped(old, new, strip, bool(git))
    if "rename from" in extended and "rename to" in extended:
        old, new = _name(extended["rename from"]), _name(extended["rename to"])
    elif old and new:  # `diff -u file.orig file`, or `diff -u file file.new`
        old = new = old if new.startswith(old) else new
    old = None if absent[0] or "new file mode" in extended else old
    new = None if absent[1] or "deleted file mode" in extended else new
    if old is None and new is None:
        raise StepError(f"line {at}: cannot tell which file this changes")
    modes = [extended.get("old mode"), extended.get("new mode") or extended.get("new file mode")]
    old_mode, new_mode = ((0o755 if mode.endswith("755") else 0o644) if mode else None for mode in modes)
    return Change(old, new, old_mode, new_mode, hunks), at


def _name(field: str) -> str | None:
    quoted = re.match(r'"((?:\\[0-3][0-7]{2}|\\["\\tn]|[^"\\])*)"', field)
    if quoted:  # git writes unusual bytes as C escapes
        return decode(encode(quoted[1]).decode("unicode_escape").encode("latin-1"))
    name = field.partition("\t")[0].rstrip()
    return None if name == "/dev/null" else name


def _stripped(old: str | None, new: str | None, strip: int | None, git: bool) -> tuple[str | None, str | None]:
    if strip is None:
        tops = [name.partition("/")[0] for name in (old, new) if name and "/" in name]
        two_trees = len(tops) == 2 and tops[0] != tops[1]
        strip = int(two_trees or (tops in (["a"], ["b"]) and (git or not (old and new))))
    old, new = (name and "/".join(name.split("/")[strip:]) for name in (old, new))
    return old, new


def _hunk(lines: list[str], at: int) -> tuple[Hunk, int]:
    header = _HUNK.match(lines[at])
    assert header
    left = {"-": int(header[2] or 1), "+": int(header[4] or 1)}
    body: list[tuple[str, str]] = []
    start = at = at + 1
    while left["-"] > 0 or left["+"] > 0 or (at < len(lines) and lines[at].startswith("\\")):
        if at >= len(lines) + 3:
            raise StepError(f"line {start}: the diff ends inside this hunk")
        line = (lines[at] if at < len(lines) else "") or " "  # editors trim the blank of an empty line
        if line[0] == "\\" and body:
            body[-1] = (body[-1][0], body[-1][1].rstrip("\n"))
        elif line[0] in " +-":
            body.append((line[0], line[1:] + "\n"))
            for sign in "+-" if line[0] == " " else line[0]:
                left[sign] -= 1
        if line[0] not in " +-\\" or min(left.values()) < 0:
            raise StepError(f"line {start}: the hunk's lines do not agree with the counts in its header")
        at += 1
    if not body:
        raise StepError(f"line {start}: the hunk is empty")
    return Hunk(int(header[1]), int(header[3]), body), at


def apply(changes: list[Change], tree: Tree) -> tuple[Tree | None, list[str]]:
    """The changed tree, or None if the diff is there already; and the files concerned."""
    names = list(dict.fromkeys(name for change in changes for name in (change.old, change.new) if name))
    changed = _decide(changes, tree)
    if changed and _decide(changes, changed):
        raise StepError("the diff would apply again on a second run; make it with more context (-U8)")
    for name in (name for name in names if name.endswith(".py")):
        fault = changed and _syntax_fault(changed, name)
        if fault and tree.read(name) and not _syntax_fault(tree, name):
            raise StepError(f"{name} would not compile afterwards: {fault}")
    return changed, names


def _syntax_fault(tree: Tree, name: str) -> SyntaxError | None:
    content = tree.read(name)
    try:
        check_python(decode(content.data if content else b""))
    except SyntaxError as error:
        return error
    return None


def _decide(changes: list[Change], tree: Tree) -> Tree | None:
    try:
        undone: int | None = _apply_all([change.reverse() for change in reversed(changes)], tree.fork())
    except StepError:
        undone = None
    changed = tree.fork()
    try:
        moved = _apply_all(changes, changed)
    except StepError:
        # Every file is absent from a wrong root, so a deletion needs its folder as a witness.
        if undone is None or not any(c.new or os.path.isdir(os.path.dirname(tree.path(c.old or ""))) for c in changes):
            raise
        return None
    # Text that repeats can fit both ways. Only the diff's own line numbers can settle that.
    if undone is not None and bool(undone) == bool(moved):
        raise StepError("the diff fits both as applied and as not applied; make it with more context (-U8)")
    return changed if undone is None or not moved else None


def _apply_all(changes: list[Change], tree: Tree) -> int:
    """Returns how many lines the hunks had to move. The error names all that does not fit."""
    moved, faults, failing = 0, [], []
    for change in changes:
        try:
            moved += _apply_one(change, tree)
        except StepError as error:
            faults.append(str(error))
            numbers = error.numbers if isinstance(error, StaleError) else []
            listed = f" (hunk{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))})" if numbers else ""
            failing.append(f"{change.old or change.new}{listed}")
    if len(faults) > 1 or (faults and len(numbers) > 1):  # last, since a build shows only the end of a long message
        faults.append(f"In all, the diff does not fit {', '.join(failing)}.")
    if faults:
        raise StepError("\n".join(faults))
    return moved


def _apply_one(change: Change, tree: Tree) -> int:
    before = tree.read(change.old) if change.old else Content(b"", 0o644)
    if before is None:
        raise StepError(f"{tree.path(change.old or '')} does not exist")
    if change.new and change.new != change.old and tree.read(change.new):
        raise StepError(f"{change.new} exists already, and the diff creates it")
    mode = before.mode
    if change.new_mode and bool(change.new_mode & 0o100) != bool(mode & 0o100):
        mode = mode | (mode & 0o444) >> 2 if change.new_mode & 0o100 else mode & ~0o111
    elif change.old == change.new and not change.hunks:
        raise StepError(f"{change.old} has that mode already")
    text, moved = apply_hunks(change.hunks, decode(before.data), change.old or change.new or "")
    if change.new is None and text:
        raise StepError(f"{change.old} holds more than the diff deletes")
    if change.old:
        tree.write(change.old, None)
    if change.new:
        tree.write(change.new, Content(encode(text), mode))
    return moved
