"""A server that is up, at another address than the one at which it is looked for."""

import posixpath
import re
from collections.abc import Sequence

from imgkit.facts.service import Health
from imgkit.verify.trial.observed import Observed

_WEB_SERVER = re.compile(r"\b(gunicorn|uvicorn|hypercorn|flask)\b(?![/.])")
_CHOOSES_ADDRESS = {"GUNICORN_CMD_ARGS", "UVICORN_HOST", "FLASK_RUN_HOST"}


def wrong_health_address(health: Health, seen: Observed) -> str:
    """The server has answered, so it is up."""
    asked = re.search(r"//(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d+)(/[\w/.-]*)?", health.command)
    ports, answer = {each.port for each in seen.activity.inside.listeners}, seen.settled.answer
    if not asked or not answer or not answer.reply.status or seen.settled.is_busy:
        return ""
    if int(asked[1]) not in ports:
        # A deployment may set the port that the image expects.
        return f"it asks port {asked[1]}, and the server listens on {answer.port}" * (int(asked[1]) not in seen.ports)
    # A longer path may be that of a model which is yet to be mounted.
    is_absent = re.search(r"(?i)error:? 404", health.output) and (asked[2] or "").count("/") < 2
    return f"the server has no {asked[2] or '/'}" * bool(is_absent)


def on_loopback_by_default(seen: Observed) -> str:
    """A web server that is the command itself. One for a sidecar names its address."""
    program, listeners = seen.activity.main.runs, seen.activity.inside.listeners
    words = " ".join(program.argv)
    server = _WEB_SERVER.search(" ".join(program.argv[:3]))
    is_chosen = re.search(r"--(host|bind|config)| -[bch] ?\S", words) or _CHOOSES_ADDRESS & program.env.keys()
    if not server or is_chosen or seen.has_sidecar or seen.exit or not listeners:
        return ""
    has_settings = seen.setting.text_of(posixpath.join(program.folder, "gunicorn.conf.py"))
    return server[0] if all(each.is_private for each in listeners) and not has_settings else ""


def absent_upstream(lines: Sequence[str], seen: Observed) -> str:
    """The socket or port to which nginx, at rest, still passes requests, if the application has another."""
    log = "\n".join([*lines, *seen.log_of("/var/log/nginx/error.log").splitlines()[-1:]])
    words = " ".join(word for each in seen.activity.processes.values() for word in each.runs.argv)
    sockets = re.findall(r"connect\(\) to unix:(\S+) failed \((?:2|13):", log)
    lacked = [each for each in sockets if each not in words and not each.startswith(seen.setting.volumes)]
    refused = re.findall(r'\(111: .*upstream: "\w+://(?:127\.0\.0\.1|\[::1\]):(\d+)', log)
    lacked += [f"port {each}" for each in refused if each not in words]
    has_server = re.search("unix:|--uds", words) or len({each.port for each in seen.activity.inside.listeners}) > 1
    return lacked[0] if lacked and has_server and not seen.settled.is_busy else ""
