"""conda-forge's llama-server, in an image that has its libraries and a model, and no shell or Python."""

import re
import tarfile

import gguf
import numpy
import pytest
from support import downloads
from support.images import docker, observed, results, unique
from support.project import run

pytestmark = pytest.mark.large


def write_model(path):
    """One layer of random weights, with a token for each byte."""
    width, tokens = 64, ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_block_count(1)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256])
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {"token_embd": (len(tokens), width), "output_norm": width, "blk.0.attn_norm": width}
    shapes |= {"blk.0.ffn_norm": width} | {f"blk.0.{name}": (width, width) for name in square}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", numpy.random.default_rng(0).standard_normal(shape, numpy.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def image(engine, tmp_path):
    server = downloads.conda("llama", "llama.cpp=9222=cpu*") / "bin/llama-server"
    write_model(tmp_path / "model.gguf")
    with tarfile.open(tmp_path / "root.tar", "w", dereference=True) as tar:
        tar.add(tmp_path / "model.gguf", "model.gguf")
        tar.add(server, "bin/llama-server")
        for name, path in re.findall(r"(?:(\S+) => )?(/\S+) \(", run("ldd", server)):
            tar.add(path, f"lib/{name}" if name else path)
    tag = f"imgkit/{unique()}"
    changes = ['ENTRYPOINT ["/bin/llama-server"]', 'CMD ["-m", "/model.gguf", "--host", "0.0.0.0"]', "USER 1000"]
    docker("import", *(f"--change={change}" for change in changes), tmp_path / "root.tar", tag)
    yield tag
    docker("rmi", tag)


def test_it_completes_a_prompt_and_its_faults_are_named(project, image):
    prompt = {"prompt": "hi", "n_predict": 3, "grammar": 'root ::= "yes"'}
    requests = [
        {"path": "/v1/models", "status": 200, "body": '"data"'},
        {"path": "/completion", "json": prompt, "body": '"content":"yes"'},
    ]
    services = {
        "sound": {"ready": "/health", "requests": requests},
        "default host": {"args": ["-m", "/model.gguf"], "ready": "/health"},
        "no model": {"args": ["-m", "/other.gguf", "--host", "0.0.0.0"], "ready": "/health"},
    }
    checks = [{"service": {"port": 8080, **keys}, "name": name} for name, keys in services.items()]
    project.recipe(base=image, checks=checks)
    found = results(project.run("verify", "app", "--image", image, "--json", code=1).json)
    assert found["sound"]["status"] == "passed", found["sound"]
    assert observed(found["default host"]).startswith("it listens on 127.0.0.1 only")
    assert "exited with code 1 before it was ready" in observed(found["no model"])
    assert "other.gguf" in found["no model"]["output"]
