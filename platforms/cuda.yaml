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
  system_package: libnccl*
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
gpus:
  targets: 'sm_\d{2,3}'
  code: sm_|compute_
  products:
    data-centre:
      sm_37: [K80]
      sm_52: [M40, M60]
      sm_60: [P100]
      sm_61: [P4, P40]
      sm_70: [V100, V100S]
      sm_75: [T4, T4G]
      sm_80: [A100, A800, A30]
      sm_86: [A10, A10G, A40, A16, A2]
      sm_89: [L4, L40, L40S, L20, L2]
      sm_90: [H100, H200, H800, H20, GH200]
      sm_100: [B200, B100, GB200]
      sm_103: [B300, GB300]
      sm_120: [RTX PRO 4500 Server Edition, RTX PRO 6000 Server Edition]
    workstation:
      sm_75: [Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000]
      sm_86: [RTX A2000, RTX A4000, RTX A4500, RTX A5000, RTX A6000]
      sm_89: [RTX 2000 Ada, RTX 4000 Ada, RTX 4000 SFF Ada, RTX 4500 Ada, RTX 5000 Ada, RTX 5880 Ada, RTX 6000 Ada]
      sm_120: [RTX PRO 2000, RTX PRO 4000, RTX PRO 4500, RTX PRO 5000, RTX PRO 6000]
      sm_121: [GB10]
    consumer:
      sm_61: [GTX 1060, GTX 1070, GTX 1080]
      sm_75: [GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080]
      sm_86: [RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090]
      sm_89: [RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090, RTX 4090D]
      sm_120: [RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090, RTX 5090D]
  aliases:
    RTX PRO 4500 Blackwell Server: RTX PRO 4500 Server Edition
    RTX PRO 6000 Blackwell Server: RTX PRO 6000 Server Edition
    RTX PRO 6000 Server: RTX PRO 6000 Server Edition
  # The GPU operator's labels, and those of GKE and EKS.
  nodes:
    resources: [nvidia.com/gpu*, nvidia.com/mig-*]
    product: ["{nvidia.com/gpu.product}", "{cloud.google.com/gke-accelerator}", "{eks.amazonaws.com/instance-gpu-name}"]
    target: ["{nvidia.com/gpu.compute.major}.{nvidia.com/gpu.compute.minor}"]
    driver:
      - "{nvidia.com/cuda.driver-version.full}"
      - "{nvidia.com/cuda.driver.major}.{nvidia.com/cuda.driver.minor}.{nvidia.com/cuda.driver.rev}"
      - "{nvidia.com/cuda.driver.major}.{nvidia.com/cuda.driver.minor}"
      - "{nvidia.com/cuda.driver-version.major}"
      - "{nvidia.com/cuda.driver.major}"
  arm64: [T4G, GH200, GB200, GB300, GB10]
  brands: {data-centre: [nvidia, tesla], workstation: [nvidiartx, quadrortx, quadro, nvidia], consumer: [geforce]}
  runtime: 'libcu(?:dart|blas|blasLt)(?:-\w+)?\.so\.(\d{1,3})\b'
  own: ["*-packages/nvidia/*", "*/libcublas*", "*/libcuda.so*", "*/libcudart*", "*/libcudnn*", "*/libcudss*",
        "*/libcufft*", "*/libcufile*", "*/libcupti*", "*/libcurand*", "*/libcusolver*", "*/libcusparse*",
        "*/libcutensor*", "*/libnccl[.-]*", "*/libnpp*", "*/libnvblas*", "*/libnvcomp*", "*/libnvidia-*",
        "*/libnvinfer*", "*/libnvJitLink*", "*/libnvjpeg*", "*/libnvperf*", "*/libnvrtc*", "*/libnvshmem*",
        "*/nvshmem_*.so*", "*/libcheckpoint.so", "*/libpcsamplingutil.so", "*/nsight-*"]
  oldest: {11: sm_35, 12: sm_50, 13: sm_75}
  # From the CUDA toolkit's release notes. The first branch of a major version runs all of its minor versions.
  drivers: {410: 10.0, 418: 10.1, 440: 10.2, 450: 11.0, 455: 11.1, 460: 11.2, 465: 11.3, 470: 11.4, 495: 11.5,
            510: 11.6, 515: 11.7, 520: 11.8, 525: 12.0, 530: 12.1, 535: 12.2, 545: 12.3, 550: 12.4, 555: 12.5,
            560: 12.6, 565: 12.7, 570: 12.8, 575: 12.9, 580: 13.0, 590: 13.1, 595: 13.2, 610: 13.3, 615: 13.4}
  ptx: {6.3: 10.0, 6.4: 10.1, 6.5: 10.2, 7.0: 11.0, 7.1: 11.1, 7.2: 11.2, 7.3: 11.3, 7.4: 11.4, 7.5: 11.5, 7.6: 11.6,
        7.7: 11.7, 7.8: 11.8, 8.0: 12.0, 8.1: 12.1, 8.2: 12.2, 8.3: 12.3, 8.4: 12.4, 8.5: 12.5, 8.6: 12.7, 8.7: 12.8,
        8.8: 12.9, 9.0: 13.0, 9.1: 13.1, 9.2: 13.2, 9.3: 13.3, 9.4: 13.4, 9.5: 13.5}
  first: {sm_89: 11.8, sm_90: 11.8, sm_100: 12.8, sm_103: 12.9, sm_120: 12.8, sm_121: 12.9}
  zstd: 550
  libraries:
    cuDNN:
      file: libcudnn.so.*
      oldest: {9.11: sm_75}
      users: [torch, jax-cuda*, tensorflow, onnxruntime-gpu, paddlepaddle-gpu, ctranslate2]
      needed_by: [jax-cuda*-plugin]
    NVRTC: {file: libnvrtc.so.*, needed_by: [cupy-cuda*]}
  compat: [/usr/local/cuda/compat/libcuda.so.*.*, /usr/local/cuda/compat/lib.real/libcuda.so.*.*]
  compat_branches: {11: [418, 450, 470], 12: [470, 525, 535, 550], 13: [535, 550, 570]}
  simulation:
    api: cuda
    maker: NVIDIA
    visible: CUDA_VISIBLE_DEVICES
    marks: [NVIDIA_VISIBLE_DEVICES, CUDA_VERSION, CUDA_HOME]
    common: [H100, A100, L4, B200, T4, V100]
    # From the CUDA programming guide's table of compute capabilities.
    targets:
      sm_37: {threads: 2048, blocks: 16, shared: 112, shared_per_block: 48}
      sm_52: {threads: 2048, blocks: 32, shared: 96, shared_per_block: 48}
      sm_60: {threads: 2048, blocks: 32, shared: 64, shared_per_block: 48}
      sm_61: {threads: 2048, blocks: 32, shared: 96, shared_per_block: 48}
      sm_70: {threads: 2048, blocks: 32, shared: 96, shared_per_block: 96}
      sm_75: {threads: 1024, blocks: 16, shared: 64, shared_per_block: 64}
      sm_80: {threads: 2048, blocks: 32, shared: 164, shared_per_block: 163}
      sm_86: {threads: 1536, blocks: 16, shared: 100, shared_per_block: 99}
      sm_89: {threads: 1536, blocks: 24, shared: 100, shared_per_block: 99}
      sm_90: {threads: 2048, blocks: 32, shared: 228, shared_per_block: 227}
      sm_100: {threads: 2048, blocks: 32, shared: 228, shared_per_block: 227}
      sm_103: {threads: 2048, blocks: 32, shared: 228, shared_per_block: 227}
      sm_120: {threads: 1536, blocks: 24, shared: 100, shared_per_block: 99}
      sm_121: {threads: 1536, blocks: 24, shared: 100, shared_per_block: 99}
    # A name stands for its largest model, Ti and Super included, so that no model is refused that would fit.
    products:
      K80: {memory: 12, multiprocessors: 13}
      M40: {memory: 24, multiprocessors: 24}
      M60: {memory: 8, multiprocessors: 16}
      P100: {memory: 16, multiprocessors: 56}
      P4: {memory: 8, multiprocessors: 20}
      P40: {memory: 24, multiprocessors: 30}
      V100: {memory: 32, multiprocessors: 80}
      V100S: {memory: 32, multiprocessors: 80}
      T4: {memory: 16, multiprocessors: 40}
      T4G: {memory: 16, multiprocessors: 40}
      A100: {memory: 80, multiprocessors: 108}
      A800: {memory: 80, multiprocessors: 108}
      A30: {memory: 24, multiprocessors: 56}
      A10: {memory: 24, multiprocessors: 72}
      A10G: {memory: 24, multiprocessors: 80}
      A40: {memory: 48, multiprocessors: 84}
      A16: {memory: 16, multiprocessors: 10}
      A2: {memory: 16, multiprocessors: 10}
      L4: {memory: 24, multiprocessors: 58}
      L40: {memory: 48, multiprocessors: 142}
      L40S: {memory: 48, multiprocessors: 142}
      L20: {memory: 48, multiprocessors: 92}
      H100: {memory: 80, multiprocessors: 132}
      H200: {memory: 141, multiprocessors: 132}
      H800: {memory: 80, multiprocessors: 132}
      H20: {memory: 141, multiprocessors: 78}
      GH200: {memory: 144, multiprocessors: 132}
      B200: {memory: 180, multiprocessors: 148}
      B100: {memory: 180, multiprocessors: 148}
      GB200: {memory: 186, multiprocessors: 152}
      B300: {memory: 270, multiprocessors: 148}
      GB300: {memory: 280, multiprocessors: 152}
      Quadro RTX 4000: {memory: 8, multiprocessors: 36}
      Quadro RTX 5000: {memory: 16, multiprocessors: 48}
      Quadro RTX 6000: {memory: 24, multiprocessors: 72}
      Quadro RTX 8000: {memory: 48, multiprocessors: 72}
      RTX A2000: {memory: 12, multiprocessors: 26}
      RTX A4000: {memory: 16, multiprocessors: 48}
      RTX A4500: {memory: 20, multiprocessors: 56}
      RTX A5000: {memory: 24, multiprocessors: 64}
      RTX A6000: {memory: 48, multiprocessors: 84}
      RTX 2000 Ada: {memory: 16, multiprocessors: 22}
      RTX 4000 Ada: {memory: 20, multiprocessors: 48}
      RTX 5000 Ada: {memory: 32, multiprocessors: 100}
      RTX 6000 Ada: {memory: 48, multiprocessors: 142}
      RTX PRO 4000: {memory: 24, multiprocessors: 70}
      RTX PRO 4500: {memory: 32, multiprocessors: 82}
      RTX PRO 5000: {memory: 72, multiprocessors: 110}
      RTX PRO 6000: {memory: 96, multiprocessors: 188}
      RTX PRO 4500 Server Edition: {memory: 32, multiprocessors: 82}
      RTX PRO 6000 Server Edition: {memory: 96, multiprocessors: 188}
      RTX 4000 SFF Ada: {memory: 20, multiprocessors: 48}
      RTX 4500 Ada: {memory: 24, multiprocessors: 60}
      RTX 5880 Ada: {memory: 48, multiprocessors: 110}
      RTX PRO 2000: {memory: 16, multiprocessors: 34}
      RTX 4090D: {memory: 24, multiprocessors: 114}
      RTX 5090D: {memory: 32, multiprocessors: 170}
      GB10: {memory: 128, multiprocessors: 48}
      GTX 1060: {memory: 6, multiprocessors: 10}
      GTX 1070: {memory: 8, multiprocessors: 15}
      GTX 1080: {memory: 11, multiprocessors: 28}
      GTX 1650: {memory: 4, multiprocessors: 14}
      GTX 1660: {memory: 6, multiprocessors: 22}
      RTX 2060: {memory: 12, multiprocessors: 34}
      RTX 2070: {memory: 8, multiprocessors: 36}
      RTX 2080: {memory: 11, multiprocessors: 68}
      RTX 3050: {memory: 8, multiprocessors: 20}
      RTX 3060: {memory: 12, multiprocessors: 28}
      RTX 3070: {memory: 8, multiprocessors: 46}
      RTX 3080: {memory: 12, multiprocessors: 70}
      RTX 3090: {memory: 24, multiprocessors: 82}
      RTX 4050: {memory: 6, multiprocessors: 20}
      RTX 4060: {memory: 16, multiprocessors: 34}
      RTX 4070: {memory: 16, multiprocessors: 66}
      RTX 4080: {memory: 16, multiprocessors: 76}
      RTX 4090: {memory: 24, multiprocessors: 128}
      RTX 5050: {memory: 8, multiprocessors: 20}
      RTX 5060: {memory: 16, multiprocessors: 36}
      RTX 5070: {memory: 16, multiprocessors: 70}
      RTX 5080: {memory: 16, multiprocessors: 84}
      RTX 5090: {memory: 32, multiprocessors: 170}
