import ast
import io
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from h2 import frame_buffer
from h2.config import H2Configuration
from h2.connection import H2Connection
from hpack import Encoder
from hyperframe.frame import ContinuationFrame, HeadersFrame

from imgkit.engine.buildkit import grpc


def test_a_large_frame_may_come_in_one_read_with_the_answer_to_our_settings():
    """With a real engine, that happens only when this process is slow to read."""
    server, message = H2Connection(H2Configuration(client_side=False)), bytes(100_000)
    server.initiate_connection()

    def receive():
        server.send_headers(call, [(":status", "200")])
        server.send_data(call, b"\0" + len(message).to_bytes(4, "big") + message)
        return server.data_to_send()

    channel = grpc.Channel(SimpleNamespace(send=server.receive_data, receive=receive))
    call = channel.call("/Read", b"")
    assert next(channel.events()) == grpc.Received(call, message)


@pytest.mark.parametrize("step", [1000, 1 << 18])
def test_a_long_error_arrives_whole_though_h2_keeps_its_own_limit(step):
    """BuildKit sends it in frames of 16 KiB, whatever size it is offered."""
    server, error, sent = H2Connection(H2Configuration(client_side=False)), "a" * 1_300_000, io.BytesIO()
    server.initiate_connection()
    channel = grpc.Channel(SimpleNamespace(send=server.receive_data, receive=lambda: sent.read(step)))
    call = channel.call("/Solve", b"")
    channel.flush()
    settings = server.data_to_send()
    block = Encoder().encode([(":status", "200"), ("grpc-status", "2"), ("grpc-message", error)], huffman=False)
    parts = [block[at : at + (1 << 14)] for at in range(0, len(block), 1 << 14)]
    frames = [
        HeadersFrame(call, parts[0], flags=["END_STREAM"]),
        *(ContinuationFrame(call, each) for each in parts[1:]),
    ]
    frames[-1].flags.add("END_HEADERS")
    sent = io.BytesIO(settings + b"".join(each.serialize() for each in frames))
    assert next(channel.events()) == grpc.Ended(call, 2, error)
    assert len(frames) > frame_buffer.CONTINUATION_BACKLOG


def test_the_engines_code_uses_no_private_name_of_an_http_library():
    """docker-py's own are let through, since its version is bounded."""
    trees = [ast.parse(path.read_text()) for path in Path(grpc.__file__).parents[1].rglob("*.py")]
    named = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    private = [ast.unparse(node) for node in named if re.match(r"_[a-z]", node.attr)]
    assert "self._h2" in private
    assert [each for each in private if not re.fullmatch(r"(self|holder|super\(\)|self\._?api)\.\w+", each)] == []
