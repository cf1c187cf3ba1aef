from dataclasses import asdict, dataclass

from imgkit.checks.check import Test
from imgkit.config.shape import InvalidError, key
from imgkit.facts.asking import Answer, Question
from imgkit.facts.comparison import Comparison
from imgkit.platforms import Platform


@dataclass(frozen=True, kw_only=True)
class AllReduceTest(Test):
    """A real all-reduce through torch and the platform's collective library. Always a device check."""

    kind = "all_reduce"
    shorthand = "ranks"
    needs_device = True
    ranks: int | None = key("How many devices take part; by default all.", None)

    def __post_init__(self) -> None:
        if self.ranks == 0:
            raise InvalidError("'ranks' must be more than 0", at="ranks")

    @property
    def title(self) -> str:
        return "all-reduce"

    def question(self, platform: Platform) -> Question:
        return Question("all_reduce", {"signs": asdict(platform.torch), "ranks": self.ranks})

    def judge(self, answer: Answer, platform: Platform) -> list[Comparison]:
        sums = answer.facts["sums"]
        if not sums:
            return [Comparison("devices", f"at least {self.ranks or 1}", str(answer.facts["devices"]), False)]
        expected = len(sums) * (len(sums) + 1) // 2
        seen = sorted({value for extremes in sums for value in extremes})
        subject = f"sum over {len(sums)} ranks by {platform.torch.backend}"
        comparisons = [
            Comparison(subject, str(expected), ", ".join(f"{value:g}" for value in seen), seen == [expected])
        ]
        if len(sums) == 1:
            comparisons.append(Comparison("ranks", "two or more, so that data moves", "1", False, advisory=True))
        return comparisons
