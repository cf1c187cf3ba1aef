"""What a command does not find was not meant to be mounted, if the image or its build context has it elsewhere."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from imgkit.facts import error_causes
from imgkit.facts.error_causes import Setting
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import data_files
from imgkit.verify.collect.collector import Collector

_MODEL = re.compile(rf"/[\w./+-]+{data_files.MODEL_SUFFIX}")
_MOVED = "The image has that file at {}: move it, or correct the path."
_NOT_COPIED = "The build context has {}: copy it in, and check .dockerignore."
_NOT_PACKAGED = "The build context has {}: list it in the package's data, and check .dockerignore."


def notes(error: str, setting: Setting, collector: Collector, context: Path) -> Iterator[str]:
    """Each says where. A project often holds the model that its cluster mounts, so for that only the image counts."""

    def found(request: Request[list[str]]) -> list[str]:
        answer = collector.one(request)
        return [] if answer.error else answer.facts

    for name in re.findall(r"No module named '?(\w+)(?:'|$|\s)", error)[:1]:
        for each in found(Request(read(data_files.module_namesakes, name), timeout=300)):
            yield f"The image has it at {each}, where this Python and this user do not look."
        yield from _not_copied(context, f"{name}.py", f"{name}/__init__.py")
    paths = error_causes.paths_in(error, setting.workdir)
    sources = [each for each in paths if error_causes.is_of_the_project(each, setting.workdir)][-1:]
    for path in _MODEL.findall(error)[:1] or sources:
        if not path.startswith(("/mnt/", *setting.volumes)):
            for each in found(Request(read(data_files.namesakes, path), timeout=300)):
                yield _MOVED.format(each)
            yield from _not_copied(context, posixpath.basename(path)) if path in sources else ()
    # A dry run gives a bare path or a pattern, which may be of any file that goes with the code.
    is_bare = re.fullmatch(r"/[\w.+@*/-]+", error)
    if is_bare and not (_MODEL.search(error) or sources or error_causes.mount_of(error, setting)):
        folder, name = posixpath.split(error)
        namesakes = context.rglob(f"{posixpath.basename(folder)}/{name}" if "*" in name else name)
        beside = (each for each in namesakes if _goes_with_code(each, f"{folder}/{each.name}", context))
        left_out = _NOT_PACKAGED if "-packages/" in error else _NOT_COPIED
        yield from (left_out.format(each.relative_to(context)) for each in beside)
        tail = "/" + "/".join(error.removeprefix(setting.workdir.rstrip("/") + "/").lower().split("/")[-2:]).lstrip("/")
        others = found(Request(read(data_files.namesakes, error), timeout=300))
        yield from (_MOVED.format(each) for each in others if each.lower().endswith(tail))


def _goes_with_code(found: Path, wanted: str, context: Path) -> bool:
    """Whether it lies where `wanted` would, as seen from some source. What a deployment mounts lies apart."""
    inside = found.relative_to(context)
    shared = len(posixpath.commonprefix([inside.parts[::-1], tuple(wanted.split("/"))[::-1]]))
    has_code = any(any(each.glob("*.py")) for each in list(found.parents)[:shared])
    return has_code and not re.search(r"-packages/|(^|/)(test|example|sample|fixture)", str(inside))


def _not_copied(context: Path, *names: str) -> Iterator[str]:
    for path in (each.relative_to(context) for name in names for each in context.rglob(name)):
        if "-packages/" not in str(path):
            yield _NOT_COPIED.format(path)
