description: AMD GPUs.
run:
  devices: [/dev/kfd, /dev/dri]
  groups: [video]
  capabilities: [SYS_PTRACE]
  security: [seccomp=unconfined]
  ipc: host
torch: {attribute: hip, device: cuda, backend: nccl}
toolkit:
  name: ROCm
  folders: [/opt/rocm*, /opt/amdgpu]
  version:
    - {file: /opt/rocm/.info/version, pattern: '^(\d[\d.]*)'}
wheels: [pytorch-triton-rocm, triton-rocm, rocm-sdk-*, amd-aiter, cupy-rocm*]
collective:
  name: rccl
  files: [librccl.so*]
  folders: [/opt/rocm/lib, /opt/rocm-*/lib]
  symbol: ncclGetVersion
  header: rccl/rccl.h
