"""What real programs print when they stop, and whose fault that is."""

from dataclasses import replace

import pytest

from imgkit import vendors
from imgkit.facts import tracebacks
from imgkit.facts.error_causes import Setting, explain, explain_message, explain_stack

SETTING = Setting(vendors.builtin(), {"SET": "1"}, "/app", ("/data",), lambda folder: folder == "/opt/models")


def cause(message, source="main()", setting=SETTING, line=1):
    lines = ["Traceback (most recent call last):", f'  File "/app/main.py", line {line}, in <module>', f"    {source}"]
    [entry] = tracebacks.entries([*lines, message] if source else [message])
    found = explain(entry, setting)
    return found and (found.need or "fault")


def absent(path):
    return f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("ModuleNotFoundError: No module named 'redis'", "fault"),
        ("ImportError: libGL.so.1: cannot open shared object file: No such file or directory", "fault"),
        ("ImportError: libcuda.so.1: cannot open shared object file: No such file or directory", "device"),
        ("ImportError: /a/_C.so: undefined symbol: ncclCommGrow", "fault"),
        ("ImportError: Missing optional dependency 'openpyxl'.  Use pip or conda to install openpyxl.", "fault"),
        ("AttributeError: `np.float_` was removed in the NumPy 2.0 release. Use `np.float64` instead.", "fault"),
        ("TypeError: Client.__init__() got an unexpected keyword argument 'proxies'", "fault"),
        ("OSError: Could not find a suitable TLS CA certificate bundle, invalid path: /etc/pki/ca.crt", "fault"),
        ("BadParameter: Invalid value for '--log-level': 'info\\r' is not one of 'info', 'debug'.", "fault"),
        ("BadParameter: Invalid value for '--data': Path '/data/a.csv' does not exist.", "mount"),
        ("ValueError: bad shape\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.", None),
        ("run.sh: line 2: GIT_HOST: unbound variable", "variable"),
        ("RuntimeError: RESULT_BACKEND must be set", "variable"),
        ("NoRegionError: You must specify a region.", "variable"),
        ("ConfigException: Service host/port is not set.", "variable"),
        ("start: line 2: ulimit: max locked memory: cannot modify limit: Operation not permitted", "privilege"),
        ("cp: cannot create regular file '/shared/': Not a directory", "mount"),
        ("OSError: No wkhtmltopdf executable found: 'b''", "fault"),
        ("KeyError: 'getpwuid(): uid not found: 10001'", "fault"),
        ("AssertionError: Torch not compiled with CUDA enabled", "fault"),
        ("RuntimeError: Found no NVIDIA driver on your system.", "device"),
        ("RuntimeError: No HIP GPUs are available", "device"),
        (absent("config.yaml"), "fault"),
        (absent("/app/static/index.html"), "fault"),
        (absent("/usr/share/zoneinfo/UTC"), "fault"),
        (absent("/nonexistent/.cache"), "fault"),
        (absent("/opt/models/b.onnx"), "fault"),
        (absent("/models/tiny/config.json"), "mount"),
        (absent("/data/train.csv"), "mount"),
        (absent("/run/secrets/token"), "mount"),
        (absent("nvidia-smi"), "device"),
        ("PermissionError: [Errno 13] Permission denied: '/app/app.log'", "fault"),
        ("PermissionError: [Errno 13] Permission denied: '/data/app.log'", "mount"),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "network"),
        ("redis.exceptions.ConnectionError: Error 111 connecting to localhost:6379. Connection refused.", "network"),
        ("RuntimeError: DATABASE_URL is not set", "variable"),
        ("RuntimeError: CUDA_HOME is not set", None),
        ("openai.OpenAIError: The api_key client option must be set", "variable"),
        ("locale.Error: unsupported locale setting", "fault"),
        ("zoneinfo._common.ZoneInfoNotFoundError: 'No time zone found with key Europe/Berlin'", "fault"),
        ("OSError: [E050] Can't find model 'en_core_web_sm'.", "fault"),
        ("MemoryError", "memory"),
        ("ValueError: the answer is 42", None),
    ],
)
def test_an_exception(message, expected):
    assert cause(message) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("job.py: error: the following arguments are required: --data", "argument"),
        ("Error: Missing option '--data'.", "argument"),
        ("job.py: error: unrecognized arguments: --dtaa", "fault"),
        ("job.py: error: argument --level: invalid choice: 'info '", "fault"),
        ("/start: 3: uvicorn: not found", "fault"),
        ("sox FAIL formats: no handler for given file type `mp3'", "fault"),
        ("sox FAIL formats: no handler for file extension `csv'", None),
        ("pdflatex not found. Please select a different --pdf-engine", "fault"),
        ("convert: attempt to perform an operation not allowed by the security policy `PDF'", "fault"),
        ("/start: line 3: MODEL_NAME: unbound variable", "variable"),
        ("ERROR: no CSV files in /input", "mount"),
        ("expected the weights at /weights/a.pt", "mount"),
        ("ERROR: no templates in /app/templates", None),
        ("Error: getaddrinfo ENOTFOUND db", "network"),
        ("WARNING: No module named 'flash_attn', so attention is slow", None),
    ],
)
def test_a_line(line, expected):
    assert cause(line, source="") == expected


def test_the_failing_line_tells_a_variable_or_an_argument_from_a_bug():
    assert cause("KeyError: 'TOKEN'", "os.environ['TOKEN']") == "variable"
    assert cause("KeyError: 'TOKEN'", "settings['TOKEN']") is None
    assert cause("IndexError: list index out of range", "name = sys.argv[1]") == "argument"
    assert cause("IndexError: list index out of range", "name = names[1]") is None


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("", "Fernet(os.getenv('KEY', ''))", "variable"),
        ("key = os.environ.get('KEY')", "Fernet(key)", "variable"),
        ("key = os.getenv('KEY', 'short')", "Fernet(key)", None),
        ("key = os.getenv('KEY') or 'short'", "Fernet(key)", None),
        ("key = os.getenv('SET')", "Fernet(key)", None),
        ("key = os.getenv('KEY')", "Fernet(other)", None),
    ],
)
def test_an_error_that_nothing_explains_may_come_of_an_empty_variable(text, line, expected):
    assert of_last_line("ValueError: the key must have 32 bytes", f"{text}\n{line}") == expected


def of_last_line(message, source, **env):
    setting = replace(SETTING, env={**SETTING.env, **env}, text_of={"/app/main.py": source}.get)
    return cause(message, source.splitlines()[-1], setting, len(source.splitlines()))


@pytest.mark.parametrize(
    ("source", "message", "expected"),
    [
        ("load(sorted(glob(os.environ['DIR'] + '/*.pt'))[-1])", "IndexError: list index out of range", "mount"),
        ("top = Path('/runs')\nfiles = list(top.glob('*'))\nmax(files)", "ValueError: max() arg is empty", "mount"),
        ("own = ConfigParser()\nown.read('/etc/app/a.ini')\nown['router']", "KeyError: 'router'", "mount"),
        ("def find():\n    return glob('/runs/*')\nif not find():\n    raise Stop('none')", "Stop: none", "mount"),
        ("glob('/opt/models/*')[0]", "IndexError: list index out of range", None),
        ("glob(f'{here}/runs')[0]", "IndexError: list index out of range", None),
        ("files = glob('/runs/*')\n[][0]", "IndexError: list index out of range", None),
        ("scale(glob('/runs/*'))", "ValueError: the shapes differ", None),
    ],
)
def test_an_error_that_nothing_explains_may_come_of_an_empty_folder(source, message, expected):
    assert of_last_line(message, source, DIR="/runs") == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("if not glob('/runs/*'):\n    sys.exit('nothing doing')", "mount"),
        ("shard = os.getenv('SHARD')\nif shard is None:\n    print('nothing doing')\n    sys.exit(1)", "variable"),
        ('my $i = $ENV{SHARD} // die "nothing doing";', "variable"),
        ('DIR=${DIR:-/runs}\n\n\n\nif [ ! -d "$DIR" ]; then\n  echo "nothing doing" >&2\nfi', "mount"),
        ('#!/bin/sh\n[ -f /app/a.txt ] || { echo "nothing doing" > /dev/stderr; exit 1; }', None),
        ("def need(name):\n    if not os.getenv('A_' + name):\n        sys.exit('nothing doing')", "variable"),
        ("def need(name):\n    if os.getenv(name, '1') > '3':\n        sys.exit('nothing doing')", None),
        ("if os.getenv('SECRET_KEY', 'change me') == 'change me':\n    sys.exit('nothing doing')", "variable"),
        ("if os.getenv('MODE', 'a') == 'a':\n    sys.exit('nothing doing')", None),
        ("if not json.loads(os.getenv('SPEC', '{}')):\n    sys.exit('nothing doing')", "variable"),
        ('my $i = $ENV{SET} // die "nothing doing";', None),
        ("glob('/runs/*')\nif sys.version_info > (3, 9):\n    sys.exit('nothing doing')", None),
    ],
)
def test_a_programs_own_words_lead_to_what_it_lacked(source, expected):
    found = explain_message("nothing doing", source, SETTING)
    assert (found and found.need) == expected


@pytest.mark.parametrize(("folder", "expected"), [("/data/plugins", "mount"), ("/src", "fault")])
def test_a_module_that_is_loaded_by_name_may_be_in_a_mounted_folder_of_the_path(folder, expected):
    message = "ModuleNotFoundError: No module named 'scorer'"
    assert of_last_line(message, "importlib.import_module(name)", PYTHONPATH=folder) == expected
    assert of_last_line(message, "import scorer", PYTHONPATH=folder) == "fault"


@pytest.mark.parametrize(
    ("path", "expected"),
    [("/opt/ml", "mount"), ("/opt/mlflow", "fault"), ("/output", "mount"), ("/output/a", "fault"), ("/logs", "fault")],
)
def test_a_folder_that_a_user_cannot_make_may_be_one_that_is_always_mounted(path, expected):
    assert cause(f"PermissionError: [Errno 13] Permission denied: '{path}'") == expected


@pytest.mark.parametrize(("name", "expected"), [("UPSTREAM", "variable"), ("SET", None)])
def test_a_stack_of_javascript_leads_to_a_variable(name, expected):
    setting = replace(SETTING, text_of={"/srv/a.js": f"\nconst up = new URL(process.env.{name});"}.get)
    found = explain_stack(
        "TypeError: Invalid URL\n at new URL (node:internal/url:806:29)\n at (/srv/a.js:2:12)", setting
    )
    assert (found and found.need) == expected


def test_a_native_stack_does_not_hide_its_error():
    lines = ["  what():  bad value", "Exception raised from parse at a.cpp:1 (most recent call first):", "frame #0: f"]
    assert [each.summary for each in tracebacks.entries(lines)] == ["what():  bad value"]


@pytest.mark.parametrize(("folder", "expected"), [("/opt/ml/model/code", "mount"), ("/opt/vendor", "fault")])
def test_a_module_may_come_with_a_mounted_model(folder, expected):
    setting = replace(SETTING, text_of=lambda _: f"sys.path.insert(0, '{folder}')\nimport handler\nimport torch")
    assert cause("ModuleNotFoundError: No module named 'handler'", "import handler", setting) == expected
    assert cause("ModuleNotFoundError: No module named 'torch'", "import torch", setting) == "fault"


@pytest.mark.parametrize(
    "line", ["IndexError: list index out of range", "panic: runtime error: index out of range [1] with length 1"]
)
def test_a_compiled_program_that_got_no_argument_may_have_read_one(line):
    assert [cause(line, "", replace(SETTING, arguments=each)) for each in ((), ("a",))] == ["argument", None]
    assert cause(line, "rows[0]") is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("./run.sh: line 3: 1: input file", "argument"),
        ("./run.sh: line 3: $2: unbound variable", "argument"),
        ("./run.sh: line 3: 2: command not found", "fault"),
        ("httpd: can't change directory to '/srv/artifacts': No such file or directory", "mount"),
        ("VersionError: Detected mismatched Protobuf Gencode/Runtime major versions when loading a.proto", "fault"),
        ("[unixODBC][Driver Manager]Can't open lib 'PostgreSQL Unicode' : file not found", "fault"),
        ("mkdir: cannot create directory '/mnt/results': Permission denied", "mount"),
        ("mkdir: cannot create directory '/cache': Permission denied", "fault"),
        ("git: 'lfs' is not a git command. See 'git --help'.", "fault"),
        ("UnknownServiceError: Unknown service: 'sqs'. Valid service names are: s3, sts", "fault"),
        ('Error: External data path does not exist: "/app/model.onnx.data"', "fault"),
        ("fatal: detected dubious ownership in repository at '/app'", "fault"),
    ],
)
def test_what_a_shell_or_a_tool_says(line, expected):
    assert cause(line, "") == expected


@pytest.mark.parametrize(("library", "expected"), [("pydantic_settings", "variable"), ("pydantic", None)])
def test_settings_of_any_name_come_from_variables(library, expected):
    lines = [
        "Traceback (most recent call last):",
        f'  File "/lib/site-packages/{library}/main.py", line 1, in __init__',
    ]
    [entry] = tracebacks.entries([*lines, "ValidationError: 1 validation error for S", "tenant", "  Field required"])
    assert (explain(entry, SETTING) or [None])[0] == expected


def test_an_absent_file_with_no_name_may_be_one_that_the_command_was_given():
    message = "FileNotFoundError: [Errno 2] No such file or directory"
    settings = (replace(SETTING, arguments=("--watch", folder)) for folder in ("/inbox", "/app/inbox"))
    assert [cause(message, setting=each) for each in settings] == ["mount", None]
    assert cause(message, setting=replace(SETTING, env={"SOCKET": "/sockets/a.sock"})) == "mount"
    of_rust = "Exception: No such file or directory (os error 2)"
    assert cause(of_rust, setting=replace(SETTING, env={"MODEL_ROOT": "/models"})) == "mount"


def test_a_model_that_an_offline_image_does_not_have_is_its_fault():
    message = "huggingface_hub.errors.LocalEntryNotFoundError: Cannot find the requested files in the disk cache"
    assert cause(message) == "network"
    assert cause(message, setting=Setting(SETTING.known, {"HF_HUB_OFFLINE": "1"})) == "fault"


@pytest.mark.parametrize(("text", "expected"), [("# from the ConfigMap\n", "mount"), ("{}", "mount"), ("b: 1", None)])
def test_a_file_of_settings_may_only_hold_the_place_for_a_mount(text, expected):
    files = {"/app/main.py": "limit = load(open('/app/config.yaml'))['a']", "/app/config.yaml": text}
    assert cause("KeyError: 'a'", setting=replace(SETTING, text_of=files.get)) == expected


def test_a_databases_default_socket_stands_for_its_server():
    said = 'connection to server on socket "/var/run/postgresql/.s.PGSQL.5432" failed: No such file or directory'
    assert cause(f"OperationalError: {said}") == "network"


@pytest.mark.parametrize(
    ("module", "folder", "expected"),
    [("handler", "/opt/user-code", "mount"), ("requests", "/opt/user-code", "fault"), ("handler", "/app/src", "fault")],
)
def test_a_users_module_may_be_mounted_into_an_empty_folder_of_the_path(module, folder, expected):
    setting = replace(SETTING, env={"PYTHONPATH": folder})
    assert cause(f"ModuleNotFoundError: No module named '{module}'", setting=setting) == expected


@pytest.mark.parametrize(
    ("source", "name"),
    [("  db_host: str", "DB_HOST"), ("  db_host: str\n  env_prefix='a_'", "A_DB_HOST"), ("import a", "")],
)
@pytest.mark.parametrize("folder", ["/app", "/opt/venv/lib/python3.13/site-packages/own"])
def test_a_field_of_the_settings_names_its_variable_where_its_class_is_seen(source, name, folder):
    lines = ["Traceback (most recent call last):", f'  File "{folder}/main.py", line 1, in <module>']
    [entry] = tracebacks.entries(
        [*lines, "ValidationError: 1 validation error for Settings", "db_host", "  Field required"]
    )
    assert explain(entry, replace(SETTING, text_of=lambda _: source)) == ("variable", name)


@pytest.mark.parametrize(("handler", "expected"), [("inference:run", "mount"), ("other", "fault")])
def test_a_module_that_a_variable_chooses_may_be_mounted(handler, expected):
    setting = replace(SETTING, env={"PYTHONPATH": "/opt/ml/code", "HANDLER": handler})
    assert cause("ModuleNotFoundError: No module named 'inference'", setting=setting) == expected


def test_a_group_of_settings_that_hydra_lacks_is_no_mount():
    assert cause("In 'config': Could not find 'model/small'", "") == "fault"


def test_what_a_shell_says_next_is_no_part_of_a_traceback():
    lines = ["Traceback (most recent call last):", '  File "/app/main.py", line 1', "OSError: Connection refused"]
    found = tracebacks.entries([*lines, "bash: line 5: zstd: command not found"])
    assert [explain(each, SETTING).need for each in found] == ["network", None]
