from types import SimpleNamespace

from h2.config import H2Configuration
from h2.connection import H2Connection

from imgkit.engine import grpc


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
