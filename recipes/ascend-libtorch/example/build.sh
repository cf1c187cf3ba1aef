#!/bin/sh
# Compiles all_reduce.cpp against libtorch_npu. Needs no NPU. Usage: build.sh OUTPUT
set -eu

torch=/opt/torch npu=/opt/libtorch_npu
# CANN's libraries need the host's driver, which is there only at run time.
# From torch_npu 26.1, ACL's headers include each other as acl/NAME.h.
g++ -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=1 "$(dirname "$0")/all_reduce.cpp" -o "$1" \
    -I$torch/include -I$torch/include/torch/csrc/api/include -I$torch/include/torch/csrc/distributed \
    -I$npu/include -I$npu/include/third_party/acl/inc \
    -L$torch/lib -L$npu/lib -ltorch_npu -ltorch -ltorch_cpu -lc10 -Wl,--allow-shlib-undefined
