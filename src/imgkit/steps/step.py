"""A step: one kind, and the keys that go beside any kind."""

from dataclasses import dataclass

from imgkit.base.errors import Place
from imgkit.config import values
from imgkit.config.shape import InvalidError, Text, key
from imgkit.steps.action import Action
from imgkit.steps.patch import Patch


@dataclass(frozen=True, kw_only=True)
class Step:
    action: Action
    place: Place
    name: str = key("A title for progress lines, and a handle for `drop`.", "")
    why: Text = key("A comment for the Dockerfile.", "")
    arch: values.Arch | None = key("Run on this CPU architecture only.", None)
    secrets: tuple[values.Slug, ...] = key("The recipe's secrets that this step may read.", ())

    def __post_init__(self) -> None:
        if self.arch and not self.action.runs:
            raise InvalidError(f"a Dockerfile cannot make '{self.action.kind}' depend on the CPU", at="arch")
        if self.secrets and not self.action.downloads:
            raise InvalidError(f"a '{self.action.kind}' step has no use for secrets", at="secrets")

    @property
    def title(self) -> str:
        return self.name or self.action.title

    @property
    def reason(self) -> str:
        return self.why or self.action.reason

    @property
    def patch(self) -> Patch | None:
        """Patches have commands and a `drop` key of their own."""
        return self.action if isinstance(self.action, Patch) else None
