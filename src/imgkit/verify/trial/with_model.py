"""The trial with a model: the image loads its folder, and its server then starts on dummy weights."""

from dataclasses import replace

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts.request import Answer
from imgkit.facts.trial import TrialRun
from imgkit.guest.probe import model_command
from imgkit.guest.probe.run.model import Loaded
from imgkit.kubernetes.model import Pod
from imgkit.vendors import Platforms
from imgkit.verify import model
from imgkit.verify.model import Model
from imgkit.verify.trial import in_pod
from imgkit.verify.trial.run import Start


def run(
    engine: Engine,
    image: Image,
    start: Start,
    known: Platforms,
    pod: Pod | None,
    wanted: Model,
    loaded: Answer[Loaded],
    driver: str | None = None,
) -> TrialRun:
    """Any program but vLLM and SGLang gets the real weights, if the folder has them."""
    files, server = wanted.placed(image, start, pod), "" if loaded.error else loaded.facts.server
    command = start.command(in_pod.as_started(image, pod) if pod else image)
    is_served = server and model_command.may_serve(command)
    has_format = "load-format" in " ".join(command).replace("_", "-")
    dummy = ["--load-format=dummy"] if is_served and not has_format else []
    words = model_command.with_model(command, files.target, server if is_served else "", dummy)
    start = replace(model.with_mount(start, model.without_weights(files) if dummy else files), args=())
    pod = pod and replace(pod, command=(), args=())
    return in_pod.run(engine, replace(image, entrypoint=[], cmd=words), start, known, pod, driver)
