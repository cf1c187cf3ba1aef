"""The preflight's decisions. tests/recipes/iluvatar shows on real tokenizers that its repairs are right."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import downloads
from support.project import ROOT, run, snapshot

TEMPLATE = {"chat_template": "{{ messages }}"}
BACKEND = {"tokenizer_class": "TokenizersBackend", **TEMPLATE}
NEW = {"dtype": "bfloat16", "rope_parameters": {"rope_theta": 5e5, "rope_type": "default"}}


@pytest.fixture
def preflight(project, tmp_path):
    """Runs the script, with nothing but the standard library, on a folder of these files."""

    def call(files, *arguments, transformers="4.51.3", model="模型 a", encoding="utf-8", env=()):
        project.write("site/transformers-0.dist-info/METADATA", f"Name: transformers\nVersion: {transformers}\n")
        for name, content in files.items():
            project.write(f"模型 a/{name}", json.dumps(content).encode(encoding))
        before = snapshot(project.folder)
        env = {**os.environ, "PYTHONPATH": f"site:{downloads.vllm('0.6.3')}", "TMPDIR": str(tmp_path), **dict(env)}
        done = run(
            sys.executable,
            "-SB",
            ROOT / "recipes/_shared/preflight.py",
            "--model",
            model,
            *arguments,
            env=env,
            check=False,
        )
        assert (done.returncode, snapshot(project.folder)) == (0, before)
        return json.loads(done.stdout) | {"log": done.stderr}

    return call


def changed(result, name):
    assert not Path(result["overlay"], name).is_symlink()
    return json.loads(Path(result["overlay"], name).read_text())


def test_the_result_has_the_known_fields_and_the_overlay_links_the_rest(preflight, project, tmp_path):
    project.write("模型 a/weights.safetensors", b"").chmod(0)
    result = preflight({"config.json": NEW}, "--out", tmp_path / "out.json")
    log, overlay = result.pop("log"), result["overlay"]
    assert result == json.loads((tmp_path / "out.json").read_text())
    assert result == {
        "model": overlay,
        "api": "chat",
        "extra_args": ["--served-model-name", "模型 a"],
        "patches": ["rope", "dtype"],
        "overlay": overlay,
        "tokenizer_override": None,
    }
    assert [line.split(": ")[1] for line in log.splitlines()] == ["rope", "dtype"]
    assert os.readlink(f"{overlay}/weights.safetensors") == str(project.folder / "模型 a/weights.safetensors")


@pytest.mark.parametrize(("version", "repairs"), [("4.51.3", ["rope", "dtype"]), ("4.57.1", ["rope"]), ("5.0.0", [])])
def test_it_repairs_only_what_the_installed_version_needs(preflight, version, repairs):
    assert preflight({"config.json": NEW}, transformers=version)["patches"] == repairs


def test_each_repair_can_be_turned_off(preflight):
    assert preflight({"config.json": NEW}, "--skip", "rope")["patches"] == ["dtype"]
    assert preflight({}, env={"PREFLIGHT_SKIP": "rope,dtype"})["extra_args"] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_is_repaired_too(preflight, encoding):
    assert changed(preflight({"config.json": NEW}, encoding=encoding), "config.json")["rope_theta"] == 5e5


def test_rope_scaling_is_kept_and_per_layer_forms_are_left_alone(preflight):
    scaled = {"rope_parameters": {"rope_theta": 5, "rope_type": "yarn", "factor": 4}}
    assert changed(preflight({"config.json": scaled}), "config.json")["rope_scaling"] == {
        "rope_type": "yarn",
        "factor": 4,
    }
    assert preflight({"config.json": {"rope_parameters": {"full_attention": {"rope_theta": 5}}}})["patches"] == []


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"tokenizer.json": {}}, "PreTrainedTokenizerFast"),
        ({"tokenizer.model": "", "config.json": {"model_type": "llama"}}, "LlamaTokenizer"),
        ({"vocab.json": {}, "merges.txt": ""}, "GPT2Tokenizer"),
    ],
)
def test_the_tokenizers_class_follows_its_files(preflight, files, chosen):
    result = preflight({"tokenizer_config.json": BACKEND, **files})
    assert changed(result, "tokenizer_config.json")["tokenizer_class"] == chosen
    assert result["extra_args"] == ["--tokenizer", result["tokenizer_override"]]


def test_it_does_not_guess_a_class_or_replace_the_models_own_code(preflight):
    t5 = preflight({"tokenizer_config.json": BACKEND, "tokenizer.model": "", "config.json": {"model_type": "t5"}})
    assert (t5["patches"], "do not show which class fits" in t5["log"]) == ([], True)
    own = BACKEND | {"auto_map": {"AutoTokenizer": ["own.Tokenizer", None]}}
    assert preflight({"tokenizer_config.json": own, "tokenizer.json": {}})["patches"] == []


def test_special_tokens_may_be_dicts_and_replace_no_real_one(preflight):
    settings = TEMPLATE | {"eos_token": "</s>", "extra_special_tokens": ["eos_token", {"content": "<a>"}]}
    assert changed(preflight({"tokenizer_config.json": settings}), "tokenizer_config.json") == TEMPLATE | {
        "eos_token": "</s>",
        "additional_special_tokens": ["eos_token", "<a>"],
    }


@pytest.mark.parametrize(
    ("files", "api", "template"),
    [
        ({}, "chat", "### "),
        ({}, "completion", None),
        ({"vocab.json": {"<|im_start|>": 0, "<|im_end|>": 1}}, "chat", "<|im_start|>"),
        ({"chat_template.jinja": ""}, "chat", None),
        ({"chat_template.jinja.bak": ""}, "chat", "### "),
        ({"chat_template.json": {"chat_template": "its own"}}, "chat", "its own"),
    ],
)
def test_a_chat_template_is_supplied_only_where_there_is_none(preflight, files, api, template):
    added = preflight({"tokenizer_config.json": {}, **files}, "--api", api)["extra_args"]
    assert template in Path(added[1]).read_text() if template else added == []


def test_an_architecture_is_aliased_only_to_one_that_the_real_vllm_registers(preflight, tmp_path):
    aliases = tmp_path / "aliases.json"
    aliases.write_text('{"NewLlama": "LlamaForCausalLM", "NewGemma": "Gemma3ForCausalLM"}')
    env = {"PREFLIGHT_ALIASES": str(aliases)}
    result = preflight({"config.json": {"architectures": ["NewLlama"]}}, env=env)
    assert changed(result, "config.json")["architectures"] == ["LlamaForCausalLM"]
    result = preflight({"config.json": {"architectures": ["NewGemma"]}}, env=env)
    assert (result["patches"], "NewGemma is unsupported" in result["log"]) == ([], True)


def test_a_hub_id_is_found_in_the_cache_whose_blobs_stay_as_they_are(preflight, project):
    repository = project.write("hub/models--a--b/refs/main", "c0ffee").parents[1]
    project.write("hub/models--a--b/blobs/1", json.dumps(NEW))
    project.write("hub/models--a--b/snapshots/c0ffee/model.safetensors", "")
    (repository / "snapshots/c0ffee/config.json").symlink_to("../../blobs/1")
    result = preflight({}, model="a/b", env={"HF_HUB_CACHE": "hub"})
    assert changed(result, "config.json")["torch_dtype"] == "bfloat16"
    assert result["extra_args"] == ["--served-model-name", "a/b"]
    assert preflight({}, model="a/other", env={"HF_HUB_CACHE": "hub"})["model"] == "a/other"
