"""CUDA arrays, with the stand-in runtime: its device memory is the host's."""

import ctypes
import gc
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from fusegen import InputError
from fusegen.emit.plan import plan
from fusegen.emit.render import INCLUDE_DIR
from fusegen.runtime.compiler import run_compiler
from fusegen.runtime.cuda import dlpack
from fusegen.runtime.cuda.library import source_for
from fusegen.runtime.native import OPTIONS
from tests.prerequisites import require
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected, run_cuda_on_the_host, small

IMAGE = noise(30, 20)
DLPACK_CPU = 1


class ByInterface:
    def __init__(self, array, stream=None):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__ | {"stream": stream}


class ByDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return dlpack.CUDA, 0

    def __dlpack__(self, stream):
        self.stream = stream
        return self.array.__dlpack__()


class AsHostMemory:
    """Lets NumPy, a real consumer, take over a result's capsule."""

    def __init__(self, result):
        self.capsule = result.__dlpack__()
        assert dlpack.tensor_in(self.capsule).device_type == dlpack.CUDA
        dlpack.tensor_in(self.capsule).device_type = DLPACK_CPU

    def __dlpack__(self, **_):
        return self.capsule


@pytest.fixture
def kernel(kernel, monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    return kernel


@pytest.fixture
def queued(kernel, monkeypatch):
    """What the kernel asks of the streams, in order."""
    library, log = kernel.cuda.library, []
    run, order = library.run, library.order

    def logged_run(*arguments):
        log.append(("run", OPTIONS.unpack(arguments[-1])[-1]))
        return run(*arguments)

    monkeypatch.setattr(library, "run", logged_run)
    monkeypatch.setattr(library, "order", lambda *pair: log.append(pair) or order(*pair))
    return log


@pytest.mark.parametrize("wrap", [ByInterface, ByDLPack])
def test_arrays_go_in_and_out(kernel, wrap):
    view = IMAGE[17:2:-1, 3:25, ::-1]
    wanted = expected(kernel, view)
    assert_same(kernel(wrap(view)).numpy(), wanted)
    out = wrap(np.zeros_like(wanted))
    assert kernel(wrap(view), out=out) is out
    assert_same(out.array, wanted)

    yuv = noise(32, 30, 1)[..., 0]
    planes = wrap(yuv[:20].copy()), wrap(yuv[20:].copy())
    assert_same(kernel(planes, "NV12").numpy(), expected(kernel, yuv, "NV12"))


def test_views_planes_regions_and_matrices_are_as_on_the_cpu(kernel):
    chw = np.ascontiguousarray(IMAGE.transpose(2, 0, 1))
    for view in chw.transpose(1, 2, 0), IMAGE[:, ::-2], noise(30, 20, 4)[..., :3]:
        assert_same(kernel(ByDLPack(view)).numpy(), kernel(view))
    planes = IMAGE[..., 0], IMAGE[:10, :15, 1], chw[2, 10:, 15:]
    arguments = {"format": "I420", "boxes": [(3, 1, 20, 18), None], "matrix": "bt709"}
    found = kernel.batch([tuple(map(ByInterface, planes))], **arguments)
    assert_same(found.numpy(), kernel.batch([planes], **arguments))
    assert kernel.batch([ByDLPack(IMAGE)], boxes=[]).numpy().shape == (0, 3, 0, 0)


def test_the_workspace_grows_with_the_batch(kernel):
    images = [noise(20 + 30 * n, 300 - 20 * n, seed=n) for n in range(9)]
    for count in 1, 9, 2:
        result = kernel.batch(map(ByDLPack, images[:count]))
        assert_same(result.numpy(), kernel.batch(images[:count]))


def test_a_consumer_keeps_the_result_alive(kernel):
    array = np.from_dlpack(AsHostMemory(kernel(ByDLPack(IMAGE))))
    kernel(ByDLPack(IMAGE)).__dlpack__()  # a capsule that no one takes
    gc.collect()
    others = [kernel(ByDLPack(255 - IMAGE)) for _ in range(8)]
    assert_same(array, expected(kernel, IMAGE))
    assert array.ctypes.data not in [other.memory.address for other in others]


def test_the_result_has_the_array_interface(kernel):
    result = kernel(ByDLPack(IMAGE), stream=64)
    interface = result.__cuda_array_interface__
    assert interface["stream"] == 64
    kernel.cuda.library.synchronize(64)
    assert_same(np.asarray(SimpleNamespace(__array_interface__=interface)), expected(kernel, IMAGE))


@pytest.mark.parametrize(
    ("stream", "handle"),
    [
        (None, 1),
        (0, 1),
        (64, 64),
        (SimpleNamespace(cuda_stream=64), 64),
        (SimpleNamespace(ptr=64), 64),
        (SimpleNamespace(__cuda_stream__=lambda: (0, 64)), 64),
    ],
)
def test_the_producer_and_the_launch_get_the_callers_stream(kernel, queued, stream, handle):
    image = ByDLPack(IMAGE)
    kernel(image, stream=stream)
    assert (image.stream, queued) == (handle, [("run", handle)])


def test_other_streams_are_ordered_around_the_launch(kernel, queued):
    kernel(ByInterface(IMAGE, stream=32))
    assert queued == [("run", 32)]
    queued.clear()
    result = kernel(ByInterface(IMAGE, stream=32), stream=64)
    for consumer in 64, -1, 96:
        result.__dlpack__(stream=consumer)
    assert queued == [(32, 64), ("run", 64), (64, 32), (64, 96)]


def test_a_graph_captures_a_call(kernel, queued):
    out = np.zeros(kernel.shape(30, 20), np.float32)

    def enqueue(stream):
        out.fill(0)  # at once, so only the replays can fill it
        kernel(ByDLPack(IMAGE), out=ByDLPack(out), stream=stream)

    assert len(kernel.cuda.library.time_graph(enqueue, 3, 5)) == 5
    assert len(queued) == 1 + 3
    assert_same(out, expected(kernel, IMAGE))


def test_bad_arrays_are_refused(kernel):
    good = kernel(IMAGE)
    frozen = np.frombuffer(good.tobytes(), np.float32).reshape(good.shape)
    inside = good.view(np.uint8).reshape(-1)[: IMAGE.size].reshape(IMAGE.shape)
    for image, options, words in [
        (ByDLPack(IMAGE.astype(np.float16)), {}, "uint8, not float16"),
        (ByDLPack(IMAGE > 0), {}, "uint8, not DLPack's type"),
        (ByInterface(IMAGE.view(np.int8)), {}, "uint8, not int8"),
        (ByInterface(np.broadcast_to(IMAGE[:1], IMAGE.shape)), {}, "broadcast"),
        (ByDLPack(noise(500, 1)), {}, "rounds to zero"),
        (ByDLPack(IMAGE), {"out": good}, "all be on the GPU"),
        (IMAGE, {"out": ByDLPack(good)}, "all be on the GPU"),
        (ByDLPack(IMAGE), {"out": ByDLPack(good[1:])}, "out must be float32"),
        (ByDLPack(IMAGE), {"out": ByDLPack(good[::-1])}, "C-contiguous"),
        (ByDLPack(IMAGE), {"out": ByInterface(frozen)}, "writable"),
        (ByDLPack(inside), {"out": ByDLPack(good)}, "overlaps"),
        (ByDLPack(IMAGE), {"stream": "default"}, "stream must be"),
        (IMAGE, {"stream": 64}, "on the CPU"),
    ]:
        with pytest.raises(InputError, match=words):
            kernel(image, **options)


def test_a_kernel_that_has_used_the_gpu_still_pickles(kernel):
    wanted = kernel(ByDLPack(IMAGE)).numpy()
    assert_same(pickle.loads(pickle.dumps(kernel))(ByDLPack(IMAGE)).numpy(), wanted)


def test_nvcc_compiles_the_library_with_no_warning(tmp_path):
    source, library = tmp_path / "kernel.cu", tmp_path / "kernel.so"
    source.write_text(source_for(plan(small())))
    flags = "-std=c++17 -shared -Werror all-warnings -Xcompiler -fPIC,-Wall,-Wextra,-Werror"
    run_compiler([require("nvcc"), *flags.split(), "-I", INCLUDE_DIR, source, "-o", library])
    assert ctypes.CDLL(str(library)).fusegen_kernel_time_graph
