import re
from dataclasses import dataclass
from typing import Literal

from imgkit.checks.check import Scope, Test
from imgkit.checks.command import compare_output
from imgkit.config import values
from imgkit.config.decoding import InvalidError, key
from imgkit.config.values import Location
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Question, read
from imgkit.guest.probe.read.file import FileFacts, gather
from imgkit.util import limits


@dataclass(frozen=True, kw_only=True)
class FileTest(Test[FileFacts]):
    """A path exists, with the right type, mode and contents; or is absent."""

    kind = "file"
    shorthand = "path"
    path: Location = key("An absolute path, or package:NAME/path.")
    absent: bool = key("Nothing may be there.", False)
    type: Literal["file", "folder"] | None = key("What it must be.", None)
    executable: bool | None = key("Whether the image's user can execute it.", None)
    mode: values.Mode | None = key("Its exact mode.", None)
    sha256: values.Sha256 | None = key("Its hash.", None)
    contains: values.Regex | None = key("A regular expression to find in it.", None)

    def __post_init__(self) -> None:
        if self.absent and {self.type, self.executable, self.mode, self.sha256, self.contains} != {None}:
            raise InvalidError("an absent file has nothing else to check", at="absent")
        if self.absent and "*" in self.path:
            advice = "Use a command check, such as `! ls PATTERN`."
            raise InvalidError("* matches nothing here, so this check could not fail", at="path", advice=advice)

    @property
    def relies_on(self) -> tuple[str, ...]:
        return (self.path,) if not self.absent and re.search(r"^package:|\.so[.\d]*$", self.path) else ()

    @property
    def title(self) -> str:
        return f"{'no ' if self.absent else ''}file {self.path}"

    def question(self, scope: Scope) -> Question[FileFacts]:
        text_limit = limits.CHECK_OUTPUT_BYTES if self.contains is not None else 0
        return read(gather, self.path, bool(self.sha256), text_limit)

    def judge(self, answer: Answer[FileFacts], scope: Scope) -> list[Comparison]:
        facts = answer.facts
        if self.absent:
            return [Comparison(self.path, "absent", facts.type, facts.type == "absent")]
        wanted = self.type or ("file" if self.sha256 or self.contains is not None or self.executable else None)
        ok = facts.type == wanted if wanted else facts.type not in ("absent", "broken link")
        comparisons = [Comparison(self.path, wanted or "present", facts.type, ok)]
        if not ok:
            return comparisons
        mode = f"{facts.mode:04o}"
        if self.executable is not None:
            expected = "executable" if self.executable else "not executable"
            comparisons.append(Comparison("mode", expected, mode, facts.executable == self.executable))
        if self.mode:
            comparisons.append(Comparison("mode", self.mode, mode, facts.mode == int(self.mode, 8)))
        if self.sha256:
            comparisons.append(
                Comparison("sha256", self.sha256, facts.sha256 or "", facts.sha256 == self.sha256.lower())
            )
        cut = facts.size > limits.CHECK_OUTPUT_BYTES
        subject = f"first {limits.CHECK_OUTPUT_BYTES:,} bytes" if cut else "contents"
        return comparisons + compare_output(subject, self.contains, facts.text, scope)
