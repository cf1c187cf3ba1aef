"""The kinds of value that recipes and flags use, each with its rule."""

import json
import math
import re
import warnings
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from imgkit.config.decoding import Context, InvalidError, Pattern, Text, decode_value
from imgkit.config.yaml_nodes import Node
from imgkit.guest.versions import split_condition
from imgkit.util import versions
from imgkit.util.errors import UsageError

_NAME = r"[A-Za-z_]\w*"
_EXPANSION = re.compile(
    rf"\$\$|\${_NAME}|\$\{{{_NAME}(?::[-+](?:[\w/:.,=+@%-]|\${_NAME}|\$\{{{_NAME}\}})*)?\}}|(?P<broken>\$\{{)", re.ASCII
)
_LITERAL = re.compile(r"true|false|null|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][-+]?\d+)?", re.ASCII)
_SPELLINGS = {"True": "true", "False": "false", "~": "null"}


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
        versions.pep440(text)
    except ValueError as error:
        raise InvalidError(str(error)) from None


def _specifier(text: str) -> None:
    try:
        versions.satisfies("0", text)
    except ValueError as error:
        raise InvalidError(str(error), advice="Write it like '>=1.2,<2', '==1.2.*' or '1.2.3'.") from None


def _condition(text: str) -> None:
    name, specifier = split_condition(text)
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


@dataclass(frozen=True)
class Json:
    """What has no quotes, and reads as a number, a boolean or null, is one. All else is text, even `no` and `007`."""

    schema: ClassVar[dict[str, Any]] = {}
    text: str

    @classmethod
    def from_node(cls, node: Node, context: Context, what: str) -> "Json":
        return cls(json.dumps(_data(node, context, what)))

    @property
    def data(self) -> Any:
        return json.loads(self.text)


def _data(node: Node, context: Context, what: str) -> Any:
    if node.value is None:
        return None
    if isinstance(node.value, dict):
        return {name: _data(child, context, what) for name, child in node.value.items()}
    if isinstance(node.value, list):
        return [_data(child, context, what) for child in node.value]
    text = decode_value(Text, node, context, what)
    if node.quoted or not _LITERAL.fullmatch(literal := _SPELLINGS.get(text, text)):
        return text
    value = json.loads(literal)
    return text if value in (math.inf, -math.inf) else value


def memory_bytes(what: str, text: str | None) -> int | None:
    """Every unit is a power of 1024, as with `docker run`."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?([kmgt]?)i?b?", text.strip().lower())
    size = int(Decimal(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else 0
    if not 0 < size < 1 << 62:
        raise UsageError(f"{what} takes a size such as 512m or 2GiB, and not '{text}'")
    return size


def duration(text: str | None) -> timedelta | None:
    """A bare number is days."""
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw]?)", text)):
        raise UsageError(f"'{text}' is not an age or a time limit", advice="Write it like 30m, 36h, 7d or 2w.")
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    return timedelta(**{units[found[2] or "d"]: float(found[1])})


def seconds_in(limit: str | None) -> float:
    """Without end for None."""
    if limit and limit[-1].isdigit():
        raise UsageError(f"the time limit '{limit}' has no unit", advice=f"Write it like {limit}m or {limit}h.")
    return math.inf if (length := duration(limit)) is None else length.total_seconds()
