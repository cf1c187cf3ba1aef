"""A program's arguments in a dry run: each subcommand in turn, the usual defaults, and else the placeholder."""

from __future__ import annotations

import argparse
import os
import re
from typing import Any, Iterable

from . import runtime
from .placeholder import UNKNOWN

_MOST_SUBCOMMANDS = 6
# A word that is no path, address or device.
_WORD = re.compile(r"(?i)(?!cuda|gpu|npu|nccl|localhost|auto)[a-z][\w-]*")

# The image's command, with the scripts that lead to the program.
command = ""


class Namespace(argparse.Namespace):
    def __getattr__(self, name: str) -> Any:
        return UNKNOWN


def parsed(parser: argparse.ArgumentParser) -> Any:
    """It returns once for each subcommand, in a process of its own."""
    actions = (each for each in parser._actions if each.default != argparse.SUPPRESS)
    kept = {each.dest: value_of(each.default, each.option_strings, each.type) for each in actions}
    kept.update({name: each for name, each in parser._defaults.items() if callable(each)})
    for action in (each for each in parser._actions if isinstance(each, argparse._SubParsersAction)):
        for name in chosen(action.choices):
            if not (child := os.fork()):
                runtime.send(f"{runtime.CALLED}{name}\n")
                return Namespace(**{**kept, action.dest: name, **vars(parsed(action.choices[name]))})
            if os.waitpid(child, 0)[1]:
                break
        os._exit(0)
    return Namespace(**kept)


def is_named(subcommand: str) -> bool:
    return subcommand.replace("-", "_") in command.replace("-", "_").split()


def chosen(subcommands: Iterable[str]) -> list[str]:
    """One source often serves several images, each with the packages for its own subcommand only.

    An image that names none offers all, though some may want an optional package.
    """
    names = list(subcommands)
    named = list(filter(is_named, names))
    runtime.is_optional |= not named and len(names) > 1
    return named or [each for each in names if not runtime.is_disruptive(each)][:_MOST_SUBCOMMANDS]


def value_of(default: Any, options: Iterable[str], convert: object = None) -> Any:
    """Of the defaults, only the flags, the plain words and the image's own files are likely to be used."""
    if any(each in re.split(r"[\s=]", command) for each in options):
        return UNKNOWN
    if isinstance(default, (str, os.PathLike)) and os.path.isfile(default) and runtime.came_with_the_image(default):
        return default
    is_word = type(default) is str and _WORD.fullmatch(default) and convert in (None, str)
    is_place = re.search("dir|path|file|folder|model|data|host|out|bucket", "".join(options))
    return default if type(default) is bool or (is_word and not is_place) else UNKNOWN
