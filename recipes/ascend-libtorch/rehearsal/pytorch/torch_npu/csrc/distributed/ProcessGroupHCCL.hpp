#pragma once
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "torch_npu/csrc/logging/LogContext.h"

namespace c10d_npu {
class ProcessGroupHCCL : public c10d::Backend {
public:
    ProcessGroupHCCL(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size);
    c10::intrusive_ptr<c10d::Work> allreduce(std::vector<at::Tensor>&, const c10d::AllreduceOptions&) override;
};
}
