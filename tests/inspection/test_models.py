"""`fit --model` and `try --model`, with real releases of transformers."""

import json
import shutil

import pytest
from support.images import make
from support.project import ROOT

from imgkit import api
from imgkit.facts.model_memory import ModelMemory
from imgkit.verify.model import Model

TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"
ROPE = {"rope_parameters": {"rope_theta": 5e5, "rope_type": "default"}}


def model(folder, config=(), **files):
    shutil.copytree(ROOT / "recipes/_shared/tiny-llama", folder)
    written = json.loads((folder / "config.json").read_text())
    written.pop("rope_theta", None)
    (folder / "config.json").write_text(json.dumps(written | dict(config)))
    for name, text in files.items():
        (folder / name.replace("__", ".")).write_text(text)
    return folder


def cached(cache, folder):
    """As a Hugging Face cache has it."""
    snapshot = cache / "models--team--tiny/snapshots/abc"
    snapshot.mkdir(parents=True)
    shutil.copytree(folder, snapshot.parents[1] / "blobs")
    for each in folder.iterdir():
        (snapshot / each.name).symlink_to(f"../../blobs/{each.name}")
    return snapshot


def kinds(found):
    return [[(each.verdict, each.kind) for each in host.reasons] for host in found.hosts]


def test_a_cache_is_a_models_folder_at_each_level(tmp_path):
    snapshot = cached(tmp_path / "hub", model(tmp_path / "tiny"))
    assert {Model.at(each).files.path for each in (snapshot, snapshot.parents[1], tmp_path / "hub")} == {snapshot}
    for path, words in ((tmp_path / "absent", "no model's folder"), (snapshot.parent, "has no config.json")):
        with pytest.raises(api.UsageError, match=words):
            Model.at(path)


def test_the_memory_is_read_from_a_servers_log():
    vllm = ["Model loading took 14.96 GiB memory and 0.5 seconds", "Available KV cache memory: 52.50 GiB"]
    assert str(ModelMemory.read(vllm)) == "the weights take 14.96 GiB, and leave 52.50 GiB for the KV cache"
    assert ModelMemory.read(["Load weight end. avail mem=60.00 GB, mem usage=2.00 GB."]) == ModelMemory(
        2 << 30, 60 << 30
    )
    assert ModelMemory.read(["Started"]) is None


@pytest.mark.slow
def test_what_an_old_transformers_refuses_or_ignores_and_a_new_one_loads(python, workshop, tmp_path):
    old, new = (
        make(workshop, base=python, steps=[{"pip": [each, "jinja2"]}])
        for each in ("transformers==4.46.3", "transformers>=5")
    )
    models = [
        cached(tmp_path / "hub", model(tmp_path / "plain")),
        model(tmp_path / "template", chat_template__jinja=TEMPLATE),
        model(tmp_path / "rope", ROPE),
        model(tmp_path / "qwen3", {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"]}),
        model(
            tmp_path / "own",
            {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}},
            own__py="raise SystemExit",
        ),
    ]
    no, unknown = "will-not-run", [("unknown", "unread")]
    assert kinds(api.fit(old, model=models)) == [[], [(no, "model-template")], *[[(no, "model-config")]] * 2, unknown]
    assert kinds(api.fit(new, model=models[:4])) == [[]] * 4
    assert "has no torch" in api.fit(new, model=models[0]).hosts[0].notes[0].evidence
    reads = ["python3", "-c", "import sys; open(sys.argv[2] + '/config.json')", "--model", "team/tiny"]
    assert api.try_image(old, reads, model=models[0]).finished
    assert "chat_template.jinja" in api.try_image(old, reads, model=models[1]).cause
    assert kinds(api.fit(python, model=models[0])) == [unknown]


@pytest.mark.slow
def test_an_entrypoints_repairs_count(rehearsal, project, tmp_path):
    settings = json.dumps({"tokenizer_class": "TokenizersBackend", "backend": "tokenizers"})
    folder, image = model(tmp_path / "new", ROPE, tokenizer_config__json=settings), rehearsal("iluvatar-bi100").tags[0]
    without = make(project.folder, base=image, env={"PREFLIGHT_SKIP": "all"})
    assert kinds(api.fit(without, model=folder)) == [
        [("will-not-run", "model-config"), ("will-not-run", "model-tokenizer")]
    ]
    assert kinds(api.fit(image, model=folder)) == [[]]
