"""Whose fault it is that a command stops, on real programs in real containers."""

import json
import sys

import pytest
from support.images import make, observed, results, unique

from imgkit import api
from imgkit.engine.agent_container import AgentContainer
from imgkit.engine.container import Container

SERVE = "python3 -m http.server 8000"
KNOCK = "(echo > /dev/tcp/127.0.0.1/6379) 2> /dev/null"
SETTLE = "import time; time.sleep(600)"


def code(text):
    return ["python3", "-c", text]


def shell(text):
    return ["sh", "-c", text]


def argparse(more=""):
    return code(f"import argparse; p = argparse.ArgumentParser(); p.add_argument('--data', required=True); {more}")


@pytest.mark.parametrize(
    ("args", "reached"),
    [
        (["true"], "exited with 0"),
        (SERVE.split(), "GET / on port 8000 got 200"),
        (code(SETTLE), "settled"),
        (code("import logging\ntry:\n open('/a')\nexcept OSError:\n logging.exception('using the CPU')"), "with 0"),
        (code("import socket; int(socket.gethostname().rpartition('-')[2])"), "exited with 0"),
        (shell(f"{SERVE} & wait"), "GET / on port 8000 got 200"),
        (shell("if python3 -c 'import absent'; then echo fast; fi; exec true"), "exited with 0"),
        (
            code("import logging\ntry:\n import absent\nexcept ImportError:\n logging.exception('slow')"),
            "exited with 0",
        ),
    ],
)
def test_a_command_that_works_has_run(python, args, reached):
    trial = api.try_image(python, args)
    assert (trial.outcome, reached in trial.reached) == ("ran", True), trial


@pytest.mark.parametrize(
    ("args", "needs", "supply"),
    [
        (argparse("p.parse_args()"), "argument", "trial.args"),
        (code("import os\nos.environ['API_TOKEN']"), "variable", "API_TOKEN"),
        (shell("echo ERROR PGHOST must be set; exit 1"), "variable", "PGHOST"),
        (shell("echo ERROR: REGION is not set; exit 1"), "variable", "REGION"),
        (shell(': "${DATABASE_URL:?}"'), "variable", "DATABASE_URL"),
        (code("import socket; socket.create_connection(('127.0.0.1', 5432))"), "network", "something local"),
        (["bash", "-c", f"{KNOCK}; sleep 0.1; echo 'giving up'; exit 1"], "network", "something local"),
        (code("import os, sys; os.system('getent hosts db.invalid') and sys.exit('no luck')"), "network", "local"),
        (["bash", "-c", f"until {KNOCK}; do sleep 1; done"], "network", "something local"),
        (shell("echo 'Error: usage: job IN OUT'; exit 1"), "argument", "trial.args"),
        (code("open('/models/tiny/config.json')"), "mount", "Mount /models "),
        (code("import ctypes; ctypes.CDLL('libcuda.so.1')"), "device", "hardware"),
        (code("import json, sys; json.load(sys.stdin)"), "input", "standard input"),
        (shell('case "${ROLE:-}" in web) true;; *) echo "unknown role"; exit 64;; esac'), "variable", "ROLE"),
        (shell("set -e; nvidia-smi; true"), "device", "hardware"),
    ],
)
def test_what_only_a_cluster_has_makes_it_incomplete(python, args, needs, supply):
    trial = api.try_image(python, args)
    assert (trial.outcome, trial.needs, supply in trial.supply) == ("incomplete", needs, True), trial


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (code("import absent"), "No module named 'absent'"),
        (code("import ctypes; ctypes.CDLL('libcudnn.so.9')"), "libcudnn.so.9"),
        (code("open('/app/config.yaml')"), "/app/config.yaml"),
        (code("raise RuntimeError('nobody knows')"), "nobody knows"),
        (code("import ctypes; ctypes.string_at(0)"), "SIGSEGV"),
        (argparse("p.parse_args(['--data', 'a', '--more'])"), "unrecognized arguments"),
        (shell("python3 -c 'import absent' & exec sleep 600"), "in the background"),
        (shell("python3 -m absent | tee /tmp/log"), "No module named absent"),
        (shell(f"{SERVE} &"), "in the background, and exited"),
        (code(f"import threading; threading.Thread(target=__import__, args=['absent']).start(); {SETTLE}"), "threads"),
        (code("import logging\ntry:\n len(1)\nexcept Exception:\n logging.exception('export')"), "exited with 0"),
        (shell('case "${ROLE:-wbe}" in web) true;; *) echo "unknown role"; exit 64;; esac'), "unknown role"),
        (["bash", "-c", f"{KNOCK}; mkdir /tmp/a; echo 'giving up'; exit 1"], "giving up"),
        (shell("until pg_isready; do sleep 0.5; done"), "pg_isready"),
        (["absent-program"], "absent-program"),
    ],
)
def test_a_fault_of_the_image_or_a_death_that_nothing_explains_fails(python, args, said):
    trial = api.try_image(python, args)
    assert (trial.outcome, said in trial.text) == ("failed", True), trial


def test_the_log_has_the_decisive_lines_and_not_its_tail(python):
    trial = api.try_image(python, code("import atexit; atexit.register(print, 'Closing.\\n' * 12); import absent"))
    assert trial.log.startswith("ModuleNotFoundError: No module named 'absent'")
    assert ".imgkit" not in trial.log


HANDLERS = """
import subprocess, types, wsgiref.simple_server
routes = {}
app = types.SimpleNamespace(get=lambda path: lambda handler: routes.setdefault(path, handler))
@app.get("/report")
def report(): open("/app/made-later.pdf")
@app.get("/shutdown")
def shutdown(): import absent
@app.get("/diagram")
def diagram(): subprocess.run([%r])
def serve(request, start):
    routes.get(request["PATH_INFO"], list)()
    start("200 OK", [])
    return []
wsgiref.simple_server.make_server("", 8000, serve).serve_forever()
"""


@pytest.mark.parametrize(("program", "outcome"), [("true", "ran"), ("dot", "failed")])
def test_a_route_that_the_source_declares_is_asked_for(project, python, program, outcome):
    source = project.write("main.py", HANDLERS % program)
    trial = api.try_image(python, ["python3", "/app/main.py"], mounts=[f"{source}:/app/main.py"])
    assert (trial.outcome, "GET /diagram" in trial.reached) == (outcome, outcome == "failed"), trial


@pytest.mark.slow
def test_a_route_of_a_node_server_is_asked_for(project, debian):
    text = "Error.stackTraceLimit = 50; const deep = (n) => n ? deep(n - 1) : require(process.argv[2])\n"
    text += "const routes = {'/a': () => deep(30), '/b': () => require('fs').readFileSync('/app/later')}\n"
    text += "require('http').createServer((asked, answer) => { try { routes[asked.url]?.(); answer.end() }\n"
    text += "catch (error) { console.error(error); answer.writeHead(500).end() } }).listen(8000)"
    steps = [{"apt": ["nodejs"]}, {"file": {"to": "/app/server.js", "from": "server.js"}}]
    image = make(project.folder, base=debian, steps=steps, files={"server.js": text})
    tried = [api.try_image(image, ["node", "/app/server.js", each]) for each in ("js-yaml", "os")]
    assert [(each.outcome, "js-yaml" in each.cause) for each in tried] == [("failed", True), ("ran", False)], tried


def test_a_script_that_chooses_by_its_argument_fails_only_if_it_was_given_one(project, python):
    script = project.write("start", 'case "$1" in web) true;; *) echo "unknown role: $1"; exit 64;; esac')
    tried = (api.try_image(python, ["sh", "/start", *more], mounts=[f"{script}:/start"]) for more in ([], ["wbe"]))
    assert [(each.outcome, each.needs) for each in tried] == [("incomplete", "argument"), ("failed", "")]


@pytest.mark.parametrize(
    ("train", "serve", "outcome"),
    [("/spoilt.sh", "true", "failed"), ("true", "lacking", "failed"), ("absent", "true", "incomplete")],
)
@pytest.mark.slow
def test_each_subcommand_of_a_script_is_tried(project, python, train, serve, outcome):
    text = f'#!/bin/bash\ncase "$1" in\n train) exec {train};;\n serve) {serve};;\n *) echo usage: a; exit 2;;\nesac'
    steps = [{"run": r"printf '#!/bin/sh\r\n' > /spoilt.sh; chmod +x /spoilt.sh"}]
    steps += [{"file": {"to": "/start", "from": "start", "mode": "0755"}}]
    image = make(project.folder, base=python, steps=steps, files={"start": text}, entrypoint=["/start"], cmd=[])
    assert api.try_image(image).outcome == outcome


@pytest.mark.parametrize(("module", "outcome"), [("absent", "failed"), ("json", "incomplete")])
def test_a_command_that_wants_addresses_is_tried_again_with_made_up_ones(python, module, outcome):
    text = f"import os\nos.environ['DB_HOST'], int(os.environ['DB_PORT'])\nimport {module}"
    assert api.try_image(python, code(text)).outcome == outcome


@pytest.mark.slow
def test_a_web_server_that_was_left_on_loopback_fails_unless_that_was_asked_for(project, python):
    image = make(project.folder, base=python, steps=[{"pip": ["gunicorn"]}])
    tried = (
        api.try_image(image, ["gunicorn", *each, "wsgiref.simple_server:demo_app"]) for each in ([], ["-b", "[::1]"])
    )
    assert [each.outcome for each in tried] == ["failed", "ran"]


@pytest.fixture(scope="module")
def with_cron(python, workshop):
    own = "mkdir /opt/own; ln -s /bin/true /opt/own/score"
    return make(workshop, base=python, steps=[{"apt": ["cron"]}, {"run": own}], env={"PATH": "/opt/own:$PATH"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "table", "said"),
    [
        ("job", "* * * * * root score >> /var/log/job 2>&1\n", "score: not found"),
        ("job", "PATH=/opt/own\n* * * * * root score >> /var/log/job 2>&1\n", ""),
        ("job", "@daily root cat /data/a.csv\n", ""),
        ("job", "@daily /opt/own/score\n", "a user must follow"),
        ("job", "@daily root true", "has no end"),
        ("job.cron", "@daily root true\n", "has a dot"),
    ],
)
def test_the_jobs_of_a_cron_are_run_as_it_would_run_them(project, with_cron, name, table, said):
    trial = api.try_image(with_cron, ["cron", "-f"], mounts=[f"{project.write('table', table)}:/etc/cron.d/{name}"])
    assert (trial.outcome, said in trial.text) == ("failed" if said else "ran", True), trial


@pytest.mark.parametrize(("asked", "outcome"), [("8000/", "ran"), ("8080/", "failed"), ("8000/health", "failed")])
@pytest.mark.one_in(2)
def test_a_healthcheck_must_ask_for_what_the_server_has(project, python, asked, outcome):
    asks = json.dumps(code(f"import urllib.request as r; r.urlopen('http://localhost:{asked}')"))
    dockerfile = f"FROM {python}\nHEALTHCHECK CMD {asks}\nCMD {json.dumps(SERVE.split())}\n"
    [built] = api.build([project.load(name=unique(), dockerfile="Dockerfile", files={"Dockerfile": dockerfile})])
    assert built.report.trial.outcome == outcome


@pytest.mark.slow
@pytest.mark.parametrize(("env", "outcome"), [({}, "incomplete"), ({"WORKERS": "2 2"}, "failed")])
def test_a_template_may_lack_its_variable(project, python, env, outcome):
    image = make(project.folder, base=python, steps=[{"apt": ["gettext-base"]}])
    script = "echo 'workers = ${WORKERS}' > /tmp/a; envsubst < /tmp/a > /tmp/a.py; exec python3 /tmp/a.py"
    mounts = [f"{project.write('start', script)}:/start"]
    assert api.try_image(image, ["sh", "/start", "serve", "-c"], env=env, mounts=mounts).outcome == outcome


@pytest.mark.parametrize(("rest", "outcome"), [("", "failed"), ('"$@"', "incomplete"), ("$FLAGS", "incomplete")])
def test_an_entrypoint_must_pass_on_the_arguments_that_its_job_needs(project, python, rest, outcome):
    files = {"start": f"#!/bin/sh\nexec python3 /job.py {rest}\n", "job.py": "import sys\nsys.argv[1]"}
    steps = [{"file": {"to": f"/{name}", "from": name, "mode": "0755"}} for name in files]
    image = make(project.folder, base=python, steps=steps, files=files, entrypoint=["/start"], cmd=[])
    assert api.try_image(image).outcome == outcome


def test_a_busy_command_is_left_at_the_timeout(python):
    trial = api.try_image(python, code("while True: pass"), timeout=1)
    assert (trial.outcome, trial.needs) == ("incomplete", "time")


def test_the_user_the_root_and_the_memory_are_as_asked(python):
    writes = code("open('/opt/state', 'w')")
    assert api.try_image(python, writes).outcome == "ran"
    assert "Permission denied" in api.try_image(python, writes, uid=10001).cause
    assert "Read-only" in api.try_image(python, writes, read_only=True).cause
    assert api.try_image(python, writes, read_only=True, tmpfs=["/opt"]).outcome == "ran"
    assert api.try_image(python, code("b'a' * (300 << 20)"), memory="64m").outcome == "failed"


def test_a_kill_for_want_of_memory_is_known_though_the_engine_has_not_heard_of_it(python, monkeypatch):
    ended = AgentContainer.ended
    monkeypatch.setattr(AgentContainer, "ended", lambda own: (end := ended(own)) and end._replace(out_of_memory=False))
    fills = "dd if=/dev/zero of=/dev/null bs=200M count=1"
    for command in (fills.split(), shell(f"{fills}; exit")):
        assert "for want of memory" in api.try_image(python, command, memory="32m").cause
    assert "memory" not in api.try_image(python, shell("sh -c 'kill -9 $$'; exit"), memory="32m").text


def test_try_exits_with_0_only_if_it_ran_and_stores_no_report(project, python, tmp_path):
    project.write("tiny/config.json", "{}")
    reads = ["--", *code("import os; open(os.environ['MODEL'] + '/config.json')")]
    lacking = project.run("try", python, "--json", "-e", "MODEL=/models/tiny", *reads, code=1).json
    assert (lacking["outcome"], {"reached", "cause", "log"} <= lacking.keys()) == ("incomplete", True)
    assert "exited with 0" in project.run("try", python, "-e", "MODEL=/m", "-v", "tiny:/m", *reads).out
    assert not list(tmp_path.glob("state/imgkit/reports/*"))
    assert "HOST:CONTAINER" in project.run("try", python, "-v", "tiny", code=2).err


def test_a_secret_in_the_trials_variables_stays_out_of_its_log(python):
    leaks = code("import os; raise RuntimeError(os.environ['DB_PASSWORD'])")
    assert "hunter2-9f8e7d" not in repr(api.try_image(python, leaks, env={"DB_PASSWORD": "hunter2-9f8e7d"}))


def build(project, python, *flags, name, code=0, **keys):
    project.recipe(name=name, base=python, **{"checks": [{"file": "/etc/passwd"}], **keys})
    [result] = project.run("build", name, "--json", *flags, code=code).json
    return result


def test_an_image_whose_command_dies_is_not_tagged_until_the_trial_is_skipped_with_a_reason(project, python):
    keys = {"name": unique(), "cmd": code("raise RuntimeError('no licence server')")}
    failed = build(project, python, code=1, **keys)
    assert not failed["tags"]
    assert "no licence server" in observed(results(failed["report"])["trial"])
    skipped = build(project, python, trial={"skip": "It takes a licence."}, **keys)
    assert (skipped["report"]["trial"]["outcome"], bool(skipped["tags"])) == ("skipped", True)


def test_a_mount_reaches_the_trial_and_a_check_and_a_pass_holds_only_for_its_contents(project, python):
    config, mounts = project.write("tiny/config.json", "{}"), [{"from": "../../tiny", "to": "/models/tiny"}]
    with project.write("tiny/model.safetensors", "").open("wb") as weights:
        weights.truncate(17 << 20)
    loads = "import json; json.load(open('/models/tiny/config.json'))"
    keys = {"name": unique(), "cmd": code(loads), "checks": [{"command": "! touch /models/tiny/a", "mounts": mounts}]}
    assert build(project, python, **keys)["report"]["trial"]["outcome"] == "incomplete"
    report = build(project, python, trial={"mounts": mounts}, **keys)["report"]
    assert report["trial"]["outcome"] == "ran"
    assert [(each["to"], each["weights"]) for each in report["mounts"]] == [
        ("/models/tiny", {"model.safetensors": 17 << 20})
    ]
    assert build(project, python, trial={"mounts": mounts}, **keys)["report"]["created"] == report["created"]
    config.write_text("[")
    assert "JSONDecodeError" in json.dumps(build(project, python, trial={"mounts": mounts}, code=1, **keys))


def test_a_pass_with_the_hosts_network_does_not_serve_a_build_without_it(project, python):
    name = unique()
    first = build(project, python, name=name)["report"]
    assert project.run("verify", name, "--network", "host", "--json").json["network"] == "host"
    again = build(project, python, name=name)["report"]
    assert (again["network"], again["created"] > first["created"]) == ("none", True)


def test_checks_and_rules_see_the_environment_that_the_entrypoint_activates(project, python):
    steps = [
        {"run": "python3 -m venv --without-pip /opt/env && pip --python /opt/env/bin/python install -q six==1.15.0"},
        {"file": {"from": "start", "to": "/start", "mode": "0755"}},
    ]
    keys = {"steps": steps, "entrypoint": ["/start"], "cmd": ["python", "-c", "import six"]}
    keys["files"] = {"start": '#!/bin/sh\n. /opt/env/bin/activate\nexec "$@"\n'}
    result = build(project, python, name=unique(), checks=[{"package": {"name": "six", "version": "1.15.0"}}], **keys)
    assert result["report"]["stack"]["packages"] == {"six": "1.15.0"}
    assert api.inspect(result["tags"][0]).stack.packages == {"six": "1.15.0"}


def test_a_bare_shells_trial_imports_what_the_recipe_installs(project, python):
    keys = {"name": unique(), "cmd": ["bash"], "steps": [{"pip": ["idna"]}]}
    assert build(project, python, **keys)["report"]["trial"]["reached"] == "imported idna"
    keys["steps"].append({"run": "echo 'raise ImportError(1)' >> $(python3 -c 'import idna; print(idna.__file__)')"})
    assert build(project, python, code=1, **keys)["report"]["trial"]["reached"] == "import of idna fails"


@pytest.mark.slow
def test_a_back_end_is_imported_after_its_package(project, python):
    report = build(project, python, name=unique(), cmd=["bash"], steps=[{"pip": ["psycopg", "psycopg-binary"]}])[
        "report"
    ]
    assert report["trial"]["reached"] == "imported psycopg, psycopg_binary"


HOSTILE = {
    "takes all memory": "exec tail /dev/zero",
    "says nothing true": """echo '{"number": 0, "error": "", "facts": 7}'; exit 1""",
}


@pytest.mark.parametrize("script", HOSTILE.values(), ids=HOSTILE)
def test_a_strangers_python_is_bounded_and_its_files_are_read_in_its_place(project, tiny, script, monkeypatch):
    monkeypatch.setattr("imgkit.util.limits.PROBE_MEMORY_BYTES", 64 << 20)
    site = f"/usr/lib/python3.{sys.version_info[1]}"
    files = {"/usr/bin/python3": f"#!/bin/sh\n{script}\n", f"{site}/os.py": "", "/etc/os-release": "ID=strange\n"}
    steps = [{"file": {"from": path[1:], "to": path, "mode": "0755"}} for path in files]
    files = {path[1:]: text for path, text in files.items()}
    assert api.inspect(make(project.folder, base=tiny, steps=steps, files=files)).stack.os_id == "strange"


def test_a_container_that_only_looks_has_limits_and_no_rights(engine, python, monkeypatch):
    seen, start = [], Container.start
    monkeypatch.setattr(
        Container, "start", lambda it: (seen.append(engine.api.inspect_container(it._name)["HostConfig"]), start(it))
    )
    api.inspect(python)
    assert seen
    for each in seen:
        assert (each["Memory"], each["PidsLimit"], each["NetworkMode"]) == (4 << 30, 512, "none")
        assert "ALL" in each["CapDrop"]


def test_an_entrypoint_in_shell_form_cannot_be_given_the_arguments_that_it_wants(project, python):
    script = "python3 -c 'import sys; sys.argv[2]'"
    images = (make(project.folder, base=python, entrypoint=shell(script + more), cmd=["a"]) for more in ("", ' "$0"'))
    assert [api.try_image(each).outcome for each in images] == ["failed", "incomplete"]


@pytest.mark.slow
def test_a_proxy_is_asked_again_once_what_is_behind_it_is_up(project, python):
    config = "daemon off; error_log stderr; events {} http {server {location / {proxy_pass http://unix:/a.sock;}}}"
    steps = [{"apt": ["nginx", "gunicorn"]}, {"run": f"echo '{config}' > /c"}]
    image = make(project.folder, base=python, steps=steps, expose=[80])
    scripts = (f"nginx -c /c & sleep 1; gunicorn -b unix:/{name}.sock wsgiref.simple_server:demo_app" for name in "ab")
    tried = [api.try_image(image, shell(each)) for each in scripts]
    assert [(each.outcome, "got 200" in each.reached) for each in tried] == [("ran", True), ("failed", False)]


def test_a_command_that_wants_a_secret_is_tried_again_with_a_made_up_one(python):
    rests = ("import absent", "bytes.fromhex(key)", "pass")
    tried = [api.try_image(python, code(f"import os; key = os.environ['SECRET_KEY']\n{each}")) for each in rests]
    assert [each.outcome for each in tried] == ["failed", "incomplete", "incomplete"]


@pytest.mark.parametrize("asks", ["src=${1:?source}", "src=$SOURCE_DIR; : $TARGET_DIR"])
def test_a_script_that_wants_input_is_run_with_some_to_find_an_absent_program(python, asks):
    scripts = (f'set -eu; {asks}; cd "$src"; {then}' for then in ("no-such-program", 'cat in.csv; "$src"'))
    tried = [api.try_image(python, [*shell(each), "pack"]) for each in scripts]
    assert [each.outcome for each in tried] == ["failed", "incomplete"], tried
    assert tried[0].reached.count("with made-up input") == 1


def test_an_entrypoint_in_shell_form_with_no_cmd_drops_the_clusters_arguments_too(project, python):
    script = "python3 -c 'import sys; sys.argv[2]'"
    images = (make(project.folder, base=python, entrypoint=shell(script + more)) for more in ("", " $FLAGS"))
    assert [api.try_image(each).outcome for each in images] == ["failed", "incomplete"]


@pytest.fixture(scope="module")
def supervisor(workshop, python):
    return make(workshop, base=python, steps=[{"pip": ["supervisor"]}])


@pytest.mark.parametrize(
    ("program", "outcome", "said"),
    [
        ('sh -c "mkdir /first && exit 1 || sleep 600"', "ran", ""),
        ('sh -c "echo no route table >&2 && exit 1"', "failed", "no route table"),
        ("python3 -m absent", "failed", "No module named absent"),
        pytest.param("/slep 600", "failed", "can't find command", marks=pytest.mark.slow),
        pytest.param("python3 -m absent\nstderr_logfile=/e", "failed", "No module", marks=pytest.mark.slow),
        ("python3 -m ftplib db.invalid", "incomplete", "gaierror"),
        ('sh -c "seq 99999 >&2 && exec python3 -m ftplib db.invalid"', "incomplete", "gaierror"),
    ],
)
@pytest.mark.one_in(3)
def test_a_supervisors_program_is_judged_by_its_own_log(supervisor, program, outcome, said):
    script = f"echo '[supervisord]\n[program:api]\ncommand={program}' > /c; supervisord -n -c /c"
    trial = api.try_image(supervisor, shell(script))
    assert (trial.outcome, said in trial.cause) == (outcome, True), trial


KILLS_ITS_TREE = """import contextlib, logging, multiprocessing, os, signal, time
def work():
    time.sleep(0.5)
    try:
        {work}
    except Exception:
        logging.exception("the worker hit an exception")
    os.kill(os.getppid(), signal.SIGQUIT)
    time.sleep(60)
def give_up(*_):
    logging.error("a child has signalled")
    for pid in open("/proc/1/task/1/children").read().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    worker.join()
    {end}
signal.signal(signal.SIGQUIT, give_up)
(worker := multiprocessing.Process(target=work)).start()
time.sleep(600)"""


@pytest.mark.parametrize("end", ["os._exit(0)", "time.sleep(600)"])
@pytest.mark.parametrize(
    ("work", "outcome", "needs"),
    [("import absent", "failed", ""), ("os.environ['HF_TOKEN_FILE']", "incomplete", "variable"), ("pass", "ran", "")],
)
@pytest.mark.one_in(3)
def test_a_server_that_kills_all_its_children_is_judged_by_their_error(python, tmp_path, work, outcome, needs, end):
    (tmp_path / "serve.py").write_text(KILLS_ITS_TREE.format(work=work, end=end))
    trial = api.try_image(python, ["python3", "/app/serve.py"], mounts=[f"{tmp_path}:/app"], timeout=30)
    assert (trial.outcome, trial.needs) == (outcome, needs), trial


def test_a_server_that_never_rests_is_asked_on_the_port_that_it_announces(python):
    text = """import http.server as h, threading
server = h.HTTPServer(('', 30000), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever).start()
print('Uvicorn running on http://0.0.0.0:30000', flush=True)
while True: pass"""
    trial = api.try_image(python, code(text), timeout=4)
    assert (trial.outcome, "port 30000 got 200" in trial.reached) == ("ran", True), trial


@pytest.mark.parametrize(("child", "dies_after", "outcome"), [("ptxas", 3, "failed"), ("poller", 600, "ran")])
def test_a_server_that_has_answered_is_waited_for_while_it_compiles(python, monkeypatch, child, dies_after, outcome):
    monkeypatch.setattr("imgkit.verify.trial.readiness._AFTER_ANSWER_SECONDS", 0.5)
    text = f"""import http.server as h, shutil, subprocess, time
subprocess.Popen(shutil.copy('/usr/bin/yes', '/{child}'), stdout=subprocess.DEVNULL)
server = h.HTTPServer(('', 8000), h.SimpleHTTPRequestHandler)
print('Listening on http://0.0.0.0:8000', flush=True)
server.handle_request()
time.sleep({dies_after})
import absent"""
    assert api.try_image(python, code(text)).outcome == outcome


@pytest.mark.parametrize(("module", "outcome"), [("Absent", "failed"), ("strict", "incomplete")])
def test_a_program_gets_as_many_made_up_arguments_as_its_usage_shows(project, python, module, outcome):
    program = f'@ARGV == 2 or die "usage: fit.pl [-v] <input file> OUTPUT\\n"; require {module}; die "no data"'
    steps, keys = [{"file": {"to": "/fit.pl", "from": "fit.pl"}}], {"entrypoint": ["perl", "/fit.pl"], "cmd": []}
    image = make(project.folder, base=python, steps=steps, files={"fit.pl": program}, **keys)
    assert api.try_image(image).outcome == outcome


def test_a_server_whose_script_still_waits_has_not_run(project, python):
    image = make(project.folder, base=python, expose=[8000], cmd=shell("until [ -e /ready ]; do sleep 0.5; done"))
    assert api.try_image(image).outcome == "incomplete"


@pytest.mark.parametrize(("program", "outcome"), [("zstd", "failed"), ("cat", "incomplete")])
def test_a_script_is_made_to_go_on_with_the_folders_that_it_writes_to(python, program, outcome):
    script = f'''set -e; python3 -c '__import__("socket").create_connection(("127.0.0.1", 5432))'
        echo | {program} > "${{TARGET:-/backups}}/a"'''
    trial = api.try_image(python, ["bash", "-c", script])
    assert trial.outcome == outcome, trial


@pytest.mark.parametrize(("names", "outcome"), [("", "failed"), ("'$UPSTREAM'", "incomplete")])
def test_a_template_for_nginx_must_keep_its_own_variables(project, python, names, outcome):
    mounts = [f"{project.write('a.conf', 'proxy_set_header Host $host;')}:/a.conf"]
    script = f': "${{UPSTREAM:?}}"; envsubst {names} < /a.conf > /tmp/a.conf; exec nginx'
    tools = project.write("bin/envsubst", "#!/bin/sh\ncat").parent
    (tools / "envsubst").chmod(0o755)
    (tools / "nginx").write_text("#!/bin/sh\n")
    (tools / "nginx").chmod(0o755)
    assert api.try_image(python, shell(script), mounts=[*mounts, f"{tools}:/usr/local/sbin"]).outcome == outcome


@pytest.mark.parametrize(
    ("script", "subject"),
    [
        ('(: "${DB_HOST:?}") 2>/dev/null', "DB_HOST"),
        ("printenv MODEL_URI", "MODEL_URI"),
        ('for name in PATH PGHOST; do\n[ "${!name}" ] || { echo "FATAL: need $name"; exit 64; }; done', "PGHOST"),
        ("test -f /models/a.onnx", "/models"),
        ("mountpoint -q /data", "/data"),
        ("test -f /usr/lib/a.onnx", ""),
    ],
)
def test_a_script_need_not_say_what_it_wants(python, script, subject):
    trial = api.try_image(python, ["bash", "-c", f"set -e\n{script}\necho up"])
    assert (trial.outcome, trial.subject) == ("incomplete" if subject else "failed", subject)


@pytest.mark.parametrize(("folder", "outcome"), [("/data/intake", "incomplete"), ("/intake", "failed")])
def test_a_folder_for_data_that_a_user_cannot_make_is_a_mount(python, folder, outcome):
    assert api.try_image(python, code(f"import os; os.makedirs({folder!r})"), uid=10001).outcome == outcome


@pytest.mark.parametrize(("folder", "outcome"), [("/var/log", "failed"), ("/tmp", "incomplete")])
def test_a_denied_write_is_found_past_a_variable(python, folder, outcome):
    script = f'set -e; : "${{QUEUE:?}}"; echo "$QUEUE" > {folder}/worker.log'
    assert api.try_image(python, shell(script), uid=10001).outcome == outcome


@pytest.mark.parametrize(
    ("rest", "outcome"),
    [
        ("exec python3 -c 'import absent'", "failed"),
        ('exec python3 -c \'open("schedule", "w")\'', "failed"),
        ('cd "$STATE"; exec python3 -c \'open("schedule", "w")\'', "incomplete"),
        ("/hook; echo done", "failed"),
        ("/hook || true; echo done", "incomplete"),
    ],
)
@pytest.mark.one_in(3)
def test_a_script_behind_an_init_is_made_to_go_on(project, python, rest, outcome):
    steps = [{"apt": ["tini"]}, {"file": {"to": "/hook", "from": "hook", "mode": "0755"}}]
    image = make(project.folder, base=python, steps=steps, files={"hook": "#!/bin/sh\ncat <<< a\n"})
    script = f"""set -e; python3 -c '__import__("socket").create_connection(("127.0.0.1", 5432))'\n{rest}"""
    assert api.try_image(image, ["tini", "--", "bash", "-c", script], uid=10001).outcome == outcome


@pytest.mark.slow
def test_an_r_script_needs_the_packages_past_its_check_of_arguments(project, debian):
    def outcome(package):
        files = {"job.R": f'if (!length(commandArgs(TRUE))) stop("usage: job.R IN")\nread.csv(1)\n{package}::sd(1)'}
        steps = [{"apt": ["r-base-core"]}, {"file": {"to": "/job.R", "from": "job.R"}}]
        image = make(project.folder, base=debian, steps=steps, files=files, entrypoint=["Rscript", "/job.R"], cmd=[])
        return api.try_image(image).outcome

    assert [outcome(each) for each in ("jsonlite", "stats")] == ["failed", "incomplete"]


@pytest.mark.parametrize(
    ("between", "module", "outcome"),
    [("", "absent", "failed"), ("", "json", "incomplete"), ("pip install absent && ", "absent", "incomplete")],
)
def test_a_script_that_wants_a_database_is_made_to_go_on(python, between, module, outcome):
    migrate = """python3 -c '__import__("socket").create_connection(("127.0.0.1", 5432))'"""
    trial = api.try_image(python, shell(f'export NAME={module} && {migrate} && {between}python3 -c "import $NAME"'))
    assert (trial.outcome, "past what its script" in trial.reached) == (outcome, outcome == "failed"), trial


@pytest.mark.slow
def test_nginx_is_tried_again_with_an_address_for_its_upstream(project, python):
    config = "daemon off; pid /tmp/p; error_log stderr; events {} http {access_log off; "
    config += "server {listen 8000; location / {proxy_pass http://scoring:8000;}}}"
    image = make(project.folder, base=python, steps=[{"apt": ["nginx"]}, {"run": f"echo '{config}' > /c"}])
    tried = [api.try_image(image, ["nginx", "-e", "stderr", "-c", "/c"], uid=each) for each in (1000, 0)]
    assert [each.outcome for each in tried] == ["failed", "incomplete"], tried


def test_an_error_about_the_kind_of_a_made_up_address_does_not_count(python):
    text = "import os\n__import__(os.environ['BROKER_URL'].partition(':')[0])"
    assert api.try_image(python, code(text)).outcome == "incomplete"


def test_an_error_that_celery_logs_as_a_warning_is_read(python):
    said = "[2027-01-02 12:25:10,022: WARNING/MainProcess] PermissionError: [Errno 13] Permission denied: 'schedule'"
    text = f"import os, sys\nos.environ['BROKER_URL']\nsys.exit({said!r})"
    assert "with made-up BROKER_URL" in api.try_image(python, code(text)).reached


@pytest.mark.parametrize("program", ["sh", "bash"])
@pytest.mark.parametrize(
    ("rest", "outcome"),
    [
        ("no-such-program | cat; echo done", "failed"),
        ("cat /etc/passwd", "incomplete"),
        ("no-such-program || echo fine", "incomplete"),
        ('[ -n "$BUCKET" ] || exit 0\nno-such-program', "incomplete"),
        ('cd "$WORK"; rm -rf "$WORK"/usr/bin/c*; cat /etc/passwd', "incomplete"),
        ('find "$WORK"/usr/bin -name cat -delete; cat /etc/passwd', "incomplete"),
        ("nvidia-smi; tput bold", "incomplete"),
    ],
)
@pytest.mark.one_in(5)
def test_a_job_lacks_a_program_past_its_wait_and_its_variables(python, program, rest, outcome):
    text = 'set -eu\n: "${NAME:?}"\nuntil getent hosts db.invalid; do sleep 1; done\n[ -d /in ] || exit 1\n'
    assert api.try_image(python, [program, "-c", text + rest]).outcome == outcome
