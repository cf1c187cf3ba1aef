"""Where a command names its model."""

import pytest

from imgkit.guest.probe.model_command import folder_in, with_model

DUMMY = "--load-format=dummy"


@pytest.mark.parametrize(
    ("command", "env", "folder", "changed"),
    [
        (["vllm", "serve"], {}, "/models/model", ["vllm", "serve", "/models/model", DUMMY]),
        (["vllm", "serve", "--port=1"], {}, "/models/model", ["vllm", "serve", "/models/model", DUMMY, "--port=1"]),
        (["vllm", "serve", "/m/", "-q"], {}, "/m", ["vllm", "serve", "/m", DUMMY, "-q"]),
        (["/run.sh", "--model=Qwen/Qwen3"], {}, "/models/model", ["/run.sh", "--model=/models/model", DUMMY]),
        (["/entrypoint.py"], {}, "/models/model", ["/entrypoint.py", "--model", "/models/model", DUMMY]),
        (["/entrypoint.py"], {"MODEL_DIR": "/w"}, "/w", ["/entrypoint.py", DUMMY]),
        (["sh", "-c", 'vllm serve "$M" -q'], {"M": "/a b"}, "/a b", ["sh", "-c", f"vllm serve '/a b' {DUMMY} -q"]),
        (["/nvidia_entrypoint.sh", "bash"], {}, "/models/model", ["/nvidia_entrypoint.sh", "bash"]),
        (["python3", "app.py", "/data/models/a"], {}, "/data/models/a", ["python3", "app.py", "/data/models/a"]),
    ],
)
def test_the_model_goes_where_the_command_looks_for_it(command, env, folder, changed):
    assert folder_in(command, env) == folder
    assert with_model(command, folder, "vllm", [DUMMY]) == changed
