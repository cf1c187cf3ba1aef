"""The service check's keys, and its verdict on each kind of life. No engine is needed."""

import json
from dataclasses import replace

import jsonschema
import pytest
import yaml
from support.roots import load_checks, misses

from imgkit import api
from imgkit.facts.request import Answer
from imgkit.facts.service import OWN_ADDRESS, Exit, Health, Inside, Life, Listener, Query, Reply, Stop
from imgkit.util.errors import UsageError
from imgkit.verify.fingerprint import checks_hash

SERVICE = {
    "port": 80,
    "ready": "/health",
    "requests": [{"path": "/a", "body": "^(a|aa)+$"}, {"path": "/b", "status": 404}],
}
FINE, GONE = Reply(200, "aaa"), Reply(404)


def inside(*addresses, port=80, program="python3", handled=()):
    return Inside(tuple(Listener(address, port) for address in addresses), program, handled)


SOUND = Life(port=80, inside=inside("0.0.0.0"), ready=True, replies=(FINE, GONE), stop=Stop("SIGTERM", 1, Exit(0)))
UNREADY = {"ready": False, "replies": (), "stop": None, "waited": 60}
STAYED = Stop("SIGTERM", 10, None)

# How a life differs from the sound one, what must fail, and what must be a warning.
LIVES = [
    ({}, "", ""),
    (UNREADY | {"died": Exit(1), "cause": "No module named a"}, "before it was ready: No module named a. Its log", ""),
    ({"lost_child": "a child of gunicorn exited with code 3"}, "a child of gunicorn exited", ""),
    (UNREADY | {"died": Exit(3)}, "exited with code 3 before it was ready", ""),
    (UNREADY | {"died": Exit(0)}, "must stay in the foreground", ""),
    (UNREADY | {"died": Exit(127)}, "is missing", ""),
    (UNREADY | {"died": Exit(132)}, "(killed by SIGILL) before it was ready. It has instructions", ""),
    (UNREADY | {"died": Exit(137, True)}, "ran out of memory", ""),
    ({"died": Exit(139), "stop": None}, "(killed by SIGSEGV) after it was ready", ""),
    ({"inside": inside("::")}, "", ""),
    ({"inside": inside(OWN_ADDRESS)}, "", ""),
    ({"inside": inside("127.0.0.1", "::")}, "", ""),
    ({"inside": inside("::"), "ipv6_only": True}, "", "IPv6 only"),
    ({"inside": inside("127.0.0.1")}, "listens on 127.0.0.1 only", ""),
    ({"inside": inside("127.0.0.1", "::1")}, "listens on 127.0.0.1 and ::1 only", ""),
    (UNREADY | {"inside": inside("::", port=8080)}, "another port: [::]:8080", ""),
    (UNREADY | {"inside": inside()}, "never became ready: nothing listens after 60 s", ""),
    (UNREADY | {"readiness": Reply(503, "loading")}, "never became ready in 60 s; last: 503 with loading", ""),
    ({"replies": (Reply(204, "a"), GONE)}, "", ""),
    ({"replies": (Reply(302, "a"), GONE)}, "302 with a", ""),
    ({"replies": (FINE, FINE)}, "200 with aaa", ""),
    ({"replies": (Reply(200, "other"), GONE)}, "other", ""),
    ({"replies": (Reply(200, "a" * 64 + "!"), GONE)}, "timed out. Simplify it", ""),
    ({"replies": (Reply(200, "a", error="the body broke off"), GONE)}, "200, and then the body broke off", ""),
    ({"replies": (FINE,)}, "1 more could not be sent", ""),
    ({"health": Health("check", 0, "", 2)}, "", ""),
    ({"health": Health("check", 1, "unwell", 3)}, "`check` failed 3 times: exit code 1, with unwell", ""),
    ({"health": Health("curl", 127, "not found", 1)}, "lacks a program", ""),
    ({"health": Health("check", None, "timed out after 5 s", 3)}, "timed out after 5 s", ""),
    ({"stop": Stop("SIGTERM", 1, Exit(143))}, "", ""),
    ({"stop": Stop("SIGINT", 1, Exit(130))}, "", ""),
    ({"stop": Stop("SIGTERM", 1, Exit(134))}, "", "killed by SIGABRT"),
    ({"stop": STAYED}, "PID 1 (python3) ignores the stop signal SIGTERM", ""),
    ({"stop": STAYED, "inside": inside("::", program="bash")}, "with `exec`", ""),
    ({"stop": STAYED, "inside": inside("::", handled=("SIGTERM",))}, "raise `stops_within`", ""),
]


@pytest.mark.parametrize(("changes", "fault", "warning"), LIVES)
def test_a_life_gets_its_verdict(tmp_path, changes, fault, warning):
    [check], scope = load_checks(tmp_path, [{"service": SERVICE, "timeout": 2}])
    comparisons = check.judge(Answer(replace(SOUND, **changes)), scope)
    for expected, found in ((fault, misses(comparisons)), (warning, misses(comparisons, advisory=True))):
        assert expected in found and bool(found) == bool(expected) and " | " not in found


def test_proc_is_read_for_both_families_and_for_the_handlers():
    rows = [
        "0100007F:1F40 00000000:0000 0A",
        "0100007F:D000 0100007F:1F40 01",
        f"{'0' * 24}01000000:0050 {'0' * 32}:0000 0A",
        f"{'0' * 16}FFFF00000100007F:0051 {'0' * 32}:0000 0A",
    ]
    text = "".join(f"   0: {row} 0\n" for row in rows) + "Name:\tmy server\nSigCgt:\t0000000000004002\n"
    listeners = (Listener("127.0.0.1", 81), Listener("127.0.0.1", 8000), Listener("::1", 80))
    assert Inside.read(text) == Inside(listeners, "my server", ("SIGINT", "SIGTERM"))


RECIPE = """
base: scratch
vars: {count: 4}
checks:
  - service:
      requests:
        - /a b/é?x=1%20
        - {path: /, method: put, json: {}}
        - path: /
          json:
            typed: [1, -1.5e3, true, False, null, ~]
            text: ["1", 'true', no, 007, 1e999, é]
            empty:
            number: ${{ count }}
            quoted: "${{ count }}"
"""
SENT = {
    "typed": [1, -1500.0, True, False, None, None],
    "text": ["1", "true", "no", "007", "1e999", "é"],
    "empty": None,
    "number": 4,
    "quoted": "4",
}


def test_a_request_is_sent_shown_and_validated_as_it_is_written(project):
    recipe = project.load(RECIPE)
    queries = recipe.checks[0].request(recipe.scope).question.queries
    assert queries == (
        Query("GET", "/a%20b/%C3%A9?x=1%20"),
        Query("PUT", "/", "{}"),
        Query("POST", "/", json.dumps(SENT)),
    )
    assert [each.get("json") for each in api.show(recipe)["checks"][0]["service"]["requests"]] == [None, {}, SENT]
    jsonschema.validate(yaml.safe_load(RECIPE), api.schema())
    assert checks_hash(recipe) != checks_hash(project.load(RECIPE.replace('"1"', "1")))


def test_files_are_placed_and_count_in_the_hash(project):
    files = [{"from": "model", "to": "/m"}, {"from": "model/a", "to": "/etc/"}, {"from": "model/a", "to": "/etc/b"}]
    first, second = (
        project.load(base="scratch", checks=[{"service": {"files": files}}], files={"model/a": text}) for text in "12"
    )
    assert first.checks[0].request(first.scope).question.files == dict.fromkeys(("/m/a", "/etc/a", "/etc/b"), b"1")
    assert checks_hash(first) != checks_hash(second)


def test_only_a_service_without_args_starts_the_images_own_command(tmp_path):
    checks, _ = load_checks(tmp_path, [{"service": 80}, {"service": {"args": ["--port=80"]}}])
    assert [check.test.starts_image for check in checks] == [True, False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"port": 0}, "0 is not a port"),
        ({"port": 65536}, "65536 is not a port"),
        ({"ready": "health"}, "a path that starts with /"),
        ({"stops_within": 0}, "more than 0"),
        ({"requests": [{"path": "/", "status": 20}]}, "20 is not a status"),
        ({"requests": [{"path": "/", "method": "GET /x"}]}, "not a method"),
        ({"requests": [{"path": "/", "body": "("}]}, "not a regular expression"),
        ({"requests": [{"status": 200}]}, "needs 'path'"),
    ],
)
def test_a_wrong_key_is_refused(tmp_path, keys, message):
    with pytest.raises(UsageError, match=message):
        load_checks(tmp_path, [{"service": keys}])
