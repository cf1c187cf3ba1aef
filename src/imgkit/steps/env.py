"""The `env` step."""

from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.steps.action import Action, Entry, Output, few
from imgkit.steps.quoting import expanding


@dataclass(frozen=True)
class Env(Action):
    """Set variables for the steps below and for the image."""

    kind = "env"
    runs = False
    bare = True
    variables: dict[values.EnvName, values.EnvValue] = key("Names and values.")

    def __post_init__(self) -> None:
        if not self.variables:
            raise InvalidError("'env' sets nothing")

    @property
    def title(self) -> str:
        return f"env {few(tuple(self.variables))}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        """A later step may set a variable again."""
        return ()

    @property
    def sets(self) -> dict[str, str]:
        return self.variables

    def render(self, out: Output) -> None:
        for name, value in self.variables.items():
            out.instruction(f"ENV {name}={expanding(value)}")
        # These decide which copy of a package Python finds.
        if any(name == "PATH" or name.startswith("PYTHON") for name in self.variables):
            out.watch()
