#pragma once
#include <string>

namespace torch_npu {
void init_npu(const std::string& device);
void finalize_npu();
}
