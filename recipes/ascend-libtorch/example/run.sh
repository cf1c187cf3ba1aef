#!/bin/bash
# Builds the example and runs one rank on each NPU.
set -euo pipefail

work=$(mktemp -d)
"$(dirname "$0")/build.sh" "$work/all_reduce"
devices=(/dev/davinci[0-9]*)
for rank in "${!devices[@]}"; do
    "$work/all_reduce" "$rank" "${#devices[@]}" "$work/store" &
    ranks+=($!)
done
for pid in "${ranks[@]}"; do wait "$pid"; done
echo "all ranks agree: ${#devices[@]}"
