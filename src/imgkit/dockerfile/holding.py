"""Which held packages a step's watch is told of.

The watch notes changes to every package, so a name can be left out of the steps above the one that installs it, and
adding it to `hold` leaves their cache alone. A package that no step names may be the base's, and is there from the top.
"""

from imgkit.guest.support import canonical
from imgkit.recipe.model import Recipe
from imgkit.steps import Step

TOOL, CONSTRAINTS = "held", "/tmp/imgkit-held.txt"


class Holding:
    """Follows the steps in the Dockerfile's order."""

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
