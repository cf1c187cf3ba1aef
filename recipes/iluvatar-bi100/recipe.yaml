format: 1
name: iluvatar-bi100
description: vLLM on Iluvatar BI-V100, with a preflight that lets its old stack read new model folders.
platform: iluvatar
vars:
  corex: 3.2.3
  release: v1.2.3
  vllm: 0.6.3
  # Of the sdist, which the rehearsal unpacks.
  vllm_sha256: 03e69029ad9caceaab68d5c3833ae6fe57c04be678ec37f29e9df6eaf178a9c5
  transformers: 4.51.3
  vendor_packages: /usr/local/corex/lib64/python3/dist-packages
base: harbor.4pd.io/modelhubxc/enginex-iluvatar/bi100-${{ corex }}-x86-ubuntu20.04-py3.10-poc-llm-infer:${{ release }}
hold: [torch, vllm, ixformer, transformers]
env:
  PATH: /usr/local/corex/bin:$PATH
  PYTHONPATH: ${{ vendor_packages }}${PYTHONPATH:+:$PYTHONPATH}
  LD_LIBRARY_PATH: /usr/local/corex/lib64:/usr/local/openmpi/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
expose: [8000]
entrypoint: entrypoint.py
cmd: []

steps:
  - apt: [python3-torch, python3-pip, python3-numpy, python3-regex, python3-packaging, python3-psutil, python3-zmq,
          python3-urllib3]
    only: [rehearsal]
  - run: python3 -m venv --system-site-packages --without-pip /opt/venv
    why: pip cannot replace a package that apt installed, but can hide it.
    only: [rehearsal]
  - env: {PATH: "/opt/venv/bin:$PATH"}
    only: [rehearsal]
  - pip: ["transformers==${{ transformers }}", sentencepiece, msgspec, gguf==0.10.0, fastapi, uvicorn, openai, aiohttp,
          pillow, prometheus-client, py-cpuinfo, partial-json-parser, mistral-common==1.5.6, cloudpickle, protobuf]
    why: transformers, and what vLLM's argument parser imports.
    only: [rehearsal]
  - source: {pypi: "vllm==${{ vllm }}", sha256: "${{ vllm_sha256 }}", into: /opt/vllm}
    only: [rehearsal]
  - dist_info:
      name: vllm
      version: ${{ vllm }}+corex.${{ corex }}
      path: /opt/vllm
      version_file: vllm/_version.py
    only: [rehearsal]
  - file: {from: rehearsal/ixformer, to: "${{ vendor_packages }}/ixformer"}
    only: [rehearsal]

  - shim: {module: ixformer.contrib.vllm.layers, from: shims/layers.py}
    why: The vendor's Mixtral layer imports it on every forward, and ixformer 0.4.0 does not have it.
  - shim: {module: vllm_compat, from: ../_shared/vllm_compat.py}
  - file: {from: ../_shared/aliases.json, to: /usr/local/share/preflight/aliases.json}
  - file: {from: ../_shared/preflight.py, to: /usr/local/bin/preflight.py}

checks:
  - platform: {torch: iluvatar, built_with: "${{ corex }}", load: false}
    name: torch is built for CoreX
    except: [rehearsal]
  - file: {path: /usr/local/corex/bin/ixsmi, executable: true}
    except: [rehearsal]
  - package: {name: ixformer, local: "corex.${{ corex }}"}
    except: [rehearsal]
  - package: {name: vllm, version: "${{ vllm }}", local: "corex.${{ corex }}"}
  - package: {name: transformers, version: "${{ transformers }}"}
  - elf: {path: /usr/local/corex/lib64/libnccl.so, exports: [ncclAllReduce], resolves: false}
    name: ixCCL is installed
    except: [rehearsal]
  - collective: ixccl
    device: true # loading it may need the host's driver
    except: [rehearsal]
  - python: {source: ixformer.contrib.vllm.layers, attributes: [mixtral_decoder_layer_forward]}
    name: the shim is inside ixformer
  - python: {import: ixformer.contrib.vllm.layers, code: import ixformer.functions}
    name: the shim imports beside the stand-in's modules
    only: [rehearsal]
  - python: {script: checks/preflight_through_entrypoint.py}
    name: the preflight repairs a new model through the entrypoint
  - python:
      source: vllm.entrypoints.llm
      attributes: [LLM.llm_engine.model_executor]
    name: vllm_compat can reach the engine
  - python: {source: vllm.executor.gpu_executor, attributes: [GPUExecutor.driver_worker]}
    name: vllm_compat can reach the worker
  - command: {argv: [ixsmi, -L], stdout: '\S'}
    name: a card is listed
    device: true
    except: [rehearsal]
  - python: {import: ixformer.contrib.vllm.layers, code: import vllm}
    name: vLLM and the shim import
    device: true
    except: [rehearsal]
  - service:
      files: [{from: ../_shared/tiny-llama, to: /tiny-llama}]
      args: [/tiny-llama, --served-model-name=tiny, --load-format=dummy, --enforce-eager, --max-num-seqs=4,
             --gpu-memory-utilization=0.3]
      port: 8000
      ready: /health
      requests:
        - {path: /v1/models, body: '"id": ?"tiny"'}
        - path: /v1/completions
          json: {model: tiny, prompt: hello world, max_tokens: 4, ignore_eos: true}
          body: '"completion_tokens": ?4\b'
      stops_within: 30
    name: the server completes a prompt
    # With no network, vLLM cannot find its own address by a route.
    env: {VLLM_HOST_IP: 127.0.0.1, GLOO_SOCKET_IFNAME: lo, NCCL_SOCKET_IFNAME: lo, HF_HUB_OFFLINE: "1"}
    device: true
    timeout: 900
    except: [rehearsal]
  - all_reduce: {}
    timeout: 300
    except: [rehearsal]

variants:
  rehearsal:
    description: The preflight, entrypoint and shims of iluvatar-bi100 on real transformers and vLLM source.
    base: debian:trixie-slim
    hold: [torch, vllm, transformers]
    stands_in_for: Debian's CPU torch, vLLM's uncompiled sdist and an empty ixformer stand in for the CoreX stack.
    trial:
      skip: The rehearsal has only what vLLM's argument parser imports, so it cannot serve.
