"""Finds the smallest sets of changes that fail. It knows nothing of images: a *mix* is a set of changes that are in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Mix = frozenset[str]
Outcome = Literal["found", "flaky", "passes", "good-fails", "unclear", "timeout"]
# A check that fails half the time would agree with a wrong answer so often less than once in a hundred.
_AGREEING_RUNS = 7


class OutOfTimeError(Exception):
    """For the check to raise."""


class _ConclusionError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class Found:
    """Each of `culprits` is the changes that fail together, and `rest` all that pass without them.

    It took `runs` of the check to name them, and `repeats` to confirm that. After a timeout there are `suspects`.
    """

    outcome: Outcome
    culprits: tuple[tuple[str, ...], ...] = ()
    rest: Mix = frozenset()
    suspects: tuple[str, ...] = ()
    runs: int = 0
    repeats: int = 0


class Search:
    """`needs` has, for a change, those that must be in with it. `hint` names the likeliest, once the check has failed.

    With `has_failed`, it is known to have failed with every change in.
    """

    def __init__(
        self,
        changes: Sequence[str],
        needs: Mapping[str, Collection[str]],
        fails: Callable[[Mix], bool],
        hint: Callable[[], str | None] = lambda: None,
        has_failed: bool = False,
    ) -> None:
        self._closure = {each: _closure(each, needs) for each in changes}
        # Each comes after all that it needs. Those that need each other are one.
        self._order = sorted(dict.fromkeys(self._closure.values()), key=len)
        self._all, self._fails, self._hint = frozenset(changes), fails, hint
        self._seen: dict[Mix, list[bool]] = {self._all: [True]} if has_failed else {}
        self._suspects, self._count, self._named_at = self._all, 0, 0

    def run(self) -> Found:
        culprits: list[tuple[str, ...]] = []
        try:
            rest = self._find(culprits)
            return Found("found", tuple(culprits), rest, (), self._named_at, self._count - self._named_at)
        except _ConclusionError as conclusion:
            return Found(conclusion.outcome, runs=self._count)
        except OutOfTimeError:
            suspects = self._suspects.union(*culprits)
            return Found("timeout", suspects=tuple(sorted(suspects)), runs=self._count)

    def _find(self, culprits: list[tuple[str, ...]]) -> Mix:
        if not self._ask(pool := self._all):
            self._repeat([pool])
            raise _ConclusionError("passes")
        while pool:
            named, alone = self._smallest(pool)
            culprits.append(tuple(sorted(named)))
            self._suspects = frozenset()
            pool = frozenset(each for each in pool if not self._closure[each] & named)
            if not self._ask(alone):
                self._repeat([alone, self._all])
                raise _ConclusionError("unclear")
            is_all = not self._ask(pool)
            if not is_all and self._ask(frozenset()):
                break
            self._repeat([alone, pool])
            if is_all:
                return pool
        self._repeat([frozenset()])
        raise _ConclusionError("good-fails")

    def _smallest(self, pool: Mix) -> tuple[Mix, Mix]:
        """The changes that fail together, and those with all that they need."""
        hinted = self._closure.get(self._hint() or "", frozenset())
        left = sorted((each for each in self._order if each <= pool), key=lambda each: not each <= hinted)
        named: Mix = frozenset()
        alone: Mix = frozenset()
        while left:
            passing, failing = 0, len(left)
            guesses = [at + 1 for at, each in enumerate(left) if each == hinted and not named]
            while failing - passing > 1:
                self._suspects = named.union(*left[:failing]) - frozenset().union(*left[:passing])
                count = guesses.pop() if guesses and guesses[-1] < failing else (passing + failing) // 2
                passing, failing = (passing, count) if self._ask(alone.union(*left[:count])) else (count, failing)
            named |= {each for each in left[failing - 1] if self._closure[each] == left[failing - 1]}
            alone |= left[failing - 1]
            self._suspects, self._named_at = named, self._count
            left = [each for each in left[: failing - 1] if not each <= alone]
            if left and self._ask(alone):
                break
        return named, alone

    def _ask(self, mix: Mix) -> bool:
        return self._seen[mix][0] if mix in self._seen else self._run(mix)

    def _run(self, mix: Mix) -> bool:
        (results := self._seen.setdefault(mix, [])).append(self._fails(mix))
        self._count += 1
        if results[-1] != results[0]:
            raise _ConclusionError("flaky")
        return results[-1]

    def _repeat(self, mixes: Sequence[Mix]) -> None:
        while sum(len(self._seen.get(each, ())) for each in set(mixes)) < _AGREEING_RUNS:
            self._run(min(mixes, key=lambda each: len(self._seen.get(each, ()))))


def _closure(change: str, needs: Mapping[str, Collection[str]]) -> Mix:
    found, waiting = {change}, [change]
    while waiting:
        waiting += (new := set(needs.get(waiting.pop(), ())) - found)
        found |= new
    return frozenset(found)
