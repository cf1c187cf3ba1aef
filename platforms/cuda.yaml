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
signs:
  driver: {files: [libcuda.so.1, libnvidia-ml.so.1], folders: [/usr/lib/$MULTIARCH, /usr/lib64], least_bytes: 500000}
  no_device:
    - no CUDA(-capable)? (GPUs?|devices?)
    - Found no NVIDIA driver
    - CUDA driver version is insufficient|cudaErrorInsufficientDriver|cudaErrorNoDevice|CUDA_ERROR_NO_DEVICE
    - NVML Shared Library Not Found|NVML_?Error_?(LibraryNotFound|DriverNotLoaded)
    - 0 active drivers|Failed to infer device type
    - (CUDA|NVIDIA) (driver|device|GPU)( library)? (is |was |cannot be |could not be )?(not |un)?(found|available|detected)
  arch_list: [TORCH_CUDA_ARCH_LIST]
  toolkit_major: ['[-+]cu(?:da)?-?(1\d)', '/cuda-(\d+)', '/cu(\d+)/', 'libcu(?:dart|blas|blasLt)\.so\.(\d+)']
  libraries:
    - {files: [libcudnn*.so*], functions: [cudnnGetVersion, cudnnGetProperty], built_with: cudnnGetCudartVersion}
    - {files: [libnccl.so*], functions: [ncclGetVersion], banner: 'NCCL version [\d.]+(\+cuda[\d.]+)?'}
    - files: [libcublas.so*, libcublasLt.so*]
      functions: [cublasGetProperty, cublasLtGetProperty, cublasLtGetVersion, cublasGetVersion_v2, cublasGetVersion]
    - {files: [libcudart.so*], functions: [cudaRuntimeGetVersion]}
    - {files: [libcufft.so*], functions: [cufftGetProperty, cufftGetVersion]}
    - {files: [libcurand.so*], functions: [curandGetProperty, curandGetVersion]}
    - {files: [libcusolver.so*], functions: [cusolverGetProperty, cusolverGetVersion]}
    - {files: [libcusparse.so*], functions: [cusparseGetProperty]}
    - {files: [libcusparseLt.so*], functions: [cusparseLtGetProperty]}
    - {files: [libnvrtc.so*], functions: [nvrtcVersion]}
    - {files: [libnvJitLink.so*], functions: [nvJitLinkVersion]}
    - {files: [libnvshmem_host.so*], functions: [nvshmemx_vendor_get_version_info]}
    - {files: [libcupti.so*], functions: [cuptiGetVersion]}
