"""What a step's `user`, `workdir`, `cache` and files of the build context add around its commands."""

import posixpath
import re
from typing import NamedTuple

from imgkit.config.build_context import LocalPath
from imgkit.config.dockerignore import has_wildcard
from imgkit.guest.support import HOME
from imgkit.steps import Step
from imgkit.steps.quoting import exec_form, word

_FOLDER = "/tmp/imgkit-local"
REMOVE_COPIES = f"rm -rf {_FOLDER}-*"
# Python finds more packages under a user's home, and those can hide a held one.
USER_BASE = f"{HOME}/user-base"
NOTE_USER_BASE = f'echo "${{PYTHONUSERBASE:-$HOME/.local}}" > {USER_BASE}'
TAKE_BACK = f"chown -R 0:0 {HOME}"


class BindMount(NamedTuple):
    mount: str
    copy: str
    word: str


def bind_mount(local: LocalPath, number: int, owner: str | None) -> BindMount:
    """Puts a file of the context within reach of one RUN. Without BuildKit it is copied, and stays in that layer.

    It keeps its name, which says what a wheel is for. Wildcards are left for the shell to expand.
    """
    parts = local.path.split("/")
    fixed = next((index for index, part in enumerate(parts) if has_wildcard(part)), len(parts))
    source = "/".join(parts[:fixed]) or "."
    target = posixpath.normpath(f"{_FOLDER}-{number}/{posixpath.basename(source)}")
    pieces = re.split(r"([*?]|\[\^?[\w.-]+\])", "".join(f"/{part}" for part in parts[fixed:]))
    pattern = "".join(
        piece.replace("[^", "[!") if index % 2 else piece and word(piece) for index, piece in enumerate(pieces)
    )
    # A build backend writes into the folder that it builds; with `rw` that is thrown away.
    mount = f"type=bind,source={source},target={target},rw"
    return BindMount(
        "--mount=" + (f'"{mount}"' if " " in mount else mount),
        f"COPY {f'--chown={owner} ' if owner else ''}{exec_form([source, target])}",
        word(target) + pattern,
    )


def hand_over(step: Step, with_records: bool) -> str:
    """Commands for root, which give the step's user the folders that are missing, and imgkit's if it writes there."""
    folders = [*filter(None, [step.workdir]), *step.cache]
    give = f'give() {{ [ -d "$1" ] || {{ give "$(dirname "$1")" && mkdir "$1" && chown {step.user} "$1"; }}; }}'
    commands = [give, *(f"give {word(folder)}" for folder in folders)] if folders else []
    return "\n".join(commands + ([f"mkdir -p {HOME} && chown -R {step.user} {HOME}"] if with_records else []))


def enter(step: Step, mounts: bool) -> str:
    """Where nothing is mounted, a cache folder is an ordinary one, and the image may have files in it."""
    commands = [
        f"mkdir -p {word(folder)} && had_{number}=$(ls -A {word(folder)})"
        for number, folder in enumerate(() if mounts else step.cache)
    ]
    return "\n".join(commands + ([f"mkdir -p {word(step.workdir)} && cd {word(step.workdir)}"] if step.workdir else []))


def leave(step: Step, mounts: bool) -> str:
    return "\n".join(
        f'{{ [ -n "$had_{number}" ] || (cd {word(folder)} 2> /dev/null || exit 0; rm -rf ./* ./.[!.]* ./..?*); }}'
        for number, folder in enumerate(() if mounts else step.cache)
    )
