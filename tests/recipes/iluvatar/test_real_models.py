"""Folders that transformers 5 saved, read by the image's transformers 4.51.3 before and after the entrypoint."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import downloads
from support.images import inside
from support.offline import downloading
from support.project import run, snapshot

pytestmark = pytest.mark.slow

READ = """
import json, os, subprocess, sys
os.environ["USE_TORCH"] = "1"
import transformers
assert transformers.__version__ == "4.51.3"

def read(tokenizer, model, texts):
    try:
        loaded = transformers.AutoTokenizer.from_pretrained(tokenizer)
        seen = {"ids": {text: loaded.encode(text) for text in texts}}
    except Exception as error:
        seen = {"ids": str(error)}
    if os.path.exists(model + "/config.json"):
        config = transformers.AutoConfig.from_pretrained(model)
        seen.update(theta=config.rope_theta, dtype=str(config.torch_dtype))
    return seen

found = {}
for name in sys.argv[1:]:
    folder = "/models/" + name
    texts = list(json.load(open(folder + "/ids.json")))
    argv = json.loads(subprocess.check_output(["imgkit-entrypoint", "serve", folder]))
    flags = dict(zip(argv[3::2], argv[4::2]))
    after = read(flags.get("--tokenizer", flags["--model"]), flags["--model"], texts)
    found[name] = {"before": read(folder, folder, texts), "after": after}
print(json.dumps(found))
"""
FAULTS = {
    f"{name}-backend": "Tokenizer class TokenizersBackend does not exist" for name in ("gpt2", "t5", "xlm", "smol")
}
FAULTS |= {f"{name}-auto": "'list' object has no attribute 'keys'" for name in ("gpt2", "t5", "xlm", "smol")}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    packages = downloads.installed("transformers-5", "transformers>=5,<6", "sentencepiece", "protobuf")
    with downloading():
        env = {**os.environ, "PYTHONPATH": str(packages)}
        run(sys.executable, "-S", Path(__file__).with_name("save_models.py"), folder, env=env)
    return folder


def read(rehearsal, models, mode, names):
    before = snapshot(models)
    flags = ("-v", f"{models}:/models:{mode}", "-e", "IMGKIT_PRINT_COMMAND=1")
    found = json.loads(inside(rehearsal("iluvatar-bi100").image, "python3", "-c", READ, *names, flags=flags))
    assert snapshot(models) == before
    return found


@pytest.fixture(scope="module")
def seen(rehearsal, models):
    return read(rehearsal, models, "ro", [*FAULTS, "llama"])


@pytest.mark.parametrize("name", FAULTS)
def test_a_tokenizer_that_does_not_load_gives_version_5s_ids(models, seen, name):
    assert FAULTS[name] in seen[name]["before"]["ids"]
    assert seen[name]["after"]["ids"] == json.loads((models / name / "ids.json").read_text())


def test_a_llama_tokenizer_gets_no_bos_that_it_was_saved_without(models, seen):
    expected = json.loads((models / "llama/ids.json").read_text())
    assert seen["llama"]["before"]["ids"]["Hello world"] == [1, *expected["Hello world"]]
    assert seen["llama"]["after"]["ids"] == expected


def test_smollm2_gets_its_rope_theta_and_dtype(seen):
    before, after = seen["smol-auto"].values()
    assert (before["theta"], before["dtype"]) == (10000, "None")
    assert (after["theta"], after["dtype"]) == (100000, "torch.bfloat16")


def test_a_writable_mount_gives_the_same_and_stays_as_it_was(rehearsal, models, seen):
    assert read(rehearsal, models, "rw", ["smol-auto"])["smol-auto"]["after"] == seen["smol-auto"]["after"]
