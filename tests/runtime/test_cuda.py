"""CUDA arrays, with the stand-in runtime: its device memory is the host's."""

import ctypes
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from fusegen import InputError
from fusegen.emit.plan import plan
from fusegen.emit.render import INCLUDE_DIR
from fusegen.runtime.compiler import run_compiler
from fusegen.runtime.cuda import driver
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.cuda.library import source_for
from fusegen.runtime.native import OPTIONS
from tests.prerequisites import require, require_module
from tests.reference.helpers import noise
from tests.runtime.gpu import ByDLPack, ByInterface, ByOldDLPack, consumed, counters
from tests.runtime.helpers import assert_same, expected, run_cuda_on_the_host, small

IMAGE = noise(30, 20)


@pytest.fixture
def kernel(kernel, monkeypatch):
    """No stream does its work until something waits for it."""
    run_cuda_on_the_host(monkeypatch)
    monkeypatch.setenv("CUDA_STUB_DEFER_DEFAULT", "1")
    monkeypatch.setattr(driver, "library", lambda: kernel.cuda.library.handle)
    return kernel


@pytest.fixture
def unrun(monkeypatch):
    """For tests that wait for nothing. Work that was left queued would outlive their arrays."""
    monkeypatch.setenv("CUDA_STUB_SKIP_KERNELS", "1")


def finished(kernel, out, stream=1):
    kernel.cuda.library.synchronize(stream)
    return out.array


@pytest.fixture
def queued(kernel, monkeypatch):
    """What the kernel asks of the streams, in order."""
    library, log = kernel.cuda.library, []
    run, order = library.run, library.order

    def logged_run(*arguments):
        if not (status := run(*arguments)):
            log.append(("run", OPTIONS.unpack(arguments[-1])[-2]))
        return status

    monkeypatch.setattr(library, "run", logged_run)
    monkeypatch.setattr(library, "order", lambda *pair: log.append(pair) or order(*pair))
    return log


@pytest.mark.parametrize("wrap", [ByInterface, ByDLPack, ByOldDLPack])
def test_arrays_go_in_and_out(kernel, wrap):
    view = IMAGE[17:2:-1, 3:25, ::-1]
    wanted = expected(kernel, view)
    assert_same(kernel(wrap(view)).numpy(), wanted)
    out = wrap(np.zeros_like(wanted))
    assert kernel(wrap(view), out=out) is out
    assert_same(finished(kernel, out), wanted)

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


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("kind", [None, list, np.float32, np.int64])
def test_a_stacked_batch_and_an_array_of_boxes(kernel, count, kind):
    stack = np.stack([noise(30, 20, seed=n) for n in range(count)])[::-1]
    boxes = kind and kind([(n, 1, 12 + 3 * n, 19 - n) for n in range(5)])
    wanted = kernel.batch(stack, boxes=boxes)
    assert_same(kernel.batch(ByDLPack(stack), boxes=boxes).numpy(), wanted)
    assert_same(kernel.batch(list(map(ByDLPack, stack)), boxes=boxes).numpy(), wanted)


def test_bad_batches_are_refused(kernel):
    stack, boxes = np.stack([IMAGE] * 3), np.array([(0, 0, 9, 9), (0, 0, 9, 9), (9, 0, 3, 9)])
    for images, given, words in [
        (stack, boxes, "item 2: "),
        (stack[:1], boxes, "item 2: "),
        (stack, boxes[:2], "3 images need as many boxes"),
        (stack, boxes[:, :3], "item 0: "),
        (stack[:0], None, "at least one image"),
        (IMAGE, None, "one image, not a batch"),
    ]:
        with pytest.raises(InputError, match=words):
            kernel.batch(ByDLPack(images), boxes=given)
    assert len(kernel.batch([ByDLPack(IMAGE)], boxes=boxes[:0]).numpy()) == 0


@pytest.mark.parametrize("max_version", [None, (1, 0), (1, 3)])
def test_a_consumer_keeps_the_result_alive(kernel, max_version):
    array = consumed(kernel(ByDLPack(IMAGE)), max_version=max_version)
    kernel(ByDLPack(IMAGE)).__dlpack__(max_version=max_version)  # a capsule that no one takes
    gc.collect()
    other = 255 - IMAGE
    others = [kernel(ByDLPack(other)) for _ in range(8)]
    kernel.cuda.library.synchronize(1)
    assert_same(array, expected(kernel, IMAGE))
    assert array.ctypes.data not in [other.memory.address for other in others]


def test_results_are_reused_on_their_stream_with_no_wait(kernel, unrun):
    consumed(kernel(ByDLPack(IMAGE), stream=64), stream=64)
    count = counters(kernel.cuda.library)
    for _ in range(100):
        consumed(kernel(ByDLPack(IMAGE), stream=64), stream=64)
    assert (count.allocations, count.waits) == (0, 0)


def test_a_result_is_not_reused_while_another_stream_may_use_it(kernel):
    library, other, seen = kernel.cuda.library, 255 - IMAGE, []
    count = counters(library)
    for _ in range(150):
        result = kernel(ByDLPack(IMAGE), stream=64)
        result.__dlpack__(stream=96)
        seen.append(np.zeros(result.shape, result.dtype))
        library.copy(seen[-1].ctypes.data, result.memory.address, seen[-1].nbytes, 96)
        waits = count.waits
        del result
        assert count.waits == waits
        kernel(ByDLPack(other), stream=64).numpy()
    library.synchronize(96)
    assert_same(np.stack(seen), np.stack([expected(kernel, IMAGE)] * len(seen)))
    assert count.allocations < 100


def test_a_result_keeps_its_stream(kernel, unrun):
    class Stream:
        cuda_stream = 64

    stream = Stream()
    result, alive = kernel(ByDLPack(IMAGE), stream=stream), weakref.ref(stream)
    del stream
    assert alive()
    del result
    assert not alive()


@pytest.mark.parametrize("has_context", [False, True])
def test_a_call_on_another_device_leaves_the_thread_as_it_was(kernel, has_context):
    library, image = kernel.cuda.library, IMAGE.copy()

    def call():
        if has_context:
            library.synchronize(1)
        before, count = driver.current_context().value, counters(library)
        for _ in range(2):
            result = kernel(ByDLPack(image, device=1))
            assert result.__dlpack_device__()[1] == 1
            assert_same(result.numpy(), expected(kernel, image))
            kernel(image, out=result).numpy()
            del result
            assert driver.current_context().value == before
        assert count.contexts == 0b10

    place = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
        ("cuda_stub_place", library.handle)
    )
    place(image.ctypes.data, image.nbytes, 1)
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(call).result()
        assert kernel(ByInterface(image)).numpy().any()
    finally:
        place(image.ctypes.data, 0, 1)


def test_a_torch_tensor_is_read_with_its_current_stream(kernel, queued, monkeypatch):
    torch = require_module("torch")

    class OnGpu(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 0

    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 32, raising=False)
    planar = torch.from_numpy(IMAGE).permute(2, 0, 1).contiguous()
    image, wanted = planar.permute(1, 2, 0)[2:].as_subclass(OnGpu), expected(kernel, IMAGE[2:])
    assert_same(kernel(image).numpy(), wanted)
    out = torch.zeros(wanted.shape).as_subclass(OnGpu)
    queued.clear()
    kernel(image, out=out, stream=64)
    assert (queued[0], queued[-1]) == ((32, 64), (64, 32))
    kernel.cuda.library.synchronize(32)
    assert_same(out.numpy(), wanted)
    with pytest.raises(InputError, match="writable"):
        kernel(image, out=out.requires_grad_())


@pytest.mark.parametrize(
    ("image", "boxes", "launches", "moved"),
    [
        (noise(30, 20), [None], 2, 30 * 20 * 3),
        (noise(90, 60), [(5, 5, 20, 15), (10, 8, 25, 18)], 2, 20 * 13 * 3),
        # The tensor is the smaller, or no copy can take these strides.
        (noise(90, 60), [None], 0, 24 * 16 * 3 * 4),
        (noise(30, 20)[:, ::-1], [None], 0, 24 * 16 * 3 * 4),
    ],
)
def test_a_host_frame_moves_the_fewer_bytes(kernel, image, boxes, launches, moved):
    frames = [image, (255 - image[:, ::-1])[:, ::-1] if image.strides[1] < 0 else 255 - image]
    wanted = [kernel.batch([frame], boxes=boxes) for frame in frames]
    outs = [ByDLPack(np.zeros_like(each)) for each in wanted]
    count = counters(kernel.cuda.library)
    for frame, out in zip(frames, outs, strict=True):
        assert kernel.batch([frame], boxes=boxes, out=out, stream=64) is out
    assert (count.launches, count.bytes_uploaded) == (2 * launches, 2 * moved)
    assert_same(np.stack([finished(kernel, out, 64) for out in outs]), np.stack(wanted))


def test_an_empty_array_has_no_address_in_its_interface(kernel):
    empty = DeviceArray(kernel.cuda.library, (0, 4), np.dtype("float32"), 64)
    assert empty.__cuda_array_interface__["data"] == (0, False)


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
def test_the_producer_and_the_launch_get_the_callers_stream(kernel, queued, unrun, stream, handle):
    image = ByDLPack(IMAGE)
    kernel(image, stream=stream)
    assert (image.stream, queued) == (handle, [("run", handle)])


def test_other_streams_are_ordered_around_the_launch(kernel, queued, unrun):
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


@pytest.mark.parametrize("image", [ByDLPack(IMAGE), IMAGE], ids=["no out", "a host frame"])
def test_a_graph_refuses_what_it_could_not_replay(kernel, unrun, image):
    out = ByDLPack(np.zeros(kernel.shape(30, 20), np.float32)) if image is IMAGE else None
    with pytest.raises(InputError, match="a graph"):
        kernel.cuda.library.time_graph(lambda stream: kernel(image, out=out, stream=stream), 1, 1)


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
        (IMAGE, {"out": ByDLPack(good[1:])}, "out must be float32"),
        (ByDLPack(IMAGE), {"out": ByDLPack(good, device=1)}, "one GPU"),
        (ByDLPack(IMAGE), {"out": ByDLPack(frozen)}, "writable"),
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
