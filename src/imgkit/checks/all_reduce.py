from dataclasses import dataclass

from imgkit.checks.check import Scope, Test
from imgkit.config.decoding import InvalidError, key
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Question, run
from imgkit.guest.probe.run.all_reduce import Sums, gather


@dataclass(frozen=True, kw_only=True)
class AllReduceTest(Test[Sums]):
    """A real all-reduce through torch and the platform's collective library. Always a device check."""

    kind = "all_reduce"
    shorthand = "ranks"
    needs_device = True
    ranks: int | None = key("How many devices take part; by default all.", None)

    def __post_init__(self) -> None:
        if self.ranks == 0:
            raise InvalidError("'ranks' must be more than 0", at="ranks")

    @property
    def relies_on(self) -> tuple[str, ...]:
        return ("torch",)

    @property
    def title(self) -> str:
        return "all-reduce"

    def question(self, scope: Scope) -> Question[Sums]:
        return run(gather, scope.platform.torch, self.ranks)

    def judge(self, answer: Answer[Sums], scope: Scope) -> list[Comparison]:
        sums = answer.facts.extremes
        if not sums:
            return [Comparison("devices", f"at least {self.ranks or 1}", str(answer.facts.devices), False)]
        expected = len(sums) * (len(sums) + 1) // 2
        seen = sorted({value for extremes in sums for value in extremes})
        subject = f"sum over {len(sums)} ranks by {scope.platform.torch.backend}"
        comparisons = [
            Comparison(subject, str(expected), ", ".join(f"{value:g}" for value in seen), seen == [expected])
        ]
        if len(sums) == 1:
            comparisons.append(Comparison("ranks", "two or more, so that data moves", "1", False, advisory=True))
        return comparisons
