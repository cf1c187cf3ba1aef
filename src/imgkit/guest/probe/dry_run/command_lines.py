"""A program's arguments in a dry run: each subcommand in turn, the usual defaults, and else the placeholder."""

from __future__ import annotations

import argparse
import enum
import inspect
import os
import pkgutil
import re
import sys
from typing import Any, Callable, Iterable, NoReturn, Sequence

from . import callbacks, choices, deployment, files, own_code, report, runtime, watchdog
from .placeholder import UNKNOWN, WORD, Undecided, is_unknown, named, sample_or_word

_MOST_SUBCOMMANDS = 12
# A word that is no path, address or device.
_WORD = re.compile(r"(?i)(?!cuda|gpu|npu|nccl|localhost|auto)[a-z][\w,-]*")
_OF_A_PLATFORM = re.compile("device|backend|provider|env|engine|runtime|accel|cloud|stor|driver|precision|dtype")
_COUNTS_WORKERS = re.compile(r"--(\w+[-_])?(workers|jobs|proc\w*|threads|concurrency)")


_SERVES_NOTHING = re.compile(r"(^|[ /])(worker|beat|dramatiq)( |$)")
_MAY_SERVE = re.compile(r"api|web|http|rpc|run|start|app|ui|dash|listen|all|up")
_SERVES = re.compile(r"corn\b|serve|daphne|granian|uwsgi")

# The image's command, with the scripts that lead to the program.
command = ""
# Whether it has been seen to start and stay up, and so is likely to get no further arguments.
needs_no_more = False
_entered: list[str] = []


class Namespace(argparse.Namespace):
    def __getattr__(self, name: str) -> Any:
        return UNKNOWN


def parsed(parser: argparse.ArgumentParser) -> Any:
    """It returns once for each subcommand, in a process of its own."""
    actions = (each for each in parser._actions if each.default != argparse.SUPPRESS)
    kept = {
        each.dest: _required(each) if each.required else value_of(each.default, each.option_strings, each.type)
        for each in actions
    }
    kept.update({name: each for name, each in parser._defaults.items() if callable(each) or name not in kept})
    for action in (each for each in parser._actions if isinstance(each, argparse._SubParsersAction)):
        name = each_in_turn(action.choices)
        return Namespace(**{**kept, action.dest: name, **vars(parsed(action.choices[name]))})
    lists = filter(_lists_subcommands, parser._actions)
    for listed in sorted(lists, key=lambda each: not names_work(each.dest, each.option_strings))[:1]:
        kept[listed.dest] = each_in_turn(listed.choices or ())
    return Namespace(**kept)


def _required(action: argparse.Action) -> Any:
    given = value_of(UNKNOWN, action.option_strings, action.type) if not action.nargs else UNKNOWN
    return named(given, action.dest) if names_work(action.dest, action.option_strings) else given


def names_work(name: str, options: Iterable[str]) -> bool:
    """Whether an argument may choose what to do, as a subcommand does."""
    return bool(deployment.NAMES_WORK.search(name)) or not "".join(options).startswith("-")


def chooses_work(name: str) -> bool:
    """Of a required option that lists its values. An image may be made for only one back end or device."""
    return not _OF_A_PLATFORM.search(name)


def _lists_subcommands(action: argparse.Action) -> bool:
    """As `add_argument("task", choices=TASKS)` does."""
    is_listed = action.choices and not action.type and all(type(each) is str for each in action.choices)
    return bool(is_listed and action.required) and chooses_work(action.dest) and not action.nargs


def each_in_turn(subcommands: Iterable[str]) -> str:
    for name in chosen(subcommands):
        if (status := watchdog.fork()) is None:
            _entered.append(name)
            report.send(f"{report.CALLED}{name}\n")
            return name
        if status:
            break
    os._exit(0)


def instead_of(function: Any, given: tuple[Any, ...]) -> Callable[[], Any] | None:
    """For the libraries that make a command line of plain functions, and call one."""
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', '')}"
    if name not in ("typer.main.run", "fire.core.Fire") or not given:
        return None

    def run() -> None:
        offered = given[0]
        if own_code.is_own_class(offered):
            offered = offered(**callbacks.completed(offered, (), {}, False))
        if not own_code.is_own(offered):
            members = offered if type(offered) is dict else dict(inspect.getmembers(offered, inspect.ismethod))
            offered = members[each_in_turn(each for each in members if each[0] != "_")]
        own_code.handlers.append(("'command'", offered))

    return run


def instead_of_import(function: Any, given: tuple[Any, ...]) -> Callable[[], Any] | None:
    """For `import_module(f"jobs.{name}")`, which makes a subcommand of each module in that package."""
    package, _, last = str(sample_or_word(given[0]) if given and is_unknown(given[0]) else "").rpartition(".")
    if not (choices.pick and last == WORD and deployment.NAMES_WORK.search(package.rpartition(".")[2])):
        return None

    def run() -> Any:
        modules = (each.name for each in pkgutil.iter_modules(function(package).__path__) if each.name[0] != "_")
        module = function(f"{package}.{each_in_turn(modules)}")
        vars(module).setdefault("__getattr__", _of_a_helper)
        return module

    return None if package.startswith(".") or WORD in package else run


def _of_a_helper(name: str) -> NoReturn:
    """A module that lacks a job's function is no job."""
    raise AttributeError(name) if name.startswith("__") else Undecided


def serves_requests(subcommands: Iterable[str] = ()) -> bool:
    """A worker or a migration may import the views, and lack the packages that only those need."""
    if os.path.basename(sys.argv[0]) in ("manage.py", "django-admin"):
        return "runserver" in command
    if given := [each for each in (*subcommands, *_entered) if is_named(each)]:
        return any(_MAY_SERVE.search(each) for each in given) or bool(_SERVES.search(command))
    return not _SERVES_NOTHING.search(command) or bool(_SERVES.search(command))


def is_named(subcommand: str) -> bool:
    return subcommand.replace("-", "_") in command.replace("-", "_").split()


def chosen(subcommands: Iterable[str]) -> list[str]:
    """One source often serves several images, each with the packages for its own subcommand only.

    An image that names none offers all, though some may want an optional package.
    """
    names = list(subcommands)
    given = list(filter(is_named, names))
    runtime.is_optional |= not given and len(names) > 1
    return given or [each for each in names if not own_code.is_disruptive(each)][:_MOST_SUBCOMMANDS]


def value_of(default: Any, options: Sequence[str], convert: Any = None) -> Any:
    """Only some defaults are likely to be used: flags, plain words, a count of workers, None, and the image's files.

    What the image's command gives takes the place of the default.
    """
    words = re.split(r"[\s=]+", command)
    if given := [after for word, after in zip(words, [*words[1:], ""]) if word in options]:
        if isinstance(default, bool) or not re.fullmatch(r"[\w./][\w./-]*", given[-1]):
            return UNKNOWN
        default = given[-1]
    if files.is_path(default) and (needs_no_more or files.came_with_the_image(default)):
        is_of_a_model = re.search("model|weights|checkpoint|template|asset", f"{options} {default}")
        is_kept = needs_no_more or os.path.isfile(default) or is_of_a_model
        is_path = isinstance(convert, type) and issubclass(convert, os.PathLike)
        if is_kept and (is_path or convert in (None, str)):
            return convert(default) if is_path else default
    is_of_the_system = deployment.OF_THE_SYSTEM.search("".join(options).upper())
    is_word = type(default) is str and bool(_WORD.fullmatch(default) or is_of_the_system) and convert in (None, str)
    is_word |= type(default) is list and all(type(each) is str and _WORD.fullmatch(each) for each in default or [0])
    is_word |= type(default) is int and any(map(_COUNTS_WORKERS.fullmatch, options))
    is_place = re.search(
        "dir|path|file|folder|model|data|host|out|bucket|input|source|src|ur[il]|dsn", "".join(options)
    )
    if default is None and not is_place and "".join(options).startswith("-"):
        return deployment.missed("".join(options), None)
    return default if isinstance(default, (bool, enum.Enum)) or (is_word and not is_place) else deployment.like(default)
