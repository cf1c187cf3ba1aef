"""Asks the image's own libraries to load a model's folder. No weight is read, and no code of the model runs."""

from __future__ import annotations

import ast
import contextlib
import glob
import importlib
import importlib.util
import inspect
import json
import os
import re
import tempfile
import textwrap
import traceback
from typing import Any, Callable, Iterator, NamedTuple, Sequence

from .. import model_command

_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
    "spiece.model",
)
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_SAMPLE = "Hello, world! It's 2 o'clock."
_MESSAGES = ("Hello", [{"type": "text", "text": "Hello"}])
_ERROR_CHARS = 300


class Problem(NamedTuple):
    """`error` is what a library raised, or how what it loaded differs from the file `subject`."""

    kind: str
    subject: str
    error: str


class Floor(NamedTuple):
    """`what` runs only on NVIDIA's GPUs of that compute capability, as in 80, or a later one."""

    what: str
    capability: int


class Loaded(NamedTuple):
    """`server` is vllm, sglang or empty. `saved_by` is the release of transformers that wrote the model."""

    server: str = ""
    saved_by: str = ""
    problems: tuple[Problem, ...] = ()
    floors: tuple[Floor, ...] = ()


def gather(folder: str, command: Sequence[str]) -> Loaded:
    """`command` is the image's. An entrypoint may repair the folder or name another, so it runs up to its server."""
    server = next((name for name in model_command.SERVERS if importlib.util.find_spec(name)), "")
    if not importlib.util.find_spec("transformers"):
        return Loaded(server, "", (Problem("no-library", "", ""),))
    words = model_command.with_model(command, folder, server)
    flags = model_command.flags(model_command.up_to_server(words)) if server else {}
    cache = tempfile.mkdtemp()
    os.environ.update(dict.fromkeys(("XDG_CACHE_HOME", "VLLM_CACHE_ROOT", "HF_HOME"), cache), HF_HUB_OFFLINE="1")
    served = flags.get("model", "")
    model = _Model(served if os.path.isdir(served) else folder, server, flags)
    model.load()
    saved_by = str(model.written.get("transformers_version") or "")
    return Loaded(server, saved_by, tuple(model.problems), tuple(model.floors))


def _read(folder: str, name: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, name), "rb") as file:
        found = json.load(file)
        return found if isinstance(found, dict) else {}
    return {}


def _find(*places: str) -> Any:
    """What is at the first of several MODULE:NAME, between which releases have moved it."""
    for place in places:
        module, _, name = place.partition(":")
        with contextlib.suppress(ModuleNotFoundError, AttributeError):
            return getattr(importlib.import_module(module), name)
    return getattr(importlib.import_module(module), name)


def _said(error: BaseException) -> str:
    with contextlib.suppress(Exception):  # pydantic wraps a server's own error in much else
        return str(error.errors()[0]["ctx"]["error"])[:_ERROR_CHARS]  # type: ignore[attr-defined]
    said = "".join(traceback.format_exception_only(type(error), error))
    return textwrap.shorten(said, _ERROR_CHARS, placeholder=" [...]")


class _Model:
    def __init__(self, folder: str, server: str, flags: dict[str, str]) -> None:
        self._folder, self._server, self._flags = folder, server, flags
        self._is_imported = True
        self.written = _read(folder, "config.json")
        self.problems: list[Problem] = []
        self.floors: list[Floor] = []

    def _attempt(self, kind: str, subject: str, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except BaseException as error:  # a panic in Rust is no Exception
            is_remote = re.search("trust.remote.code", str(error)) and kind != "import" and self._has_own_code()
            self.problems.append(Problem("own-code" if is_remote else kind, subject, _said(error)))
            return None

    def _has_own_code(self) -> bool:
        """vLLM advises trusting the model's code for any class that it does not know, though there may be none."""
        folders = (self._folder, self._flags.get("tokenizer") or self._folder)
        names = ("config.json", "tokenizer_config.json", *_PROCESSOR_FILES)
        return any("auto_map" in _read(folder, name) for folder in folders for name in names)

    def load(self) -> None:
        if not self._attempt("import", "transformers", lambda: _find("transformers:AutoConfig")):
            return
        config = self._attempt("config", "config.json", self._config)
        if config is not None:
            self.problems += _misread(self.written, config)
            getattr(self, f"_in_{self._server or 'transformers'}")(config)
        folder = self._flags.get("tokenizer") or self._folder
        if "skip-tokenizer-init" not in self._flags and os.path.isdir(folder):
            self._tokenizer(folder)

    def _config(self) -> Any:
        """A server has classes of its own for some."""
        places = {
            "vllm": ["vllm.transformers_utils.config:get_config"],
            "sglang": [f"sglang.srt.{each}hf_transformers_utils:get_config" for each in ("utils.", "")],
        }
        own = self._server and self._attempt("server", self._server, lambda: _find(*places[self._server]))
        self._is_imported = bool(own)
        config = (own or _find("transformers:AutoConfig").from_pretrained)(self._folder, trust_remote_code=False)
        config.update(self._overrides())
        return config

    def _overrides(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError, TypeError):
            given = json.loads(self._flags.get("hf-overrides") or self._flags.get("json-model-override-args") or "{}")
            return {key: value for key, value in dict(given).items() if not isinstance(value, dict)}
        return {}

    def _in_transformers(self, config: Any) -> None:
        transformers = importlib.import_module("transformers")

        names = list(getattr(config, "architectures", None) or ())
        if method := self._method():
            self._attempt("quantization", method, lambda: _check_quantizer(self.written["quantization_config"]))
        if not importlib.util.find_spec("torch"):
            self.problems.append(Problem("unbuilt", names[0] if names else "config.json", ""))
            return
        torch = importlib.import_module("torch")

        def build() -> None:
            known = [getattr(transformers, name) for name in names if name in dir(transformers)]
            if names and not known and self.written.get("auto_map"):
                raise ValueError(f"{names[0]} is a class of the model's own, which needs trust_remote_code")
            # From torch 2.0. Before it, the weights would take real memory.
            if hasattr(torch.device, "__enter__"):
                with torch.device("meta"):
                    _ = (
                        known[0](config)
                        if known
                        else transformers.AutoModel.from_config(config, trust_remote_code=False)
                    )
            if names and not known:
                self.problems.append(Problem("headless", names[0], ""))

        self._attempt("architecture", names[0] if names else "config.json", build)

    def _method(self) -> str:
        written = self.written.get("quantization_config")
        if not isinstance(written, dict):
            return ""
        is_bits = written.get("load_in_4bit") or written.get("load_in_8bit")
        return str(written.get("quant_method") or ("bitsandbytes" if is_bits else "")).lower()

    def _in_vllm(self, config: Any) -> None:
        def registered() -> set[str]:
            with contextlib.suppress(ImportError, AttributeError):
                _find("vllm.plugins:load_general_plugins")()
            return set(_find("vllm.model_executor.models:ModelRegistry").get_supported_archs())

        known = self._attempt("server", "vllm", registered) if self._is_imported else None
        if not known:
            self._by_source(config, "vllm", "model_executor/models/registry.py", "model_executor/models/__init__.py")
            return
        names = list(getattr(config, "architectures", None) or ())
        built = self._attempt("served-config", "config.json", self._vllm_config)
        if not built and "quantization" in self.problems[-1].error.lower():
            self.problems[-1] = self.problems[-1]._replace(kind="quantization", subject=self._method() or "config.json")
        if not built and "architectures" in self.problems[-1].error.lower():
            # The class of one that is registered is imported too, which may need the device.
            error = re.sub(r" Supported architectures.*", "", self.problems[-1].error)
            kind = (
                "server"
                if known.intersection(names)
                else "own-code"
                if self.written.get("auto_map")
                else "architecture"
            )
            self.problems[-1] = Problem(kind, names[0] if names else "config.json", error)
        method = getattr(built, "quantization", None) or self._method()
        if method and not any("quantization" in each.error.lower() for each in self.problems):
            self._attempt(
                "quantization", method, lambda: self._floor("vllm.model_executor.layers.quantization", method)
            )
        # Later releases choose float16 by themselves.
        if "bfloat16" in str(getattr(built, "dtype", "")) and (
            self._flags.get("dtype", "auto") != "auto"
            or not hasattr(_find("vllm.platforms:Platform"), "supported_dtypes")
        ):
            self.floors.append(Floor("bfloat16", 80))

    def _vllm_config(self) -> Any:
        """Older releases have no defaults for these."""
        make = _find("vllm.config:ModelConfig")
        given: dict[str, Any] = {
            "model": self._folder,
            "tokenizer": self._folder,
            "tokenizer_mode": "auto",
            "trust_remote_code": False,
        }
        given.update(dtype=self._flags.get("dtype", "auto"), seed=0, hf_overrides=self._overrides() or None)
        given["quantization"] = self._flags.get("quantization")
        given["allow_deprecated_quantization"] = "allow-deprecated-quantization" in self._flags
        parameters = inspect.signature(make).parameters
        if "task" in parameters and parameters["task"].default is inspect.Parameter.empty:
            given["task"] = "auto"
        return make(**{key: value for key, value in given.items() if key in parameters and value is not None})

    def _floor(self, module: str, method: str) -> None:
        torch = importlib.import_module("torch")

        kind = _find(f"{module}:get_quantization_config")(method)
        if getattr(torch.version, "hip", None):
            with contextlib.suppress(ImportError, AttributeError):
                supported = _find("vllm.platforms.rocm:RocmPlatform").supported_quantization
                if supported and method not in supported:
                    raise ValueError(f"{method} is not supported on ROCm")
        written = self.written.get("quantization_config")
        with contextlib.suppress(Exception):  # some ask the device as they are made
            kind = kind.from_config(dict(written or {}))
        with contextlib.suppress(Exception):
            self.floors.append(Floor(method, int(kind.get_min_capability())))

    def _in_sglang(self, config: Any) -> None:
        """Its registry leaves out each model whose module cannot be imported, as many cannot without a device."""
        self._by_source(config, "sglang", "srt/models/*.py")
        method, module = self._method(), "sglang.srt.layers.quantization"
        if method and self._is_imported and self._attempt("server", "sglang", lambda: importlib.import_module(module)):
            self._attempt("quantization", method, lambda: self._floor(module, method))

    def _by_source(self, config: Any, package: str, *patterns: str) -> None:
        transformers = importlib.import_module("transformers")

        spec = importlib.util.find_spec(package)
        folders = (spec.submodule_search_locations or ()) if spec else ()
        paths = [path for folder in folders for each in patterns for path in glob.glob(os.path.join(folder, each))]
        known = {name for path in paths for name in _named_in(path)}
        names = list(getattr(config, "architectures", None) or ())
        if names and not known.intersection(names):
            may_fall_back = not known or (
                any("Transformers" in each for each in known) and names[0] in dir(transformers)
            )
            self.problems.append(
                Problem("unlisted" if may_fall_back else "architecture", names[0], f"{package} does not list it")
            )

    def _tokenizer(self, folder: str) -> None:
        names = os.listdir(folder)
        files = [name for name in _TOKENIZER_FILES if name in names]
        processor = None
        if set(names) & set(_PROCESSOR_FILES):
            make = _find("transformers:AutoProcessor").from_pretrained
            subject = next(name for name in _PROCESSOR_FILES if name in names)
            processor = self._attempt("processor", subject, lambda: make(folder, trust_remote_code=False))
        if not files and not (self._server and not set(names) & set(_PROCESSOR_FILES)):
            return

        def load() -> Any:
            if self._server == "vllm" and self._is_imported:
                with contextlib.suppress(ImportError):
                    own = _find("vllm.tokenizers:get_tokenizer", "vllm.transformers_utils.tokenizer:get_tokenizer")
                    return own(
                        folder, tokenizer_mode=self._flags.get("tokenizer-mode", "auto"), trust_remote_code=False
                    )
            return _find("transformers:AutoTokenizer").from_pretrained(folder, trust_remote_code=False)

        def used() -> Any:
            tokenizer = load()
            if not tokenizer.encode(_SAMPLE) and not files:
                raise FileNotFoundError("the folder has no tokenizer")
            return tokenizer

        tokenizer = self._attempt("tokenizer", next(iter(files), "tokenizer.json"), used)
        if tokenizer is not None:
            self.problems += _other_tokens(folder, tokenizer)
            self._template(folder, tokenizer, processor)

    def _template(self, folder: str, tokenizer: Any, processor: Any) -> None:
        if "chat-template" in self._flags or "Mistral" in type(tokenizer).__name__:
            return
        subject, written = "chat_template.jinja", None
        with contextlib.suppress(OSError), open(
            os.path.join(folder, subject), encoding="utf-8", errors="replace"
        ) as file:
            written = file.read()
        for name in ("tokenizer_config.json", "chat_template.json") if written is None else ():
            if written is None and (written := _read(folder, name).get("chat_template")):
                subject = name
        owners = [each for each in (tokenizer, processor) if getattr(each, "chat_template", None)]
        if not written:
            return
        if not owners:
            if subject != "chat_template.json" or not any(each.kind == "processor" for each in self.problems):
                self.problems.append(Problem("ignored-template", subject, "the tokenizer is left with no template"))
        elif (
            isinstance(written, str)
            and subject.endswith(".jinja")
            and all(
                isinstance(each.chat_template, str) and each.chat_template.strip() != written.strip() for each in owners
            )
        ):
            self.problems.append(Problem("ignored-template", subject, "the tokenizer uses another template"))
        else:
            self._attempt("template", subject, lambda: _render(tokenizer, owners[0].chat_template))


def _render(tokenizer: Any, template: Any) -> None:
    """A template that refuses these messages with its own raise_exception has been compiled and run."""
    own = {"chat_template": template} if isinstance(template, str) else {}
    for content in _MESSAGES:
        try:
            tokenizer.apply_chat_template(
                [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True, **own
            )
            return
        except Exception as error:
            if type(error).__name__ == "TemplateError":
                return
            if content is _MESSAGES[-1]:
                raise (error.__context__ or error) from None


def _check_quantizer(written: dict[str, Any]) -> None:
    """transformers passes over a method that it does not know, and would load the packed weights as plain ones."""
    quantizer = _find("transformers.quantizers:AutoHfQuantizer").from_config(dict(written), pre_quantized=True)
    try:
        quantizer.validate_environment(device_map="auto", torch_dtype=None, dtype=None, weights_only=True)
    except ImportError as error:
        # A package that is installed counts as absent without a GPU.
        wanted = re.findall(r"pip install (?:-\S+ )*['\"`]?([\w-]+)", str(error))
        if not wanted or not any(importlib.util.find_spec(name.replace("-", "_")) for name in wanted):
            raise
    except Exception:  # it asks for the device
        return


def _misread(written: dict[str, Any], config: Any) -> Iterator[Problem]:
    """Settings under a name that is newer than the library, which so takes its own default."""
    for section, loaded in ((written, config), (written.get("text_config"), getattr(config, "text_config", None))):
        rope = section.get("rope_parameters") if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(rope, dict) and "rope_theta" in vars(loaded or config):
            theta, kind = vars(loaded or config)["rope_theta"], rope.get("rope_type", "default")
            if rope.get("rope_theta", theta) != theta and "rope_theta" not in section:
                yield Problem("misread", "rope_parameters", f"rope_theta is {theta} in place of {rope['rope_theta']}")
            elif kind != "default" and not getattr(loaded, "rope_scaling", None):
                yield Problem("misread", "rope_parameters", f"the scaling {kind} is dropped")
    if written.get("dtype") not in (None, "float32") and vars(config).get("torch_dtype", "") is None:
        yield Problem("dtype", "dtype", str(written["dtype"]))


def _other_tokens(folder: str, tokenizer: Any) -> Iterator[Problem]:
    with contextlib.suppress(Exception):
        saved = _find("tokenizers:Tokenizer").from_file(os.path.join(folder, "tokenizer.json"))
        saved.no_padding()
        ours, theirs = tokenizer.encode(_SAMPLE), saved.encode(_SAMPLE).ids
        if list(ours) != theirs:
            yield Problem("other-tokens", "tokenizer.json", f"{list(ours)[:6]} in place of {theirs[:6]}")


def _named_in(path: str) -> Iterator[str]:
    """The architectures in a server's source: the keys of vLLM's tables, and SGLang's EntryClass."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), open(path, encoding="utf-8") as file:
        text = file.read()
        if "/srt/" in path:
            yield from re.findall(r"\w+", " ".join(re.findall(r"EntryClass = (\[[^\]]*\]|\w+)", text)))
            return
        for node in ast.walk(ast.parse(text)):
            keys = node.keys if isinstance(node, ast.Dict) else [node.slice] if isinstance(node, ast.Subscript) else []
            yield from (key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str))
