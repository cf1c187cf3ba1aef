"""Which releases of a package an index offers to an image's Python.

This host's pip is asked, since it knows the user's indexes, logins and certificates, and which files are yanked or
for another platform. It runs in child processes that each ask about many packages, as starting it is the cost.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from imgkit.util.credentials import Redactor
from imgkit.util.errors import ReleaseError

_PACKAGES_A_CHILD, _CHILDREN = 12, 6
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def releases(names: Sequence[str], python: str, platform: str, settings: Mapping[str, str]) -> dict[str, list[str]]:
    """The final releases of each package that the index knows. `settings` are variables for pip."""
    flags = ["--python-version", python, *(f"--platform={each}" for each in _platforms(platform))]
    children = min(len(names) // _PACKAGES_A_CHILD + 1, _CHILDREN)

    def ask(number: int) -> dict[str, list[str]]:
        done = subprocess.run(
            [sys.executable, "-m", __name__, *flags],
            input="\n".join(names[number::children]),
            cwd="/",  # so that no folder of the project is taken for a module
            env={**os.environ, **settings},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            said = Redactor(settings.values())(done.stderr.strip().rpartition("\n")[2])
            raise ReleaseError(f"pip's index does not answer: {said}", advice="Run this again once it does.")
        return dict(json.loads(done.stdout))

    with ThreadPoolExecutor(children) as pool:
        return {name: own for found in pool.map(ask, range(children)) for name, own in found.items()}


def _platforms(platform: str) -> list[str]:
    """pip takes a platform as it stands, and an image also runs what is built for an older C library."""
    family, major, newest, machine = platform.split("_", 3)
    minors = range(int(newest), 0, -1)
    old = [name for minor, name in _OLD_NAMES.items() if family == "manylinux" and minor in minors]
    return [f"{system}_{machine}" for system in (*(f"{family}_{major}_{minor}" for minor in minors), *old, "linux")]


def _main() -> None:
    from pip._internal.cli.main import main as pip  # the entry point of the `pip` command

    found = {}
    for name in sys.stdin.read().split():
        said = io.StringIO()
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            pip(["index", "versions", "--no-input", "--retries=2", *sys.argv[1:], "--", name])
        # To pip, an index that is down is one that lacks the package.
        if lost := re.search(r"Retry\(total=0,.*? connection broken by '(.*)'", said.getvalue()):
            sys.exit(re.sub(r"<.*?>: ", "", lost[1]))
        if listed := re.search(r"^Available versions: (.*)", said.getvalue(), re.MULTILINE):
            found[name] = listed[1].split(", ")
    print(json.dumps(found))


if __name__ == "__main__":
    _main()
