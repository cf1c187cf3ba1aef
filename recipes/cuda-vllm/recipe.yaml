format: 1
name: cuda-vllm
description: vLLM for NVIDIA GPUs from its own wheels, with the compilers that its kernels need, and no root.
platform: cuda
vars:
  vllm: 0.35.0
  # What that release requires. A newer one needs its own row.
  torch:
    by: vllm
    cases: {0.35.0: 2.14.0}
  nccl:
    by: vllm
    cases: {0.35.0: 2.30.7}
  site: /opt/venv/lib/python3.13/site-packages
base: debian:trixie-slim
hold: [vllm, torch, nvidia-nccl-cu13, flashinfer-python]
env:
  PATH: /opt/venv/bin:/usr/local/cuda/bin:$PATH
user: "10001:0"
workdir: /home/vllm
expose: [8000]
entrypoint: [vllm, serve]
cmd: []
layers: packages

steps:
  - apt: [python3, python3-venv, python3-dev, gcc, g++, libc6-dev, ca-certificates, libibverbs1, ibverbs-providers]
    why: Triton, FlashInfer and DeepGEMM compile their kernels at the start, and NCCL finds InfiniBand through libibverbs.
  - run: /usr/bin/python3 -m venv /opt/venv
    name: make the environment
  - pip:
      packages: ["vllm==${{ vllm }}", "nvidia-cuda-cuobjdump==13.*"]
      installer: uv
    why: vLLM's requirements bring nvcc, and DeepGEMM also runs cuobjdump.
  - run: |
      ln -s ${{ site }}/nvidia/cu13 /usr/local/cuda
      cd /usr/local/cuda
      ln -s lib lib64
      for library in lib/lib*.so.*; do
          [ -e "${library%%.so.*}.so" ] || ln -s "${library#lib/}" "${library%%.so.*}.so"
      done
      mkdir lib/stubs
      gcc -shared -fPIC -x c /dev/null -Wl,-soname,libcuda.so.1 -o lib/stubs/libcuda.so
    name: lay NVIDIA's wheels out as a toolkit
    why: >-
      vLLM looks for nvcc only in a toolkit's folder, and turns FlashInfer and DeepGEMM off without it. FlashInfer links
      against lib64 and the driver's stub, which gives only its name, and is on no loader's path.
  - shim: {module: vllm_compat, from: ../_shared/vllm_compat.py}
  - run: |
      echo 'vllm:x:10001:0::/home/vllm:/usr/sbin/nologin' >> /etc/passwd
      install -d -o 10001 -g 0 -m 2775 /home/vllm /home/vllm/.cache
    name: add the user
    why: Its group is root's, so that OpenShift's arbitrary user can write there too.
  - env:
      HOME: /home/vllm
      CUDA_HOME: /usr/local/cuda
      XDG_CACHE_HOME: /home/vllm/.cache
      TRITON_CACHE_DIR: /home/vllm/.cache/triton
      TORCHINDUCTOR_CACHE_DIR: /home/vllm/.cache/inductor
      CUDA_CACHE_PATH: /home/vllm/.cache/nv
      DG_JIT_CACHE_DIR: /home/vllm/.cache/deep_gemm
      NVIDIA_VISIBLE_DEVICES: all
      NVIDIA_DRIVER_CAPABILITIES: compute,utility
    why: Every cache is under one folder, for one volume. The last two have NVIDIA's runtime mount the driver.

runs_on:
  - {gpu: A100, driver: "580"}
  - {gpu: H100, driver: "580"}
  - {gpu: B200, driver: "580"}
  - {gpu: H100, driver: "580", uid: 1000660000}

trial:
  # Compiling FlashInfer's attention and the whole model would take many minutes on each GPU. A check compiles one kernel.
  args: [/models/tiny, --load-format=dummy, --enforce-eager, --attention-backend=TRITON_ATTN]
  env: {VLLM_USE_FLASHINFER_SAMPLER: "0"}
  mounts: [{from: ../_shared/tiny-llama, to: /models/tiny}]
  timeout: 900

checks:
  - platform: {torch: cuda, built_with: "==13.*", archs: [sm_80, sm_90, sm_100]}
    name: torch is built for CUDA 13
  - package: {name: vllm, version: "${{ vllm }}"}
  - package: {name: torch, version: "${{ torch }}"}
  - collective: {library: nccl, consumer: torch, version: "==${{ nccl }}"}
    name: torch loads the NCCL that it requires
  - elf: {path: "package:vllm/_C*.so", after: [torch]}
    name: vLLM's kernels find their symbols
  - python: {script: checks/kernel_back_ends.py}
    name: vLLM finds FlashInfer, DeepGEMM and their compilers
    timeout: 300
  - python: {script: checks/compile_kernels.py}
    name: FlashInfer, Triton and DeepGEMM compile
    env: {FLASHINFER_CUDA_ARCH_LIST: "9.0a"}
    timeout: 900
  - python: {source: vllm.entrypoints.llm, attributes: [LLM.apply_model, LLM.llm_engine.model_executor]}
    name: vllm_compat can reach the model
  - service: {ready: /health, requests: [{path: /v1/models, body: /models/tiny}], stops_within: 30}
    name: the server starts
    device: simulated
  - service:
      args: [/models/tiny, --served-model-name=tiny, --load-format=dummy, --max-num-seqs=4, --gpu-memory-utilization=0.3]
      ready: /health
      requests:
        - path: /v1/completions
          json: {model: tiny, prompt: hello world, max_tokens: 4, ignore_eos: true}
          body: '"completion_tokens": ?4\b'
      stops_within: 30
    name: the server completes a prompt
    mounts: [{from: ../_shared/tiny-llama, to: /models/tiny}]
    # With no network, vLLM cannot find its own address by a route.
    env: {VLLM_HOST_IP: 127.0.0.1, GLOO_SOCKET_IFNAME: lo, NCCL_SOCKET_IFNAME: lo, HF_HUB_OFFLINE: "1"}
    device: true
    timeout: 900
  - all_reduce: {}
    timeout: 300
