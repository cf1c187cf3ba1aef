#include "torch_npu/csrc/libs/init_npu.h"

#include <stdexcept>

void torch_npu::init_npu(const std::string& device) { throw std::runtime_error("a rehearsal has no " + device); }
void torch_npu::finalize_npu() {}
