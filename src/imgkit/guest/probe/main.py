"""Gathers facts inside the image, one process a request, and prints a line of JSON for each.

It judges nothing. Whatever a request prints, hangs on or crashes with stays in that request's answer.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from typing import Any, Dict

from . import process
from .worker import MARK

Json = Dict[str, Any]
_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_WORKER = f"import sys; sys.path.append({_FOLDER!r}); from {__package__} import worker; worker.main()"
_BECOME = "import os, sys; os.setgroups([]); os.setgid(int(sys.argv[1])); os.setuid(int(sys.argv[1])); os.execvp(sys.argv[2], sys.argv[2:])"  # noqa: E501
_FACTS_BYTES = 64 << 20


def gather(request: Json, plan: Json) -> Json:
    started = time.monotonic()
    is_command = "argv" in request
    argv = request["argv"] if is_command else [sys.executable, "-B", "-c", _WORKER]
    env = {**os.environ, **request["env"]}
    if request["entrypoint"]:
        argv = plan["entrypoint"] + argv
    if request["uid"] is not None and request["uid"] != os.getuid():
        argv = [sys.executable, "-I", "-S", "-c", _BECOME, str(request["uid"]), *argv]
        env["HOME"] = request["env"].get("HOME", "/tmp")
    if is_command:
        answer = process.run(argv, env, request["timeout"], plan["output_limit"])._asdict()
    else:
        ran = process.run(argv, env, request["timeout"], _FACTS_BYTES, json.dumps(request["question"]).encode())
        answer = ran._asdict()
        noise, mark, facts = ran.stdout.rpartition(MARK)
        if mark and not ran.error:
            answer.update(json.loads(facts.partition("\n")[0]), stdout=noise)
        elif not ran.error:
            answer["error"] = _death(ran.exit or 0)
        for stream in ("stdout", "stderr"):
            answer[stream] = answer[stream][-plan["output_limit"] :]
    return {**answer, "seconds": time.monotonic() - started}


def _death(code: int) -> str:
    if code < 0:
        return f"the process was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"the process exited with {code} before it answered"


def main() -> None:
    with open(os.path.join(_FOLDER, "plan.json"), encoding="utf-8") as file:
        plan = json.load(file)
    lock = threading.Lock()

    def serve(queue: list[tuple[int, Json]]) -> None:
        while True:
            with lock:
                if not queue:
                    return
                number, request = queue.pop(0)
            line = json.dumps({"number": number, **gather(request, plan)})
            with lock:
                print(line, flush=True)

    numbered = list(enumerate(plan["requests"]))
    together = [pair for pair in numbered if not pair[1]["alone"]]
    width = min(max(len(os.sched_getaffinity(0)), 2), 8)
    threads = [threading.Thread(target=serve, args=(together,)) for _ in range(width)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    serve([pair for pair in numbered if pair[1]["alone"]])
