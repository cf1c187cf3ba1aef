// One rank of an all-reduce through HCCL, with no Python. Usage: all_reduce RANK SIZE STORE_FILE
#include <ATen/ops/full.h>
#include <torch/csrc/distributed/c10d/FileStore.hpp>

#include <iostream>
#include <string>
#include <vector>

#include "torch_npu/csrc/distributed/ProcessGroupHCCL.hpp"
#include "torch_npu/csrc/libs/init_npu.h"

static bool sums_correctly(int rank, int size, const std::string& store_file) {
    auto store = c10::make_intrusive<c10d::FileStore>(store_file, size);
    auto group = c10::make_intrusive<c10d_npu::ProcessGroupHCCL>(store, rank, size);
    at::Device device(c10::DeviceType::PrivateUse1, static_cast<c10::DeviceIndex>(rank));
    std::vector<at::Tensor> tensors{at::full({1 << 18}, rank + 1.0, at::kFloat).to(device)};
    group->allreduce(tensors, c10d::AllreduceOptions())->wait();
    return tensors[0].cpu().eq(size * (size + 1) / 2).all().item<bool>();
}

int main(int count, char** arguments) {
    if (count != 4) {
        std::cerr << "usage: all_reduce RANK SIZE STORE_FILE\n";
        return 2;
    }
    const int rank = std::stoi(arguments[1]);
    torch_npu::init_npu("npu:" + std::to_string(rank));
    const bool correct = sums_correctly(rank, std::stoi(arguments[2]), arguments[3]);
    torch_npu::finalize_npu();
    std::cout << "rank " << rank << (correct ? " has the sum\n" : " has a wrong sum\n");
    return correct ? 0 : 1;
}
