format: 1
name: ascend-libtorch
description: torch_npu's C++ library with HCCL and without Python, for Ascend NPUs on amd64 and arm64.
platform: ascend
vars:
  cann: 9.0.0
  chip: 910b
  torch: 2.7.1
  # The tag v26.0.0-pytorch2.7.1.
  commit: d99d6cda7b9ab4370e7c03f697302760b231538a
base: quay.io/ascend/cann:${{ cann }}-${{ chip }}-ubuntu22.04-py3.11
from_stage: runtime
hold: [torch]
env:
  LD_LIBRARY_PATH: /opt/libtorch_npu/lib:/opt/torch/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  CMAKE_PREFIX_PATH: /opt/libtorch_npu:/opt/torch${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
entrypoint: entrypoint.sh
cmd: [bash]

stages:
  runtime:
    steps:
      - pip: &cpu_torch {packages: ["torch==${{ torch }}+cpu"], index: "https://download.pytorch.org/whl/cpu"}
        why: The CUDA build of torch stops torch_npu's CMake.
        arch: amd64
        except: [rehearsal]
      - pip: ["torch==${{ torch }}"]
        arch: arm64
        except: [rehearsal, v26.1]
      - pip: *cpu_torch
        name: pip the CPU build of torch
        why: On arm64, PyPI's torch 2.7.1 is the CPU build, and its 2.12 the CUDA build.
        arch: arm64
        only: [v26.1]
      - pip: [numpy==1.26.4]
        except: [rehearsal]
      - run: ln -s "$(python3 -c 'import importlib.util as u; print(*u.find_spec("torch").submodule_search_locations)')" /opt/torch
        name: link torch as /opt/torch
        except: [rehearsal]

      - apt: [python3, g++, libtorch-dev]
        only: [rehearsal]
      - file: {from: rehearsal/Ascend, to: /usr/local/Ascend}
        only: [rehearsal]
      - run: |
          mkdir /opt/torch
          ln -s /usr/include /opt/torch/include
          ln -s "/usr/lib/$(gcc -print-multiarch)" /opt/torch/lib
          for home in /usr/local/Ascend/cann-9.0.0 /usr/local/Ascend/ascend-toolkit/8.1.RC1; do
              mkdir "$home/lib64"
              echo 'int HcclAllReduce(void) { return 0; }' | gcc -x c - -shared -Wl,-soname,libhccl.so -o "$home/lib64/libhccl.so"
          done
        name: lay out Debian's libtorch and a stand-in for CANN
        only: [rehearsal]
      - env: {ASCEND_HOME_PATH: /usr/local/Ascend/cann-9.0.0}
        only: [rehearsal]

  build:
    from_stage: runtime
    steps:
      - apt: [git-lfs, xxd]
        except: [rehearsal]
      - source:
          git: https://gitcode.com/Ascend/pytorch.git
          commit: ${{ commit }}
          submodules: true
          into: /opt/pytorch
        except: [rehearsal]
      - file: {from: rehearsal/pytorch, to: /opt/pytorch, temporary: true}
        only: [rehearsal]
      - run: |
          cd /opt/pytorch/torch_npu/csrc/distributed
          for file in ProcessGroupHCCL.cpp CMakeLists.txt; do
              grep -q BUILD_LIBTORCH "$file" || {
                  echo "$PWD/$file has no BUILD_LIBTORCH, so this source builds libtorch_npu without HCCL. Use a v26 tag."
                  exit 1
              }
          done
        name: the source has HCCL in libtorch
        why: The build takes hours, and v7 tags lack https://gitcode.com/Ascend/pytorch/pull/31394.
      - patch:
          name: install-logging-headers
          why: ProcessGroupHCCL.hpp includes LogContext.h, which 26.0 does not install.
          root: /opt/pytorch
          file: build_libtorch_npu.py
          within: copy_hpp
          find: '"torch_npu/csrc/libs/*.h",'
          insert_after: '"torch_npu/csrc/logging/*.h",'
          temporary: true
      - run: |
          # The vendor's script is not written to run under -e.
          set +e; source /usr/local/Ascend/ascend-toolkit/set_env.sh; set -e
          cd /opt/pytorch
          # The default ABI, 0, is not torch's.
          _GLIBCXX_USE_CXX11_ABI=1 python3 build_libtorch_npu.py
          # Some headers come out as 0550.
          chmod -R a+rX libtorch_npu
        name: compile libtorch_npu

steps:
  - copy: {stage: build, from: /opt/pytorch/libtorch_npu, to: /opt/libtorch_npu}
  - file: {from: example, to: /opt/libtorch_npu/example}

checks:
  - platform: cpu
    name: torch is the CPU build
    except: [rehearsal]
  - elf:
      path: /opt/libtorch_npu/lib/libtorch_npu.so
      exports:
        - c10d_npu::ProcessGroupHCCL::allreduce
        # init_npu with the C++11 ABI's std::string.
        - _ZN9torch_npu8init_npuERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE
        - torch_npu::finalize_npu
      needs: [libhccl.so]
      not_needs: [libtorch_python.so]
      not_imports: ["Py*", "_Py*"]
    name: the library has HCCL and no Python
    entrypoint: true
  - collective: {library: hccl, version: ">=8.5.0", consumer: /opt/libtorch_npu/lib/libtorch_npu.so}
    name: HCCL is new enough
    entrypoint: true
  - collective: {library: hccl, version: "==8.1.RC1"}
    name: HCCL is read from the layout before CANN 8.5
    env: {ASCEND_HOME_PATH: /usr/local/Ascend/ascend-toolkit/8.1.RC1}
    only: [rehearsal]
  - file: /opt/libtorch_npu/include/torch_npu/csrc/logging/LogContext.h
  - command: {argv: [/opt/libtorch_npu/example/build.sh, /tmp/consumer]}
    name: a consumer compiles and links as another user
    entrypoint: true
    uid: 1000
    timeout: 600
  - command: {argv: [/opt/libtorch_npu/example/run.sh], stdout: '^all ranks agree'}
    name: all-reduce through HCCL
    entrypoint: true
    device: true
    timeout: 900
    except: [rehearsal]

variants:
  v26.1:
    description: The C++ library of torch_npu 26.1.0, for torch 2.12 on CANN 9.1.0.
    vars:
      cann: 9.1.0
      torch: 2.12.0
      # The commit that the wheel torch-npu 2.12.0 was built from.
      commit: fa0f83fe49d309dcbc31e264e9e6ed6e5dc49d2d
  rehearsal:
    description: The patch, entrypoint and proofs of ascend-libtorch on Debian's libtorch, with no CANN.
    base: debian:trixie-slim
    hold: []
    stands_in_for: A miniature source tree stands in for torch_npu, and version files and an empty library for CANN.
