"""Runs the jobs of an image whose command is a cron, at once, and with the few variables that cron gives them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from imgkit.facts.error_causes import FAULT, Setting
from imgkit.util import limits
from imgkit.verify.trial import diagnosis
from imgkit.verify.trial.observed import Death
from imgkit.verify.trial.session import Session

_SECONDS, _MOST_JOBS = 20, 5
_TABLES = "/etc/crontab /etc/cron.d/* /var/spool/cron/crontabs/* /etc/crontabs/*"
_LIST = f'for each in {_TABLES} "$@"; do [ -f "$each" ] && printf "\\036%s\\n" "$each" && cat "$each"; done'
_JOB = re.compile(r"(?m)^[ \t]*(?:@\w+|[\d*]\S*(?:[ \t]+\S+){4})[ \t]+(\S.*)")
_VARIABLE = re.compile(r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*["']?(.*?)["']?$""")
_OF_THE_SYSTEM = re.compile(r"run-parts|e2scrub|sessionclean|sa1")
_REDIRECTION = re.compile(r"(?:&|\d)?>>?\s*&?[^\s;&|)]+")


class Job(NamedTuple):
    """`argv` runs it. A `fault` is why cron would not."""

    table: str
    argv: tuple[str, ...]
    fault: str = ""


def death(session: Session, setting: Setting) -> Death | None:
    """Only evidence against the image counts."""
    with session.activity.changed:
        running = [each.runs for each in session.activity.processes.values() if each.code is None]
    for cron in [each for each in running if each.name in ("cron", "crond", "supercronic")][:1]:
        named = [each for each in cron.argv[1:] if cron.name == "supercronic" and each.startswith("/")]
        listed = session.container.execute(["sh", "-c", _LIST, "sh", *named], {}, _SECONDS, limits.CHECK_OUTPUT_BYTES)
        env = dict(cron.env)
        if cron.name == "cron":
            path = env.get("PATH", "") if "-P" in cron.argv else "/usr/bin:/bin"
            env = {"PATH": path, "HOME": "/root", **dict(_VARIABLE.findall(session.text_of("/etc/environment")))}
        for job in list(_jobs(listed.stdout, env, session.text_of("/etc/passwd")))[:_MOST_JOBS]:
            if job.fault:
                return Death(f"cron ignores {job.table}", FAULT, job.fault)
            ran = session.container.execute(job.argv, {}, _SECONDS, limits.CHECK_OUTPUT_BYTES)
            found = diagnosis.read((ran.stdout + ran.stderr).splitlines(), setting, f"its job in {job.table} fails")
            if ran.code and found.cause == FAULT:
                return found._replace(note=f"cron runs it with the PATH {env.get('PATH', '')}." * (cron.name == "cron"))
    return None


def _jobs(listing: str, env: dict[str, str], users: str) -> Iterator[Job]:
    for table, _, text in (each.partition("\n") for each in listing.split("\x1e")[1:]):
        own = dict(_VARIABLE.findall(text))
        variables, shell = [f"{name}={value}" for name, value in (env | own).items()], own.get("SHELL", "/bin/sh")
        for line in (each for each in _JOB.findall(text) if not _OF_THE_SYSTEM.search(each)):
            command, fault = line, ""
            if re.match(r"/etc/cron(\.d/|tab$)", table):
                if listing.count(line) > text.count(line):  # it was given to `crontab` too, or to supercronic
                    continue
                user, command = (*line.split(None, 1), "")[:2]
                fault = _fault(table, text, user, users)
            script = f"cd; {_REDIRECTION.sub('', command)}".replace("\\%", "%")
            yield Job(table, ("env", "-i", *variables, shell, "-c", script), fault)


def _fault(table: str, text: str, user: str, users: str) -> str:
    if "." in table.rpartition("/")[2]:
        return "its name has a dot"
    if not text.endswith("\n"):
        return "its last line has no end"
    return "" if re.search(rf"(?m)^{re.escape(user)}:", users) else f"a user must follow the times, and {user} is none"
