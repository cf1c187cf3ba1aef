"""An ASGI application with a route for each way to answer."""

import asyncio
import ctypes
import json
import os
import socket
import time

BEGAN = time.monotonic()


async def app(scope, receive, send):
    if scope["type"] != "http":
        return
    path, body = scope["path"], b""
    while True:
        message = await receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            break
    if path == "/crash":
        ctypes.string_at(0)
    if path == "/hang":
        await receive()
    if path == "/noise":
        print(("x" * 999 + "\n") * 12_000, "the token is", os.environ["API_TOKEN"], flush=True)
    statuses = {"/loading": 503, "/noise": 500, "/warm": 200 if time.monotonic() > BEGAN + 1 else 503}
    await send({"type": "http.response.start", "status": statuses.get(path, 200)})
    gone = asyncio.ensure_future(receive())
    while path in ("/endless", "/drip") and not gone.done():
        part = b"more " * (20_000 if path == "/endless" else 1)
        await send({"type": "http.response.body", "body": part, "more_body": True})
        await asyncio.sleep(0.01)
    seen = {
        "pid": os.getpid(),
        "uid": os.getuid(),
        "cwd": os.getcwd(),
        "greeting": os.environ.get("GREETING"),
        "interfaces": [name for _, name in socket.if_nameindex() if name.startswith(("lo", "eth", "en"))],
        "tmp": [oct(os.stat("/tmp").st_mode)[-4:], *os.listdir("/tmp")],
        "device": os.path.exists("/dev/loop-control"),
        "got": json.loads(body or "null"),
    }
    await send({"type": "http.response.body", "body": json.dumps(seen).encode()})
