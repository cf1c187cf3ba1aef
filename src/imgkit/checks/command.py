import re
from dataclasses import dataclass

from imgkit.checks.check import Scope, Test
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Text, key, one_of
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Command
from imgkit.util import patterns
from imgkit.util.text import brief

_RAN = "the entrypoint ran the command"


def imported(code: str) -> list[str]:
    """The modules that some Python code imports outside any block, also where it is quoted in a command."""
    found = re.findall(r"""(?m)(?:^|; *|-c +["']?)(?:from +([\w.]+) +import\b|import +([\w., ]+))""", code)
    return [name.split()[0] for pair in found for name in "".join(pair).split(",") if name.strip()]


def compare_output(stream: str, pattern: str | None, text: str, scope: Scope) -> list[Comparison]:
    if pattern is None:
        return []
    try:
        found = patterns.search(pattern, text, scope.seconds_left)
    except patterns.SlowPatternError as error:
        return [Comparison(stream, f"matches {pattern}", f"{error.cause}. {error.advice}", False)]
    if found:
        text = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    return [Comparison(stream, f"matches {pattern}", brief(text), bool(found))]


@dataclass(frozen=True, kw_only=True)
class CommandTest(Test[None]):
    """Run a command, and compare its exit code and output."""

    kind = "command"
    shorthand = "run"
    run: Text | None = key("A script for sh; its first failing command ends it.", None)
    argv: tuple[Text, ...] | None = key("A command as a list, with no shell.", None)
    exit: int = key("The exit code to expect.", 0)
    stdout: values.Regex | None = key("A regular expression to find in its output.", None)
    stderr: values.Regex | None = key("A regular expression to find in its error output.", None)

    def __post_init__(self) -> None:
        one_of("a command check", run=self.run, argv=self.argv)
        if not (self.run or "".join(self.argv or ())).strip():
            raise InvalidError("the command is empty")

    @property
    def relies_on(self) -> tuple[str, ...]:
        text = self.run or " ".join(self.argv or ())
        programs = re.findall(r"(?m)(?:^|[;&|]|\bpython[\d.]* +-m ) *([\w/][\w./+-]*)", text)
        return () if self.exit else (*programs, *imported(text))

    @property
    def title(self) -> str:
        return "command " + " ".join((self.run or " ".join(self.argv or ())).split())[:60]

    @property
    def _words(self) -> tuple[str, ...]:
        return self.argv or ("sh", "-ec", self.run or "")

    def through_entrypoint(self) -> Test[None]:
        if self.exit or self.stdout or self.stderr:
            return self
        return CommandTest(argv=("sh", "-c", f'echo {_RAN} >&2; exec "$@"', "sh", *self._words), stderr=f"{_RAN}$")

    def question(self, scope: Scope) -> Command:
        return Command(self._words)

    def judge(self, answer: Answer[None], scope: Scope) -> list[Comparison]:
        code = answer.exit
        observed = f"killed by signal {-code}" if code and code < 0 else str(code)
        return [
            Comparison("exit code", str(self.exit), observed, code == self.exit),
            *compare_output("stdout", self.stdout, answer.stdout, scope),
            *compare_output("stderr", self.stderr, answer.stderr, scope),
        ]
