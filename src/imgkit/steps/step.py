"""A step: one kind, and the keys that go beside any kind."""

import re
from dataclasses import dataclass
from typing import Annotated

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, Text, key
from imgkit.steps.action import Action
from imgkit.steps.patch import Patch
from imgkit.util.errors import Place

CacheFolder = Annotated[values.AbsolutePath, Pattern(r"(?:/[\w.+@-]+)+/?", "a folder of letters, digits and . + @ - _")]


@dataclass(frozen=True, kw_only=True)
class Step:
    action: Action
    place: Place
    name: str = key("A title for progress lines, and a handle for `drop`.", "")
    why: Text = key("A comment for the Dockerfile.", "")
    arch: values.Arch | None = key("Run on this CPU architecture only.", None)
    secrets: tuple[values.Slug, ...] = key("The recipe's secrets that this step may read.", ())
    workdir: values.AbsolutePath | None = key("The folder that this step runs in. It is made if it is missing.", None)
    user: values.User | None = key("The user that this step runs as; by default root.", None)
    cache: tuple[CacheFolder, ...] = key("Folders that are kept between builds, and stay out of the image.", ())
    lock: bool | None = key(
        "Whether `lock --packages` pins what it installs; by default if it runs pip or conda.", None
    )

    def __post_init__(self) -> None:
        if self.lock is not None and not self.action.takes_constraints:
            raise InvalidError(f"a '{self.action.kind}' step has no Python or conda packages to lock", at="lock")
        for name in ("workdir", "user", "cache"):
            if getattr(self, name) and not self.action.runs:
                raise InvalidError(f"'{self.action.kind}' runs no command, so it has no use for '{name}'", at=name)
        if self.cache and self.uid is None:
            advice = "BuildKit cannot look up a name. Give the user's number, such as 1000:1000."
            raise InvalidError(f"a cache folder cannot be given to '{self.user}' by name", at="user", advice=advice)
        if self.arch and not self.action.runs:
            raise InvalidError(f"a Dockerfile cannot make '{self.action.kind}' depend on the CPU", at="arch")
        if self.secrets and not self.action.downloads:
            raise InvalidError(f"a '{self.action.kind}' step has no use for secrets", at="secrets")

    @property
    def title(self) -> str:
        return self.name or self.action.title

    @property
    def public_title(self) -> str:
        """For files that are shared more widely than the names of a team's servers."""
        return re.sub(r"\w+://\S*", "URL", self.title)

    @property
    def is_lockable(self) -> bool:
        resolves = bool(self.action.conda_prefix) or any(each.resolves for each in self.action.pip_commands)
        return resolves if self.lock is None else self.lock

    @property
    def other_user(self) -> str | None:
        """Its user, unless that is root."""
        return None if re.fullmatch(r"(?:root|0)(?::(?:root|0))?", self.user or "") else self.user

    @property
    def uid(self) -> int | None:
        """None for a user that only the image knows the number of."""
        name = (self.user or "root").partition(":")[0]
        return 0 if name == "root" else int(name) if name.isdecimal() else None

    @property
    def reason(self) -> str:
        return self.why or self.action.reason

    @property
    def patch(self) -> Patch | None:
        """Patches have commands and a `drop` key of their own."""
        return self.action if isinstance(self.action, Patch) else None
