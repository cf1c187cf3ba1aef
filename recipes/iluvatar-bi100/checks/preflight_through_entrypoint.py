"""A folder as transformers 5 saves it goes through the real entrypoint, and this transformers reads the result."""

import json
import os
import pathlib
import subprocess
import tempfile

os.environ["USE_TORCH"] = "0"  # the vendor's torch may need a card

import tokenizers
import transformers

model = pathlib.Path(tempfile.mkdtemp())
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "hello": 1, "<tool>": 2}, unk_token="?"))
words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
words.save(str(model / "tokenizer.json"))
config = {"model_type": "llama", "dtype": "bfloat16", "rope_parameters": {"rope_theta": 5e5, "rope_type": "default"}}
(model / "config.json").write_text(json.dumps(config))
settings = {"tokenizer_class": "TokenizersBackend", "backend": "tokenizers", "extra_special_tokens": ["<tool>"]}
(model / "tokenizer_config.json").write_text(json.dumps(settings))
before = {path: path.read_bytes() for path in model.iterdir()}

command = ["/usr/local/bin/imgkit-entrypoint", "serve", str(model)]
argv = json.loads(subprocess.check_output(command, env={**os.environ, "IMGKIT_PRINT_COMMAND": "1"}))
served = argv[argv.index("--model") + 1]

assert argv[argv.index("--served-model-name") + 1] == str(model), argv
assert transformers.AutoTokenizer.from_pretrained(served).encode("hello <tool>") == [1, 2]
loaded = transformers.AutoConfig.from_pretrained(served)
assert loaded.rope_theta == 5e5 and "bfloat16" in str(loaded.torch_dtype), loaded
assert {path: path.read_bytes() for path in model.iterdir()} == before
