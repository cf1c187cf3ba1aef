"""The start, read from real folders: each broken command is named, and its sound twin is silent."""

import os
import shlex
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.roots import Root, compiled, link, python, site_of

from imgkit import vendors
from imgkit.guest.probe import wrappers
from imgkit.guest.probe.accounts import Account, account
from imgkit.guest.probe.files import Status
from imgkit.rules import entrypoint
from imgkit.verify.collect import entrypoint as startup

ELF = (b"\x7fELF", 0o755)
SYSTEM = {f"/bin/{name}": ELF for name in ("sh", "bash", "env", "tini", "gosu", "python3", "uvicorn")}
SYSTEM |= python("") | {f"{site_of('')}/installed.py": ""}
SYSTEM["/etc/passwd"] = "app:x:54321:54321::/home/app:\n"
# No file of a test is this user's, whoever runs the tests.
OTHER = "54321:54321"
PASSES = 'exec "$@"\n'
DROPS_ROOT = f'if [ "$(id -u)" = 0 ]; then\n  exec gosu app "$@"\nfi\n{PASSES}'


def script(text, mode=0o755, shell="sh"):
    return {"/start": (f"#!/bin/{shell}\n{text}", mode)}


@pytest.fixture
def found(root):
    def find(files, *command, user="", modes=None):
        made = root(SYSTEM | files)
        for path, mode in {"/bin": 0o755, **(modes or {})}.items():
            (made.folder / path[1:]).chmod(mode)
        overview = made.overview(command=command, user=user)
        return " ".join(f"{each.severity}: {each.evidence}" for each in entrypoint.judge(overview, None))

    return find


NVIDIA_LIKE = """set -eu
_DIR="$( cd "$( dirname "${BASH_SOURCE[0]}" )" && pwd )"
declare -a _PARTS=( "${_DIR}/entrypoint.d"/* )
line() {
  local -r char="$1"
  echo "$char"
}
for _file in "${_PARTS[@]}"; do
  case "${_file}" in
    *.txt) cat "${_file}";;
    *.sh)  source "${_file}";;
  esac
done
if [[ $# -eq 0 ]]; then
  exec "/bin/bash"
else
  exec "$@"
fi
"""


@pytest.mark.parametrize(
    ("files", "before"),
    [
        ({}, []),
        ({}, ["tini", "-g", "-p", "SIGTERM", "--"]),
        ({}, ["env", "A=1", "tini", "--"]),
        ({}, ["gosu", "app"]),
        ({"/usr/bin/runuser": ELF}, ["runuser", "-u", "app", "--"]),
        ({"/usr/bin/nice": ELF, "/usr/bin/stdbuf": ELF}, ["nice", "-n", "5", "stdbuf", "-o", "L"]),
        ({"/usr/bin/ddtrace-run": ELF}, ["ddtrace-run"]),
        ({}, ["sh", "-c", 'exec "$@"', "--"]),
        (script(PASSES), ["/start"]),
        (script('"$@"\n'), ["tini", "--", "/start"]),
        (script(PASSES, 0o644), ["bash", "-eo", "pipefail", "/start"]),
        (script('# starts it\nset -e\nexport A="$B/c"\necho "hi" >&2\nexec tini -- "$@" 2>&1\n'), ["/start"]),
        (script(f". /opt/venv/bin/activate\n{PASSES}"), ["/start"]),
        (script(DROPS_ROOT), ["/start"]),
        (script(f'echo "### Starting ###"  # it\'s a banner\n{PASSES}'), ["/start"]),
        (script(f"set -e\nA=`echo a b`\nB=${{C:-two more words}}\n{PASSES}"), ["/start"]),
        (script(f"set -e\nmapfile -t A < /etc/passwd\ndisown -a\n{PASSES}", shell="bash"), ["/start"]),
        (script(f"set -e\n. /log.sh\nlog up\n{PASSES}") | {"/log.sh": "log() { :; }\n"}, ["/start"]),
        (script(f'set -e\n. "$(dirname "$0")/log.sh"\nlog up\n{PASSES}') | {"/log.sh": "log() { :; }\n"}, ["/start"]),
        (script(f"cat <<END\nit's up\nEND\n{PASSES}"), ["/start"]),
        (script(NVIDIA_LIKE, shell="bash"), ["/start"]),
    ],
)
def test_a_misspelt_command_is_found_behind_its_wrappers(found, files, before):
    assert found(files, *before, "uvicron", "main:app") == "fault: uvicron is not on the PATH"
    assert found(files, *before, "uvicorn", "main:app") == ""


@pytest.mark.parametrize(
    "text", ["{} a:b", "exec {} --port $PORT", "cd /bin && A=1 {} a", "{} a && echo done", "set -e; {} a; echo done"]
)
def test_a_misspelt_command_is_found_in_a_shells_text(found, text):
    assert found({}, "sh", "-c", text.format("uvicron")) == "fault: uvicron is not on the PATH"
    assert found({}, "sh", "-c", text.format("uvicorn")) == ""


@pytest.mark.parametrize(
    "text",
    [
        'exec uvicorn "$@"\n',
        'echo "$@"\n',
        f"export PATH=/opt/tools:$PATH\n{PASSES}",
        f". /opt/tools/activate\n{PASSES}",
        f'export PATH="$TOOLS:$PATH"\n{PASSES}',
        f'set -- uvicorn "$@"\n{PASSES}',
        f"shift\n{PASSES}",
        f'if [ "$1" = serve ]; then\n  exec uvicorn\nfi\n{PASSES}',
        'case "$1" in\n  s*) exec uvicorn;;\n  *) exec "$@";;\nesac\n',
        '"$@" || exec uvicorn\n',
        'launch() { uvicorn; }\nlaunch "$@"\n',
        "if command -v nvidia-smi; then\n  nvidia-smi\nfi\nexec uvicorn\n",
        "set -e\n[ -e /dev/kfd ] && rocm-smi\nexec uvicorn\n",
        "optional-tool\nexec uvicorn\n",
        "set -e\necho | uvicorn | xargs --arg-file list -E end uvicorn\n",
        'set -e\nfor each in /extra/*; do absent "$each"; done\nexec uvicorn\n',
        'set -e\nfor each in /in/*; do if [ "$ZIP" ]; then absent "$each"; fi; done\n',
        'set -e\nfor each in /in/*; do absent "$each" || echo no; done\n',
        "exec uvicorn\n)( a payload",
        "'''exec' python3 \"$0\" \"$@\"\n' '''\nprint(1)\n",
    ],
)
def test_a_script_that_can_make_sense_of_its_arguments_raises_no_alarm(found, text):
    assert found(script(text) | {"/opt/tools/serve": ELF, "/usr/bin/xargs": ELF}, "/start", "serve") == ""


@pytest.mark.parametrize(
    "command",
    [
        ["uvicorn", "absent"],
        ["sh", "-c", "absent || true"],
        ["sh", "-c", "$SERVER --port 1"],
        ["sh", "-c", "ulimit -n 1 && wait"],
        ["sh", "-c", "cd $HOME && ./absent"],
        ["env", "-S", "uvicorn a"],
        ["env", "PATH=/opt/tools", "serve"],
        ["bash", "-lc", "serve"],
        ["bash"],
        ["sh", "-ec", "nvidia-smi; npu-smi info; exec uvicorn"],
        ["python3", "-c", "import os"],
        ["python3", "-u", "-m", "http.server"],
    ],
)
def test_a_command_that_may_well_start_raises_no_alarm(found, command):
    assert found({"/opt/tools/serve": ELF}, *command) == ""


def test_a_command_that_the_script_may_install_is_only_a_note(found):
    assert found(script(f"python3 -m pip install a\n{PASSES}"), "/start", "serve").startswith("note: serve is not on")
    installs = script(f". /setup\n{PASSES}") | {"/setup": "pip install a\n"}
    assert found(installs, "/start", "serve").startswith("note: serve is not on")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-m", "mian"], "No module named mian"),
        (["-u", "-X", "dev", "-mapp.mian"], "No module named app.mian"),
        (["-m", "app"], "No module named app.__main__"),
        (["/app/mian.py"], "/app/mian.py is not a file of the image"),
    ],
)
def test_python_must_find_its_module_or_script(found, arguments, words):
    broken = {"/app/__init__.py": "raise SystemExit('never imported')"}
    assert words in found(broken, "python3", *arguments)
    assert (
        found(broken | dict.fromkeys(["/mian.py", "/app/mian.py", "/app/__main__.py"], ""), "python3", *arguments) == ""
    )


@pytest.mark.parametrize(
    "text",
    [
        'set -e\n. "$LIB/log.sh"\nlog up\nexec uvicorn\n',
        "set -e\n. /run/secrets/env\nexec uvicorn\n",
        "echo 'print(1)' > /tmp/made.py\nexec python3 /tmp/made.py\n",
        "export $(cat .env)\nexec python3 -m inner\n",
        "cd /app && PYTHONPATH=src python3 -m inner\n",
        "[ -d /workspace ] && cd /workspace\nexec python3 app/src/inner.py\n",
        "exec bash -lc 'module load cuda && uvicorn'\n",
    ],
)
def test_what_a_script_arranges_for_itself_is_no_fault(found, text):
    assert "fault" not in found(script(text) | {"/app/src/inner.py": ""}, "/start")


SERVERS = {f"/usr/bin/{name}": ("#!/bin/python3\nimport sys\n", 0o755) for name in ("uvicorn", "gunicorn")}


@pytest.mark.parametrize(
    "text",
    [
        "uvicorn {}:app --header server:none",
        "python3 -m uvicorn --reload {}:app --port $PORT",
        "gunicorn -b unix:app.sock --workers=2 '{}:create()'",
    ],
)
def test_a_server_must_find_its_applications_module(found, text):
    files = SERVERS | {"/main.py": "app = create = exit('never imported')", "/uvicorn.py": ""}
    assert "import of mian would end with: No module named mian" in found(files, "sh", "-c", text.format("mian"))
    assert found(files, "sh", "-c", text.format("main")) == ""


@pytest.mark.parametrize(
    "text",
    [
        "application = 1",
        "def main():\n    app = 1",
        "class Server:\n    app = 1",
        'if __name__ == "__main__":\n    app = 1',
        "print(app)",
    ],
)
def test_a_server_must_find_its_application_in_the_module(found, text):
    said = found(SERVERS | {"/main.py": text}, "uvicorn", "main:app.inner")
    assert said.startswith("fault: the server's import of main would end with: AttributeError")
    assert "/main.py defines no 'app' when it is imported" in said


@pytest.mark.parametrize(
    "text",
    [
        "app: object = 1",
        "app, other = 1, 2",
        "async def app(scope, receive, send): ...",
        "class app: ...",
        "from os import path as app",
        "x = 1\nimport app.routes",
        "try:\n    with open('a') as app: ...\nexcept OSError: ...",
        "if __name__ == '__main__': ...\nelse:\n    app = 1",
        "if __name__ != '__main__':\n    app = 1",
        "def make():\n    global app\n    app = 1\nmake()",
        "from os import *",
        "def __getattr__(name): ...",
        "globals()['app'] = 1",
    ],
)
def test_an_application_may_be_defined_in_any_way(found, text):
    assert found(SERVERS | {"/main.py": text, "/app/routes.py": ""}, "uvicorn", "main:app") == ""


RUNNERS = {f"/bin/{name}": ELF for name in ("conda", "micromamba", "uv")}
RUNNERS["/bin/torchrun"] = ("#!/bin/python3\nimport sys\n", 0o755)
RUNNERS |= dict.fromkeys(("/torch/distributed/run.py", "/src/train.py", "/train.py"), "")


@pytest.mark.parametrize(
    "text",
    [
        "torchrun --standalone --nproc_per_node 8 {}.py --epochs 1",
        "torchrun --nnodes=$NODES --master-addr $MASTER {}.py",
        "torchrun -m {}",
        "python3 -m torch.distributed.run --nproc-per-node=gpu {}.py",
        "conda run --no-capture-output -n app python3 {}.py",
        "micromamba run -p /opt/app --cwd src python3 {}.py",
        "uv run --frozen {}.py",
        "uv run --no-sync python3 {}.py",
    ],
)
def test_a_runner_must_find_what_it_is_told_to_run(found, text):
    assert found(RUNNERS, "sh", "-c", text.format("trian")).startswith(
        ("fault: trian.py is not", "fault: python -m tr")
    )
    assert found(RUNNERS, "sh", "-c", text.format("train")) == ""


def test_an_environments_program_may_be_in_any_folder_and_uv_may_install_it(found):
    files = RUNNERS | {"/opt/app/bin/serve": ELF}
    assert found(files, "conda", "run", "-n", "app", "serve") == found(files, "uv", "run", "--no-sync", "serve") == ""
    assert found(files, "conda", "run", "-n", "app", "srve") == "fault: srve is not on the PATH"
    assert found(files, "uv", "run", "--no-sync", "srve") == "fault: srve is not on the PATH"
    assert found(files, "uv", "run", "srve").startswith("note: srve")


@pytest.mark.parametrize(
    "text",
    [
        "torchrun --no-python absent",
        "torchrun --a-new-option absent train.py",
        "torchrun $OPTIONS absent.py",
        "PET_MODULE=1 torchrun train",
        "uv run --directory src absent.py",
        "uv run https://example.com/absent.py",
        "conda list absent",
    ],
)
def test_a_runner_that_may_mean_something_else_is_not_followed(found, text):
    assert found(RUNNERS, "sh", "-c", text) == ""


@pytest.mark.parametrize(
    "rest",
    ["--app-dir src", "--port $PORT --app-dir=/src", "--chdir src", "--chdir $HOME", "$OPTIONS", "-c file:conf.py"],
)
def test_a_server_may_be_told_where_its_application_is(found, rest):
    files = SERVERS | {"/src/main.py": "app = 1"}
    assert "No module named main" in found(files, "sh", "-c", "uvicorn main:app")
    assert found(files, "sh", "-c", f"uvicorn main:app {rest}") == ""


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("cd /srv/shop; gunicorn -c /s", "wsgi_app = 'api:create()'  # a factory"),
        ("gunicorn -c file:/s", "chdir = '/srv'\nwsgi_app = 'shop.api'\nos.environ['OMP_NUM_THREADS'] = '1'"),
        ("gunicorn --config=/s api:app", "pythonpath = '/a,/srv/shop'"),
        ("gunicorn --pythonpath srv --capture-output shop.api:app", ""),
        ("GUNICORN_CMD_ARGS='--chdir /srv -w 2' gunicorn shop.api", ""),
        ("UVICORN_APP=api:app UVICORN_APP_DIR=/srv/shop uvicorn", ""),
        ("cd /srv; uvicorn --no-server-header shop.api:app", ""),
        ("cd /srv; waitress-serve --call shop.api:create", ""),
        ("cd /srv; hypercorn --config /s shop.api:app", ""),
        ("flask --app srv/shop/api.py run --host 0.0.0.0", ""),
        ("cd /srv; FLASK_APP='shop.api:create()' flask run", ""),
        ("fastapi run /srv/shop/api.py", ""),
        ("cd /srv/shop; fastapi run", ""),
        ("uwsgi --ini /s.ini", "[uwsgi]\r\nchdir = /srv\r\nmodule = shop.api\r\ncallable = app\r\n"),
        ("uwsgi --http :8000 --wsgi-file /srv/shop/api.py --master", ""),
        ("cd /srv; CELERY_APP=shop.api celery worker", ""),
    ],
)
def test_an_application_is_followed_wherever_its_server_has_its_name(found, text, settings):
    names = ("waitress-serve", "hypercorn", "flask", "fastapi", "celery")
    files = SERVERS | {f"/usr/bin/{name}": SERVERS["/usr/bin/uvicorn"] for name in names} | {"/bin/uwsgi": ELF}
    files |= {"/s": settings + "\n", "/s.ini": settings, "/srv/shop/__init__.py": ""}
    sources = (f"import {each}\napp = application = create = 1" for each in ("absent", "installed"))
    broken, sound = (found(files | {"/srv/shop/api.py": each}, "sh", "-c", text) for each in sources)
    assert ("No module named absent" in broken, sound) == (True, ""), broken


@pytest.mark.parametrize(
    "settings",
    [
        "import sys; sys.path.append('/srv')",
        "os.environ['PYTHONPATH'] = '/srv'",
        "os.environ[name] = value",
        "raw_env = [\n  'APP_MODULE=a']",
        "if os.getenv('A'):\n    chdir = '/srv'",
    ],
)
def test_settings_that_may_change_what_gunicorn_finds_leave_it_unjudged(found, settings):
    assert found(SERVERS | {"/gunicorn.conf.py": settings}, "gunicorn", "main:app") == ""


@pytest.mark.parametrize(("name", "given"), [("gunicorn.conf.py", []), ("own.py", ["-c", "own.py"])])
def test_gunicorns_settings_may_move_its_application(found, name, given):
    said = (found(SERVERS | {f"/{name}": each}, "gunicorn", *given, "main:app") for each in ("chdir = home()", "a = 1"))
    assert ["No module named main" in each for each in said] == [False, True]


@pytest.mark.parametrize(
    "command", [["python3", "/main.py"], ["/main.py"], ["python3", "-m", "main"], ["gunicorn", "main:a"]]
)
def test_pythons_first_file_must_compile_and_find_its_first_imports(found, command):
    def of(text, **more):
        return found(SERVERS | {"/main.py": (f"#!/bin/env python3\n{text}a = 1\n", 0o755)} | more, *command)

    imports = '"""Serves."""\nimport os, installed\nfrom absent.cli import main\n'
    assert "No module named absent, which" in of(imports)
    assert of(imports, **{"/absent/cli.py": "def main(): ..."}) == ""
    assert "cannot import name 'main'" in of(imports, **{"/absent/cli.py": ""})
    assert "line 2" in of("def main(:\n")
    assert of("import sys\nsys.path.append('lib')\nimport absent\n") == ""
    assert of("try:\n    import absent\nexcept ImportError:\n    pass\n") == ""
    assert of("import paths\nimport absent\n", **{"/paths.py": "import sys; sys.path.insert(0, 'lib')"}) == ""
    assert "No module named absent" in of("import settings\nimport absent\n", **{"/settings.py": ""})


@pytest.mark.parametrize(("path", "mode"), [("app", 0o750), ("app/main.py", 0o600), ("needed.py", 0o640)])
def test_the_user_must_be_able_to_read_the_modules_that_start(path, mode):
    files = {"/app/__init__.py": "", "/app/main.py": "import needed", "/needed.py": ""}
    with tempfile.TemporaryDirectory() as folder:  # nobody else may enter those of pytest
        made = Root(folder, SYSTEM | files)
        for each in ("", "app", "bin"):
            (made.folder / each).chmod(0o755)

        def faults(user):
            overview = made.overview(command=["python3", "-m", "app.main"], user=user)
            return " ".join(each.evidence for each in entrypoint.judge(overview, None))

        assert faults(OTHER) == ""
        (made.folder / path).chmod(mode)
        assert f"/{path}, which has the mode {mode:04o}" in faults(OTHER)
        assert faults("") == ""


@pytest.mark.parametrize("words", [["--port", "$PORT"], ["--port=${PORT:-80}"], ["-b", "0.0.0.0:$PORT"]])
def test_a_variable_for_the_port_needs_a_shell(found, words):
    assert "no shell expands it" in found({}, "tini", "--", "uvicorn", *words)
    assert found({}, "tini", "--", "sh", "-c", " ".join(["uvicorn", *words])) == ""
    assert found(script('eval "$@"\n'), "tini", "--", "/start", "uvicorn", *words) == ""


def test_dash_has_no_source_and_an_environment_must_be_there_to_be_activated(found):
    files = {"/bin/dash": ELF, "/usr/bin/sh": link("/bin/dash"), "/venv/bin/activate": "", "/venv/bin/serve": ELF}
    assert "dash, which has no `source`" in found(files, "sh", "-c", "source /venv/bin/activate && serve")
    assert found(files, "sh", "-c", "source /venv/bin/activate; exec serve") == "fault: serve is not on the PATH"
    assert found(files, "sh", "-c", ". /venv/bin/activate && serve") == ""
    assert found(files, "bash", "-c", "source /venv/bin/activate && serve") == ""
    assert "/vnev/bin/activate is not a file" in found(files, "bash", "-c", "source /vnev/bin/activate && serve")


def test_a_script_with_crlf_is_a_fault_after_other_commands_unless_it_is_mended_first(found):
    step, calls = {"/step": ("#!/bin/sh\r\ntrue\r\n", 0o755)}, "tini --version > /log\n/step\n"
    assert "fault: /step has CRLF" in found(step | script(calls), "/start")
    assert "fault" not in found(step | script(f"/bin/env dos2unix /step\n{calls}"), "/start")


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("jq . /tmp/a", "fault: jq is not on the PATH"),
        ("env | jq .", "fault: jq is not on the PATH"),
        ("tar --zstd -xf /tmp/a", "fault: zstd is not on the PATH"),
        ("tar xJf /tmp/a", "fault: xz is not on the PATH"),
        ("tar -xf project", ""),
        ("env /usr/local/bin/jq\njq . /tmp/a", "note: "),
        ("if env; then\n  exit 0\nfi\njq . /tmp/a", "note: jq"),
    ],
)
def test_a_program_is_absent_after_a_download_too_unless_the_script_could_add_it(found, rest, said):
    files = {"/bin/curl": ELF, "/bin/tar": ELF} | script(f'set -e\ncurl "$URL" -o /tmp/a\n{rest}\n')
    assert (said in (told := found(files, "/start")), bool(told)) == (True, bool(said))


def test_a_script_may_be_in_a_volume_that_is_empty():
    def said(files):
        with tempfile.TemporaryDirectory() as folder:
            asked = startup.request(["python3", "/jobs/train.py"], "/", "", vendors.builtin(), volumes=["/jobs"])
            return [each.name for each in Root(folder, SYSTEM | files).answer(asked).facts.programs if not each.status]

    assert [said({}), said({"/jobs/trian.py": ""})] == [[], ["/jobs/train.py"]]


def test_a_module_may_be_compiled_when_it_is_imported(found):
    files = {f"{site_of('')}/pyximport.py": "", "/fast.pyx": ""}
    said = (
        found(files | {"/main.py": f"{each}\nimport fast"}, "python3", "/main.py") for each in ("", "import pyximport")
    )
    assert ["No module named fast" in each for each in said] == [True, False]


@pytest.mark.parametrize(("metadata", "is_own"), [("", True), ("Project-URL: Home, https://example.org", False)])
def test_a_package_that_was_never_published_is_the_users_own_code(root, metadata, is_own):
    site, info = site_of(""), f"{site_of('')}/acme_kit-1.dist-info"
    files = {"/bin/kit": ("#!/bin/python3\nfrom kit.cli import main", 0o755), f"{site}/kit/cli.py": "def main(): pass"}
    files |= {
        f"{site}/kit/__init__.py": "",
        f"{info}/RECORD": "kit/cli.py,,",
        f"{info}/METADATA": f"Name: acme-kit\n{metadata}",
    }
    [code] = root(SYSTEM | files).overview(command=["kit"]).start.code
    assert any(each.endswith("/kit/cli.py") for each in code.application.files) == is_own


def test_a_celery_worker_imports_its_tasks(found):
    files = {"/usr/bin/celery": SERVERS["/usr/bin/uvicorn"], "/tasks.py": "import absent"}
    assert "No module named absent" in found(files, "celery", "-A", "tasks", "worker")
    assert found(files, "celery", "-A", "tasks.app", "worker") == ""
    assert found(files | {"/tasks.py": "import installed"}, "celery", "--app=tasks:app", "worker") == ""


def test_a_shell_must_be_given_a_script_that_it_can_read(found):
    assert "a shell is given the program python3" in found({}, "bash", "python3", "a.py")
    assert "has CRLF line endings" in found({"/bin/a": "set -e\r\nuvicorn a:b\r\n"}, "bash", "/bin/a")
    assert found({"/bin/a": "set -e\nuvicorn a:b\n"}, "bash", "a") == ""


def test_env_takes_the_rest_of_a_scripts_first_line_for_one_name(found):
    assert "python3 -u is not on the PATH" in found(script("", shell="env python3 -u"), "/start")
    assert found(script("", shell="env -S python3 -u"), "/start") == ""


@pytest.mark.parametrize("before", [["gosu", "app"], ["/start"]])
def test_what_follows_gosu_runs_as_its_user_and_with_that_home(found, root, before):
    files = script(DROPS_ROOT) | {"/serve": (ELF[0], 0o744)}
    assert "user 54321 may not execute /serve" in found(files, *before, "/serve")
    assert found(files | {"/serve": ELF}, *before, "/serve") == ""
    started = root(SYSTEM | files).overview(command=[*before, "python3", "-m", "a"]).start
    assert started.environment.env == {"HOME": "/home/app"}


def test_gosu_needs_root_and_a_user_that_exists(found):
    assert "works only for root" in found({}, "gosu", "app", "uvicorn", user="app")
    assert "finds no user ap " in found({}, "gosu", "ap", "uvicorn")
    assert found({}, "gosu", "7:7", "uvicorn") == found(script(DROPS_ROOT), "/start", "uvicorn", user="app") == ""


def test_a_shell_script_must_parse_in_the_shell_that_it_names(found):
    assert "fault: /start has a syntax error" in found(script(f"if true; then\n{PASSES}"), "/start")
    assert found(script(f"if true; then\n{PASSES}fi\n"), "/start") == ""
    assert "sh -c has a syntax error" in found({}, "sh", "-c", "echo 'a")
    patterns = "shopt -s extglob\necho @(a|b)\n"
    assert found(script(patterns, shell="bash"), "/start") == ""


@pytest.mark.parametrize(
    ("mode", "folder", "words"),
    [
        (0o744, 0o755, "may not execute /app/start"),
        (0o711, 0o755, "may not read"),
        (0o755, 0o750, "may not enter /app"),
    ],
)
def test_the_images_user_must_reach_read_and_execute_its_script(found, mode, folder, words):
    files = {"/app/start": ("#!/bin/sh\n", mode), "/bin/start": link("/app/start")}
    assert f"fault: user 54321 {words}" in found(files, "/app/start", user=OTHER, modes={"/app": folder})
    assert words.split(" /")[0] in found(files, "start", user=OTHER, modes={"/app": folder})
    assert found(files, "/app/start", modes={"/app": folder}) == ""
    sound = files | {"/app/start": ("#!/bin/sh\n", 0o755)}
    assert found(sound, "/app/start", user=OTHER, modes={"/app": 0o711}) == ""


def test_the_user_must_be_able_to_execute_the_interpreter_and_read_what_it_is_given(found):
    assert "may not execute /bin/sh" in found(script("") | {"/bin/sh": (ELF[0], 0o750)}, "/start", user=OTHER)
    assert found(script("") | {"/bin/sh": (ELF[0], 0o711)}, "/start", user=OTHER) == ""
    assert "may not read /a.py" in found({"/a.py": ("", 0o600)}, "python3", "/a.py", user=OTHER)
    assert found({"/a.py": ("", 0o604)}, "python3", "/a.py", user=OTHER) == ""


def test_a_supplementary_group_counts_unless_the_user_names_a_group(found, root):
    files = script("", 0o750) | {
        "/etc/passwd": "app:x:54321:7::/home/app:\n",
        "/etc/group": f"own:x:{os.getgid()}:a,app\n",
    }
    assert found(files, "/start", user="app") == found(files, "/start", user="54321") == ""
    assert "may not execute" in found(files, "/start", user="app:7")
    assert account(root(files).view.files, "app") == Account(54321, (7, os.getgid()), "/home/app")
    assert account(root(files).view.files, "5") == Account(5, (0,), "/")
    assert not Account(5, (7,)).may(1, Status("file", 0o077, 0, 5, 7))


def test_a_program_must_find_its_libraries_but_for_the_drivers(found):
    loader, flags = "/lib/ld-test.so.1", ("-pie", "-Wl,--dynamic-linker=/lib/ld-test.so.1")
    files = {
        "/start": (compiled("void _start(void) {}", "", ("libdep.so.1", "libcuda.so.1"), flags), 0o755),
        loader: "",
    }
    files["/opt/lib/libdep.so.1"] = compiled("", "libdep.so.1")
    assert found(files, "/start") == "fault: /start needs libdep.so.1, which the loader does not find"
    assert found(files | {"$LD_LIBRARY_PATH": "/opt/lib"}, "/start") == ""
    assert found(files, "sh", "-c", "export LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH; exec /start") == ""
    assert found(files | {"/opt/set_env.sh": ""}, "sh", "-c", ". /opt/set_env.sh && exec /start") == ""


WORDS = shlex.split("""if then fi ( ) { ; && || | < > exec cd set -- A=1 . "'" '"' '#' $( absent '\n' '"$@"'""")


@given(st.lists(st.sampled_from(WORDS), max_size=12), st.lists(st.sampled_from(WORDS), max_size=2))
def test_any_text_is_read_without_an_error_and_names_only_its_own_words(words, arguments):
    for launch in wrappers.launches(" ".join(words), arguments, wrappers.Launch(("sh",), {}, "/"), "", ""):
        assert set(launch.argv[0].split()) <= {*words, *arguments, "$@"} or '"' in words or "'" in words


@pytest.mark.parametrize("loop", ["until %s -z db 5432 2>/dev/null", "while ! %s -z db 5432"])
def test_a_loop_needs_the_program_that_it_waits_for(found, loop):
    said = [found(script(f"{loop % each}; do sleep 1; done\n{PASSES}"), "/start", "env") for each in ("nc", "tini")]
    assert said == ["fault: nc is not on the PATH", ""]
    assert found(script(f"if [ $DB ]; then {loop % 'nc'}; do sleep 1; done; fi\n{PASSES}"), "/start", "env") == ""


def test_a_script_may_be_mounted_only_into_an_empty_folder_that_is_named_for_that(found):
    assert found({}, "python3", "/workspace/a.py").startswith("note: /workspace/a.py is not a file")
    assert found({"/workspace/b.py": ""}, "python3", "/workspace/a.py").startswith("fault")
    assert found({}, "python3", "/app/a.py").startswith("fault")


def test_a_refusal_does_not_end_the_reading_of_a_script():
    assert [len(wrappers.stops(f"if [ $# = 0 ]; then a; exit {code}; fi\nb")) for code in (0, 2)] == [1, 0]


def test_a_module_may_be_bytecode_alone(found):
    said = [
        found({"/job/__init__.py": "", f"/job/__main__.{each}": b"\xa7\r\r\n\0("}, "python3", "-m", "job")
        for each in ("py", "pyc")
    ]
    assert ("SyntaxError" in said[0], said[1]) == (True, "")


@pytest.mark.parametrize(
    ("first", "is_sure"),
    [
        ("until pg_isready -h db; do sleep 1; done", True),
        ("python3 /manage.py migrate --noinput", True),
        ("python3 -m alembic upgrade head", True),
        ("python3 /manage.py generate_code", False),
    ],
)
def test_a_wait_or_a_migration_makes_no_module(found, first, is_sure):
    files = {"/main.py": "import absent", "/manage.py": "", "/bin/pg_isready": ELF, **script(f"{first}\n{PASSES}")}
    said = found(files, "/start", "python3", "/main.py")
    assert ("absent" in said, said.startswith("fault")) == (True, is_sure), said


@pytest.mark.parametrize(
    "command", ["dramatiq main", "faststream run main:app", "taskiq worker main:broker", "huey_consumer main.huey"]
)
def test_the_module_that_a_worker_names_is_read(found, command):
    files = {f"/bin/{command.split()[0]}": ("#!/bin/python3\n", 0o755)}
    said = [found(files | {"/main.py": f"import {each}"}, *command.split()) for each in ("absent", "installed")]
    assert ("absent" in said[0], said[1]) == (True, "")


@pytest.mark.parametrize(
    "text",
    [
        'for each in /in/*.csv; do\n  [ -e "$each" ] || continue\n  {} "$each"\ndone',
        'while IFS= read -r line; do {} "$line"; done < /in/list',
        "find /in -name '*.wav' -exec {} -q +",
        "find /in -print0 | xargs -0 -P 2 -n1 {}",
    ],
)
def test_a_job_needs_the_program_that_it_runs_for_each_input(found, text):
    def of(name):
        return found(script(f"set -e\n{text.format(name)}\n") | {"/usr/bin/find": ELF, "/usr/bin/xargs": ELF}, "/start")

    assert (of("absent"), of("uvicorn")) == (
        "fault: absent is not on the PATH, and the script runs it for each input",
        "",
    )
