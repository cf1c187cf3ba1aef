"""The image has a Git LFS pointer in place of the file, as from a checkout without `git lfs pull`."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import data_files
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some

_CURE = "Run `git lfs pull` before the build, or leave the file out."


def judge(image: Overview, pointers: list[data_files.Pointer]) -> Iterator[Finding]:
    for path, user in (each for each in pointers if each.user):
        yield RULE.fault(path, f"is a Git LFS pointer, and not the file that {user} needs", _CURE)
    if unused := [each.path for each in pointers if not each.user]:
        yield RULE.note(some(unused, 2), "is a Git LFS pointer, and not the file itself", _CURE)


RULE = Rule("lfs-pointer", judge, lambda _: Request(read(data_files.pointers)))
