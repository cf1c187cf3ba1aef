"""Judges what the image's own libraries made of a model's folder."""

from collections.abc import Iterator, Sequence

from imgkit.facts import error_causes
from imgkit.facts.stack import Stack
from imgkit.fit.host import Gpu
from imgkit.fit.reason import UNREAD, finding
from imgkit.guest.probe.run.model import Loaded, Problem
from imgkit.util.findings import Finding, FitVerdict
from imgkit.vendors import Platforms

_NEWER = "Use a newer {library}{saved}."
_OWN_CODE = "`imgkit try --model` with --trust-remote-code runs that code."
# For each kind of problem: the verdict, the finding's kind, its evidence, and its cure.
_MEANINGS: dict[str, tuple[FitVerdict, str, str, str]] = {
    "config": ("will-not-run", "model-config", "does not load: {error}", _NEWER),
    "served-config": ("will-not-run", "model-config", "is refused: {error}", _NEWER),
    "misread": (
        "will-not-run",
        "model-config",
        "is ignored with no error, so the model answers wrongly: {error}",
        _NEWER,
    ),
    "dtype": (
        "fits",
        "model-config",
        "is ignored, so the weights are not loaded as {error}",
        "Name the type at the start.",
    ),
    "architecture": ("will-not-run", "model-architecture", "cannot be built: {error}", _NEWER),
    "headless": ("fits", "model-architecture", "is no class of transformers, which loads only the model below it", ""),
    "unbuilt": (
        "fits",
        "model-architecture",
        "was not checked: the image has no torch, so its transformers loads only the config and the tokenizer",
        "If transformers is to run the model, install torch.",
    ),
    "unlisted": (
        "unknown",
        "model-architecture",
        "is not listed by {library}, which may fall back on transformers",
        "",
    ),
    "tokenizer": (
        "will-not-run",
        "model-tokenizer",
        "does not load: {error}",
        "Use a newer transformers and tokenizers{saved}.",
    ),
    "other-tokens": ("fits", "model-tokenizer", "is not followed exactly, and a sample begins {error}", ""),
    "processor": ("will-not-run", "model-tokenizer", "does not load: {error}", "Use a newer transformers{saved}."),
    "template": (
        "will-not-run",
        "model-template",
        "cannot be rendered: {error}",
        "Use a newer transformers and jinja2.",
    ),
    "ignored-template": (
        "will-not-run",
        "model-template",
        "is ignored with no error: {error}",
        "Use a newer transformers, or give the server that file with --chat-template.",
    ),
    "quantization": ("will-not-run", "model-quantization", "cannot be loaded: {error}", _NEWER),
    "import": ("will-not-run", "model-config", "cannot be imported: {error}", "Mend that first."),
    "server": ("fits", "model-architecture", "was only looked up by name, since this failed here: {error}", ""),
    "own-code": ("unknown", UNREAD, "needs the model's own code, which imgkit does not run", _OWN_CODE),
    "no-library": (
        "unknown",
        UNREAD,
        "has no transformers to load a model with",
        "Start it with `imgkit try --model`.",
    ),
}
_LIBRARIES = {"tokenizer": "tokenizers"}


def judge(loaded: Loaded, stack: Stack, gpus: Sequence[Gpu], known: Platforms) -> Iterator[Finding]:
    for problem in loaded.problems:
        yield _finding(problem, loaded, stack, known)
    package = f"{loaded.server} {stack.packages.get(loaded.server, '')}".strip()
    for what, least in loaded.floors:
        for gpu in (each for each in gpus if each.target.startswith("sm_") and int(each.target[3:]) < least):
            evidence = f"needs sm_{least} or a later GPU, and this is {gpu}"
            cure = "Start it with --dtype float16." if what == "bfloat16" else "Use another quantization of the model."
            yield finding("will-not-run", "model-quantization", what, evidence, cure, package)


def _finding(problem: Problem, loaded: Loaded, stack: Stack, known: Platforms) -> Finding:
    verdict, kind, evidence, cure = _MEANINGS.get(problem.kind, ("unknown", UNREAD, "{error}", ""))
    is_servers = problem.kind in ("served-config", "architecture", "unlisted", "quantization", "server")
    library = (loaded.server if is_servers else _LIBRARIES.get(problem.kind)) or "transformers"
    if verdict == "will-not-run" and error_causes.lacks_device(problem.error, known):
        verdict, cure = "unknown", "That needs the device."
    elif verdict == "will-not-run" and problem.error.startswith(("ImportError", "ModuleNotFoundError")):
        # The model itself loads without what reads its images or its sound.
        verdict, cure = "fits" if problem.kind == "processor" else verdict, "Install what it asks for."
    saved = f"; the model was saved by transformers {loaded.saved_by}" * bool(loaded.saved_by)
    words = {"error": problem.error.rstrip("."), "library": library, "saved": saved}
    package = f"{library} {stack.packages[library]}" if library in stack.packages else ""
    return finding(
        verdict, kind, problem.subject or "the image", evidence.format(**words), cure.format(**words), package
    )
