#!/bin/sh
# Names what DeepEP would miss in this container, then runs the command. Importing and compiling need no GPU,
# so nothing here stops the start.
set -eu

warn() { printf 'deepep-cuda: %s\n' "$1" >&2; }

if [ "${IMGKIT_SKIP_DEVICE_CHECK-0}" != 1 ]; then
    [ -e /dev/nvidiactl ] || warn "no GPU is attached. Add: --gpus all"
    [ "$(df -Pk /dev/shm | awk 'END { print $2 }')" -gt 65536 ] || warn "/dev/shm has only 64 MB. Add: --ipc host"
    if [ -d /dev/infiniband ] && [ "$(ulimit -l)" != unlimited ]; then
        warn "RDMA needs to lock memory. Add: --ulimit memlock=-1"
    fi
fi
if ! mkdir -p "${HOME-}/.deep_ep" 2> /dev/null || [ ! -w "${HOME-}/.deep_ep" ]; then
    warn "user $(id -u) cannot write ${HOME-}/.deep_ep, where kernels are compiled. Add: --env HOME=/tmp"
fi
exec "$@"
