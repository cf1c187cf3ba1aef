"""What git knows: where a ref points today, and which commit the recipes come from."""

import functools
import os
import re
import subprocess
from pathlib import Path

from imgkit.registry import labels
from imgkit.util.credentials import Redactor
from imgkit.util.errors import ReleaseError


def resolve(url: str, ref: str) -> str:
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
