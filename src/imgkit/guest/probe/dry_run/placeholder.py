"""The value of whatever comes of the input. It may carry a sample of itself, which no condition ever sees."""

from __future__ import annotations

import operator
import sys
from collections import OrderedDict, defaultdict
from types import FrameType, FunctionType, MappingProxyType
from typing import Any, Callable, Iterator, Mapping, NoReturn

from . import choices

WORD = "imgkit_sample"
NO_SAMPLE: Any = object()
_OPERATORS = "add sub mul matmul truediv floordiv mod and or xor lt le gt ge"
_TABLES = (dict, set, frozenset, OrderedDict, defaultdict, MappingProxyType)

own: set[str] = set()
# Gives the application's own member of that name, if the placeholder stands for an object that has it.
find_member: Callable[[Any, str, FrameType], Any] = lambda *_: None  # noqa: E731


class Undecided(BaseException):
    """The placeholder's value was needed. No `except Exception` takes this for an error."""


def is_own_caller() -> bool:
    return sys._getframe(2).f_code.co_filename in own


def _undecided(*_: object) -> NoReturn:
    raise Undecided


class Absent:
    """The sample of an attribute that its owner's sample lacks."""

    def __init__(self, error: AttributeError) -> None:
        self.error = error


class Unknown:
    """It never becomes text or a truth value, so no error can be about it. Libraries cannot take it for a duck.

    With `is_typical`, the real value is sure to be of the sample's type. Its `attributes` are known.
    One with a `name` is a part of a request, about which the application gets the answers in `choices`.
    """

    __slots__ = ("_imgkit",)
    __len__ = __iter__ = __str__ = __format__ = __fspath__ = __index__ = _undecided
    __repr__ = __hash__ = _undecided
    __array_ufunc__ = None  # so that NumPy leaves its operators to this class

    def __init__(self, sample: Any = NO_SAMPLE, is_typical: bool = False, attributes: Any = (), name: str = "") -> None:
        object.__setattr__(self, "_imgkit", (sample, is_typical, attributes, name))

    def __bool__(self) -> bool:
        is_so = choices.answer(name_of(self), choices.TRUE) if name_of(self) and is_own_caller() else None
        return _undecided() if is_so is None else is_so

    def __contains__(self, part: object) -> bool:
        name = choices.name_for(f"{name_of(self)} has {part}") if name_of(self) and type(part) is str else ""
        is_so = choices.answer(name, choices.TRUE) if name and is_own_caller() else None
        return _undecided() if is_so is None else is_so

    def __eq__(self, other: object) -> Any:
        is_so = _equals(self, other) if is_own_caller() else None
        return _derived(operator.eq, self, other) if is_so is None else is_so

    def __ne__(self, other: object) -> Any:
        is_so = _equals(self, other) if is_own_caller() else None
        return _derived(operator.ne, self, other) if is_so is None else not is_so

    def __getattr__(self, name: str) -> Any:
        if not is_own_caller() or name.startswith("__"):
            raise Undecided
        if name in self._imgkit[2]:
            member = self._imgkit[2][name]
            return member.__get__(self) if type(member) in (FunctionType, property) else member
        if (chosen := as_chosen(self)) is not self:
            return getattr(chosen, name, UNKNOWN)
        is_blank = not name_of(self) and sample_or_word(self) is WORD
        if is_blank and (member := find_member(self, name, sys._getframe(1))) is not None:
            return member
        return named(_derived(_attribute, self, name), name_of(self) and f"{name_of(self)}.{name}")

    def __getitem__(self, key: object) -> Any:
        if type(key) is str and not name_of(self) and key in self._imgkit[2]:
            return self._imgkit[2][key]
        part = name_of(self) and type(key) in (str, int, slice) and f"{name_of(self)}.{key}"
        return named(_derived(operator.getitem, self, key), part or "")

    def __setitem__(self, key: object, value: object) -> None:
        _derived(operator.setitem, self, key, value)

    def __invert__(self) -> Any:
        return _derived(operator.invert, self)

    def __neg__(self) -> Any:
        return _derived(operator.neg, self)

    def __call__(self, *_: object, **__: object) -> Any:
        return UNKNOWN

    def __enter__(self) -> Unknown:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    __setattr__ = __exit__

    def __aenter__(self) -> Unknown:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def __await__(self) -> Iterator[None]:
        yield from ()
        return self  # type: ignore[return-value]


UNKNOWN: Any = Unknown()


def is_unknown(value: object) -> bool:
    return type(value) is Unknown


def sample_of(value: Unknown) -> Any:
    return value._imgkit[0]


def is_typical(value: Unknown) -> bool:
    return bool(value._imgkit[1])


def attributes_of(value: Unknown) -> dict[str, Any]:
    return dict(value._imgkit[2])


def name_of(value: Any) -> str:
    return value._imgkit[3] if is_unknown(value) else ""


def named(value: Any, name: str) -> Any:
    is_input = is_unknown(value) and choices.name_for(name)
    return Unknown(*value._imgkit[:3], name) if is_input else value  # type: ignore[call-arg]


def as_chosen(value: Any) -> Any:
    chosen = choices.value_of(name_of(value)) if name_of(value) else None
    return value if chosen is None else chosen


def key_in(table: Any, key: Any) -> Any:
    """A request that looks something up in a table finds each of its entries in turn, and then none."""
    if not is_unknown(key) or type(table) not in _TABLES:
        return key
    if WORD in table and len(table) == 1:
        return WORD
    if not name_of(key):
        return key
    if choices.pick and not (isinstance(table, Mapping) and all(map(callable, table.values()))):
        return as_chosen(key)  # a script is followed only into the code that it dispatches to
    chosen = choices.among(name_of(key), sorted(table, key=str) if isinstance(table, (set, frozenset)) else table)
    return chosen if chosen is not None else as_chosen(key)


def key_for(table: Any, key: Any) -> Any:
    """What a cache keeps for one input, it has for any."""
    key = as_chosen(key)
    return WORD if is_unknown(key) and type(table) in (dict, OrderedDict) and table.keys() <= {WORD} else key


def _equals(value: Unknown, other: object) -> bool | None:
    return choices.answer(name_of(value), other) if name_of(value) and choices.is_option(other) else None


def known(value: object, other: object) -> object:
    """For `value is other`, which cannot be overloaded."""
    if not is_unknown(value):
        return value
    about = choices.NONE if other is None else other
    is_so = (
        choices.answer(name_of(value), about)
        if name_of(value) and (other is None or choices.is_option(other))
        else None
    )
    return _undecided() if is_so is None else other if is_so else value


def unknowns_in(value: Any, depth: int = 4) -> list[Unknown]:
    """Those in a small list, tuple or dict too."""
    if is_unknown(value):
        return [value]
    if type(value) not in (dict, list, tuple) or not depth or len(value) > 100:
        return []
    parts = value.values() if type(value) is dict else value
    return [each for part in parts for each in unknowns_in(part, depth - 1)]


def replaced(value: Any, by: Callable[[Unknown], object]) -> Any:
    if is_unknown(value):
        return by(value)
    if not unknowns_in(value):
        return value
    if type(value) is dict:
        return {name: replaced(each, by) for name, each in value.items()}
    return type(value)(replaced(each, by) for each in value)


def sample_or_word(value: Unknown) -> Any:
    sample = sample_of(value)
    return WORD if sample is NO_SAMPLE or type(sample) is Absent else sample


def _attribute(sample: object, name: str) -> object:
    try:
        return getattr(sample, name)
    except AttributeError as error:
        return Absent(error)


def _derived(function: Callable[..., Any], *operands: Any) -> Any:
    unknowns = unknowns_in(operands)
    if all(sample_or_word(each) is WORD for each in unknowns) and function not in (operator.add, operator.truediv):
        return UNKNOWN
    try:
        sample = function(*replaced(operands, sample_or_word))
    except Exception:
        return UNKNOWN
    is_alike = (
        is_typical(each) and is_of_one_package(sample_of(each), sample_of(unknowns[0])) for each in unknowns[1:]
    )
    keeps_type = unknowns[0] is operands[0] and is_typical(unknowns[0]) and all(is_alike)
    is_part = callable(sample) or type(sample) is Absent or is_of_one_package(sample, sample_of(unknowns[0]))
    return Unknown(sample, keeps_type and is_part)


def is_of_one_package(part: object, owner: object) -> bool:
    """What a table holds, as its numbers and arrays, is of a type that depends on the data."""
    return type(part).__module__.partition(".")[0] == type(owner).__module__.partition(".")[0]


def _add_operator(name: str) -> None:
    function = getattr(operator, f"__{name}__")
    setattr(Unknown, f"__{name}__", lambda self, other: _derived(function, self, other))
    setattr(Unknown, f"__r{name}__", lambda self, other: _derived(function, other, self))


for _name in _OPERATORS.split():
    _add_operator(_name)
