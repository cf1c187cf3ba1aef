"""Gathers facts inside the image, one process a request, and prints a line of JSON for each.

It judges nothing. Whatever a request prints, hangs on or crashes with stays in that request's answer. No answer
is printed that may rest on what another request left behind: the probe then ends, and the host asks in a new container.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import threading
import time
from typing import Any, Dict

from . import process, traces, worker

Json = Dict[str, Any]
SPOILED = 75
READY = "imgkit: the probe runs"


def gather(request: Json, plan: Json) -> Json:
    started = time.monotonic()
    is_command = "argv" in request
    env = {**process.environment("self"), **request["env"]}
    # The command's own Python may be one that it makes at its start.
    python = (request["python"] and shutil.which(request["python"], path=env.get("PATH"))) or sys.executable
    argv = request["argv"] if is_command else [python, "-B", "-c", worker.START]
    if request["entrypoint"]:
        argv = plan["entrypoint"] + argv
    if is_command:
        answer = process.run(argv, env, request["timeout"], plan["output_limit"])._asdict()
    else:
        ran = process.run(argv, env, request["timeout"], worker.FACTS_BYTES, json.dumps(request["question"]).encode())
        answer = ran._asdict()
        noise, mark, facts = ran.stdout.rpartition(worker.MARK)
        line, whole, _ = facts.partition("\n")
        if mark and whole:
            # An exit handler that never ends has not crashed.
            code = 0 if ran.error or ran.exit in (-signal.SIGALRM, 128 + signal.SIGALRM) else ran.exit
            answer.update({"error": "", **json.loads(line)}, stdout=noise, exit=code)
        elif not ran.error:
            code = ran.exit or 0
            answer["error"] = f"the process {process.ending(code)}" + " before it answered" * (code >= 0)
        if worker.BEGUN not in ran.stdout and not request["entrypoint"]:
            said = ran.stderr.strip().rpartition("\n")[2] or answer["error"]
            answer.update(error=f"cannot run: {python} cannot run the probe: {said}", unasked=True)
        answer["stdout"] = answer["stdout"].replace(worker.BEGUN, "")
        for stream in ("stdout", "stderr"):
            answer[stream] = answer[stream][-plan["output_limit"] :]
    return {**answer, "seconds": time.monotonic() - started}


class _Server:
    def __init__(self, plan: Json) -> None:
        self._plan, self._lock, self._running = plan, threading.Lock(), 0
        self._left = len(plan["requests"])

    def serve(self, queue: list[tuple[int, Json]], width: int, watch: traces.Watch) -> None:
        threads = [threading.Thread(target=self._work, args=(queue, watch)) for _ in queue[:width]]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(0.1)
                with self._lock:  # slow requests are not left to finish in vain
                    if self._running > 1 and not watch.is_clean():
                        os._exit(SPOILED)

    def _work(self, queue: list[tuple[int, Json]], watch: traces.Watch) -> None:
        while True:
            with self._lock:
                if not queue:
                    return
                number, request = queue.pop(0)
                self._running += 1
            line = json.dumps({"number": number, **gather(request, self._plan)})
            with self._lock:
                self._running -= 1
                # Those that ended earlier left nothing. So if none runs now, any trace is this request's own.
                if self._running and not watch.is_clean():
                    os._exit(SPOILED)
                print(line, flush=True)
                self._left -= 1
                if self._left and not self._running and not watch.restore():
                    os._exit(SPOILED)


def main() -> None:
    with open(os.path.join(worker.FOLDER, "plan.json"), encoding="utf-8") as file:
        plan = json.load(file)
    print(READY, flush=True)
    reading: list[tuple[int, Json]] = []
    together, alone = reading[:], reading[:]
    for pair in enumerate(plan["requests"]):
        request = pair[1]
        only_reads = request.get("question", {}).get("reads") and not request["entrypoint"]
        (alone if request["alone"] else reading if only_reads else together).append(pair)
    server, width = _Server(plan), min(max(len(os.sched_getaffinity(0)), 2), 8)
    server.serve(reading, width, traces.Watch(()))
    watch = traces.of_container(worker.FOLDER) if plan["contained"] else traces.Watch(())
    server.serve(together, 1 if plan["in_turn"] or watch.is_blind else width, watch)
    server.serve(alone, 1, watch)
