description: Iluvatar CoreX cards.
run:
  privileged: true
  needs: ["/dev/iluvatar*"]
  mounts: [/dev, /usr/src, /lib/modules]
  writable: [/dev]
  network: host
  ipc: host
# CoreX's torch also sets torch.version.cuda, and only its metadata says corex.
torch: {local_version: corex, device: cuda, backend: nccl}
toolkit:
  name: CoreX
  folders: [/usr/local/corex*]
  version:
    - {link: /usr/local/corex, pattern: 'corex-(\d[\d.]*)'}
wheels: [ixformer]
driver_libraries: [libcuda.so*, libixml.so*, libixthunk.so*]
driver_symbols: ["cu[A-Z]*", "nvml[A-Z]*", "ixml[A-Z]*"]
collective:
  name: ixccl
  files: [libnccl.so*]
  folders: [/usr/local/corex/lib64]
  under: /usr/local/corex
  symbol: ncclGetVersion
  header: nccl.h
