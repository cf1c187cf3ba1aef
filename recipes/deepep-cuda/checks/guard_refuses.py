"""With a newer version on record than the one that is installed, the import stops before the extension loads."""

import sys
import types

envs = sys.modules["deep_ep.envs"] = types.ModuleType("deep_ep.envs")
envs.built_nccl_version = 99900
envs.persistent_envs = {}
try:
    import deep_ep  # noqa: F401
except ImportError as error:
    assert "built against NCCL 9.99.0" in str(error), error
    assert "deep_ep._C" not in sys.modules, "the extension was loaded before the guard"
else:
    raise AssertionError("the guard did not run")
