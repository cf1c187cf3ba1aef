"""The relay's programs on real sockets: natively, and under qemu-user for the other CPU."""

import http.server
import os
import platform
import socket
import subprocess
import threading

import pytest
from imgkit.relay import programs
from imgkit.verify.exchange import exchange
from support.project import program
from support.servers import free_port

from imgkit.base import limits
from imgkit.facts.service import PROC_FILES, Inside, Listener, Query, Reply


@pytest.fixture(params=[("amd64", "x86_64"), ("arm64", "aarch64")], ids=lambda pair: pair[0])
def start(request, tmp_path):
    arch, machine = request.param
    emulator = [] if platform.machine() == machine else [program(f"qemu-{machine}")]

    def started(make, *arguments):
        (path := tmp_path / "program").write_bytes(make(*arguments, arch))
        path.chmod(0o755)
        return subprocess.Popen([*emulator, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    return started


class Echo(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(201)
        self.end_headers()
        self.wfile.write(body)


def test_the_printer_prints_whole_files_and_passes_over_one_that_is_missing(start, tmp_path):
    (tmp_path / "a").write_bytes(data := os.urandom(200_000))
    (tmp_path / "b").write_bytes(b"end")
    child = start(programs.printer, [str(tmp_path / name) for name in ("a", "missing", "b")])
    assert (child.communicate()[0], child.returncode) == (data + b"end", 0)


def test_listening_sockets_are_read_from_the_kernel(start):
    with socket.create_server(("127.0.0.2", 0)) as server, socket.create_connection(server.getsockname()) as client:
        inside = Inside.read(start(programs.printer, PROC_FILES).communicate()[0].decode())
        assert Listener(*server.getsockname()) in inside.listeners
        assert Listener(*client.getsockname()) not in inside.listeners


def test_the_connector_carries_a_large_request_and_its_answer(start):
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with start(programs.connector, *server.server_address) as child:
            assert child.stdout.read(1) == programs.CONNECTED
            sent = os.urandom(200_000).hex()
            reply = exchange(
                child.stdin.write, iter(lambda: child.stdout.read(4096), b""), 80, Query("POST", "/", sent)
            )
    assert reply == Reply(201, sent)


def test_the_connector_is_silent_where_nothing_listens(start):
    with start(programs.connector, "127.0.0.1", free_port()) as child:
        assert child.stdout.read() == b""


def test_the_connector_lets_go_of_the_server_once_its_input_ends(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert start(programs.connector, *server.getsockname()).communicate(timeout=30)[0] == programs.CONNECTED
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
