"""An early return that only some input takes. What follows it runs sooner or later, unlike what follows a switch."""

from __future__ import annotations

import ast
import re

from .syntax import called_in

_SAYS_SO = re.compile(
    r"(?i)value='[^']*(already|up.to.date|nothing (new )?to|no new|duplicate|unchanged|another \w+ (holds|is running))"
    r"|attr='(error|critical)'|'Exit\w*', ctx=Load\(\)\), attr='(?!OK|SUCC)"
)
_ASKS_SO = re.compile(
    r"='(_?(is|was|has|already)_(done|completed?|processed|seen|duplicate|fresh|current|up_to_date)|st_mtime|dry_run)'"
    r"|attr='(try_)?acquire'"
)
_IS_SWITCHED = re.compile(
    r"(?i)enabl|disabl|install|import|configur|support|available|cuda|gpu|rank|world|version|memory|sampl\w+_rate"
)
_ONLY_TELLS = re.compile(r"debug|info|warning|error|critical|print|echo|len|str|inc|[A-Z]\w*")


def is_for_some_input(node: ast.If, is_a_measure: bool) -> bool:
    """With `is_a_measure`, it asks whether some data is more or less than something."""
    is_idle = all(_ONLY_TELLS.fullmatch(name) for each in node.body for name in called_in(each))
    if not is_idle or not isinstance(node.body[-1], ast.Return) or _IS_SWITCHED.search(ast.dump(node)):
        return False
    is_a_count = re.search(r"comparators=\[Constant\(value=[012]\b(?!\.)", ast.dump(node.test))  # as of workers
    return bool(
        (is_a_measure and not is_a_count)
        or _ASKS_SO.search(ast.dump(node.test))
        or _SAYS_SO.search(" ".join(map(ast.dump, node.body)))
    )
