#!/bin/sh
# Starts `vllm serve` with the arguments given, once the GPU is known to be usable.
# Any other command runs as it is.
set -eu

case "${1-} ${2-}" in
    "vllm serve") shift 2 ;;
    "serve "*) shift ;;
    -* | " ") ;;
    *) if [ ! -d "$1" ] && command -v "$1" > /dev/null; then exec "$@"; fi ;;
esac

faults=0
fault() {
    printf 'rocm-vllm: %s\n' "$1" >&2
    faults=1
}

usable() { [ -r "$1" ] && [ -w "$1" ]; }

locked_out() {
    fault "user $(id -u) cannot open $1. Add: --group-add $(stat -Lc %g "$1")"
}

check_devices() {
    if [ ! -e /dev/kfd ]; then
        fault "/dev/kfd is missing. Add: --device /dev/kfd"
    elif ! usable /dev/kfd; then
        locked_out /dev/kfd
    fi
    for node in /dev/dri/renderD*; do
        if usable "$node"; then return; fi
    done
    if [ -e "$node" ]; then locked_out "$node"; else fault "/dev/dri has no render node. Add: --device /dev/dri"; fi
}

case " $* " in
    *" --help"* | *" -h "*) ;;
    *) [ "${IMGKIT_SKIP_DEVICE_CHECK-0}" = 1 ] || check_devices ;;
esac
if [ "$faults" = 1 ]; then
    echo "rocm-vllm: 'imgkit run rocm-vllm --print' shows every flag. IMGKIT_SKIP_DEVICE_CHECK=1 starts anyway." >&2
    exit 69
fi
exec vllm serve "$@"
