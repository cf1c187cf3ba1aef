"""A model's folder on this host, and asking an image to load it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from imgkit.config.mounts import Mount
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.mounts import HostFiles
from imgkit.facts.request import Answer, Request, run
from imgkit.facts.stack import Stack
from imgkit.fit import model
from imgkit.fit.host import Gpu
from imgkit.fit.reason import UNREAD, finding
from imgkit.guest.probe import model_command
from imgkit.guest.probe.run.model import Loaded, gather
from imgkit.kubernetes.model import Pod, is_under
from imgkit.util.errors import UsageError
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.mounts import Mounts
from imgkit.verify.trial import in_pod
from imgkit.verify.trial.run import Start

_CONFIGS = ("config.json", "params.json")
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".h5", ".msgpack", ".onnx", ".onnx_data", ".ot", ".tflite")
_SECONDS = 900


@dataclass(frozen=True)
class Model:
    name: str
    files: HostFiles

    @classmethod
    def at(cls, path: str | Path) -> "Model":
        """A model's own folder, or its folder in a Hugging Face cache. Raises UsageError for any other."""
        folder = _snapshot(Path(os.path.expanduser(path)))
        if not folder.is_dir():
            advice = "Give a folder. `hf download NAME --exclude '*.safetensors'` fetches one without its weights."
            raise UsageError(f"there is no model's folder {path}", advice=advice)
        if not any((folder / name).is_file() for name in _CONFIGS):
            raise UsageError(f"{folder} has no config.json", advice="Give a folder as transformers saves a model.")
        [files] = Mounts().of([Mount.parse(f"{folder}:{model_command.USUAL_FOLDER}")])
        return cls(str(path), files)

    def placed(self, image: Image, start: Start, pod: Pod | None) -> HostFiles:
        """All of its files, where the command looks for them."""
        command = start.command(in_pod.as_started(image, pod) if pod else image)
        env, lacking = (
            {**image.env, **(pod.env if pod else {}), **start.env},
            [each.path for each in pod.lacks] if pod else [],
        )
        return replace(self.files, target=model_command.folder_in(command, env, lacking))


def without_weights(files: HostFiles, also: tuple[str, ...] = ()) -> HostFiles:
    """A copy, since a bind mount would have them all. An index of weights would send a server looking for them."""
    left_out = (*_WEIGHTS, ".index.json", *also)
    kept = (name for name in files.files if not name.endswith(left_out) and not name.startswith("."))
    return replace(files, files=tuple(kept), leaves=True)


def with_mount(start: Start, files: HostFiles) -> Start:
    others = (each for each in start.settings.mounts if not is_under(each.target, files.target))
    return replace(start, settings=replace(start.settings, mounts=(*others, files)))


def load(
    engine: Engine, image: Image, collector: Collector, wanted: Model, start: Start, pod: Pod | None
) -> Answer[Loaded]:
    """As the user, with the variables and with the volumes of that start. `collector` knows the command's Python."""
    files = without_weights(wanted.placed(image, start, pod), also=(".py",))
    start = with_mount(start, files)
    if pod:
        image, start = in_pod.prepared(engine, image, start, pod)
    # The probe is copied into the root, and what a start may write is the trial's question.
    settings = replace(start.settings, read_only=False, memory=None)
    as_user = Collector(engine, image, collector.pythons, settings, environment=collector.environment)
    question = run(gather, files.target, start.command(image))
    return as_user.one(Request(question, _SECONDS, start.env, mounts=settings.mounts))


def findings(answer: Answer[Loaded], stack: Stack, gpus: tuple[Gpu, ...], known: Platforms) -> list[Finding]:
    if answer.error:
        return [finding("unknown", UNREAD, "the model", f"was not loaded: {answer.error}")]
    return list(model.judge(answer.facts, stack, gpus, known))


def _snapshot(folder: Path) -> Path:
    cached = [folder] if (folder / "snapshots").is_dir() else [*folder.glob("models--*"), *folder.glob("hub/models--*")]
    if not cached or (folder / _CONFIGS[0]).exists():
        return folder
    main = cached[0] / "refs/main"
    found = (
        [cached[0] / "snapshots" / main.read_text().strip()] if main.is_file() else list(cached[0].glob("snapshots/*"))
    )
    if cached[1:] or len(found) != 1:
        choices = ", ".join(sorted(map(str, cached if cached[1:] else found))[:5])
        raise UsageError(f"{folder} is a cache of several models or revisions", advice=f"Name one, such as {choices}.")
    return found[0]
