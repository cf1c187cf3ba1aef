import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from imgkit.checks.check import Scope, Test
from imgkit.config.decoding import InvalidError, Pattern, key
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer
from imgkit.facts.size import Measure, Pull, Size
from imgkit.util.text import size_text

_AMOUNT = r"(\d{1,15}(?:\.\d{1,15})?) ?(?:([kKMGT])(i?))?B"
Amount = Annotated[str, Pattern(_AMOUNT, "a size with its unit, such as 12GB, 500 MB or 1.5GiB")]
_NAMED = 3


def _bytes_in(amount: str) -> int:
    [(number, prefix, binary)] = re.findall(_AMOUNT, amount)
    power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if binary else 1000) ** power)


@dataclass(frozen=True, kw_only=True)
class SizeTest(Test[Size]):
    """The image, each of its steps, what it wastes and what a node pulls stay within a number of bytes."""

    kind = "size"
    shorthand = "max"
    max: Amount | None = key("The most that the files of all layers may add up to, such as 12GB.", None)
    max_step: Amount | None = key("The most that any one step may add.", None)
    max_waste: Amount | None = key("The most waste that `imgkit size` may find.", None)
    max_pull: Amount | None = key("The most that a node with the last nightly or release may download.", None)

    def __post_init__(self) -> None:
        if not (self.max or self.max_step or self.max_waste or self.max_pull):
            raise InvalidError("a size check needs 'max', 'max_step', 'max_waste' or 'max_pull'")

    def question(self, scope: Scope) -> Measure:
        return Measure()

    def judge(self, answer: Answer[Size], scope: Scope) -> list[Comparison]:
        size, comparisons = answer.facts, []
        if self.max:
            largest = ", ".join(f"{part.name} ({size_text(part.bytes)})" for part in size.parts[:_NAMED])
            why = f"Its largest parts are {largest}. {size_text(size.wasted)} is waste, which `imgkit size` lists."
            comparisons.append(_compare("image", self.max, size.bytes, why))
        if self.max_step:
            steps = sorted(size.steps, key=lambda step: -step.bytes)
            over = [step for step in steps if step.bytes > _bytes_in(self.max_step)]
            comparisons += [
                _compare(f"step {step.step}", self.max_step, step.bytes, f"It is: {step.instruction[:200]}")
                for step in over
            ] or [_compare("largest step", self.max_step, steps[0].bytes if steps else 0, "")]
        if self.max_waste:
            listed = (f"{each.subject}: {size_text(each.bytes)}. {each.cure}" for each in size.waste[:_NAMED])
            comparisons.append(_compare("waste", self.max_waste, size.wasted, " ".join(listed)))
        if self.max_pull:
            comparisons.append(self.judge_pull(size.pull))
        return comparisons

    def judge_pull(self, pull: Pull | None) -> Comparison:
        assert self.max_pull
        if not pull:
            return Comparison("pull", f"at most {self.max_pull}", "not compared with an earlier image", True)
        return _compare("pull", self.max_pull, pull.with_blobs, f"Since {pull.since}: {pull.causes}.")


def _compare(subject: str, limit: str, found: int, why: str) -> Comparison:
    over = found - _bytes_in(limit)
    observed = size_text(found) + (f", which is {over:,} byte{'s' * (over > 1)} too many. {why}" if over > 0 else "")
    return Comparison(subject, f"at most {limit}", observed, over <= 0)
