"""Asks a server for the pages that its own source declares, since a handler may need what the start did not."""

import posixpath
import re
import time
from collections.abc import Iterator

from imgkit.facts.error_causes import FAULT
from imgkit.facts.service import Query
from imgkit.verify.trial import diagnosis
from imgkit.verify.trial.observed import Death, Observed
from imgkit.verify.trial.readiness import Answered
from imgkit.verify.trial.session import Session

# As Flask, FastAPI and their like write a GET route with no parameter.
_ROUTE = re.compile(r"""(?m)^\s*@\w+\.(?:get|route)\(\s*["'](/[\w/.-]+)["'](?![^\n]*methods=(?![^\n]*GET))""")
# As Express and Fastify write one, or a plain server of Node's in a table or a condition.
_ROUTE_OF_NODE = re.compile(r"""(\.get\(\s*|===? *|case +)?["'](/[\w/-]+)["'](?(1)|\s*:)""")
_DISRUPTIVE = re.compile(r"(?i)shut|stop|quit|exit|kill|crash|restart|reload|reset|error|fail|debug")
_MOST_ROUTES, _SECONDS_EACH, _SECONDS = 8, 3, 6


def broken(session: Session, answer: Answered, seen: Observed) -> Answered | None:
    """The first request that fails with evidence that the image is at fault."""
    deadline = session.age + _SECONDS
    for path in list(dict.fromkeys(_declared(session, seen)))[:_MOST_ROUTES]:
        if session.ended() or session.age > deadline:
            break
        line = session.activity.line_count
        reply = session.ask(answer.port, Query("GET", path), _SECONDS_EACH)
        if (reply.status or 0) >= 500:
            session.ended(within=0.3)  # some servers log the traceback after they have answered
            asked = Answered(answer.port, reply, line, time.monotonic(), session.age, f"GET {path}")
            with session.activity.changed:
                error = diagnosis.error_of(asked, seen)
            if error and error.cause == FAULT and not _may_come_later(error):
                return asked
    return None


def _may_come_later(error: Death) -> bool:
    """A file may be one that another request makes."""
    is_of_a_file = error.said.startswith("FileNotFoundError") or "ENOENT: no such file" in error.said
    return is_of_a_file and not any("subprocess.py" in each for each in error.lines)


def _declared(session: Session, seen: Observed) -> Iterator[str]:
    with session.activity.changed:
        program = session.activity.application()
    if not program:
        return
    is_node = program.executable in ("node", "nodejs")
    for word in program.argv[1:] if program.is_python or is_node else ():
        module = re.fullmatch(r"([A-Za-z_][\w.]*):[A-Za-z_]\w*(\(\))?", word)
        if module or word.endswith((".py", ".js", ".cjs", ".mjs")):
            file = module[1].replace(".", "/") + ".py" if module else word
            source = seen.setting.text_of(posixpath.join(program.folder, file))
            paths = [each[1] for each in _ROUTE_OF_NODE.findall(source)] if is_node else _ROUTE.findall(source)
            yield from (path for path in paths if not _DISRUPTIVE.search(path))
