"""The start, read from real folders: each broken command is named, and its sound twin is silent."""

import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.roots import compiled, link

from imgkit.guest.probe import launching
from imgkit.guest.probe.accounts import Account, account
from imgkit.guest.probe.files import Status
from imgkit.rules import entrypoint

ELF = (b"\x7fELF", 0o755)
SYSTEM = {f"/bin/{name}": ELF for name in ("sh", "bash", "env", "tini", "gosu", "python3", "uvicorn")}
# No file of a test is this user's, whoever runs the tests.
OTHER = "54321:54321"
PASSES = 'exec "$@"\n'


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
        ({}, ["sh", "-c", 'exec "$@"', "--"]),
        (script(PASSES), ["/start"]),
        (script('"$@"\n'), ["tini", "--", "/start"]),
        (script(PASSES, 0o644), ["bash", "-eo", "pipefail", "/start"]),
        (script('# starts it\nset -e\nexport A="$B/c"\necho "hi" >&2\nexec tini -- "$@" 2>&1\n'), ["/start"]),
        (script(f". /opt/venv/bin/activate\n{PASSES}"), ["/start"]),
        (script(f'if [ "$(id -u)" = 0 ]; then\n  exec gosu app "$@"\nfi\n{PASSES}'), ["/start"]),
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
        "exec uvicorn\n)( a payload",
        "'''exec' python3 \"$0\" \"$@\"\n' '''\nprint(1)\n",
    ],
)
def test_a_script_that_can_make_sense_of_its_arguments_raises_no_alarm(found, text):
    assert found(script(text) | {"/opt/tools/serve": ELF}, "/start", "serve") == ""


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
        ["python3", "-c", "import absent"],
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
    assert found(files, "sh", "-c", ". /opt/set_env.sh && exec /start") == ""


WORDS = shlex.split("""if then fi ( ) { ; && || | < > exec cd set -- A=1 . "'" '"' '#' $( absent '\n' '"$@"'""")


@given(st.lists(st.sampled_from(WORDS), max_size=12), st.lists(st.sampled_from(WORDS), max_size=2))
def test_any_text_is_read_without_an_error_and_names_only_its_own_words(words, arguments):
    for launch in launching.launches(" ".join(words), arguments, launching.Launch(("sh",), {}, "/"), "", ""):
        assert set(launch.argv[0].split()) <= {*words, *arguments, "$@"} or '"' in words or "'" in words
