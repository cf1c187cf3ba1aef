"""Checks that hold what an image has today."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from imgkit.engine.image import Image
from imgkit.facts.stack import Stack, is_notable

# Past this, a list of every package is a lock file, and nobody reads it.
_PACKAGES_LISTED = 40
_INSTALLERS = ("pip", "setuptools", "wheel")
_SERVICE_SECONDS = 30
_PLAIN = re.compile(r"[A-Za-z0-9/][\w./+-]*(?: [\w./+-]+)*", re.ASCII)
_LOCAL_URL = re.compile(r"http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d{1,5}))?(/[\w./-]*)?", re.ASCII)


class Proposal(NamedTuple):
    """`lines` are its YAML. `failure` is set for one that the image did not pass."""

    lines: tuple[str, ...]
    failure: str = ""


def propose(image: Image, stack: Stack) -> Iterator[Proposal]:
    if release := re.match(r"[\w /]*?\d+(?:\.\d+)?", stack.os):
        pattern = re.escape(release[0]).replace("\\ ", " ") + r"\b"
        yield _check("file", {"path": "/etc/os-release", "contains": pattern}, name=release[0])
    if minor := re.match(r"\d+\.\d+", stack.python):
        keys = {"run": "python3 --version", "stdout": rf"^Python {re.escape(minor[0])}\."}
        yield _check("command", keys, name=f"Python {minor[0]}")
        yield from _packages(stack)
        yield _check("imports", {})
    if stack.torch:
        yield _check("platform", {"torch": stack.torch.platform})
    if not image.runs_as_root:
        yield _check("command", {"run": 'test "$(id -u)" != 0'}, name="does not run as root")
    yield from _start(image)


def _packages(stack: Stack) -> Iterator[Proposal]:
    names = [name for name in stack.packages if name not in _INSTALLERS]
    for name in names if len(names) <= _PACKAGES_LISTED else filter(is_notable, names):
        version = stack.packages[name]
        if re.fullmatch(r"[\w.-]+", name, re.ASCII):
            is_plain = re.fullmatch(
                r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z\d]+(\.[a-z\d]+)*)?", version
            )
            yield _check("package", {"name": name, **({"version": version} if is_plain else {})})


def _start(image: Image) -> Iterator[Proposal]:
    program = next(iter([*image.entrypoint, *image.cmd]), "")
    if re.fullmatch(r"/[\w./+-]+", program, re.ASCII):
        yield _check("file", {"path": program, "executable": "true"})
    elif re.fullmatch(r"[\w./+-]+", program, re.ASCII):
        yield _check("command", {"run": f"command -v {shlex.quote(program)}"}, name=f"has {program}")
    ports = sorted(int(found[1]) for each in image.ports if (found := re.fullmatch(r"(\d+)(?:/tcp)?", each)))
    if url := _LOCAL_URL.search(" ".join(image.health_test)):
        yield _check("service", {"port": url[1] or "80", "ready": url[2] or "/"}, timeout=str(_SERVICE_SECONDS))
    elif ports and program:
        yield _check("service", {"port": str(ports[0])}, timeout=str(_SERVICE_SECONDS))


def _check(kind: str, keys: dict[str, str], **beside: str) -> Proposal:
    inner = ", ".join(f"{name}: {scalar(value)}" for name, value in keys.items())
    return Proposal((f"- {kind}: {{{inner}}}", *(f"  {name}: {scalar(value)}" for name, value in beside.items())))


def scalar(text: str) -> str:
    """`text` as a value of a recipe, in which it is no var."""
    text = text.replace("${{", "${{ '${{' }}")
    if _PLAIN.fullmatch(text.lstrip(".") or "/"):
        return text
    return f"'{text}'" if text.isprintable() and "'" not in text else json.dumps(text)
