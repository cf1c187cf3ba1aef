"""The `shim` step."""

from dataclasses import dataclass

from imgkit.config import values
from imgkit.config.decoding import key
from imgkit.config.embedded import RecipeFile
from imgkit.guest.support import HOME, canonical
from imgkit.steps import shell
from imgkit.steps.action import Action, Entry, Output, Packages, fingerprint


@dataclass(frozen=True, kw_only=True)
class Shim(Action):
    """Add a module inside the real package, unless it is there."""

    kind = "shim"
    files_are = "shimmed"
    module: values.Module = key("The dotted name to provide.")
    source: RecipeFile = key("The module's file among the recipe's.", name="from")
    load_when: values.EnvName | None = key("Import it at Python's start when this variable is 1.", None)

    @property
    def name(self) -> str:
        return self.module

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.source.data.hex(), self.load_when)

    @property
    def title(self) -> str:
        return f"shim {self.module}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("shim",)

    @property
    def asserts(self) -> tuple[Entry, ...]:
        return (Entry(self.kind, self.name, self.fingerprint),)

    @property
    def named_packages(self) -> Packages:
        package, inside, _ = self.module.partition(".")
        return Packages(patches=frozenset([canonical(package)] if inside else []))

    def render(self, out: Output) -> None:
        path = f"{HOME}/shims/{self.module}.py"
        out.run(
            shell.embed(path, self.source.data),
            out.tool("shim", module=self.module, fingerprint=self.fingerprint, source=path, load_when=self.load_when),
        )
