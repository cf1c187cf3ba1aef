"""What Python programs do on a GPU, rightly and wrongly. The argument names the function to run."""

import multiprocessing
import os
import signal
import subprocess
import sys


def _torch():
    import torch

    return torch


def _ones(*shape, **options):
    return _torch().ones(*shape or (4,), device="cuda", **options)


def _llama():
    import transformers

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=512, **sizes)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=_torch().bfloat16).cuda()


def _raw(source, name="kernel", **options):
    import cupy

    cupy.RawKernel(source, name, **options)((1,), (32,), ())
    cupy.cuda.Device().synchronize()


def llama_forward():
    _llama()(_ones(1, 8).long())


def llama_generate():
    signal.alarm(60)  # with no results, it never ends
    _llama().generate(_ones(1, 8).long(), max_new_tokens=8, do_sample=True)


def llama_lora():
    import peft

    model = peft.get_peft_model(_llama(), peft.LoraConfig(target_modules=["q_proj"]))
    model(_ones(1, 8).long(), labels=_ones(1, 8).long()).loss.backward()


def resnet_mixed_precision():
    import torchvision

    torch, model = _torch(), torchvision.models.resnet18().cuda()
    scaler, optimizer = torch.amp.GradScaler(), torch.optim.SGD(model.parameters(), lr=0.1)
    torch.backends.cudnn.benchmark = True
    with torch.autocast("cuda"):
        loss = model(_ones(2, 3, 64, 64)).mean()
    scaler.scale(loss).backward()
    scaler.step(optimizer)


def vision_transformer():
    import timm

    timm.create_model("vit_tiny_patch16_224").cuda().half()(_ones(1, 3, 224, 224).half()).argmax().item()


def boxes():
    import torchvision

    torchvision.ops.nms(_ones(8, 4), _ones(8), 0.5)


def lstm():
    _torch().nn.LSTM(8, 8).cuda()(_ones(4, 2, 8))


def compiled():
    _torch().compile(lambda x: (x @ x).relu().sum())(_ones(64, 64))


def compiled_to_graphs():
    function = _torch().compile(lambda x: (x @ x).relu(), mode="reduce-overhead")
    for _ in range(3):
        function(_ones(64, 64))


def graph():
    torch, values = _torch(), _ones()
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        values += 1
    captured.replay()


def graph_that_reads():
    torch, values = _torch(), _ones()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        values.sum().item()


def loader():
    torch = _torch()
    for (batch,) in torch.utils.data.DataLoader([[torch.ones(4)]] * 8, num_workers=2, pin_memory=True):
        batch.cuda(non_blocking=True)


def fourier():
    _torch().fft.rfft(_ones(64))


def solve():
    _torch().linalg.inv(_torch().eye(8, device="cuda"))


def sparse():
    _ones(8, 8).to_sparse_csr() @ _ones(8, 8)


def sort_and_mask():
    values = _torch().randn(1000, device="cuda")
    print(values[values > 0].sort().values.unique().shape)


def eight_bits():
    torch = _torch()
    values, scale = _ones(32, 32).to(torch.float8_e4m3fn), _ones(1)
    torch._scaled_mm(values, values.t(), scale, scale, out_dtype=torch.bfloat16)


def profiled():
    with _torch().profiler.profile():
        _ones() + 1


def monitored():
    torch = _torch()
    print(
        torch.cuda.utilization(), torch.cuda.temperature(), torch.cuda.mem_get_info(), torch.cuda.list_gpu_processes()
    )


def deterministic():
    _torch().use_deterministic_algorithms(True)
    _ones(8, 8) @ _ones(8, 8)


def data_parallel():
    torch = _torch()
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4).cuda())(_ones()).sum().backward()
    torch.distributed.destroy_process_group()


def integer_product():
    _ones(8, 8).long() @ _ones(8, 8).long()


def mixed_types():
    _torch().nn.Linear(4, 4).cuda()(_ones().half())


def mixed_devices():
    _torch().nn.Linear(4, 4).cuda()(_torch().ones(4))


def wrong_shapes():
    _ones(4, 8) @ _ones(4, 8)


def index_out_of_range():
    _torch().nn.Embedding(4, 4).cuda()(_ones().long() * 9).sum().item()


def too_much_memory():
    _ones(1 << 36)


def _in_a_fork(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    sys.exit(child.exitcode)


def forked():
    _ones()
    _in_a_fork(_ones)


def forked_after_asking():
    _torch().cuda.is_available()
    _in_a_fork(_ones)


def forked_after_counting():
    _torch().cuda.device_count()
    _in_a_fork(_ones)


def forked_after_importing():
    import cupy

    _in_a_fork(lambda: cupy.ones(4))


def forked_after_cupy():
    import cupy

    cupy.ones(4)
    _in_a_fork(lambda: cupy.ones(1 << 24))


def loader_after_training():
    _llama()(_ones(1, 8).long())
    loader()


def hidden_from_a_child():
    subprocess.run([sys.executable, "-c", "import torch; torch.cuda.is_available()"], env={"CUDA_VISIBLE_DEVICES": ""})
    _ones()


def hidden_too_late():
    _ones()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    _ones(1 << 26)


def empty_batch():
    values = _ones(0, 8)
    (values @ _ones(8, 8)).softmax(-1).sum(0).topk(2)


def wide_operations():
    values = _ones(64, 150_000)
    values.softmax(-1).cumsum(-1).sort(), values.topk(50), _torch().nn.functional.layer_norm(values, (150_000,))
    _torch().multinomial(values, 1), values.half().log_softmax(-1)


def attention_kinds():
    torch, query = _torch(), _ones(2, 8, 512, 128).bfloat16().requires_grad_()
    from torch.nn.attention import SDPBackend, sdpa_kernel

    for each in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        with sdpa_kernel(each):
            torch.nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()


def flex_attention():
    from torch.nn.attention.flex_attention import flex_attention

    query = _ones(1, 4, 256, 128).half()
    _torch().compile(flex_attention)(query, query, query)


def tuned():
    _torch().compile(lambda x: (x @ x).relu(), mode="max-autotune")(_ones(512, 512).half())


def jax_network():
    import jax

    assert jax.default_backend() == "gpu"
    values = jax.random.normal(jax.random.key(0), (64, 64))
    jax.jit(jax.grad(lambda x: jax.nn.softmax(x @ x).sum()))(values).block_until_ready()


def cupy_arrays():
    import cupy

    (cupy.arange(64.0).reshape(8, 8) @ cupy.ones((8, 8))).sum().get()


def cupy_random():
    import cupy

    cupy.random.rand(8)


def cupy_kernel():
    _raw('extern "C" __global__ void kernel() {}')


def cupy_kernel_of_another_name():
    _raw("__global__ void kernel() {}")


def smi_table():
    subprocess.run(["nvidia-smi"], check=True)


def smi_query():
    fields = "index,name,memory.total,memory.used,utilization.gpu,temperature.gpu,compute_cap"
    subprocess.run(["nvidia-smi", f"--query-gpu={fields}", "--format=csv"], check=True)


def smi_topology():
    subprocess.run(["nvidia-smi", "topo", "-m"], check=True)


NAMES = [name for name, each in list(globals().items()) if name[0] != "_" and callable(each)]
if __name__ == "__main__":
    globals()[sys.argv[1]]()
