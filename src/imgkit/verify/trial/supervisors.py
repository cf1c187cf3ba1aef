"""Programs under supervisord and its like, which keep their output and start them again."""

import posixpath
import re
import time
from collections.abc import Callable

from imgkit.facts.processes import Activity, Process

_SPAWNED = re.compile(r"spawned: '(.+)' with pid (\d+)")
# supervisord notices a death within a second, and then waits for one more.
_RESTART_SECONDS = 4
_YOUNG_SECONDS = 2


def output_of(child: Process, activity: Activity, read: Callable[[str], str]) -> list[str]:
    """The supervisor's own lines, and then its log files, but for those that are named for another program."""
    names = {int(pid): name for name, pid in _SPAWNED.findall("\n".join(activity.lines()))}
    others = ("supervisord", *(set(names.values()) - {names.get(child.pid)}))
    files = {path: posixpath.basename(path) for path in child.logs}
    paths = (path for path, name in files.items() if re.split("[._]|-std", name)[0] not in others)
    # Its errors last, where reading starts.
    texts = map(read, sorted(paths, key=lambda each: "err" in files[each]))
    return [*activity.lines(child.first_line), *(line for text in texts for line in text.splitlines())]


def _starts(child: Process, activity: Activity) -> list[Process]:
    return [each for each in activity.processes.values() if each.is_supervised and each.runs.argv == child.runs.argv]


def runs_again(child: Process, activity: Activity) -> bool:
    """It may have died only because another of the programs was not up yet."""
    return not all(each.code for each in _starts(child, activity))


def is_restarting(activity: Activity) -> bool:
    """Whether a program has died for the first time, and its second start is still to come, or too young to tell."""
    now = time.monotonic()
    for dead in (each for each in activity.processes.values() if each.code and each.is_supervised):
        *earlier, last = _starts(dead, activity)
        if not earlier and now - last.ended_at < _RESTART_SECONDS:
            return True
        if len(earlier) == 1 and last.code is None and now - last.began_at < _YOUNG_SECONDS:
            return True
    return False
