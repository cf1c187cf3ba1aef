"""Reaches the model that a vllm.LLM has loaded, wherever that version of vLLM keeps it.

from vllm_compat import apply_model, get_model

names = apply_model(llm, lambda model: type(model).__name__)  # one result a worker
model = get_model(llm)  # only where the model is in this process
"""

import functools

__all__ = ["ModelUnreachableError", "apply_model", "get_model"]

# From the engine to the worker in this process, newest layout first.
_WORKERS = (
    "model_executor.driver_worker",
    "engine_core.engine_core.model_executor.driver_worker",
    "driver_worker",
)
_ADVICE = (
    "Set VLLM_ENABLE_V1_MULTIPROCESSING=0 before creating the LLM, to keep the model in this process. "
    "Or use apply_model(llm, fn) with VLLM_ALLOW_INSECURE_SERIALIZATION=1, which sends fn to the workers "
    "with pickle; set that only where you trust every client."
)


class ModelUnreachableError(RuntimeError):
    """The model is in another process, or not loaded."""


def get_model(llm):
    """The torch module in this process. With tensor parallelism, that is the first rank's shard."""
    models = _local_models(_engine(llm))
    if not models:
        raise ModelUnreachableError("The model is not in this process. " + _ADVICE)
    return models[0]


def apply_model(llm, fn):
    """Call fn(model) in every worker, and return the list of results."""
    engine = _engine(llm)
    models = _local_models(engine)
    workers = _worker_count(engine)
    if models and len(models) >= workers:
        return [fn(model) for model in models]
    try:
        if hasattr(engine, "apply_model"):
            return engine.apply_model(fn)
        for holder in (llm, engine, _follow(engine, "model_executor")):
            if hasattr(holder, "collective_rpc"):
                return holder.collective_rpc(functools.partial(_call_in_worker, fn))
    except TypeError as error:
        if "serializ" not in str(error).lower():
            raise
        raise ModelUnreachableError("vLLM refuses to send a function to its workers. " + _ADVICE) from error
    raise ModelUnreachableError(
        f"{workers - len(models)} of {workers} workers are in other processes, and this vLLM cannot send them "
        "a function. Use tensor_parallel_size=1 without Ray, or get_model(llm) for the first rank's shard."
    )


def _engine(llm):
    return getattr(llm, "llm_engine", llm)


def _follow(start, path):
    for name in path.split("."):
        start = getattr(start, name, None)
    return start


def _worker_count(engine):
    sizes = (_follow(engine, start + "parallel_config.world_size") for start in ("", "vllm_config."))
    return next((size for size in sizes if isinstance(size, int)), 1)


def _local_models(engine):
    driver = next((worker for worker in (_follow(engine, path) for path in _WORKERS) if worker is not None), None)
    workers = [driver] if driver is not None else getattr(engine, "workers", None) or []
    return [model for model in map(_model_of, workers) if model is not None]


def _model_of(worker):
    if type(worker).__name__ == "ActorHandle":  # Ray answers any attribute with a remote call
        return None
    runner = getattr(worker, "model_runner", None) or _follow(worker, "scorer_worker.model_runner")
    if hasattr(runner, "get_model"):  # `.model` may be a graph-capture wrapper
        return runner.get_model()
    return getattr(worker if runner is None else runner, "model", None)


def _call_in_worker(fn, worker):
    return fn(_model_of(worker))
