"""What `hold` and a step's package pins add around its commands."""

import json
import posixpath
from collections.abc import Sequence

from imgkit.guest.manifest import PACKAGES
from imgkit.guest.support import HOME, RECORDS, canonical
from imgkit.guest.tools.pins import FILE
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins
from imgkit.steps import Step
from imgkit.steps.quoting import word
from imgkit.util.arch import MACHINES

HELD_TOOL, HELD_FILE = "held", "/tmp/imgkit-held.txt"
PINS_TOOL = "pins"


class HeldPackages:
    """Which of them each step is told of. It follows the steps in the Dockerfile's order.

    The watch notes changes to every package, so a name can be left out of the steps above the one that installs it, and
    adding it to `hold` leaves their cache alone. A package that no step names may be the base's, and is in them all.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.everything = sorted(set(map(canonical, recipe.settings.hold)))
        self._to_come = {name for step in recipe.steps for name in step.action.named_packages.installs}

    def reach(self, installs: frozenset[str]) -> None:
        self._to_come -= installs

    def constraining(self, step: Step) -> list[str]:
        """Those that the step's installer is told of."""
        installs = any(each.verb == "install" for each in step.action.pip_commands)
        return self.names if installs and step.action.takes_constraints else []

    @property
    def names(self) -> list[str]:
        return [name for name in self.everything if name not in self._to_come]


class PinnedPackages:
    """Of one step, whose key in the lock is `key`."""

    def __init__(self, step: Step, key: str, pins: Pins) -> None:
        self.step, self._key = step, key
        self._trial = pins.trial if pins.trial and pins.trial.key == key else None
        self._by_arch = pins.of_step(key)
        self.has_pins = bool(self._trial or self._by_arch)
        # The tool needs a Python, and an explicit list leaves conda no choice that it would have to check.
        self.needs_tool = not step.action.conda_prefix

    @property
    def before(self) -> str:
        """The commands that write the pins, as a constraints file or in conda's own forms."""
        if self._trial:
            kept = [f"{name}=={version}" for name, version in sorted(self._trial.versions.items())]
            return (
                f": {self._trial.nonce}\n{_write(kept if self.needs_tool else [json.dumps({'pinned_packages': kept})])}"
            )
        cases = [f"{MACHINES[arch]}) {self._written(pins)};;" for arch, pins in self._by_arch.items()]
        unknown = "*) echo 'imgkit: no packages are locked for this CPU; run imgkit lock --packages on it'; exit 4;;"
        return "\n  ".join(['case "$(uname -m)" in', *cases, f"{unknown} esac"])

    def _written(self, pins: StepPins) -> str:
        if self.needs_tool:
            return _write([f"{name}=={version}" for name, version in sorted(pins.versions.items())])
        entry = {"kind": PACKAGES, "name": pins.step, "fingerprint": self._key, "outcome": "pinned", "files": []}
        record = word(json.dumps(entry | {"pins": pins.versions}))
        return f"{_write(['@EXPLICIT', *pins.files])}\n    && mkdir -p {HOME} && printf '%s\\n' {record} >> {RECORDS}"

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


def _write(lines: Sequence[str]) -> str:
    listed = "".join(f"\n    {word(line)}" for line in lines)
    return f"printf '%s\\n'{listed} > {FILE}"
