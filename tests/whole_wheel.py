"""Shows that an installed PyTorch can do a team's work: python whole_wheel.py [cpu | gpu | CHECK ...]

Run it with the Python that holds the wheels. Each check runs in a process of its own, compares its result
with a reference, and on a GPU names a kernel of the library that it is about. `extension` and `compile` need
g++, Python's headers, setuptools and ninja. The exit code is the number of checks that failed.
"""

import copy
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import distributed
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close

EXTENSION = "torch::Tensor twice(torch::Tensor values) { return values + values; }"


def traced(work, pattern):
    """Run the work under the profiler. Returns its result, and a kernel whose name has the pattern."""
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as window:
        result = work()
        torch.cuda.synchronize()
    kernels = sorted({event.name for event in window.events() if event.device_type.name == "CUDA"})
    wanted = [name for name in kernels if re.search(pattern, name)]
    assert wanted, f"no kernel is like {pattern}: {kernels}"
    return result, wanted[0][:90]


def attention(backend, pattern):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def forward_and_back(inputs):
        result = functional.scaled_dot_product_attention(*inputs, is_causal=True)
        return [result, *torch.autograd.grad(result.sum(), inputs)]

    inputs = [torch.randn(2, 4, 256, 64).half() for _ in range(3)]
    with sdpa_kernel(SDPBackend.MATH):
        reference = forward_and_back([one.double().requires_grad_() for one in inputs])
    with sdpa_kernel(getattr(SDPBackend, backend)):
        results, kernel = traced(
            lambda: forward_and_back([one.cuda().requires_grad_() for one in inputs]), pattern
        )
    assert_close([one.cpu().double() for one in results], reference, atol=2e-2, rtol=2e-2)
    return kernel


def compiled():
    def function(values):
        return (values.sin() + 1).relu() * 2

    values, fast = torch.randn(4096), torch.compile(function, fullgraph=True)
    fast(values.cuda())
    result, kernel = traced(lambda: fast(values.cuda()), "^triton_")
    assert_close(result.cpu(), function(values))
    return kernel


def eig():
    """MAGMA leaves a matrix of under a few hundred rows to the CPU. Later releases use cuSOLVER."""
    matrix = torch.randn(1024, 1024, dtype=torch.float64)
    (values, vectors), kernel = traced(
        lambda: torch.linalg.eig(matrix.cuda()), "(?i)magma|gemv|lacpy|laset|geev"
    )
    values, vectors = values.cpu(), vectors.cpu()
    assert_close(matrix.to(vectors.dtype) @ vectors, vectors * values, atol=1e-8, rtol=1e-6)
    assert_close(values.abs().sort().values, torch.linalg.eigvals(matrix).abs().sort().values)
    return kernel


def nccl():
    """With one rank, a sum needs no kernel. An average has NCCL launch one."""
    store = distributed.TCPStore("127.0.0.1", 0, 1, is_master=True)
    distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    model, inputs = torch.nn.Linear(64, 8).double(), torch.randn(16, 64).double()
    parallel = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(model).cuda())

    def average(_, bucket):
        reducing = distributed.all_reduce(bucket.buffer(), distributed.ReduceOp.AVG, async_op=True)
        return reducing.get_future().then(lambda done: done.value()[0])

    def step(module, inputs):
        module(inputs).square().mean().backward()
        torch.optim.SGD(module.parameters(), lr=0.1).step()

    parallel.register_comm_hook(None, average)
    _, kernel = traced(lambda: step(parallel, inputs.cuda()), r"(?i)^(?!nccl:).*(nccl|onerank)")
    step(model, inputs)
    assert_close(parallel.module.weight.cpu(), model.weight)
    distributed.destroy_process_group()
    return kernel


def gloo():
    """Through torchrun, so that its default store is tried too."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*launcher, "--local-addr=127.0.0.1", __file__, "--rank"], check=True, env=env)
    return "two ranks agree on their sum"


def gloo_rank():
    distributed.init_process_group("gloo")
    values = torch.arange(4.0) * (distributed.get_rank() + 1)
    distributed.all_reduce(values)
    assert_close(values, torch.arange(4.0) * 3)
    distributed.destroy_process_group()


def onednn():
    images, weights = torch.randn(8, 16, 32, 32), torch.randn(16, 16, 3, 3)
    with profile(activities=[ProfilerActivity.CPU]) as window:
        result = functional.conv2d(images, weights)
    assert "aten::mkldnn_convolution" in {event.name for event in window.events()}
    assert_close(result.double(), functional.conv2d(images.double(), weights.double()), atol=1e-3, rtol=1e-3)
    return "aten::mkldnn_convolution"


def extension():
    from torch.utils.cpp_extension import load_inline

    assert Path(torch.__file__).with_name("include").joinpath("pybind11/pybind11.h").is_file()
    with tempfile.TemporaryDirectory() as folder:
        module = load_inline("twice", EXTENSION, functions=["twice"], build_directory=folder)
    assert_close(module.twice(torch.arange(3)), torch.arange(3) * 2)
    return "compiled and called"


def openmp():
    import torchaudio
    import torchvision

    torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)
    torchaudio.functional.lfilter(torch.randn(8, 4096), torch.tensor([1.0, 0.5]), torch.tensor([1.0, 0.0]))
    if torch.cuda.is_available():
        torch.linalg.inv(torch.eye(4).cuda())  # This loads the library that holds MAGMA.
    runtimes = set(re.findall(r"\S*/lib[gi]?omp5?[-.]\S*", Path("/proc/self/maps").read_text()))
    assert len(runtimes) == 1, runtimes
    return os.path.basename(runtimes.pop())


GROUPS = {
    "cpu": {"gloo": gloo, "onednn": onednn, "extension": extension, "openmp": openmp},
    "gpu": {
        "flash": lambda: attention("FLASH_ATTENTION", "flash_bwd"),
        "efficient": lambda: attention("EFFICIENT_ATTENTION", "fmha_cutlassB"),
        "cudnn": lambda: attention("CUDNN_ATTENTION", "cudnn"),
        "compile": compiled,
        "eig": eig,
        "nccl": nccl,
    },
}
CHECKS = {**GROUPS["cpu"], **GROUPS["gpu"]}


def main(words):
    names = [name for word in words or GROUPS for name in GROUPS.get(word, [word])]
    if set(names) - set(CHECKS):
        return f"Choose from: {', '.join([*GROUPS, *CHECKS])}."
    print("torch", torch.__version__, torch.cuda.get_device_name() if torch.cuda.is_available() else "")
    failed = 0
    for name in names:
        ended = subprocess.run([sys.executable, __file__, "--one", name], capture_output=True, text=True)
        failed += ended.returncode != 0
        said = (
            f"FAILED\n{ended.stderr[-2000:]}" if ended.returncode else f"ok: {ended.stdout.splitlines()[-1]}"
        )
        print(f"{name:<10} {said}", flush=True)
    return failed


if __name__ == "__main__":
    torch.manual_seed(0)
    if sys.argv[1:] == ["--rank"]:
        gloo_rank()
    elif sys.argv[1:2] == ["--one"]:
        print(CHECKS[sys.argv[2]]())
    else:
        sys.exit(main(sys.argv[1:]))
