#include "torch_npu/csrc/distributed/ProcessGroupHCCL.hpp"

#ifndef BUILD_LIBTORCH
#include <Python.h>
#endif

namespace c10d_npu {
ProcessGroupHCCL::ProcessGroupHCCL(const c10::intrusive_ptr<c10d::Store>&, int rank, int size) : Backend(rank, size) {}

c10::intrusive_ptr<c10d::Work> ProcessGroupHCCL::allreduce(std::vector<at::Tensor>&, const c10d::AllreduceOptions&) {
    throw std::runtime_error("a rehearsal has no HCCL");
}
}
