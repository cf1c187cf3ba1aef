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
  simulation:
    api: hip
    maker: AMD
    visible: HIP_VISIBLE_DEVICES
    marks: [ROCM_PATH, ROCM_HOME, PYTORCH_ROCM_ARCH]
    common: [MI300X, MI250X, MI355X, RX 7900]
    targets:
      gfx906: {threads: 2560, blocks: 32, shared: 64, shared_per_block: 64, warp: 64}
      gfx908: {threads: 2560, blocks: 32, shared: 64, shared_per_block: 64, warp: 64}
      gfx90a: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64, warp: 64}
      gfx942: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64, warp: 64}
      gfx950: {threads: 2048, blocks: 32, shared: 160, shared_per_block: 160, warp: 64}
      gfx1030: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1031: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1032: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1100: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1101: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1102: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1151: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1200: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
      gfx1201: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 64}
    # As HIP counts: an MI250 is two devices, and a Radeon's compute units come in pairs.
    products:
      MI50: {memory: 32, multiprocessors: 60}
      MI60: {memory: 32, multiprocessors: 64}
      MI100: {memory: 32, multiprocessors: 120}
      MI210: {memory: 64, multiprocessors: 104}
      MI250: {memory: 64, multiprocessors: 104}
      MI250X: {memory: 64, multiprocessors: 110}
      MI300X: {memory: 192, multiprocessors: 304}
      MI300A: {memory: 128, multiprocessors: 228}
      MI308X: {memory: 192, multiprocessors: 80}
      MI325X: {memory: 256, multiprocessors: 304}
      MI350X: {memory: 288, multiprocessors: 256}
      MI355X: {memory: 288, multiprocessors: 256}
      W6800: {memory: 32, multiprocessors: 30}
      V620: {memory: 32, multiprocessors: 36}
      W7800: {memory: 48, multiprocessors: 35}
      W7900: {memory: 48, multiprocessors: 48}
      W7700: {memory: 16, multiprocessors: 24}
      V710: {memory: 28, multiprocessors: 27}
      R9700: {memory: 32, multiprocessors: 32}
      RX 6800: {memory: 16, multiprocessors: 36}
      RX 6900: {memory: 16, multiprocessors: 40}
      RX 6950: {memory: 16, multiprocessors: 40}
      RX 6700: {memory: 12, multiprocessors: 20}
      RX 6750: {memory: 12, multiprocessors: 20}
      RX 6600: {memory: 8, multiprocessors: 16}
      RX 7900: {memory: 24, multiprocessors: 48}
      RX 7700: {memory: 12, multiprocessors: 27}
      RX 7800: {memory: 16, multiprocessors: 30}
      RX 7600: {memory: 16, multiprocessors: 16}
      8060S: {memory: 128, multiprocessors: 20}
      RX 9060: {memory: 16, multiprocessors: 16}
      RX 9070: {memory: 16, multiprocessors: 32}
