"""The arguments and flags that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from imgkit import api
from imgkit.util.errors import UsageError


class Architecture(str, Enum):
    amd64 = "amd64"
    arm64 = "arm64"


class Source(str, Enum):
    engine = "engine"
    registry = "registry"


def new_command() -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, no_args_is_help=True)


def _targets(incomplete: str) -> list[str]:
    return [target for target in api.target_names() if target.startswith(incomplete)]


_TARGET_HELP = "NAME, NAME:VARIANT, or the path of a recipe. In a name or a variant, * matches."
Target = Annotated[str, typer.Argument(metavar="TARGET", help=_TARGET_HELP, autocompletion=_targets)]
OptionalTarget = Annotated[str | None, typer.Argument(metavar="[TARGET]", help=_TARGET_HELP, autocompletion=_targets)]
Targets = Annotated[list[str] | None, typer.Argument(metavar="TARGET...", help=_TARGET_HELP, autocompletion=_targets)]
All = Annotated[
    bool, typer.Option("--all", help="Every variant of the project's recipes, or else of the built-in ones.")
]
Project = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder with recipes/ and images/; by default found upwards.")
]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override one of the recipe's vars.")]
Base = Annotated[str | None, typer.Option(metavar="IMAGE", help="Use this base image.")]
AnyImage = Annotated[
    str, typer.Argument(metavar="IMAGE", help="A reference, an archive from `docker save`, or an OCI layout.")
]
From = Annotated[
    Source | None,
    typer.Option("--from", help="Where to read a reference; by default the engine if it has it, else the registry."),
]
ImageArch = Annotated[Architecture | None, typer.Option(help="Which image of an index; by default this host's.")]
Pull = Annotated[bool, typer.Option("--pull", help="Take the registry's image, even if the engine has that name.")]
Python = Annotated[str | None, typer.Option(metavar="PATH", help="The image's interpreter; by default its command's.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="Use this Docker context.")]
Network = Annotated[str | None, typer.Option(metavar="NAME", help="The network of build steps, such as host.")]
BuildArg = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Set a build argument.")]
Arch = Annotated[Architecture | None, typer.Option(help="The CPU architecture; by default the engine's.")]
Builder = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="auto, buildkit, classic or a builder of buildx's; by default $IMGKIT_BUILDER."),
]
Cache = Annotated[str | None, typer.Option(metavar="REPOSITORY", help="Read and write layer cache in this repository.")]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, metavar="N", help="How many targets to build at once.")]
Device = Annotated[bool, typer.Option("--device", help="Attach the platform's hardware and run the device checks.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on every fault that a rule finds, the base's too.")]
Volume = Annotated[
    list[str] | None,
    typer.Option("--volume", "-v", metavar="HOST:CONTAINER", help="Mount this read-only, such as a model."),
]
Container = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which of the pod's containers; by default the one with this image.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show the steps, but not their output.")]
ReportFile = Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write the report as JSON.")]
ReportFiles = Mapping[str, Path]
Prefix = Annotated[
    str, typer.Option("--to", metavar="PREFIX", envvar="IMGKIT_PREFIX", help="Images are PREFIX/NAME[-VARIANT].")
]
Sign = Annotated[
    str | None,
    typer.Option(metavar="KEY", help="Sign the image, and attest its report and SBOM, with this key of cosign's."),
]
MaxAge = Annotated[str | None, typer.Option(metavar="AGE", help="Rebuild an image older than this, such as 7d or 36h.")]
Like = Annotated[
    str | None,
    typer.Option(metavar="PREVIOUS", help="The image that nodes have: keep its layers where that can be."),
]
AllowLargePull = Annotated[bool, typer.Option("--allow-large-pull", help="Go on though `max_pull` is exceeded.")]
BisectLimit = Annotated[
    str | None, typer.Option("--limit", metavar="TIME", help="Start no run of the check after this long, such as 30m.")
]
Locked = Annotated[bool, typer.Option("--locked", help="Keep to the lock files instead of following tags and refs.")]


def with_report_files(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `report_files` parameter with one flag for each report format, such as --junit FILE."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        files = {name: path for name in api.REPORT_FORMATS if (path := given.pop(name))}
        command(**given, report_files=files)

    parameters = list(inspect.signature(command).parameters.values())
    at = [each.name for each in parameters].index("report_files")
    parameters[at : at + 1] = [
        parameters[at].replace(
            name=name,
            default=None,
            annotation=Annotated[Path | None, typer.Option(metavar="FILE", help=f"Write the report as {what}.")],
        )
        for name, what in api.REPORT_FORMATS.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    for text in given or ():
        if "=" not in text[1:]:
            raise UsageError(f"{flag} takes KEY=VALUE")
    return dict(text.split("=", 1) for text in given or ())


def variables(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    """As with docker, a bare KEY takes its value from the environment."""
    return pairs(flag, [f"{text}={os.environ[text]}" if text in os.environ else text for text in given or ()])


def build_args(given: Sequence[str] | None) -> dict[str, str]:
    return variables("--build-arg", given)


def arch_name(arch: Architecture | None) -> str | None:
    return arch.value if arch else None


def source_name(source: Source | None) -> str | None:
    return source.value if source else None
