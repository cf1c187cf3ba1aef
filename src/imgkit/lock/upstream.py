"""What base tags and git refs point at today, and which commit the recipes come from."""

import contextlib
import functools
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from imgkit.lock.lockfile import LockedBase
from imgkit.registry import labels
from imgkit.registry.client import Registries
from imgkit.registry.errors import DeniedError, RegistryError
from imgkit.registry.reference import Reference
from imgkit.util.credentials import Redactor
from imgkit.util.errors import ReleaseError


def resolve_ref(url: str, ref: str) -> str:
    """The commit that `git fetch URL REF` would give."""
    # git's own order, with an annotated tag peeled to its commit.
    names = [prefix + ref + peel for prefix in ("", "refs/", "refs/tags/", "refs/heads/") for peel in ("^{}", "")]
    try:
        listed = _git("ls-remote", "--", url, ref, ref + "^{}")
    except ReleaseError as error:
        raise ReleaseError(f"cannot ask {url} for {ref}: {error.cause}") from None
    commits = {name: commit for commit, _, name in (line.partition("\t") for line in listed.splitlines())}
    if not (found := next((commits[name] for name in names if name in commits), None)):
        raise ReleaseError(f"{url} has no branch or tag named {ref}")
    return found


def provenance(folder: Path) -> dict[str, str]:
    """The OCI labels for the checkout that holds `folder`. They are always set, or the base's would show through."""
    return dict(zip((labels.OCI + "revision", labels.OCI + "source"), _checkout(str(folder)), strict=True))


@functools.cache
def _checkout(folder: str) -> tuple[str, str]:
    found = []
    for question in (("rev-parse", "HEAD"), ("remote", "get-url", "origin")):
        try:
            found.append(_git("-C", folder, *question).strip())
        except ReleaseError:
            return (*found, "", "")[0], ""
    public = re.sub(r"(?<=://)[^/]*@|[?#].*", "", found[1])
    return found[0], public if re.fullmatch(r"(\w+://|\w+@)[!-~]+", public) and not public.startswith("file:") else ""


def _git(*arguments: str) -> str:
    env = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(["git", *arguments], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ReleaseError(f"git did not answer: {error}") from None
    if done.returncode:
        raise ReleaseError(Redactor()(done.stderr.decode(errors="replace").strip().partition("\n")[0]))
    return done.stdout.decode(errors="replace")


class Upstream:
    def __init__(self, registries: Registries) -> None:
        self.registries = registries
        self._pulling = registries.pulling()
        self.digest = functools.cache(self._digest)
        self.base = functools.cache(self._base)
        self.commit = functools.cache(resolve_ref)

    def _digest(self, name: str) -> str:
        """With no pull that a limit would count."""
        with _asking_for(name):
            digest = self._pulling.digest(Reference.parse(name))
        if not digest:
            raise _absent(name)
        return digest

    def _base(self, name: str) -> LockedBase:
        with _asking_for(name):
            manifest = self._pulling.manifest(Reference.parse(name))
        if not manifest:
            raise _absent(name)
        return LockedBase(manifest.digest, manifest.images)


@contextlib.contextmanager
def _asking_for(name: str) -> Iterator[None]:
    """A base that was never pushed builds well, and here looks like an outage or a missing login."""
    try:
        yield
    except RegistryError as error:
        if not error.status or isinstance(error, DeniedError):
            error.advice = f"{error.advice} {_push_it(name)}".lstrip()
        raise


def _absent(name: str) -> ReleaseError:
    advice = f"{_push_it(name)} If it was deleted there, name another in the recipe."
    return ReleaseError(f"the base {name} is not in its registry", advice=advice)


def _push_it(name: str) -> str:
    return f"If only your engine has the base {name}, push it to a registry and name it from there."
