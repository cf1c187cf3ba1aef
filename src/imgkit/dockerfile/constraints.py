"""What a step's package pins add around its commands."""

import posixpath
from collections.abc import Mapping

from imgkit.guest.tools.pins import FILE
from imgkit.recipe.pins import Pins
from imgkit.steps import Step
from imgkit.steps.quoting import word
from imgkit.util.arch import MACHINES

TOOL = "pins"


class Pinning:
    """Of one step, whose key in the lock is `key`."""

    def __init__(self, step: Step, key: str, pins: Pins) -> None:
        self.step, self._key = step, key
        self._trial = pins.trial if pins.trial and pins.trial.key == key else None
        self._by_arch = pins.versions(key)
        self.has_pins = bool(self._trial or self._by_arch)

    @property
    def before(self) -> str:
        """The commands that write the pins, as a constraints file."""
        if self._trial:
            return f": {self._trial.nonce}\n{_write(self._trial.versions)}"
        cases = [f"{MACHINES[arch]}) {_write(versions)};;" for arch, versions in self._by_arch.items()]
        unknown = "*) echo 'imgkit: no packages are locked for this CPU; run imgkit lock --packages on it'; exit 4;;"
        return "\n  ".join(['case "$(uname -m)" in', *cases, f"{unknown} esac"])

    @property
    def values(self) -> dict[str, str | list[str] | None]:
        """For the tool, which runs after the step's commands."""
        commands = self.step.action.pip_commands
        files = [file for command in commands for file in command.files + command.constraints]
        return {
            "name": self.step.public_title,
            "key": self._key,
            "wheels": [] if any(each.verb in ("wheel", "download") and each.resolves for each in commands) else None,
            "trial": [] if self._trial else None,
            "requirements": [posixpath.join(self.step.workdir or "", file) for file in files] if self._trial else None,
        }


def _write(versions: Mapping[str, str]) -> str:
    lines = "".join(f"\n    {word(f'{name}=={version}')}" for name, version in sorted(versions.items()))
    return f"printf '%s\\n'{lines} > {FILE}"
