"""The last resort: with IMGKIT_FORCE_ROCM=1, vLLM takes ROCm where it would find no platform.

A .pth line imports this in every Python process, workers included. It imports nothing heavy and prints
nothing, and waits until vllm.platforms is imported.
"""

import importlib.machinery
import sys

_ROCM = "vllm.platforms.rocm.RocmPlatform"


class _Finder:
    def find_spec(self, name, path=None, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "vllm.platforms" else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_force(module):
                execute(module)
                _force(module)

            spec.loader.exec_module = execute_and_force
        return spec


def _force(platforms):
    # The decision is changed, not its result: modules keep their own reference to the platform object.
    decide = platforms.resolve_current_platform_cls_qualname

    def decide_or_force():
        chosen = decide()
        return _ROCM if chosen.endswith(".UnspecifiedPlatform") else chosen

    platforms.resolve_current_platform_cls_qualname = decide_or_force


sys.meta_path.insert(0, _Finder())
