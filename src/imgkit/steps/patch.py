"""The `patch` step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, Text, key, one_of
from imgkit.config.embedded import RecipeFile
from imgkit.config.values import Location
from imgkit.guest.support import HOME, StepError, canonical
from imgkit.steps import shell
from imgkit.steps.action import Action, Entry, Output, Packages, fingerprint, meaning_of


@dataclass(frozen=True, kw_only=True)
class Patch(Action):
    """Change files with a unified diff or an anchored edit, or stop the build."""

    kind = "patch"
    files_are = "patched"
    name: Annotated[str, Pattern(r"\w[\w.-]*", "a name of letters, digits and . _ -")] = key(
        "Names the patch in the manifest and in reports."
    )
    why: Text = key("One sentence, with the upstream link.", "")
    root: values.AbsolutePath | None = key("The folder that paths start from.", None)
    package: values.Module | None = key("The Python package that paths start from.", None)
    diff: RecipeFile | None = key("A unified diff among the recipe's files.", None)
    strip: int | None = key("Leading folders to drop from the diff's paths.", None)
    file: values.InnerPath | None = key("The file to edit.", None)
    within: values.Module | None = key("A Python function, class or Class.method to search in.", None)
    find: Text | None = key("The anchor.", None)
    count: int = key("How often the anchor occurs.", 1)
    replace: Text | None = key("Text that takes the anchor's place.", None)
    insert_before: Text | None = key("Whole lines to add above the anchor.", None)
    insert_after: Text | None = key("Whole lines to add below the anchor.", None)
    when: values.Condition | None = key("Apply only to these versions, like 'vllm >=0.21,<0.22'.", None)
    switch: values.EnvName | None = key("A build argument that turns the patch off when it is 0.", None)
    installed_as: dict[values.InnerPath, Location] = key("Where each patched file ends up in the image.", {})
    temporary: bool = key("A later step may remove the files; only the outcome is kept.", False)

    def __post_init__(self) -> None:
        one_of("a patch", root=self.root, package=self.package)
        edits = {"replace": self.replace, "insert_before": self.insert_before, "insert_after": self.insert_after}
        if one_of("a patch", diff=self.diff, find=self.find) == "diff":
            self._check_diff([name for name, text in {**edits, "within": self.within}.items() if text is not None])
            return
        edit = one_of("an anchored edit", **edits)
        if not self.file:
            raise InvalidError("an anchored edit needs 'file'")
        if not (self.find or "").strip() or not self.count:
            raise InvalidError("'find' is empty, or 'count' is 0", at="find")
        if self.find == self.replace or (edit != "replace" and not (edits[edit] or "").strip()):
            raise InvalidError(f"'{edit}' would change nothing", at=edit)
        if self.within and not self.file.endswith((".py", ".pyi")):
            raise InvalidError("'within' works in Python files only", at="within")

    def _check_diff(self, misplaced: list[str]) -> None:
        from imgkit.guest.tools import diff

        assert self.diff
        if misplaced:
            raise InvalidError(f"'{misplaced[0]}' goes with 'find', not 'diff'", at=misplaced[0])
        try:
            diff.parse(self.diff.data, self.strip, self.file)
        except StepError as error:
            raise InvalidError(f"{self.diff.name}: {error}", at="diff") from None

    def spec(self) -> dict[str, Any]:
        """What the patcher reads. The diff travels beside it."""
        return {**meaning_of(self, ("why", "diff")), "installed_as": self.installed_as, "fingerprint": self.fingerprint}

    @property
    def fingerprint(self) -> str:
        """Identifies the change itself, so that an image with an older patch of this name is told apart."""
        edit = (self.file, self.within, self.find, self.count, self.replace, self.insert_before, self.insert_after)
        where = (self.root, self.package, self.strip, self.installed_as, self.temporary)
        return fingerprint(*edit, *where, self.when, self.diff.data.hex() if self.diff else None)

    @property
    def title(self) -> str:
        return f"patch {self.name}"

    @property
    def tools(self) -> tuple[str, ...]:
        return ("patch", "diff" if self.diff else "edit")

    @property
    def asserts(self) -> tuple[Entry, ...]:
        return (Entry(self.kind, self.name, self.fingerprint),)

    @property
    def meaning(self) -> object:
        return meaning_of(self, without=["why"])

    @property
    def reason(self) -> str:
        return self.why

    @property
    def arguments(self) -> Mapping[str, str]:
        return {self.switch: "1"} if self.switch else {}

    @property
    def named_packages(self) -> Packages:
        in_site = re.search(r"(?:site|dist)-packages/+(\w+)", f"{self.root}/{self.file or ''}")
        name = self.package or (in_site[1] if in_site else None)
        return Packages(patches=frozenset([canonical(name.partition(".")[0])] if name else []))

    def render(self, out: Output) -> None:
        command = out.tool(
            "patch",
            name=self.name,
            fingerprint=self.fingerprint,
            when=self.when,
            switch=self.switch,
            root=self.root,
            package=self.package,
            file=self.file,
            within=self.within,
            strip=None if self.strip is None else str(self.strip),
            count=None if self.count == 1 else str(self.count),
            temporary=() if self.temporary else None,
            installed_as=[each for pair in self.installed_as.items() for each in pair] or None,
            find=_lines(self.find),
            replace=_lines(self.replace),
            insert_before=_lines(self.insert_before),
            insert_after=_lines(self.insert_after),
        )
        out.run(shell.embed(f"{HOME}/patches/{self.name}.diff", self.diff.data) if self.diff else "", command)


def _lines(text: str | None) -> list[str] | None:
    return None if text is None else text.split("\n")
