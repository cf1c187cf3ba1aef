"""What a step's `user`, `workdir` and `cache` add around its commands."""

from imgkit.guest.support import HOME
from imgkit.steps import Step
from imgkit.steps.quoting import word

# Python finds more packages under a user's home, and those can hide a held one.
USER_BASE = f"{HOME}/user-base"
NOTE_USER_BASE = f'echo "${{PYTHONUSERBASE:-$HOME/.local}}" > {USER_BASE}'
TAKE_BACK = f"chown -R 0:0 {HOME}"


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
