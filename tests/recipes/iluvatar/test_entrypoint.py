"""The real entrypoint in the image, with vLLM 0.6.3's own parser as the judge of what it makes."""

import json
import random

import pytest
from support.images import docker, inside
from support.project import ROOT, Project, snapshot, until

from imgkit import api

pytestmark = pytest.mark.slow

PARSE = """
import json, subprocess, sys
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.openai.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.utils import FlexibleArgumentParser

found = []
for words in json.load(sys.stdin):
    argv = json.loads(subprocess.check_output(["imgkit-entrypoint", *words], cwd="/models"))
    assert argv[1:3] == ["-m", "vllm.entrypoints.openai.api_server"]
    parsed = make_arg_parser(FlexibleArgumentParser()).parse_args(argv[3:])
    validate_parsed_serve_args(parsed)
    AsyncEngineArgs.from_cli_args(parsed)
    found.append({"argv": argv[3:], **vars(parsed)})
print(json.dumps(found, default=str))
"""
LOAD = """
from vllm.entrypoints.openai.protocol import CompletionRequest
from vllm.transformers_utils.tokenizer import get_tokenizer

config = AsyncEngineArgs.from_cli_args(parsed).create_model_config()
request = CompletionRequest.model_validate_json(sys.argv[1])
tokens = get_tokenizer(config.tokenizer).encode(request.prompt)
print(config.served_model_name == request.model, config.get_head_size(), tokens)
"""
NEW, OVERLAY = "/models/新 model", "/tmp/preflight-"
# The words given, and how the values that vLLM reads must start.
CASES = [
    (["--model", NEW], {"model": OVERLAY, "served_model_name": NEW, "chat_template": OVERLAY}),
    ([f"--model={NEW}", "--port", "1"], {"model": OVERLAY, "port": "1"}),
    (["serve", NEW], {"model": OVERLAY, "served_model_name": NEW}),
    (["vllm", "serve", "--port", "1", NEW], {"model": OVERLAY, "port": "1"}),
    (["python3", "-m", "vllm.entrypoints.openai.api_server", "--model", NEW], {"model": OVERLAY}),
    (["新 model"], {"model": OVERLAY, "served_model_name": "新 model"}),
    ([], {"model": OVERLAY, "served_model_name": NEW}),
    (["--model", "/models/healthy", "--model", NEW], {"model": OVERLAY}),
    (["serve", NEW, "--served_model_name=mine"], {"model": OVERLAY, "served_model_name": "mine"}),
    (["serve", NEW, "--served", "mine", "other"], {"served_model_name": "mine other"}),
    (["serve", NEW, "--chat_temp", "/models/own.jinja"], {"chat_template": "/models/own.jinja"}),
    (["serve", NEW, "--tokenizer=/models/healthy"], {"model": OVERLAY, "tokenizer": "/models/healthy"}),
    (["serve", NEW, "--dtype", "half", "--rope-theta", "5"], {"dtype": "half", "rope_theta": "5"}),
    (["serve", NEW, "--config", "/models/a.yaml"], {"model": OVERLAY, "served_model_name": "from-file", "port": "2"}),
    (["--config", "/models/a.yaml", "--model", NEW], {"model": OVERLAY, "served_model_name": "from-file"}),
    (["serve", "/models/tokenizer"], {"model": "/models/tokenizer", "tokenizer": OVERLAY}),
    (["serve", "someone/model"], {"model": "someone/model"}),
]
NEW_FILES = {
    "config.json": {"architectures": ["LlamaForCausalLM"], "dtype": "bfloat16", "rope_parameters": {"rope_theta": 5}},
    "tokenizer_config.json": {"tokenizer_class": "TokenizersBackend", "backend": "a", "extra_special_tokens": ["a"]},
    "tokenizer.json": {"pre_tokenizer": {"add_prefix_space": False}, "post_processor": None},
}


@pytest.fixture(scope="module")
def image(rehearsal):
    return rehearsal("iluvatar-bi100").image


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = Project(tmp_path_factory.mktemp("models"))
    for name, content in NEW_FILES.items():
        folder.write(f"新 model/{name}", json.dumps(content))
    for name, settings in {"healthy": {}, "tokenizer": {"extra_special_tokens": []}}.items():
        folder.write(f"{name}/config.json", '{"architectures": ["LlamaForCausalLM"], "torch_dtype": "float16"}')
        folder.write(f"{name}/tokenizer_config.json", json.dumps({"chat_template": "{{ messages }}", **settings}))
    folder.write("own.jinja", "{{ messages }}")
    folder.write("a.yaml", "served-model-name: from-file\nport: 2\n")
    return folder.folder


def parsed(image, models, lines):
    before = snapshot(models)
    flags = ("-v", f"{models}:/models", "-e", "IMGKIT_PRINT_COMMAND=1", "-e", f"MODEL_DIR={NEW}")
    said = inside(image, "python3", "-c", PARSE, flags=flags, input=json.dumps(lines))
    assert snapshot(models) == before
    return json.loads(said.splitlines()[-1])


@pytest.fixture(scope="module")
def accepted(image, models):
    return parsed(image, models, [*(words for words, _ in CASES), ["--model", "/models/healthy", "--port=1"]])


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda number: " ".join(CASES[number][0]))
def test_vllm_accepts_the_command_and_the_users_flags_win(accepted, number):
    for name, start in CASES[number][1].items():
        value = accepted[number][name]
        assert (" ".join(value) if isinstance(value, list) else str(value)).startswith(start), name


def test_a_healthy_model_gets_no_added_argument(accepted):
    assert accepted[-1]["argv"] == ["--model", "/models/healthy", "--port=1"]


def _nonsense(value, chance):
    if isinstance(value, dict) and chance.random() < 0.9:
        return {key: _nonsense(inner, chance) for key, inner in value.items()}
    return chance.choice(
        [value, value, None, 1, True, "", "\ud800", [], [[]], [{}], {"content": 1}, [None], float("nan")]
    )


def test_nonsense_in_the_json_files_never_stops_the_start(project, image):
    chance = random.Random(1)
    for number in range(60):
        for name, content in NEW_FILES.items():
            data = json.dumps(_nonsense(content, chance)).encode()
            project.write(
                f"{number}/{name}", chance.choice([data] * 7 + [data[:-3], chance.randbytes(9), b"[" * 99999])
            )
    found = parsed(image, project.folder, [["serve", f"/models/{number}"] for number in range(60)])
    assert [(each["served_model_name"] or [each["model"]])[0] for each in found] == [f"/models/{n}" for n in range(60)]
    assert 10 < sum(each["model"].startswith(OVERLAY) for each in found) < 60


def test_the_server_is_process_1_and_its_signals_and_exit_code_are_the_containers(project, image):
    server = "import os, signal, sys\nsignal.signal(15, lambda *_: sys.exit(42))\n"
    server += "print(os.getpid(), flush=True)\nsignal.pause()"
    project.write("vllm/__init__.py", "")
    project.write("vllm/entrypoints/openai/api_server.py", server)
    mount = ("-v", f"{project.folder}/vllm:/opt/vllm/vllm:ro")
    container = docker("run", "-d", "--network", "none", *mount, image, "serve", "/none").strip()
    try:
        assert until(lambda: docker("logs", container)) == "1\n"
        docker("kill", "--signal", "TERM", container)
        assert docker("wait", container) == "42\n"
    finally:
        docker("rm", "-f", container)
    assert docker("run", "--rm", "--network", "none", image, "sh", "-c", "exit 7", check=False).returncode == 7


def test_vllm_takes_the_service_checks_arguments_model_and_request(image):
    [service] = [check.test for check in api.load("iluvatar-bi100").checks if check.test.kind == "service"]
    flags = ("-v", f"{ROOT}/recipes/_shared/tiny-llama:/tiny-llama:ro", "--tmpfs=/models", "-eIMGKIT_PRINT_COMMAND=1")
    argv = ("python3", "-c", PARSE + LOAD, service.requests[1].json.text)
    assert inside(image, *argv, flags=flags, input=json.dumps([service.args])).endswith("True 128 [3, 4]\n")
