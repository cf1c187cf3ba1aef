"""A model or a module that a command does not find was not meant to be mounted, if the image has it elsewhere."""

import re

from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import data_files
from imgkit.verify.collect.collector import Collector

_MODEL = re.compile(rf"/[\w./+-]+{data_files.MODEL_SUFFIX}")


def note(error: str, volumes: tuple[str, ...], collector: Collector) -> str:
    """Says where, for the error of a model's file or a module that is absent."""
    for name in re.findall(r"No module named '?(\w+)(?:'|$)", error)[:1]:
        answer = collector.one(Request(read(data_files.module_namesakes, name), timeout=300))
        for found in [] if answer.error else answer.facts[:1]:
            return f"The image has it at {found}, where this Python and this user do not look."
    for path in _MODEL.findall(error)[:1]:
        if not path.startswith(("/mnt/", *volumes)):
            answer = collector.one(Request(read(data_files.namesakes, path), timeout=300))
            for found in [] if answer.error else answer.facts[:1]:
                return f"The image has that file at {found}: move it, or correct the path."
    return ""
