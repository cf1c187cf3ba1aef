# The first line of a `run` script reads this, under bash or sh, so that a failure names the script's line.
imgkit_script=$0
imgkit_failed() {
    [ "$1" = 0 ] || [ -z "$2" ] || printf 'imgkit: line %s of the script failed: %s\n' "$2" \
        "$(sed -n "1s/^[^;]*; //; $2s/^[[:space:]]*//p" "$imgkit_script")"
}
if [ -n "${BASH_VERSION:-}" ]; then
    # A subshell's failure need not end the script. In a sourced file, the nearest line of the script's own counts.
    imgkit_stops() {
        local frame=1
        while [ "${BASH_SOURCE[frame]:-$imgkit_script}" != "$imgkit_script" ]; do frame=$((frame + 1)); done
        [ "$BASH_SUBSHELL" != 0 ] || imgkit_failed "$1" "${BASH_LINENO[frame - 1]:-}"
    }
    set -E
    # What these print goes to the script's stderr, and what `set -x` would print of them goes nowhere.
    trap '{ imgkit_status=$?; case $- in *e*) imgkit_stops $imgkit_status ;; esac; } >&2 2> /dev/null' ERR
    shopt -qo posix || eval 'exit() { { set -- "${1:-$?}"; imgkit_stops "$1"; } >&2 2> /dev/null; builtin exit "$1"; }'
else
    # BusyBox has these. dash has no ERR, and may have no LINENO.
    if (trap : ERR) 2> /dev/null; then
        set -E
        trap '{ case $- in *e*) imgkit_line=$LINENO ;; esac; } 2> /dev/null' ERR
    fi
    alias exit='imgkit_line=${LINENO:-} exit'
    trap '{ imgkit_failed $? "${imgkit_line:-}"; } >&2 2> /dev/null' EXIT
fi
