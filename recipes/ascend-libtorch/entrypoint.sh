#!/bin/bash
# Loads CANN, names the devices and mounts that are missing, and runs the command. Compiling needs no NPU,
# so only a missing CANN stops the start.

warn() { printf 'ascend-libtorch: %s\n' "$1" >&2; }

# The vendor's scripts need bash, read unset variables, and would take the container's arguments for their own.
load() {
    local script=$1
    shift
    [[ -f $script ]] && { source "$script"; true; }
}

if ! load /usr/local/Ascend/ascend-toolkit/set_env.sh; then
    warn "/usr/local/Ascend/ascend-toolkit/set_env.sh is missing. Mount the driver's folders, not all of /usr/local/Ascend."
    exit 69
fi
load "$ASCEND_HOME_PATH/share/info/ascendnpu-ir/bin/set_env.sh"
load /usr/local/Ascend/nnal/atb/set_env.sh

if [[ ${IMGKIT_SKIP_DEVICE_CHECK-0} != 1 ]]; then
    compgen -G '/dev/davinci[0-9]*' > /dev/null || warn "no NPU is attached. Add: --device /dev/davinci0"
    for device in /dev/davinci_manager /dev/devmm_svm /dev/hisi_hdc; do
        if [[ ! -e $device ]]; then
            warn "$device is missing. Add: --device $device"
        elif [[ ! -w $device ]]; then
            warn "user $UID cannot open $device. Add: --group-add $(stat -Lc %g "$device")"
        fi
    done
    for path in /usr/local/dcmi /usr/local/bin/npu-smi /usr/local/Ascend/driver/{lib64,version.info} /etc/ascend_install.info; do
        [[ -e $path ]] || warn "$path is not mounted. Add: --volume $path:$path:ro"
    done
fi
exec "$@"
