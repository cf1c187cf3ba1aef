"""An engine needs a GPU to load a model, so each layout is a stand-in. Its names are held to the real source."""

import runpy
from types import SimpleNamespace as Part

import pytest
from support import downloads
from support.project import ROOT

from imgkit.guest.probe.files import Folder
from imgkit.guest.probe.read import source
from imgkit.guest.probe.view import Python, View

compat = Part(**runpy.run_path(ROOT / "recipes/_shared/vllm_compat.py"))
WORKER = Part(model_runner=Part(model="model"))
EXECUTOR = Part(driver_worker=WORKER)


@pytest.mark.parametrize(
    "engine",
    [
        pytest.param(Part(workers=[Part(model="model")]), id="0.2.1"),
        pytest.param(Part(workers=[WORKER]), id="0.2.3"),
        pytest.param(Part(driver_worker=WORKER, workers=[]), id="0.2.7"),
        pytest.param(Part(model_executor=EXECUTOR), id="0.4"),
        pytest.param(Part(engine_core=Part(engine_core=Part(model_executor=EXECUTOR))), id="V1 in process"),
        pytest.param(
            Part(
                model_executor=Part(driver_worker=Part(model_runner=Part(model="wrapper", get_model=lambda: "model")))
            ),
            id="0.11",
        ),
    ],
)
def test_the_model_is_reached_in_each_layout(engine):
    llm = Part(llm_engine=engine)
    assert (compat.get_model(llm), compat.apply_model(llm, str.upper)) == ("model", ["MODEL"])


def test_a_model_in_another_process_is_reached_through_vllm_or_the_error_says_what_to_do():
    llm = Part(llm_engine=Part(), collective_rpc=lambda call: [call(WORKER), call(WORKER)])
    assert compat.apply_model(llm, str.upper) == ["MODEL", "MODEL"]
    with pytest.raises(compat.ModelUnreachableError, match="VLLM_ENABLE_V1_MULTIPROCESSING=0"):
        compat.get_model(llm)

    def refuse(_):
        raise TypeError("Object of type <class 'function'> is not serializable")

    with pytest.raises(compat.ModelUnreachableError, match="VLLM_ALLOW_INSECURE_SERIALIZATION=1"):
        compat.apply_model(Part(llm_engine=Part(apply_model=refuse)), str.upper)


def test_one_shard_is_never_passed_off_as_all():
    llm = Part(llm_engine=Part(model_executor=EXECUTOR, parallel_config=Part(world_size=2)))
    with pytest.raises(compat.ModelUnreachableError, match="1 of 2 workers are in other processes"):
        compat.apply_model(llm, str.upper)


@pytest.mark.parametrize(
    ("version", "module", "path"),
    [
        ("0.6.3", "vllm.entrypoints.llm", "LLM.llm_engine.parallel_config.world_size"),
        ("0.6.3", "vllm.executor.gpu_executor", "GPUExecutor.driver_worker"),
        ("0.6.3", "vllm.worker.worker", "Worker.model_runner.model"),
        *((version, "vllm.v1.engine.llm_engine", "LLMEngine.apply_model") for version in ("0.11.0", "0.35.0")),
        *((version, "vllm.v1.worker.gpu_worker", "Worker.model_runner.get_model") for version in ("0.11.0", "0.35.0")),
    ],
)
def test_the_real_source_has_those_names(version, module, path):
    view = View(Folder(str(downloads.vllm(version))), {}, Python("3", ("/",), "", (".py",)))
    assert source.gather(view, module, [path]).attributes[path].found
