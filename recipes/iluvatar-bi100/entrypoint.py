#!/usr/bin/env python3
"""Starts vLLM's server on a model that the preflight has looked at. Any other command runs as it is.

It takes `--model X ...`, `serve X ...` or a folder. With IMGKIT_PRINT_COMMAND=1 it prints the command as JSON.
"""

import json
import os
import shutil
import signal
import sys

SERVER = ["-m", "vllm.entrypoints.openai.api_server"]
# These are the start of longer flags too, so vLLM takes no abbreviation of them.
EXACT = ("--model", "--tokenizer")
TAKE_FOLDERS = ("--tokenizer", "--speculative-model", "--served-model-name", "--download-dir")


def is_flag(word, flag):
    """In any spelling that vLLM's parser takes: with =value, with underscores, or abbreviated."""
    name = word.partition("=")[0].replace("_", "-")
    return name == flag or (flag not in EXACT and name not in EXACT and len(name) > 3 and flag.startswith(name))


def value_of(words, flag):
    """The last one wins. None if the flag is not given."""
    found = None
    for word, following in zip(words, [*words[1:], ""]):
        if is_flag(word, flag):
            found = word.partition("=")[2] if "=" in word else following
    return found


def server_arguments(words):
    """The arguments for api_server, or None if `words` is another command."""
    if words[1:3] == SERVER:
        return words[3:]
    if words[1:2] == ["serve"] and os.path.basename(words[0]) == "vllm":
        words = words[1:]
    if words[:1] == ["serve"]:
        words = words[1:]
    elif words and not words[0].startswith("-") and not os.path.isdir(words[0]):
        return None
    if value_of(words, "--model") is not None:
        return words
    for at, word in enumerate(words):
        is_value = at and "=" not in words[at - 1] and any(is_flag(words[at - 1], flag) for flag in TAKE_FOLDERS)
        if not word.startswith("-") and not is_value and (at == 0 or os.path.isfile(word + "/config.json")):
            return ["--model", word, *words[:at], *words[at + 1 :]]
    return words


def configured(words):
    """The settings of a --config file, as flags."""
    if "--config" not in words:
        return []
    import yaml

    with open(words[words.index("--config") + 1], "rb") as file:
        return [f"--{name}={value}" for name, value in (yaml.safe_load(file) or {}).items()]


def with_model(words, model):
    for at in reversed(range(len(words))):
        if is_flag(words[at], "--model"):
            replaced = [f"--model={model}"] if "=" in words[at] else ["--model", model]
            return words[:at] + replaced + words[at + len(replaced) :]
    return [*words, "--model", model]


def repaired(words):
    import preflight

    settings = configured(words) + words
    model = value_of(settings, "--model")
    if model is None:
        model = os.environ.get("MODEL_DIR") or "/model"
        words = ["--model", model, *words]
    # The cache's main branch is not what these ask for.
    if not os.path.isdir(model) and any(value_of(settings, flag) for flag in ("--revision", "--download-dir")):
        return words
    own_tokenizer = (
        value_of(settings, "--tokenizer") is not None
        or value_of(settings, "--tokenizer-mode") == "mistral"
        or value_of(settings, "--skip-tokenizer-init") is not None
    )
    skip = list(preflight.TOKENIZER_REPAIRS) if own_tokenizer else []
    skip += ["chat-template"] if value_of(settings, "--chat-template") is not None else []
    result = preflight.run(model, os.environ.get("PREFLIGHT_API") or "chat", skip)
    words = words if result["model"] == model else with_model(words, result["model"])
    for flag, value in zip(result["extra_args"][::2], result["extra_args"][1::2]):
        if value_of(settings, flag) is None:
            words = [*words, flag, value]
    # vLLM 0.6.3 puts a file's settings after the first word, which therefore has to be a whole flag.
    return [f"--model={result['model']}", *words] if "--config" in words and "=" not in words[0] else words


def command(words):
    arguments = server_arguments(words)
    if arguments is None:
        return words
    try:
        arguments = arguments if {"-h", "--help"} & set(arguments) else repaired(arguments)
    except Exception as error:
        print(f"preflight: skipped, and the server starts as asked: {error!r}", file=sys.stderr, flush=True)
    return [words[0] if words[1:3] == SERVER else sys.executable, *SERVER, *arguments]


def main():
    sys.dont_write_bytecode = True
    argv = command(sys.argv[1:])
    if os.environ.get("IMGKIT_PRINT_COMMAND") == "1":
        print(json.dumps(argv))
        return
    if not shutil.which(argv[0]):
        print(
            f"iluvatar-bi100: {argv[0]} is no command or folder. For a Hub id, write: serve {argv[0]}", file=sys.stderr
        )
        sys.exit(127)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main()
