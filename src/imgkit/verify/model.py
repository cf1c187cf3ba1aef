"""A model's folder on this host, and asking an image to load it."""

from dataclasses import dataclass, replace
from pathlib import Path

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
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.mounts import Mounts
from imgkit.verify.trial import in_pod
from imgkit.verify.trial.run import Start

_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".h5", ".msgpack", ".onnx", ".onnx_data", ".ot", ".tflite")
_SECONDS = 900


@dataclass(frozen=True)
class Model:
    name: str
    files: HostFiles

    @classmethod
    def at(cls, path: str | Path) -> "Model":
        """A model's own folder, or its folder in a Hugging Face cache. Raises UsageError for any other."""
        return cls(str(path), Mounts().of_model(Path(path).expanduser()))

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
