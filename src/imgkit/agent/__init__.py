"""The agent: a static program that imgkit puts into a container, so that the image needs no shell and no Python.

`watch` starts the image's command and reports what its processes do. `connect` reaches a port from inside.
`tar` sends a folder without its code, and `wait` keeps a container alive for that.
hatch_build.py compiles the C files of this folder when imgkit is installed.
"""

from pathlib import Path

from imgkit.util.errors import UsageError

ARCHES = ("amd64", "arm64")
FOLDER = "/.imgkit"
PATH = f"{FOLDER}/imgkit-agent"
# What `connect` prints before the server's answer.
CONNECTED = b"+"
# What `tar` prints after an archive that lacks nothing.
WHOLE = b"whole"


def program(arch: str) -> bytes:
    try:
        return (Path(__file__).parent / "bin" / arch).read_bytes()
    except FileNotFoundError:
        raise UsageError("this copy of imgkit has no compiled agent", advice="Install it with pip.") from None
