"""The agent on real processes and sockets: natively, and under qemu-user for the other CPU."""

import http.server
import os
import socket
import subprocess
import sys
import threading

import pytest
from support import watching
from support.project import program
from support.servers import free_port
from support.watching import watched

from imgkit import agent
from imgkit.facts.processes import Activity
from imgkit.facts.service import Exit, Query, Reply
from imgkit.image import tar
from imgkit.util import limits
from imgkit.verify.trial.session import exchange


@pytest.fixture(params=[("amd64", "x86_64"), ("arm64", "aarch64")], ids=lambda pair: pair[0])
def start(request):
    arch, machine = request.param
    emulator = [] if arch == watching.ARCH else [program(f"qemu-{machine}")]

    def started(*arguments):
        argv = [*emulator, watching.program(arch), *map(str, arguments)]
        return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    return started


class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(body)


def test_the_command_runs_with_its_exit_code_and_its_output_even_where_it_cannot_be_traced(start):
    with start("watch", "sh", "-c", "echo out; echo err >&2; exit 3") as child:
        (activity := Activity()).feed(child.stdout.read())
    assert (child.returncode, activity.lines()) == (3, ["out", "err"])


def test_each_process_is_reported_with_its_program_its_environment_and_its_end(tmp_path):
    text = 'a "quoted" \\ line\n\x1e é' * 900  # longer than a pipe writes at once
    script = 'cd /tmp; (exit 4) & wait; sh /absent 2> "$LOG"; exec printenv A'
    activity, ended = watched("sh", "-c", script, env={"A": text, "LOG": str(tmp_path / "log"), "PATH": os.defpath})
    main, background, listing = activity.processes.values()
    assert (ended, main.runs.argv, main.runs.folder, main.runs.env["A"]) == (Exit(0), ("printenv", "A"), "/tmp", text)
    assert (background.code, background.background, background.program) == (4, True, None)
    assert (listing.runs.name, listing.background, listing.parent) == ("sh", False, main)
    assert "/absent" in "".join(activity.lines(listing.first_line, listing.last_line))


def test_a_command_that_waits_for_all_its_children_does_not_wait_for_the_tracer():
    activity, ended = watched(sys.executable, "-c", "import os; os.wait()")
    assert (ended, "ChildProcessError" in activity.lines()[-1]) == (Exit(1), True)


def test_a_program_that_is_absent_is_named():
    activity, ended = watched("absent-program")
    assert (ended, activity.lines()) == (Exit(127), ["cannot start absent-program: No such file or directory"])


def test_output_that_looks_like_an_event_or_never_ends_a_line_does_no_harm():
    activity = Activity()
    for data in (b'\x1eimgkit.{"event": "exec", "pid": 1}\n', b"\x1eimgkit.[\n", *[b"x" * 100_000] * 50, b"\nend"):
        activity.feed(data)
    activity.close()
    assert activity.lines() == ["x" * 2000, "end"]


def test_the_connector_carries_a_large_request_and_its_answer(start):
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with start("connect", *server.server_address) as child:
            assert child.stdout.read(1) == agent.CONNECTED
            sent = os.urandom(200_000).hex()
            reply = exchange(
                child.stdin.write, iter(lambda: child.stdout.read(4096), b""), 80, Query("POST", "/", sent)
            )
    assert reply == Reply(201, sent)


def test_the_connector_is_silent_where_nothing_listens(start):
    with start("connect", "127.0.0.1", free_port()) as child:
        assert child.stdout.read() == b""


def test_the_connector_lets_go_of_the_server_once_its_input_ends(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert start("connect", *server.getsockname()).communicate(timeout=30)[0] == agent.CONNECTED
        with server.accept()[0] as accepted:
            assert accepted.recv(1) == b""


OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("received", "status", "body", "error"),
    [
        (OK + b"Content-Length: 2\r\n\r\nhi and more", 200, "hi", ""),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\n\r\n", 200, "hi", ""),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"\r\n\xff", 200, "\ufffd", ""),
        (b"HTTP/1.1 302 Found\r\nLocation: /there\r\n\r\n", 302, "", ""),
        (OK + b"Content-Length: 9\r\n\r\nhi", 200, "hi", "the body broke off"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n", 200, "", "the body broke off"),
        (b"", None, "", "it closed the connection without an answer"),
        (b"-ERR unknown command\r\n", None, "", "its answer is not plain HTTP/1: '-ERR unknown command\\r\\n'"),
    ],
)
def test_an_answer_is_read_as_http_frames_it(received, status, body, error):
    assert exchange(len, [received], 80, Query("GET", "/")) == Reply(status, body, False, error)


def test_an_endless_body_is_cut():
    def endless():
        yield OK + b"\r\n"
        while True:
            yield b"x" * 1000

    assert exchange(len, endless(), 80, Query("GET", "/")) == Reply(200, "x" * limits.CHECK_OUTPUT_BYTES, cut=True)


def test_a_folder_is_sent_without_its_code_and_ends_in_a_mark_only_if_it_is_whole(start, tmp_path):
    kept = {"/app/main.py": b"a", "/" + "long/" * 40 + ".env": os.urandom(200_000), "/site-packages/a/pip.conf": b"b"}
    for path, data in (kept | {"/site-packages/a/b.py": b"c", "/bin/sh": b"\x7fELF", "/empty": b""}).items():
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path[1:]).write_bytes(data)
    (tmp_path / "link").symlink_to("/etc")
    with start("tar", tmp_path) as whole, start("tar", tmp_path / "absent") as broken:
        stream, lacking = tar.Stream([sent := whole.stdout.readall()]), broken.stdout.readall()
    assert {entry.path: stream.read(entry.size) for entry in tar.members(stream)} == kept
    assert (sent.endswith(agent.WHOLE), lacking) == (True, b"")
