"""The server imports, and so does the code of each architecture in $MODELS.

The registry imports a model only when it is loaded, so importing the registry alone would miss a name that
transformers has dropped. Not every model is tried: some need optional packages, or fail in a sound installation.
"""

import importlib
import os

importlib.import_module("vllm.entrypoints.openai.api_server")
models = importlib.import_module("vllm.model_executor.models.registry").ModelRegistry.models

for name in os.environ["MODELS"].split():
    assert name in models, f"this vLLM has no architecture named {name}; correct the var 'checked_models'"
    models[name].load_model_cls()
