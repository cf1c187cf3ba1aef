"""Packs the probe's files for a container, and decodes the answers that it prints."""

import contextlib
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imgkit.facts.request import Answer, Command, Request
from imgkit.util import limits
from imgkit.util.files import GUEST

# The image may have imgkit itself, in another version.
_PACKAGE = "imgkit_probe"
_OWN = "imgkit.guest."
_OLDEST = (3, 8)
TOO_OLD = "imgkit: too old: "


def argv(python: str, folder: str) -> list[str]:
    """Starts the probe whose files are in `folder`."""
    guard = f"import sys; sys.version_info >= {_OLDEST} or sys.exit({TOO_OLD!r} + sys.version.split()[0])"
    start = f"sys.path.append({folder!r}); from {_PACKAGE}.probe import main; main.main()"
    return [python, "-I", "-B", "-c", f"{guard}; {start}"]


def files(
    requests: Sequence[Request[Any]], entrypoint: Sequence[str], contained: bool = False, in_turn: bool = False
) -> dict[str, bytes]:
    """The probe, the module of each gatherer that another package has, and the plan.

    Only a `contained` probe looks for traces, and removes them. `in_turn` runs one request at a time.
    """
    found = {f"{_PACKAGE}/{path.relative_to(GUEST).as_posix()}": path.read_bytes() for path in GUEST.rglob("*.py")}
    listed = []
    for request in requests:
        entry = {name: value for name, value in vars(request).items() if name not in ("question", "mounts")}
        if isinstance(request.question, Command):
            listed.append(entry | {"argv": request.question.argv})
            continue
        module = request.question.gatherer.__module__
        inside = module.removeprefix(_OWN)
        if inside == module:
            inside = "added_" + module.replace(".", "__")
            found[f"{_PACKAGE}/{inside}.py"] = Path(sys.modules[module].__file__ or "").read_bytes()
        listed.append(entry | {"question": json.loads(request.question.call) | {"module": f"{_PACKAGE}.{inside}"}})
    plan = {"entrypoint": entrypoint, "output_limit": limits.CHECK_OUTPUT_BYTES, "requests": listed}
    plan |= {"contained": contained, "in_turn": in_turn}
    return found | {"plan.json": json.dumps(plan).encode()}


def answers(stdout: str, requests: Sequence[Request[Any]], fault: Answer[Any]) -> list[Answer[Any]]:
    """One for each request. Those that the probe did not answer get `fault`."""
    found = [fault] * len(requests)
    for line in stdout.split("\n"):
        # Site hooks of the image print here too, and a killed probe leaves half a line.
        if (start := line.find('{"number": ')) >= 0 and line.endswith("}"):
            with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
                fields = json.loads(line[start:])
                number = fields.pop("number")
                found[number] = _decode(requests[number], fields.pop("facts", None), fields)
    return found


def _decode(request: Request[Any], data: object, fields: dict[str, Any]) -> Answer[Any]:
    if isinstance(request.question, Command):
        return Answer(**fields)
    if fields["error"]:
        # A gatherer that only reads imports nothing but the standard library, of which this Python lacks a part.
        lacks_module = bool(request.question.reader) and fields["error"].startswith(("ModuleNotFound", "ImportError"))
        return Answer(**{"unasked": lacks_module, **fields})
    try:
        return Answer(request.question.decode(data), **fields)
    except ValueError as error:
        return replace(Answer(**fields), error=f"what {request.question.gatherer.__name__} returned is {error}")
