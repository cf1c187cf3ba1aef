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
  # ROCm that comes by pip has no /opt/rocm: each of its wheels has a _rocm_sdk_* folder in site-packages.
  folders: [/opt/rocm*, /opt/amdgpu, /*-packages/_rocm_sdk_*]
  version:
    - {file: /opt/rocm/.info/version, pattern: &number '^(\d[\d.]*)'}
    - {file: $ROCM_PATH/.info/version, pattern: *number}
    - {file: $VIRTUAL_ENV/lib/python3*/site-packages/_rocm_sdk_*/.info/version, pattern: *number}
    - {file: /opt/*/lib/python3*/site-packages/_rocm_sdk_*/.info/version, pattern: *number}
    - {file: /opt/*/envs/*/lib/python3*/site-packages/_rocm_sdk_*/.info/version, pattern: *number}
    - {file: /usr/local/lib*/python3*/*-packages/_rocm_sdk_*/.info/version, pattern: *number}
wheels: [pytorch-triton-rocm, triton-rocm, rocm-sdk-*, amd-torch-device-*, amd-aiter, cupy-rocm*]
collective:
  name: rccl
  files: [librccl.so*]
  folders:
    - /opt/rocm/lib
    - /opt/rocm-*/lib
    - $ROCM_PATH/lib
    - $VIRTUAL_ENV/lib/python3*/site-packages/_rocm_sdk_*/lib
    - /opt/*/lib/python3*/site-packages/_rocm_sdk_*/lib
    - /opt/*/envs/*/lib/python3*/site-packages/_rocm_sdk_*/lib
    - /usr/local/lib*/python3*/*-packages/_rocm_sdk_*/lib
  symbol: ncclGetVersion
  header: rccl/rccl.h
signs:
  no_device:
    - No HIP GPUs|no ROCm-capable device|hipErrorNoDevice
    - /dev/kfd|ROCk module is NOT loaded|AMDSMI_STATUS_DRIVER_NOT_LOADED
    - Get GPU arch from rocminfo failed|0 active drivers|Failed to infer device type
  arch_list: [PYTORCH_ROCM_ARCH, GPU_ARCHS]
  toolkit_major: ['[/+]rocm-?(\d)', 'libamdhip64\.so\.(\d+)']
  libraries:
    - {files: [librccl.so*], functions: [ncclGetVersion]}
    - {files: [libamdhip64.so*], functions: [hipRuntimeGetVersion]}
    - {files: [libMIOpen.so*], functions: [miopenGetVersion]}
    - {files: [librocblas.so*, libhipblas*.so*, librocsolver.so*, librocsparse.so*, libhsa-runtime64.so*]}
gpus:
  targets: 'gfx\d{1,2}[\da-f]{2}'
  code: gfx|amdgcn
  products:
    data-centre:
      gfx906: [MI50, MI60]
      gfx908: [MI100]
      gfx90a: [MI210, MI250, MI250X]
      gfx942: [MI300X, MI300A, MI308X, MI325X]
      gfx950: [MI350X, MI355X]
      gfx1250: [MI455X]
    workstation:
      gfx1030: [W6800, V620]
      gfx1100: [W7800, W7900]
      gfx1101: [W7700, V710]
      gfx1201: [R9700]
    consumer:
      gfx1030: [RX 6800, RX 6900, RX 6950]
      gfx1031: [RX 6700, RX 6750]
      gfx1032: [RX 6600]
      gfx1100: [RX 7900]
      gfx1101: [RX 7700, RX 7800]
      gfx1102: [RX 7600]
      gfx1151: [8060S]
      gfx1200: [RX 9060]
      gfx1201: [RX 9070]
  aliases: {MI325: MI325X, MI350: MI350X, MI355: MI355X, 738C: MI100, 7408: MI250X, 740C: MI250, 740F: MI210,
            74A0: MI300A, 74A1: MI300X, 74A2: MI308X, 74A5: MI325X, 74B5: MI300X, 75A0: MI350X, 75A3: MI355X}
  nodes:
    resources: [amd.com/gpu, amd.com/?px_nps*]
    product: ["{amd.com/gpu.product-name}", "{beta.amd.com/gpu.product-name}", "{amd.com/gpu.device-id}",
              "{beta.amd.com/gpu.device-id}"]
  runtime: 'libamdhip64(?:-\w+)?\.so\.(\d{1,3})\b'
  own: ["*/libamdhip64*", "*/libhip[a-z]*", "*/libMIOpen*", "*/librccl*", "*/libroc[a-z]*", "*/rocblas/*", "*/hipblaslt/*"]
  kernel_folders: ["*/rocblas/library", "*/rocblas/*/library", "*/hipblaslt/library"]
