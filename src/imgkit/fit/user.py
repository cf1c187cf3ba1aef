"""Checks that a user can start the image, and has a name, a home and writable caches."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from imgkit.facts import known_packages
from imgkit.facts.needs import Needs, place
from imgkit.facts.stack import Stack
from imgkit.fit.reason import finding
from imgkit.guest.probe.accounts import RIGHTS, Account
from imgkit.guest.probe.files import Status
from imgkit.guest.probe.read.users import Entry, User, expand, way_to
from imgkit.kubernetes.model import Pod, Security
from imgkit.util import versions
from imgkit.util.findings import Finding, FitVerdict

_START = "entrypoint"
_MODE = "Change its mode or its owner."
_NAMES = ("LOGNAME", "USER", "LNAME", "USERNAME")
_UNLESS = " The start script may see to that."
# The top-level `env` comes before every step, so a change to it would rebuild them all.
_WHERE = ", in an `env` step at the end of the recipe."


def judge(stack: Stack, needs: Needs, uid: int | None, pod: Pod | None = None) -> Iterator[Finding]:
    """With no `uid`, the image's own user. A `uid` has the groups and the home that `docker run -u` gives it."""
    users = needs.contents.users
    security = pod.security if pod else Security()
    uid = security.uid if uid is None else uid
    listed = next((each for each in users.listed if each.uid == (users.own.uid if uid is None else uid)), None)
    user = users.own if uid is None else listed or User(uid)
    if pod:
        # The kubelet drops the group of the image's USER.
        groups = (listed or User(user.uid)).groups
        user = replace(
            user, groups=(*(groups if security.gid is None else (security.gid, *groups[1:])), *security.groups)
        )
    yield from _start(needs, user)
    if needs.root_only and not user.uid and security.lacks("SETUID"):
        evidence = "changes the user, and the pod drops the capability for that"
        yield finding(
            "will-not-run", _START, needs.root_only, evidence, "Add SETUID and SETGID, or start as that user."
        )
    folders = {each.path: each for each in users.folders}
    home = stack.env.get("HOME") or user.home
    yield from _sites(stack, needs, user, home, folders)
    if not user.uid and not pod:
        return
    caches = list(_caches(stack, needs, user, home, folders, pod))
    yield from caches
    if not caches and (denied := _cannot_write(user, expand(home, ""), folders, pod)):
        yield finding(
            "fits", "no-home", home, f"is the home, and {denied}", f"Set HOME to a folder that it may write{_WHERE}"
        )
    if user.uid and not listed and not security.is_arbitrary and not any(stack.env.get(name) for name in _NAMES):
        yield _nameless(stack, needs, user)


def _denied(user: User, verb: str, entry: Entry) -> str:
    status = Status("file" if verb == "execute" else "folder", entry.mode, 0, entry.uid, entry.gid)
    if Account(user.uid, user.groups).may(RIGHTS[verb], status):
        return ""
    has = f"the mode {entry.mode:04o} and the owner {entry.uid}:{entry.gid}"
    return f"user {user.uid} may not {verb} {entry.path}, which has {has}"


def _start(needs: Needs, user: User) -> Iterator[Finding]:
    is_own, stop = user == needs.contents.users.own, needs.stop
    if stop and (is_own or not stop.personal):
        cure = f"Accepted: {stop.accepted}" if stop.accepted else stop.cure
        yield finding("fits" if stop.accepted else "will-not-run", _START, stop.subject, stop.evidence, cure)
    elif not is_own and user.uid and needs.root_only:
        evidence = f"works only for root, and user {user.uid} runs it"
        yield finding("will-not-run", _START, needs.root_only, evidence, "Use it only where `id -u` gives 0.")
    elif not is_own:
        for right in sorted(needs.rights, key=lambda each: each.doubt):
            if denied := _denied(user, right.verb, right.entry):
                verdict: FitVerdict = "fits" if right.doubt else "will-not-run"
                yield finding(verdict, _START, right.entry.path, f"is on the way of the start, and {denied}", _MODE)
                return


def _sites(stack: Stack, needs: Needs, user: User, home: str, folders: dict[str, Entry]) -> Iterator[Finding]:
    users = needs.contents.users
    own_home = stack.env.get("HOME") or users.own.home
    for site in users.sites:
        is_personal = site.startswith(expand("~/.local/lib", own_home) + "/") and "PYTHONUSERBASE" not in stack.env
        if is_personal and home != own_home and site not in stack.env.get("PYTHONPATH", ""):
            evidence = (
                f"has packages that Python finds only where the home is {own_home}, and user {user.uid}'s is {home}"
            )
            yield finding("will-not-run", "packages-denied", site, evidence, "Install them without --user.")
        elif denied := _cannot_enter(user, site, folders):
            yield finding("will-not-run", "packages-denied", site, f"has Python's packages, and {denied}", _MODE)


def _cannot_enter(user: User, path: str, folders: dict[str, Entry]) -> str:
    return next(filter(None, (_denied(user, "enter", folders[each]) for each in way_to(path) if each in folders)), "")


def _cannot_write(user: User, path: str, folders: dict[str, Entry], pod: Pod | None) -> str:
    """A folder that is not there is made in the nearest that is."""
    there = [folders[each] for each in way_to(path) if each in folders]
    if not there or not path.startswith("/") or path.startswith("/dev/shm"):
        return ""
    if volume := pod and pod.volume_of(path):
        return f"{volume.source} is mounted read-only at {volume.path}" * volume.read_only
    if pod and pod.security.read_only:
        return "the root is read-only, with no volume there"
    return _cannot_enter(user, path, folders) or _denied(user, "write in", there[-1])


def _caches(
    stack: Stack, needs: Needs, user: User, home: str, folders: dict[str, Entry], pod: Pod | None
) -> Iterator[Finding]:
    for writes in known_packages.WRITES:
        package = next((f"{name} {stack.packages[name]}" for name in writes.packages if name in stack.packages), "")
        written, variable = place(writes, stack.env)
        path = expand(written, home)
        if package and (denied := _cannot_write(user, path, folders, pod)):
            cure = f"Set {variable or writes.places[0][1:].partition('/')[0]} to a folder that it may write"
            cure += ", or set HOME to one" * written.startswith("~") + _WHERE
            # A folder that the image names and lacks is likely a mount.
            is_mount = bool(variable or "HOME" in stack.env) and not any(each in folders for each in way_to(path)[1:])
            if pod:  # which says what is mounted
                is_mount, cure = False, f"Mount an emptyDir there. Or {cure[0].lower()}{cure[1:]}"
            cure += " A mount may see to that." if is_mount else _UNLESS * needs.sets_user
            stops = any(name in stack.packages for name in writes.needed_by) and not is_mount and not needs.sets_user
            evidence = f"cannot be written as a cache: {denied}"
            yield finding("will-not-run" if stops else "fits", "cache-denied", path, evidence, cure, package)


def _nameless(stack: Stack, needs: Needs, user: User) -> Finding:
    evidence = f"has no user {user.uid}"
    cure = "Add that user, or set USER to any name." + _UNLESS * needs.sets_user
    for name, asks in known_packages.ASKS_NAME.items():
        version = stack.packages.get(name, "")
        if _is_in(version, asks.releases):
            at_import = _is_in(version, asks.at_import) and any(each in stack.packages for each in asks.needed_by)
            verdict: FitVerdict = "will-not-run" if at_import and not needs.sets_user else "fits"
            evidence += f', and {name} fails with "getpwuid(): uid not found" where it asks for the user\'s name'
            return finding(verdict, "no-passwd-entry", "/etc/passwd", evidence, cure, f"{name} {version}")
    return finding("fits", "no-passwd-entry", "/etc/passwd", f"{evidence}, so whatever asks for its name fails", cure)


def _is_in(version: str, releases: str) -> bool:
    with contextlib.suppress(ValueError):
        return versions.satisfies(version, releases)
    return False
