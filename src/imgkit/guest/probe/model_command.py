"""Where a command names its model, and what its entrypoint makes of it by the time that a server starts."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from typing import Mapping, Sequence

from .programs import Program

SERVERS = {"vllm": "--model", "sglang": "--model-path"}
USUAL_FOLDER = "/models/model"
_VARIABLES = ("MODEL_DIR", "MODEL_PATH", "MODEL", "MODEL_ID", "MODEL_NAME")
# Words are joined by NULs here, so that one pattern finds a flag in a list and in a shell's script.
_GAP = r"(?:[\s\0]|\\\n)+"
_NAMED = re.compile(
    rf"(?:--model(?:[-_](?:path|dir|id))?(?:=|{_GAP})|\bvllm{_GAP}serve{_GAP}(?!-)|\0serve\0(?=/))"
    r"(['\"]?)([^\s\0'\";]+)\1"
)
_SERVE = re.compile(rf"\b(?:vllm|sglang){_GAP}serve\b")
_ENTRYPOINT_SECONDS = 60


def folder_in(command: Sequence[str], env: Mapping[str, str], mounts: Sequence[str] = ()) -> str:
    """Where the command looks for its model, or else where it can be told to."""
    if found := _NAMED.search("\0".join(command)):
        named = re.sub(r"\$\{?(\w+)\}?", lambda each: env.get(each[1], each[0]), found[2])
        return os.path.normpath(named) if re.fullmatch(r"/+[^/$][^$]*", named) else USUAL_FOLDER
    paths = [env.get(name, "") for name in _VARIABLES]
    paths += [each for each in (*command[1:], *mounts) if re.search(r"(?i)/models?(/[^.]*)?$", each)]
    return next((os.path.normpath(each) for each in paths if re.match(r"/+[^/]", each)), USUAL_FOLDER)


def with_model(command: Sequence[str], folder: str, server: str, more: Sequence[str] = ()) -> list[str]:
    """The command with that folder as its model, and `more` flags after it. Only a server's is added to."""
    text = "\0".join(command)
    found, serve = _NAMED.search(text), _SERVE.search(text)
    if found:
        start, end, words = found.start(1), found.end(), [folder, *more]
    elif serve:
        start, end, words = serve.end(), serve.end(), ["", *[SERVERS["sglang"]] * (server == "sglang"), folder, *more]
    elif not server or not may_serve(command):
        return list(command)
    else:
        return [*command, *([SERVERS[server], folder] * (folder == USUAL_FOLDER)), *more]
    is_script = bool(re.search(r"\s", text[text.rfind("\0", 0, end) + 1 : end]))
    joined = " ".join(each and shlex.quote(each) for each in words) if is_script else "\0".join(words)
    return (text[:start] + joined + text[end:]).split("\0")


def may_serve(command: Sequence[str]) -> bool:
    """Whether it is a server, names one, or is an entrypoint that may pass its arguments on to one."""
    if not command or Program(tuple(command[-1:])).is_prompt:
        return False
    program = Program(tuple(command))
    is_named = re.search(r"\b(vllm|sglang)\b", " ".join(command))
    return bool(
        is_named or re.search(r"entrypoint|\.sh$", f"{program.name} {command[program.is_shell and len(command) > 1]}")
    )


def _is_server(command: Sequence[str]) -> bool:
    name = Program(tuple(command)).name
    return name.startswith(("vllm.entrypoints.", "sglang.launch_server")) or (name in SERVERS and "serve" in command)


def flags(command: Sequence[str]) -> dict[str, str]:
    """Each by its name with dashes, and the model as `model`."""
    found = {}
    for word, following in zip(command, [*command[1:], ""]):
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            found[name.replace("_", "-")] = value if has_value else following
    models = [each[2] for each in _NAMED.finditer("\0".join(command))]
    return {**found, "model": models[-1]} if models else found


def up_to_server(command: Sequence[str]) -> list[str]:
    """Runs the command until it has started a server, and gives that server's words. This process takes its variables.

    Where none is started, the command's own.
    """
    if not may_serve(command) or _is_server(command):
        return list(command)
    null = subprocess.DEVNULL
    env = {**os.environ, "IMGKIT_SKIP_DEVICE_CHECK": "1"}
    with contextlib.suppress(OSError), subprocess.Popen(
        command, stdin=null, stdout=null, stderr=null, env=env, start_new_session=True
    ) as process:
        try:
            until = time.monotonic() + _ENTRYPOINT_SECONDS
            while process.poll() is None and time.monotonic() < until:
                if words := _running_server():
                    return words
                time.sleep(0.005)
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    return list(command)


def _running_server() -> list[str]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as file:
            words = file.read().split("\0")[:-1]
            if words and Program(tuple(words)).is_python and _is_server(words):
                with open(f"/proc/{pid}/environ", errors="replace") as variables:
                    os.environ.update(each.split("=", 1) for each in variables.read().split("\0") if "=" in each[1:])  # type: ignore[misc]
                return words
    return []
