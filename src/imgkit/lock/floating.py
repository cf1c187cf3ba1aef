"""What a build fetches at no fixed version, whatever its lock holds."""

import re
from collections.abc import Iterator

from imgkit.lock.lockfile import Entry
from imgkit.recipe.model import Recipe
from imgkit.steps.action import few
from imgkit.steps.pip_commands import in_script
from imgkit.util.errors import Place

Floating = tuple[Place, str]
_COMMAND = r"(?:\s+-\S+)*\s+"
_CHECKED = r"\b(sha(1|256|512)sum|md5sum|shasum|gpgv?|cosign)\b"
# A command that fetches, what elsewhere in its script would pin that, and the advice.
_FETCHES = (
    (
        rf"\b(?:micromamba|mamba|conda){_COMMAND}(?:env\s+)?(?:create|install|update)\b",
        r"(--file|-f)[ =]\S*(lock|explicit)",
        "solves anew each time. Use a `conda` step, which `lock --packages` pins.",
    ),
    (r"\buv\s+sync\b", r"--locked|--frozen", "may solve anew. Add --locked."),
    (r"\bnpm\s+(?:install|i)\b", r"(?!)", "may solve anew. Use `npm ci`."),
    (r"\bcargo\s+install\b", r"--locked", "takes the newest crates. Add --version and --locked."),
    (r"\bgo\s+install\s+\S+@latest", r"(?!)", "takes the newest. Name a version."),
    (r"\bgit\s+clone\b", r"\b[0-9a-f]{40}\b", "takes what its ref is now. Use a `source` step, or check a commit out."),
    (r"\b(?:curl|wget)(?=\s[^\n;&|]*(?:://|\$))", _CHECKED, "takes whatever is there. Check its SHA-256."),
)
_SYSTEM = re.compile(rf"\b(?:apt|apt-get|dnf|microdnf|yum|apk|zypper){_COMMAND}(?:install|add|upgrade|dist-upgrade)\b")


def in_steps(recipe: Recipe, entry: Entry) -> Iterator[Floating]:
    """All but the system's packages."""
    for step in recipe.steps:
        commands = step.action.pip_commands
        loose = [each for command in commands for each in command.loose] or [step.title] * bool(
            step.action.conda_prefix
        )
        if step.is_lockable and loose and not entry.packages:
            cure = "Run `imgkit lock --packages`, or say `lock: false` if the step pins all that it installs."
            yield step.place, f"the index decides what {few(loose)} installs. {cure}"
        yield from ((step.place, each) for each in _repositories([each for own in commands for each in own.operands]))
        yield from ((step.place, each) for each in _in_script(step.action.users_script))
    for statement in recipe.own.statements if recipe.own else ():
        if statement.keyword == "ADD" and not any(flag.name == "checksum" for flag in statement.flags):
            if any("://" in each and not re.search(r"#[0-9a-f]{40}", each) for each in statement.words):
                yield statement.place, "`ADD` takes whatever is at that URL. Give it --checksum."
        elif statement.keyword == "RUN":
            script = "\n".join([" ".join(statement.words), *statement.heredocs])
            yield from ((statement.place, each) for each in (*_of_pip(script), *_in_script(script)))


def system_packages(recipe: Recipe) -> Iterator[Floating]:
    """Once for the whole recipe."""
    scripts = [
        (each.place, each.rest) for each in (recipe.own.statements if recipe.own else ()) if each.keyword == "RUN"
    ]
    places = [place for place, script in scripts if _SYSTEM.search(script)]
    places += [
        step.place
        for step in recipe.steps
        if step.action.named_packages.system or _SYSTEM.search(step.action.users_script)
    ]
    for place in places[:1]:
        yield place, "the system's packages are the newest in their archive. Only a snapshot of that pins them."


def _of_pip(script: str) -> Iterator[str]:
    """No lock reaches into a user's Dockerfile."""
    for command in in_script(script):
        is_pinned = "--require-hashes" in command.arguments or (command.is_alone and not command.loose)
        if command.resolves and not is_pinned and not command.constraints:
            cure = (
                "Move it to a `pip` step, which `lock --packages` pins, or install a locked file with --require-hashes."
            )
            yield f"the index decides what {few(command.operands + command.files)} installs. {cure}"
        yield from _repositories(command.operands)


def _repositories(operands: list[str]) -> Iterator[str]:
    for url in (url for url in operands if "git+" in url and not re.search(r"@(?:[0-9a-f]{40}|\$)", url)):
        yield f"{url} can move, and no lock pins it. End it in @COMMIT."


def _in_script(script: str) -> Iterator[str]:
    script = re.sub(r"(?m)(?<!\S)#.*", "", script).replace("\\\n", " ")
    for fetches, pinned, advice in _FETCHES:
        if (found := re.search(fetches, script)) and not re.search(pinned, script):
            yield f"`{' '.join(found[0].split())}` {advice}"
