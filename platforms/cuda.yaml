description: NVIDIA GPUs.
run:
  gpus: true
  needs: [/dev/nvidiactl, "/dev/nvidia[0-9]*"]
  optional_devices: [/dev/infiniband]
  ipc: host
  ulimits: {memlock: "-1"}
torch: {attribute: cuda, device: cuda, backend: nccl}
toolkit:
  name: CUDA
  folders: [/usr/local/cuda*, /opt/nvidia, /opt/hpcx]
  version:
    - {file: /usr/local/cuda/version.json, pattern: '"cuda"\s*:\s*\{[^}]*"version"\s*:\s*"([^"]+)"'}
    - {env: CUDA_VERSION}
wheels: [nvidia-cuda-runtime*, nvidia-cublas*, nvidia-cudnn*, nvidia-nccl*, nvidia-nvshmem*, cupy-cuda*]
driver_libraries: [libcuda.so*, libcudadebugger.so*, libnvidia-*.so*, libnvcuvid.so*, libnvoptix.so*]
driver_symbols: ["cu[A-Z]*", "nvml[A-Z]*"]
collective:
  name: nccl
  files: [libnccl.so*]
  folders: [/usr/local/cuda/lib64, /usr/local/cuda/targets/*/lib, /opt/nccl/lib, /opt/nccl/build/lib]
  symbol: ncclGetVersion
  banner: 'NCCL version (\d+\.\d+\.\d+)'
  header: nccl.h
  system_package: libnccl2
  wheels: [nvidia-nccl*]
  env: NCCL_VERSION
