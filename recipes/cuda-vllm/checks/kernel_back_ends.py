"""vLLM itself says that FlashInfer and DeepGEMM can be used. Where they cannot, it only logs a warning."""

import os
import subprocess
from unittest import mock

from vllm.utils import deep_gemm, flashinfer

assert flashinfer.has_flashinfer(), "vLLM turns FlashInfer off"
# Only the question whether the GPU is a Hopper or later needs one.
with mock.patch.object(deep_gemm.current_platform, "support_deep_gemm", return_value=True):
    assert deep_gemm.is_deep_gemm_supported(), "vLLM turns DeepGEMM off"
subprocess.run([os.path.join(os.environ["CUDA_HOME"], "bin", "cuobjdump"), "--version"], check=True)
