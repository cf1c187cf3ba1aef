format: 1
name: deepep-cuda
description: DeepEP on CUDA 13, with a guard that names a wrong NCCL before it becomes an undefined symbol.
platform: cuda
vars:
  commit: dd758caf451848bd150e1046af3d0a73e5fff38d
  cuda: 13.0.3
  torch: 2.14.1
  nccl: 2.30.7
  nvshmem: 3.4.5
  archs: 9.0
base: nvidia/cuda:${{ cuda }}-devel-ubuntu24.04
from_stage: runtime
args: {DEEPEP_LONG_TIMEOUTS: 0}
# DeepEP's wheel declares no dependencies, so pip protects none of these.
hold: [torch, nvidia-nccl-cu13, nvidia-nvshmem-cu13]
entrypoint: entrypoint.sh
cmd: [bash]

stages:
  runtime:
    steps:
      - apt: [build-essential, python3-dev, python3-venv, libibverbs1, ibverbs-providers, infiniband-diags]
        why: DeepEP compiles its kernels at run time, so the compilers stay in the image.
        except: [rehearsal]
      - apt: [gcc, libc6-dev, python3-dev, python3-venv]
        only: [rehearsal]
      - run: python3 -m venv /opt/venv
      - env: {PATH: "/opt/venv/bin:$PATH"}
      - pip:
          - torch==${{ torch }}
          - nvidia-nccl-cu13==${{ nccl }}
          - nvidia-nvshmem-cu13==${{ nvshmem }}
          - setuptools
          - wheel
          - ninja
          - numpy
        except: [rehearsal]
      - pip: ["nvidia-nccl-cu13==${{ nccl }}", setuptools, wheel]
        only: [rehearsal]

  build:
    from_stage: runtime
    steps:
      - apt: [git, libibverbs-dev]
        except: [rehearsal]
      - source:
          git: https://github.com/deepseek-ai/DeepEP
          commit: ${{ commit }}
          submodules: true
          into: /opt/DeepEP
        except: [rehearsal]
      - file: {from: rehearsal/DeepEP, to: /opt/DeepEP, temporary: true}
        only: [rehearsal]

      - patch:
          <<: &timeouts
            root: /opt/DeepEP
            file: csrc/kernels/legacy/compiled.cuh
            switch: DEEPEP_LONG_TIMEOUTS
            temporary: true
          name: long-cpu-timeout
          why: For slow fabrics; off unless DEEPEP_LONG_TIMEOUTS is 1.
          find: LEGACY_NUM_CPU_TIMEOUT_SECS 100
          replace: LEGACY_NUM_CPU_TIMEOUT_SECS 1000
      - patch:
          <<: *timeouts
          name: long-gpu-timeout
          why: For slow fabrics; off unless DEEPEP_LONG_TIMEOUTS is 1.
          find: LEGACY_NUM_TIMEOUT_CYCLES 200000000000ull
          replace: LEGACY_NUM_TIMEOUT_CYCLES 2000000000000ull
      - run: |
          nccl=$(python3 -c 'import nvidia.nccl as package; print(*package.__path__)')
          export LIBRARY_PATH=$nccl/lib:$(echo /usr/local/cuda/targets/*/lib/stubs)${LIBRARY_PATH:+:$LIBRARY_PATH}
          # DeepEP links -lcuda and uses none of it. An extension that lists it cannot be imported without a driver,
          # and not every compiler drops it by default.
          export LDFLAGS="${LDFLAGS-} -Wl,--as-needed"
          driver=$(if [ -d /usr/local/cuda ]; then echo -lcuda; fi)
          # The real link comes after ten minutes of compiling.
          echo 'int main(void) { return 0; }' | gcc -x c - -o /tmp/trial -l:libnccl.so.2 $driver
          # DeepEP would take the NCCL that this names in place of the wheel's.
          unset EP_NCCL_ROOT_DIR
          cd /opt/DeepEP
          TORCH_CUDA_ARCH_LIST=${{ archs | quote }} python3 setup.py build_ext
        name: try a link, then compile DeepEP
        why: Before the guard and its patches, which touch Python only, so that editing one does not compile again.

      - file:
          from: nccl_guard.py
          to: /opt/DeepEP/deep_ep/utils/nccl_guard.py
          installed_as: package:deep_ep/utils/nccl_guard.py
      - patch:
          name: record-nccl-version
          why: The guard needs the NCCL of the build (https://github.com/deepseek-ai/DeepEP/issues/710).
          root: /opt/DeepEP
          file: setup.py
          within: CustomBuildPy.generate_default_envs
          find: "# Create temporary build directory"
          insert_before: |
            import runpy
            nccl_guard = runpy.run_path('deep_ep/utils/nccl_guard.py')
            code += '\nbuilt_nccl_version = %d\n' % nccl_guard['header_version'](find_pkgs.find_nccl_root())
          temporary: true
      - patch:
          name: lazy-event-handle
          why: This re-export loads the extension before any check can run.
          root: /opt/DeepEP
          file: deep_ep/utils/__init__.py
          find: from .event import EventHandle
          replace: |
            def __getattr__(name):
                if name == 'EventHandle':
                    from .event import EventHandle
                    return EventHandle
                raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
          installed_as: {deep_ep/utils/__init__.py: "package:deep_ep/utils/__init__.py"}
      - patch:
          <<: &init
            root: /opt/DeepEP
            file: deep_ep/__init__.py
            installed_as: {deep_ep/__init__.py: "package:deep_ep/__init__.py"}
          name: import-guard
          why: The two patches below call it.
          find: "def check_nccl_so():"
          insert_before: from .utils import nccl_guard
      - patch:
          <<: *init
          name: only-libnccl
          why: A network plugin such as libnccl-net.so is not a second NCCL.
          within: check_nccl_so
          find: "'libnccl' in line"
          replace: nccl_guard.is_nccl(line)
      - patch:
          <<: *init
          name: check-nccl-version
          why: DeepEP compares the loaded NCCL with the installed one, and a downgrade moves both.
          within: check_nccl_so
          find: linked_nccl_so_candidates = sorted(
          insert_before: nccl_guard.check(loaded_nccl_so)
      - run: |
          # Set during the build, it would be frozen into the wheel.
          unset EP_NCCL_ROOT_DIR
          cd /opt/DeepEP
          python3 setup.py build_py bdist_wheel --skip-build --dist-dir /opt/wheels
        name: pack the wheel

steps:
  - copy: {stage: build, from: /opt/wheels, to: /opt/wheels}
  - run: python3 -m pip install --no-deps /opt/wheels/deep_ep-*.whl
    name: install DeepEP

checks:
  - platform: {torch: cuda, built_with: "==13.*", toolkit: "==13.*", archs: [sm_90]}
    name: torch is built for CUDA 13
    except: [rehearsal]
  - package: {name: nvidia-nvshmem-cu13, version: ">=3.4.5,<3.5"}
    except: [rehearsal]
  - collective:
      library: nccl
      version: ">=2.30.4"
      consumer: deep_ep
      after: [torch]
      built: {file: "package:deep_ep/envs.py", pattern: '^built_nccl_version = (\d+)', exact_below: 2.31}
    name: NCCL is that of the build
  - elf: {path: "package:deep_ep/_C*.so", needs: [libnccl.so], not_needs: [libcuda.so], after: [torch]}
    name: the extension's symbols resolve
  - python: {import: deep_ep, attributes: [EventHandle, utils.EventHandle]}
  - python: {script: checks/guard_refuses.py}
    name: the guard refuses an older NCCL
  - command: nvcc --version && cuobjdump --version && g++ --version && test -f /usr/local/cuda/include/cuda_runtime.h
    name: kernels can be compiled at run time
    except: [rehearsal]
  - file: package:nvidia/nccl/include/nccl.h
    name: NCCL's header is there
  - command: mkdir -p "$HOME/.deep_ep" && test -w "$HOME/.deep_ep"
    name: the kernel cache is writable
    entrypoint: true
  - python:
      code: |
        import torch
        found = [torch.cuda.get_device_capability(n) for n in range(torch.cuda.device_count())]
        assert found and min(found) >= (9, 0), found
    name: every GPU is SM90 or newer
    device: true
    except: [rehearsal]
  - all_reduce: {}
    timeout: 300
    except: [rehearsal]

variants:
  rehearsal:
    description: The guard of deepep-cuda on the real NCCL wheel, with no CUDA.
    base: debian:trixie-slim
    hold: [nvidia-nccl-cu13]
    stands_in_for: A miniature package with DeepEP's file layout and one C extension stands in for DeepEP and torch.
