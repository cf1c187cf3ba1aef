format: 1
name: rocm-vllm
description: vLLM on ROCm that finds its GPU even where amdsmi is absent or broken.
platform: rocm
vars:
  vllm: 0.32.0
  # Of the sdist, which the source and rehearsal variants unpack.
  vllm_sha256:
    by: vllm
    cases:
      0.21.0: 05ff89c3e926b88b77d7878e317a659ffba678afc21c1d48952037aa5457f058
      0.28.0: ac96dd0ec5be9c13f2aa4bfb50498c4727110406f6e4980b58a4097e4d18634a
      0.29.0: c03feb07943ecae9e69e7dc424d7c5569ecf8d1292513aef2a4de67af381cd97
      0.30.0: 5f8f4e890c042ffa1c3e103f81c35e2d96f60a0a175ac43a4adbae7006bef62b
      0.31.0: dde46f1efbe846e5bd0c5c4ec6ec71842c42254c7ff3d9bebb2a57028715d380
      0.32.0: d2c957d5eee3d0985012151315ddc62cbe0cd368fc96a5fc3510438d9dddf2ad
      0.33.0: f4c33c2503d52bb411146afa9618a4f48bed68912f617e6803ac8d76e4c74112
      0.34.0: fcad848b246a9d8652b47e6425af92334dc02492f9802720f54e27b823cf0113
      0.35.0: 758a8282ddf63ef398bed8a94f4721f7030c97b87a9224ff3fae7039d83a538a
  # The midnight after the release. The source variant installs no newer package; "" lifts the bound.
  packages_before:
    by: vllm
    cases:
      0.21.0: "2026-05-16T00:00:00Z"
      0.28.0: "2026-08-27T00:00:00Z"
      0.29.0: "2026-09-10T00:00:00Z"
      0.30.0: "2026-09-23T00:00:00Z"
      0.31.0: "2026-10-06T00:00:00Z"
      0.32.0: "2026-10-19T00:00:00Z"
      0.33.0: "2026-11-03T00:00:00Z"
      0.34.0: "2026-11-17T00:00:00Z"
      0.35.0: "2026-12-09T00:00:00Z"
    else: ""
  # The ROCm in that release's official image, from docker/Dockerfile.rocm_base in its sdist.
  rocm_release:
    by: vllm
    cases:
      0.21.0: 7.2.2
      0.28.0: 7.2.3
      0.29.0: 7.2.3
      0.30.0: 7.2.3
      0.31.0: 7.2.3
      0.32.0: 7.2.3
      0.33.0: 10.0.0
      0.34.0: 10.0.0
      0.35.0: 10.1.0
    else: 7.2.2
  rocm:
    by: rocm_release
    cases: {7.2.2: 7.2, 7.2.3: 7.2, 10.0.0: 10.0, 10.1.0: 10.1}
  local_version:
    by: rocm_release
    cases: {7.2.2: rocm722, 7.2.3: rocm723, 10.0.0: rocm100, 10.1.0: rocm101}
  # What torch.version.hip starts with. HIP kept its own numbers when ROCm went to 10.
  hip_version:
    by: rocm
    cases: {10.0: 7.15, 10.1: 7.16}
    else: ${{ rocm }}
  torch_platform: rocm
  archs: gfx90a;gfx942;gfx950;gfx1100;gfx1101;gfx1200;gfx1201;gfx1150;gfx1151
base: vllm/vllm-openai-rocm:v${{ vllm }}
hold: [torch]
expose: [8000]
entrypoint: entrypoint.sh

steps:
  - apt: [python3-torch, python3-pip, python3-numpy, python3-regex, python3-packaging, python3-psutil, python3-zmq,
          python3-urllib3]
    only: [rehearsal]
  - pip: [amdsmi==7.0.2]
    why: Without ROCm's library this wheel fails at import, as amdsmi does in the images that need these patches.
    only: [rehearsal]
  - apt: [curl, libnuma1, libibverbs1, ibverbs-providers]
    why: The Mooncake wheel among vLLM's requirements links their libraries, and the base need not have them.
    only: [source]
  - source: {pypi: "vllm==${{ vllm }}", sha256: "${{ vllm_sha256 }}", into: /opt/vllm}
    only: [source, rehearsal]
  - pip: [pip>=26]
    why: An older pip would ignore the bound below, and say nothing.
    only: [source]
  - env: {PIP_UPLOADED_PRIOR_TO: "${{ packages_before }}"}
    why: vLLM leaves most requirements open at the top, and later releases of them drop names that it imports.
    only: [source]
  - pip: {packages: ["${{ amdsmi_package }}"], requirements: [/opt/vllm/requirements/rocm.txt]}
    why: Not requirements/build/rocm.txt, which would put a torch for another ROCm in place of the base's.
    only: [source]
  - pip: ["cmake>=3.26.1,<4", ninja, jinja2, wheel]
    name: pip cmake>=3.26 ninja jinja2 wheel
    why: vLLM's own ROCm build keeps CMake below 4.
    only: [source]
  - env: {PIP_UPLOADED_PRIOR_TO: ""}
    why: What is installed on top of this image is not bound.
    only: [source]
  - run: |
      cd /opt/vllm
      export VLLM_TARGET_DEVICE=rocm PYTORCH_ROCM_ARCH=${{ archs | quote }}
      export VLLM_VERSION_OVERRIDE=${{ vllm | quote }}+${{ local_version | quote }}
      python3 setup.py build_ext --inplace
      rm -rf build .deps
    name: compile vLLM's kernels
    why: Before the patches, which touch Python only, so that editing one does not compile again.
    only: [source]
  - dist_info:
      name: vllm
      version: ${{ vllm }}+${{ local_version }}
      path: /opt/vllm
      version_file: vllm/_version.py
    why: Without metadata the vllm command fails, and without _version.py the version is "dev".
    only: [source, rehearsal]

  - shim: {module: vllm.platforms.rocm_fallback, from: shims/rocm_fallback.py}
  - patch:
      name: hip-fallback
      why: vLLM finds ROCm through amdsmi alone (https://github.com/vllm-project/vllm/issues/40081).
      package: vllm
      file: platforms/__init__.py
      within: rocm_platform_plugin
      find: return "vllm.platforms.rocm.RocmPlatform"
      insert_before: |
        if not is_rocm:
            from vllm.platforms.rocm_fallback import has_device

            is_rocm = has_device()
  - patch:
      name: import-cycle
      why: On the path without amdsmi, warning_once imports the platform that is still being resolved.
      package: vllm
      file: platforms/rocm.py
      within: _get_gcn_arch
      find: logger.warning_once(
      replace: logger.warning(
      when: vllm >=0.17,<0.27
      switch: VLLM_PATCH_ROCM_WARNING_ONCE
  - patch:
      name: broken-amdsmi
      why: An amdsmi that lacks its library raises KeyError, not ImportError.
      package: vllm
      file: platforms/rocm.py
      find: |
        except ImportError as e:
            logger.warning("Failed to import from amdsmi with %r", e)
      replace: |
        except Exception as e:
            logger.warning("Failed to import from amdsmi with %r", e)
  - patch:
      name: answers-without-amdsmi
      why: The device's name and UUID come from torch where amdsmi cannot give them.
      package: vllm
      file: platforms/rocm.py
      within: with_amdsmi_context
      find: return wrapper
      insert_before: |
        from vllm.platforms.rocm_fallback import with_answer

        wrapper = with_answer(wrapper)
  - patch:
      name: count-without-amdsmi
      why: Where amdsmi loads but reports no GPU, HIP's own count is asked.
      package: vllm
      file: platforms/rocm.py
      within: _rocm_device_count_stateless
      find: raw_count < 0
      replace: raw_count <= 0
      when: vllm >=0.21
  - shim: {module: imgkit_force_rocm, from: shims/force_rocm.py, load_when: IMGKIT_FORCE_ROCM}
    why: Opt-in, for hosts where detection still fails.
  - shim: {module: vllm_compat, from: ../_shared/vllm_compat.py}

checks:
  - platform: {torch: rocm, built_with: "==${{ hip_version }}.*", archs: [gfx90a, gfx942, gfx950]}
    name: torch is built for ROCm
    except: [rehearsal]
  - platform: {torch: rocm, toolkit: "==${{ rocm }}.*", load: false}
    name: the ROCm SDK is installed
    only: [rocm10]
  - package: {name: vllm, version: "${{ vllm }}", local: rocm}
  - elf: {path: package:vllm/_rocm_C*.so, after: [torch]}
    name: vLLM has its ROCm kernels
    except: [rehearsal]
  - package: {name: nvidia-*-cu1*, absent: true}
    name: no NVIDIA runtime wheels
  - python: amdsmi
    except: [rehearsal]
  - collective: {library: rccl, consumer: torch, version: ">=2.27"}
    except: [rehearsal]
  - command: {run: "cd /tmp && python3 -c 'import vllm; print(vllm.__version__)'", stdout: '^\d+\.\d+'}
    name: vllm imports from any folder
  - platform: {torch: "${{ torch_platform }}", vllm: RocmPlatform, stub: checks/stub_device.py}
    name: ROCm is chosen with a stubbed device
  - platform: {torch: "${{ torch_platform }}", vllm: UnspecifiedPlatform, stub: checks/no_device.py}
    name: no crash without a device
  - python: {script: checks/answers.py}
    name: device questions are answered without amdsmi
  - python: {source: vllm.entrypoints.llm, attributes: [LLM.apply_model, LLM.llm_engine.model_executor]}
    name: vllm_compat can reach the model
  - python: {script: ../_shared/server_imports.py}
    name: the server and the model registry import
    env: {MODELS: "${{ checked_models }}"}
    timeout: 600
    only: [source]
  - platform: {torch: rocm, vllm: RocmPlatform, devices: 1}
    name: ROCm is chosen through amdsmi
    device: simulated
    except: [rehearsal]
  - platform: {torch: rocm, vllm: RocmPlatform, stub: checks/amdsmi_absent.py}
    name: ROCm is chosen without amdsmi
    device: simulated
    except: [rehearsal]
  - platform: {torch: rocm, vllm: RocmPlatform, stub: checks/amdsmi_broken.py}
    name: ROCm is chosen where amdsmi sees no GPU
    device: simulated
    except: [rehearsal]
  - service:
      args: [/models/tiny, --load-format=dummy, --enforce-eager]
      port: 8000
      ready: /health
      requests: [{path: /v1/models, body: /models/tiny}]
      stops_within: 30
    name: the server starts
    mounts: [{from: ../_shared/tiny-llama, to: /models/tiny}]
    device: simulated
    timeout: 1200
    except: [rehearsal]
  - command: {argv: [vllm, serve, --help]}
    name: the vllm command starts
    device: true
    except: [rehearsal]
  - platform: {torch: rocm, vllm: RocmPlatform, devices: 1}
    name: vLLM finds the GPU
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
  rocm10:
    description: vLLM on ROCm 10, whose SDK is in site-packages, with the same fixes.
    vars: {vllm: 0.35.0}
  source:
    description: vLLM built from source in /opt/vllm, with the same fixes.
    base: ${{ source_base }}
    vars:
      # vLLM 0.28 needs torch 2.11 or later. Its -base image is the official one before vLLM is added.
      source_base:
        by: rocm_release
        cases: {7.2.2: "rocm/pytorch:rocm7.2.2_ubuntu24.04_py3.12_pytorch_release_2.10.0"}
        else: vllm/vllm-openai-rocm:v${{ vllm }}-base
      checked_models: >-
        LlamaForCausalLM MixtralForCausalLM Qwen3MoeForCausalLM DeepseekV3ForCausalLM Gemma3ForConditionalGeneration
        LlavaForConditionalGeneration Mistral3ForConditionalGeneration Qwen2_5_VLForConditionalGeneration
      # ROCm 10 has no /opt/rocm, and there the base's own amdsmi meets the plain name.
      amdsmi_package:
        by: rocm
        cases: {10.0: amdsmi, 10.1: amdsmi}
        else: /opt/rocm/share/amd_smi
  rehearsal:
    description: The fixes of rocm-vllm on real vLLM source, with no vendor software.
    base: debian:trixie-slim
    vars: {torch_platform: cpu}
    stands_in_for: Debian's CPU torch and vLLM's uncompiled sdist stand in for the ROCm image.
    trial:
      skip: The rehearsal has only those of vLLM's requirements that its patches need, so it cannot serve.
