#!/usr/bin/env python3
"""Repairs what the installed transformers and vLLM cannot read in a newer model folder.

The folder is never written to, and its weights are never read: changed files go into an overlay of symbolic
links. A repair that fails is a warning. The result is JSON on stdout, and the exit code is 0.
"""

import argparse
import ast
import copy
import importlib.metadata
import importlib.util
import json
import os
import re
import sys
import tempfile

CONFIG, TOKENIZER_CONFIG, TOKENIZER = "config.json", "tokenizer_config.json", "tokenizer.json"
TOKENIZER_FILES = (TOKENIZER_CONFIG, TOKENIZER, "special_tokens_map.json", "added_tokens.json", "vocab.json")
TEMPLATE = "preflight-chat-template.jinja"
ALIAS_FILES = ("/usr/local/share/preflight/aliases.json", "/etc/preflight/aliases.json")
LLAMA_FAMILY = ("llama", "mistral", "mixtral")
CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
PLAIN_TURNS = (
    "{% for message in messages %}"
    "{{ '### ' + message['role'] | capitalize + ':\\n' + message['content'] + '\\n\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '### Assistant:\\n' }}{% endif %}"
)


def log(text):
    print("preflight: " + " ".join(text.splitlines()), file=sys.stderr, flush=True)


class Model:
    """A model folder, seen through the changes made so far."""

    def __init__(self, folder):
        self.folder = folder
        self.changed = {}
        self._read = {}

    def has(self, name):
        return os.path.isfile(os.path.join(self.folder, name))

    def json(self, name):
        """Empty if there is no such file."""
        if name in self.changed:
            return self.changed[name]
        if name not in self._read:
            try:
                self._read[name] = read_object(os.path.join(self.folder, name)) if self.has(name) else {}
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{name} cannot be read: {error}") from None
        return self._read[name]

    def edit(self, name):
        """A copy to change. The one from before stays whole, in case the repair fails."""
        self.changed[name] = copy.deepcopy(self.json(name))
        return self.changed[name]


def read_object(path):
    with open(path, "rb") as file:
        found = json.loads(file.read())
    if not isinstance(found, dict):
        raise ValueError("it is not a JSON object")
    return found


# Each repair returns what it did and why, or nothing where the model does not need it.


def config_encoding(model):
    return _reencode(model, (CONFIG, "generation_config.json"))


def tokenizer_encoding(model):
    return _reencode(model, TOKENIZER_FILES)


def _reencode(model, names):
    marked = []
    for name in filter(model.has, names):
        with open(os.path.join(model.folder, name), "rb") as file:
            if json.detect_encoding(file.read(4)) != "utf-8":
                model.edit(name)
                marked.append(name)
    return marked and f"{', '.join(marked)} saved as plain UTF-8, the only encoding that transformers reads"


def tokenizer_class(model):
    settings = model.json(TOKENIZER_CONFIG)
    name = settings.get("tokenizer_class")
    if name not in ("TokenizersBackend", "TiktokenTokenizer") or _brings_code(model):
        return None
    if model.has(TOKENIZER):
        return f"{name} is unknown to this transformers; " + _use_fast_class(model)
    if model.has("tokenizer.model") and model.json(CONFIG).get("model_type") in LLAMA_FAMILY:
        known = "LlamaTokenizer"
    elif model.has("vocab.json") and model.has("merges.txt"):
        known = "GPT2Tokenizer"
    else:
        raise LookupError(f"{name} is unknown to this transformers, and the files do not show which class fits")
    model.edit(TOKENIZER_CONFIG).update(tokenizer_class=known)
    model.json(TOKENIZER_CONFIG).pop("backend", None)
    return f"{name} is unknown to this transformers; using {known}"


def _brings_code(model):
    listed = model.json(TOKENIZER_CONFIG).get("auto_map")
    return isinstance(listed, list) or (isinstance(listed, dict) and "AutoTokenizer" in listed)


def _use_fast_class(model):
    settings = model.edit(TOKENIZER_CONFIG)
    settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    settings.pop("backend", None)
    settings.setdefault("model_input_names", ["input_ids", "attention_mask"])
    # The old fast class would write its own default over what tokenizer.json says.
    saved = model.json(TOKENIZER).get("pre_tokenizer")
    if isinstance(saved, dict) and "add_prefix_space" in saved:
        settings["add_prefix_space"] = saved["add_prefix_space"]
    return "using PreTrainedTokenizerFast, which follows tokenizer.json"


def llama_bos(model):
    settings = model.json(TOKENIZER_CONFIG)
    is_llama = settings.get("tokenizer_class") in ("LlamaTokenizer", "LlamaTokenizerFast")
    if not is_llama or "backend" not in settings or not model.has(TOKENIZER) or _brings_code(model):
        return None
    if "SpecialToken" not in json.dumps(model.json(TOKENIZER).get("post_processor")):
        return "the old Llama class would add a BOS that the saved tokenizer does not; " + _use_fast_class(model)
    if settings.get("add_prefix_space") is not None and not model.has("tokenizer.model"):
        return "the old Llama class would ask for a tokenizer.model that is not there; " + _use_fast_class(model)
    return None


def special_tokens(model):
    if isinstance(model.json(TOKENIZER_CONFIG).get("extra_special_tokens", {}), dict):
        return None
    settings = model.edit(TOKENIZER_CONFIG)
    # As a dict from token to token, one named eos_token would replace the real one.
    listed = [*(settings.get("additional_special_tokens") or ()), *(settings.pop("extra_special_tokens") or ())]
    tokens = [token["content"] if isinstance(token, dict) else token for token in listed]
    if tokens:
        settings["additional_special_tokens"] = list(dict.fromkeys(tokens))
    return "extra_special_tokens is not a dict; moved to additional_special_tokens"


def _sections(config):
    """A multimodal model keeps its language model's settings one level down."""
    return [config, *(inner for name, inner in config.items() if name.endswith("_config") and isinstance(inner, dict))]


def rope(model):
    def is_unread(section):
        parameters = section.get("rope_parameters")
        return isinstance(parameters, dict) and "rope_theta" in parameters and section.get("rope_theta") is None

    if not any(map(is_unread, _sections(model.json(CONFIG)))):
        return None
    for section in filter(is_unread, _sections(model.edit(CONFIG))):
        scaling = dict(section["rope_parameters"])
        theta = section["rope_theta"] = scaling.pop("rope_theta")
        if "partial_rotary_factor" in scaling:
            section.setdefault("partial_rotary_factor", scaling.pop("partial_rotary_factor"))
        if scaling.get("rope_type", scaling.get("type", "default")) != "default" and not section.get("rope_scaling"):
            section["rope_scaling"] = scaling
    return f"rope_parameters would be ignored; rope_theta is now {theta}, with any scaling"


def dtype(model):
    def is_unread(section):
        return isinstance(section.get("dtype"), str) and section.get("torch_dtype") is None

    if not any(map(is_unread, _sections(model.json(CONFIG)))):
        return None
    for section in filter(is_unread, _sections(model.edit(CONFIG))):
        kind = section["torch_dtype"] = section["dtype"]
    slow = ", which is slower on cards without it; --dtype float16 overrides" if kind == "bfloat16" else ""
    return f"dtype would be ignored; torch_dtype is now {kind}{slow}"


def architecture(model):
    named = model.json(CONFIG).get("architectures")
    named = [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]
    known = registered_architectures()
    if not named or not known or known.intersection(named):
        return None
    aliases = {}
    for path in filter(os.path.isfile, (*ALIAS_FILES, os.environ.get("PREFLIGHT_ALIASES", ""))):
        aliases.update(read_object(path))
    for name in named:
        if aliases.get(name) in known:
            model.edit(CONFIG)["architectures"] = [aliases[name]]
            return f"{name} is not registered in this vLLM; using {aliases[name]}"
    raise LookupError(f"{', '.join(named)} is unsupported by this vLLM")


def registered_architectures():
    """Read from vLLM's source, since importing it may need a card."""
    spec = importlib.util.find_spec("vllm")
    folders = spec.submodule_search_locations or () if spec else ()
    paths = [f"{folder}/model_executor/models/{name}" for folder in folders for name in ("registry.py", "__init__.py")]
    found = set()
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file:
            nodes = list(ast.walk(ast.parse(file.read())))
        keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
        keys += [node.slice for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)]
        found.update(key.value for key in keys if isinstance(key, ast.Constant))
    return found


def chat_template(model):
    if model.json(TOKENIZER_CONFIG).get("chat_template") or not any(map(model.has, TOKENIZER_FILES)):
        return None
    if model.has("chat_template.jinja"):
        if not is_below("transformers", (4, 47)):
            return None
        with open(os.path.join(model.folder, "chat_template.jinja"), encoding="utf-8-sig") as file:
            model.changed[TEMPLATE] = file.read()
        return "this transformers does not read chat_template.jinja; passing it on"
    own = model.json("chat_template.json").get("chat_template")
    if own and isinstance(own, str):
        model.changed[TEMPLATE] = own
        return "the tokenizer does not read chat_template.json; passing its template on"
    vocabulary = json.dumps([model.json(name) for name in TOKENIZER_FILES])
    is_chatml = '"<|im_start|>"' in vocabulary and '"<|im_end|>"' in vocabulary
    model.changed[TEMPLATE] = CHATML if is_chatml else PLAIN_TURNS
    return (
        f"the model has no chat template, so chat would fail; using {'ChatML' if is_chatml else 'plain turn markers'}"
    )


# Name, function, and the version of transformers from which it is not needed.
REPAIRS = (
    ("config-encoding", config_encoding, None),
    ("tokenizer-encoding", tokenizer_encoding, None),
    ("tokenizer-class", tokenizer_class, (5,)),
    ("llama-bos", llama_bos, (5,)),
    ("special-tokens", special_tokens, (5,)),
    ("rope", rope, (5,)),
    ("dtype", dtype, (4, 56)),
    ("architecture", architecture, None),
    ("chat-template", chat_template, None),
)
TOKENIZER_REPAIRS = ("tokenizer-encoding", "tokenizer-class", "llama-bos", "special-tokens", "chat-template")


def is_below(package, version):
    try:
        return tuple(map(int, re.findall(r"\d+", importlib.metadata.version(package))[:2])) < version
    except importlib.metadata.PackageNotFoundError:
        return False


def find_folder(name):
    """A folder, or the cached snapshot of a Hub id. One without its weights is left for vLLM to download."""
    if os.path.isdir(name):
        return os.path.abspath(name)
    home = os.environ.get("HF_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = os.path.expanduser(os.environ.get("HF_HUB_CACHE") or os.path.join(home, "hub"))
    repository = os.path.abspath(os.path.join(cache, "models--" + name.replace("/", "--")))
    if os.path.isfile(repository + "/refs/main"):
        with open(repository + "/refs/main") as file:
            snapshot = os.path.join(repository, "snapshots", file.read().strip())
        if any(entry.endswith((".safetensors", ".bin")) for entry in os.listdir(snapshot)):
            return snapshot
    raise LookupError("it is neither a folder nor a model in the Hub's cache")


def is_inside(path, folder):
    return (os.path.realpath(path) + "/").startswith(os.path.realpath(folder).rstrip("/") + "/")


def write_overlay(model):
    places = (os.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm")
    usable = [place for place in places if place and os.access(place, os.W_OK) and not is_inside(place, model.folder)]
    if not usable:
        raise LookupError("there is no writable folder for the overlay; set TMPDIR")
    overlay = os.path.abspath(tempfile.mkdtemp(prefix="preflight-", dir=usable[0]))
    for name in set(os.listdir(model.folder)) - set(model.changed):
        os.symlink(os.path.join(model.folder, name), os.path.join(overlay, name))
    for name, content in model.changed.items():
        with open(os.path.join(overlay, name), "x", encoding="utf-8") as file:
            file.write(content if name == TEMPLATE else json.dumps(content, indent=2))
    return overlay


def repair(model, skipped):
    """The names of the repairs that were made."""
    made = []
    for name, function, fixed_in in REPAIRS:
        before = dict(model.changed)
        try:
            wanted = name not in skipped and (not fixed_in or is_below("transformers", fixed_in))
            reason = function(model) if wanted else None
        except Exception as error:
            model.changed = before
            log(f"{name}: not repaired: {error}")
            continue
        if reason:
            made.append(name)
            log(f"{name}: {reason}")
    return made


def run(name, api="chat", skip=()):
    """What to serve, and with which further arguments. It never raises."""
    result = {"model": name, "api": api, "extra_args": [], "patches": [], "overlay": None, "tokenizer_override": None}
    known = [each for each, _, _ in REPAIRS]
    skipped = {*skip, *os.environ.get("PREFLIGHT_SKIP", "").replace(",", " ").split()}
    for unknown in sorted(skipped - {*known, "all"}):
        log(f"no repair is named {unknown}; there are {', '.join(known)}")
    if "all" in skipped:
        return result
    try:
        model = Model(find_folder(name))
        made = repair(model, skipped | ({"chat-template"} if api == "completion" else set()))
        overlay = write_overlay(model) if made else None
    except Exception as error:
        log(f"{name} is served as it is: {error}")
        return result
    result.update(patches=made, overlay=overlay)
    if set(model.changed) & set(TOKENIZER_FILES):
        result["tokenizer_override"] = overlay
    if set(model.changed) - {TEMPLATE, *TOKENIZER_FILES}:
        result.update(model=overlay, extra_args=["--served-model-name", name])
    elif result["tokenizer_override"]:
        result["extra_args"] = ["--tokenizer", overlay]
    if TEMPLATE in model.changed:
        result["extra_args"] += ["--chat-template", os.path.join(overlay, TEMPLATE)]
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", metavar="DIR", default=os.environ.get("MODEL_DIR") or "/model")
    parser.add_argument("--api", choices=("chat", "completion"), default="chat")
    parser.add_argument("--out", metavar="FILE", help="write the JSON here too")
    parser.add_argument("--skip", metavar="REPAIR", action="append", default=[], help="as PREFLIGHT_SKIP does")
    arguments = parser.parse_args()
    text = json.dumps(run(arguments.model, arguments.api, arguments.skip))
    print(text)
    if arguments.out and is_inside(arguments.out, arguments.model):
        log(f"{arguments.out} is not written, since it is in the model's folder")
    elif arguments.out:
        try:
            with open(arguments.out, "w") as file:
                file.write(text + "\n")
        except OSError as error:
            log(f"cannot write {arguments.out}: {error.strerror}")


if __name__ == "__main__":
    main()
