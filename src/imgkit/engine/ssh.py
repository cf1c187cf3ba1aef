"""An engine at ssh://, as a socket on this host. Each connection to it runs `docker system dial-stdio` over there.

docker-py's own way needs paramiko, which it then imports in every command, for a tenth of a second. Its connections
also cannot leave HTTP/1, as those of BuildKit and of `exec` must.
"""

import contextlib
import socket
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Ctrl-C must leave the connections open, for the containers that are then removed.
_SSH = ["sh", "-c", 'trap "" INT; exec ssh "$@"', "ssh", "-T", "-o", "ConnectTimeout=30"]


class Tunnel:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        argv = [*_SSH, *(["-l", unquote(parts.username)] if parts.username else [])]
        argv += [*(["-p", str(parts.port)] if parts.port else []), "--", parts.hostname or ""]
        self._folder = tempfile.TemporaryDirectory(prefix="imgkit-ssh-")
        self._log = Path(self._folder.name, "log")
        self._log.touch()
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"{self._folder.name}/socket")
        listener.listen()
        self.url = f"unix://{listener.getsockname()}"
        weakref.finalize(self, listener.shutdown, socket.SHUT_RDWR)
        weakref.finalize(self, self._folder.cleanup)
        arguments = (listener, [*argv, "docker system dial-stdio"], self._log)
        threading.Thread(target=_serve, args=arguments, daemon=True).start()

    @property
    def complaint(self) -> str:
        """The last thing that ssh said."""
        return self._log.read_text(errors="replace").strip().rpartition("\n")[2]


def _serve(listener: socket.socket, argv: list[str], log: Path) -> None:
    with listener, contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as connection, log.open("ab") as errors:
                child = subprocess.Popen(argv, stdin=connection.fileno(), stdout=connection.fileno(), stderr=errors)
            threading.Thread(target=child.wait, daemon=True).start()
