"""A CUDA kernel that release 0.2.0 saved, with its stand-in runtime where nvcc would be."""

import numpy as np
import pytest

import fusegen
from fusegen.runtime.cuda import driver
from tests.reference.helpers import noise
from tests.released.test_kernels import FILES, no_compiling  # noqa: F401
from tests.runtime.gpu import ByDLPack, consumed, cupy_on_a_gpu, torch_on_a_gpu
from tests.runtime.helpers import assert_same, expected, run_cuda_on_the_host

IMAGE = noise(30, 20)


@pytest.fixture
def kernel(no_compiling, monkeypatch):  # noqa: F811
    monkeypatch.setattr(driver, "architectures", lambda: [86])
    return fusegen.load(FILES / "cuda-stand-in.fusegen")


@pytest.mark.parametrize("library", [torch_on_a_gpu, cupy_on_a_gpu])
def test_it_serves_torch_and_cupy_and_their_graphs(kernel, monkeypatch, library):
    wanted, on_gpu = expected(kernel, IMAGE), library(monkeypatch, 0)
    result = kernel(on_gpu(IMAGE))
    assert type(result) is type(on_gpu(IMAGE))
    assert_same(result.numpy(), wanted)

    def enqueue(stream):
        result.numpy().fill(0)  # at once, so only the replays can fill it
        kernel(on_gpu(IMAGE), out=result, stream=stream)

    kernel.cuda.binary.time_graph(enqueue, 2, 1)
    assert_same(result.numpy(), wanted)


def test_it_serves_other_arrays_and_host_frames(kernel):
    stack = np.stack([IMAGE, 255 - IMAGE])
    wanted = kernel.batch(stack)
    for _ in range(80):  # past the limits of its pool
        assert_same(consumed(kernel.batch(ByDLPack(stack))), wanted)
    for images in ByDLPack(stack), stack:
        assert_same(kernel.batch(images, out=ByDLPack(np.zeros_like(wanted))).array, wanted)
    with pytest.raises(fusegen.InputError, match="uint8, not float16"):
        kernel(ByDLPack(IMAGE.astype(np.float16)))


def test_a_call_that_it_cannot_serve_names_the_step(kernel):
    out = ByDLPack(np.zeros(kernel.shape(30, 20), np.float32))
    with pytest.raises(fusegen.FusegenError, match=r"cannot serve.*cannot be compiled"):
        kernel.cuda.binary.time_graph(lambda on: kernel(ByDLPack(IMAGE), out=out, stream=on), 1, 1)


def test_its_program_is_compiled_for_a_gpu_that_it_has_no_code_for(monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    kernel = fusegen.load(FILES / "cuda-stand-in.fusegen")
    saved = kernel.cuda.binary
    monkeypatch.setattr(saved, "launch", lambda *_: -209)
    assert_same(kernel(ByDLPack(IMAGE)).numpy(), expected(kernel, IMAGE))
    assert kernel.cuda.binary is not saved
