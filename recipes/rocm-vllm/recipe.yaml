format: 1
name: rocm-vllm
description: vLLM on ROCm 7.2 that finds its GPU even where amdsmi is absent or broken.
platform: rocm
vars:
  vllm: 0.21.0
  # Of the sdist, which the source and rehearsal variants unpack.
  vllm_sha256: 05ff89c3e926b88b77d7878e317a659ffba678afc21c1d48952037aa5457f058
  rocm: 7.2
  local_version: rocm722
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
  - source: {pypi: "vllm==${{ vllm }}", sha256: "${{ vllm_sha256 }}", into: /opt/vllm}
    only: [source, rehearsal]
  - pip: {packages: [/opt/rocm/share/amd_smi], requirements: [/opt/vllm/requirements/rocm.txt]}
    why: Not requirements/build/rocm.txt, which would put a torch for another ROCm in place of the base's.
    only: [source]
  - pip: [cmake>=3.26, ninja, jinja2, wheel]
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
  - platform: {torch: rocm, built_with: "==${{ rocm }}.*", archs: [gfx90a, gfx942, gfx950]}
    name: torch is built for ROCm
    except: [rehearsal]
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
  - command: {argv: [vllm, serve, --help]}
    name: the vllm command starts
    device: true
    except: [rehearsal]
  - platform: {torch: rocm, vllm: RocmPlatform, devices: 1}
    name: vLLM finds the GPU
    device: true
    except: [rehearsal]
  - all_reduce: {}
    timeout: 300
    except: [rehearsal]

variants:
  source:
    description: vLLM built from source in /opt/vllm, on AMD's PyTorch image, with the same fixes.
    base: rocm/pytorch:rocm7.2.2_ubuntu24.04_py3.12_pytorch_release_2.10.0
  rehearsal:
    description: The fixes of rocm-vllm on real vLLM source, with no vendor software.
    base: debian:trixie-slim
    vars: {torch_platform: cpu}
    stands_in_for: Debian's CPU torch and vLLM's uncompiled sdist stand in for the ROCm image.
