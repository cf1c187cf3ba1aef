"""The kinds of scalar that recipes use, each with its rule."""

import re
import warnings
from typing import Annotated, Literal

from imgkit.config.decoding import InvalidError, Pattern, Text
from imgkit.guest import versions

_NAME = r"[A-Za-z_]\w*"
_EXPANSION = re.compile(
    rf"\$\$|\${_NAME}|\$\{{{_NAME}(?::[-+](?:[\w/:.,=+@%-]|\${_NAME}|\$\{{{_NAME}\}})*)?\}}|(?P<broken>\$\{{)", re.ASCII
)


def _absolute(text: str) -> None:
    if not text.startswith("/") or ".." in text.split("/"):
        raise InvalidError(f"'{text}' is not an absolute path without '..'")


def _inside(text: str) -> None:
    if not text or text.startswith("/") or ".." in text.split("/"):
        raise InvalidError(f"'{text}' is not a relative path without '..'")


def _regex(text: str) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise InvalidError(f"'{text}' is not a regular expression: {error}") from None


def _version(text: str) -> None:
    try:
        versions.parse(text)
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _specifier(text: str) -> None:
    try:
        versions.satisfies("0", text)
    except ValueError as error:
        raise InvalidError(str(error), advice="Write it like '>=1.2,<2', '==1.2.*' or '1.2.3'.") from None


def _condition(text: str) -> None:
    name, specifier = versions.split_condition(text)
    if not name or not specifier:
        raise InvalidError(f"'{text}' is not a package and a range", advice="Write it like 'vllm >=0.21,<0.22'.")
    _specifier(specifier)


def _expansions(text: str) -> None:
    if any(found["broken"] for found in _EXPANSION.finditer(text)):
        raise InvalidError(
            "'${' starts no expansion that Docker knows",
            advice="Write $NAME, ${NAME}, ${NAME:-word} or ${NAME:+word}; $$ is a dollar sign.",
        )


def split_expansions(text: str) -> list[tuple[str, bool]]:
    """An `env` value as pieces, each with whether Docker is to expand it."""
    pieces, end = [], 0
    for found in _EXPANSION.finditer(text):
        pieces += [(text[end : found.start()], False), ("$", False) if found[0] == "$$" else (found[0], True)]
        end = found.end()
    return [*pieces, (text[end:], False)]


SLUG = Pattern(r"[a-z0-9]+(?:[._-][a-z0-9]+)*", "a name of lower-case letters, digits and single . _ -")

Arch = Literal["amd64", "arm64"]
Slug = Annotated[str, SLUG]
AbsolutePath = Annotated[str, _absolute]
Location = Annotated[str, Pattern(r"/.+|package:\w+/.+", "an absolute path or package:NAME/path")]
InnerPath = Annotated[str, _inside]
EnvName = Annotated[str, Pattern(_NAME, "a variable name")]
EnvValue = Annotated[str, _expansions]
LabelName = Annotated[str, Pattern(r"\w[\w./-]*", "a label name")]
Module = Annotated[str, Pattern(rf"{_NAME}(?:\.{_NAME})*", "a dotted Python name")]
Distribution = Annotated[str, Pattern(r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?", "a package's name")]
Sha256 = Annotated[str, Pattern(r"[0-9a-fA-F]{64}", "a SHA-256 of 64 hex digits")]
Commit = Annotated[str, Pattern(r"[0-9a-f]{40}|[0-9a-f]{64}", "a full commit hash")]
Mode = Annotated[str, Pattern(r"[0-7]{3,4}", "an octal mode such as 0755")]
User = Annotated[str, Pattern(r"\w[\w.-]*(?::\w[\w.-]*)?", "a user such as app or 1000:1000")]
Operand = Annotated[str, Pattern(r"[^-\s].*", "a name; it is empty or starts like an option")]
Regex = Annotated[Text, _regex]
Version = Annotated[str, _version]
Specifier = Annotated[str, _specifier]
Condition = Annotated[str, _condition]
