"""What programs do with torch on a GPU. Its arguments name the functions to run."""

import sys

import torch


def ones():
    return torch.ones(4, device="cuda")


def add():
    print(ones() + 1)


def train():
    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.ReLU(), torch.nn.Conv2d(8, 4, 3)]
    model = torch.nn.Sequential(*layers).cuda()
    loss = model(torch.randn(2, 3, 16, 16).cuda()).mean()
    loss.backward()
    torch.optim.AdamW(model.parameters()).step()
    print(loss.item())


def convolve():
    torch.nn.Conv2d(3, 8, 3).cuda()(torch.randn(2, 3, 16, 16).cuda())


def attend():
    query = torch.randn(2, 4, 128, 64, device="cuda", dtype=torch.half, requires_grad=True)
    torch.nn.functional.scaled_dot_product_attention(query, query, query, is_causal=True).sum().backward()


def forward():
    import transformers

    config = transformers.AutoConfig.from_pretrained("/models/tiny")
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).cuda()
    print(model(torch.tensor([[1, 2, 3]], device="cuda")).logits.shape)


def with_triton():
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def fill(values):
        tl.store(values + tl.arange(0, 4), 1.0)

    fill[(1,)](ones())


def with_nvrtc():
    torch.special.i0e(ones())


def with_flashinfer():
    import flashinfer

    flashinfer.sampling.top_k_sampling_from_probs(torch.rand(2, 64, device="cuda"), 4)


def with_cute():
    import flashinfer

    flashinfer.norm.rmsnorm(torch.ones(2, 64, device="cuda").half(), torch.ones(64, device="cuda").half())


def with_extension():
    from torch.utils.cpp_extension import load_inline

    kernel = """
    __global__ void nothing() {}
    extern "C" const char *run() { nothing<<<1, 1>>>(); auto status = cudaGetLastError();
                                   return status ? cudaGetErrorString(status) : nullptr; }
    """
    binding = """
    #include <torch/library.h>
    extern "C" const char *run();
    TORCH_LIBRARY(own, library) { library.def("run", [] { auto error = run(); TORCH_CHECK(!error, error); }); }
    """
    load_inline("own", binding, kernel, is_python_module=False, no_implicit_headers=True)
    torch.ops.own.run()


def all_reduce():
    group = torch.distributed
    group.init_process_group("nccl", init_method="tcp://127.0.0.1:29500", rank=0, world_size=1)
    group.all_reduce(ones())
    group.destroy_process_group()


def compare():
    torch.testing.assert_close((ones() + 1).cpu(), torch.full((4,), 2.0))


def second_gpu():
    torch.ones(4, device="cuda:1")


for name in sys.argv[1:]:
    globals()[name]()
