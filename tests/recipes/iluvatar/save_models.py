"""Runs under transformers 5: saves real tokenizers into the folder given, and notes the ids that it reads back."""

import json
import pathlib
import sys

import transformers

TEXTS = ["Hello world", " two  spaces\nand a line", "中文 and émoji 🙂", "def f(x):\n\treturn 12345", "a <tool> b"]
REPOSITORIES = {
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
    "xlm": "FacebookAI/xlm-roberta-base",
    "smol": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
top = pathlib.Path(sys.argv[1])
assert transformers.__version__.startswith("5.")


def save(tokenizer, name):
    tokenizer.save_pretrained(top / name)
    again = transformers.AutoTokenizer.from_pretrained(top / name)
    (top / name / "ids.json").write_text(json.dumps({text: again.encode(text) for text in TEXTS}))


for name, repository in REPOSITORIES.items():
    for way, loader in {"auto": transformers.AutoTokenizer, "backend": transformers.TokenizersBackend}.items():
        tokenizer = loader.from_pretrained(repository)
        if way == "auto":
            tokenizer.add_special_tokens({"extra_special_tokens": ["<tool>"]}, replace_extra_special_tokens=False)
        save(tokenizer, f"{name}-{way}")
transformers.AutoConfig.from_pretrained(REPOSITORIES["smol"]).save_pretrained(top / "smol-auto")

pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁Helowrd", "ll", "▁w"]
vocabulary = {piece: number for number, piece in enumerate(pieces)}
save(transformers.LlamaTokenizer(vocab=vocabulary, merges=[("l", "l"), ("▁", "w")], add_bos_token=False), "llama")
