"""The command line: one module a command, loaded when it is called. Only this package prints or exits."""

import atexit
import functools
import gc
import importlib
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from imgkit import __version__
from imgkit.cli import interrupts
from imgkit.cli.options import Project
from imgkit.cli.output import complain
from imgkit.util.errors import INTERRUPTED, ImgkitError, UsageError, suggest

COMMANDS = (
    *("init", "list", "show", "lint", "schema", "doctor"),
    *("render", "build", "verify", "patch", "run", "shell", "bake"),
    *("try", "inspect", "fit", "size", "diff", "blame", "repack"),
    *("lock", "plan", "nightly", "bisect", "release", "releases"),
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise UsageError(f"imgkit has no command '{cmd_name}'", advice=suggest(cmd_name, COMMANDS))
        command = typer.main.get_command(importlib.import_module(f"imgkit.cli.commands.{cmd_name}").app)
        command.name = cmd_name
        for each in getattr(command, "commands", {"": command}).values():
            each.parse_args = functools.partial(_parse_once, each)
        return command


def _parse_once(command: Any, ctx: Any, args: list[str]) -> Any:
    """An option that takes one value would keep the last of several, without a word."""
    given = command.make_parser(ctx).parse_args(list(args))[2]
    for option in given:
        is_single = option.param_type_name == "option" and not (option.multiple or option.is_flag)
        if is_single and given.count(option) > 1 and not ctx.resilient_parsing:
            raise UsageError(f"{max(option.opts, key=len)} is given {given.count(option)} times, and takes one value")
    return type(command).parse_args(command, ctx, args)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"imgkit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
    project: Project = None,
) -> None:
    """Build, prove and release accelerator container images.

    \b
    Example:
      imgkit build rocm-vllm:rehearsal
    """
    given: dict[str, Any] = {"project": project}
    context.default_map = dict.fromkeys(COMMANDS, given) | {"patch": dict.fromkeys(("check", "new", "refresh"), given)}


def main() -> None:
    # A command is short and makes few cycles. Looking for them took a sixth of its time, much of it at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            with interrupts.raising():
                app(prog_name="imgkit")
        finally:
            sys.stdout.flush()
    except ImgkitError as error:
        _leave(error)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        # Whatever is still buffered cannot be written either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        _leave(UsageError(f"{error.filename or 'the output'}: {error.strerror or error}"))


def _leave(error: ImgkitError) -> None:
    complain(str(error))
    sys.exit(error.exit_code)
