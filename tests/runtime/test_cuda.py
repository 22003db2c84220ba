"""CUDA arrays, with the stand-in runtime: its device memory is the host's."""

import ctypes
import gc
import pickle
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from fusegen import InputError, ToolError
from fusegen.emit.lowering import lower_program
from fusegen.emit.render import INCLUDE_DIR
from fusegen.runtime.arrays import host_image, packed
from fusegen.runtime.compiler import run_compiler
from fusegen.runtime.cuda import driver
from fusegen.runtime.cuda.binary import load_for_gpus, source_for
from fusegen.runtime.cuda.device_array import DeviceArray
from fusegen.runtime.native import OPTIONS
from tests.prerequisites import require
from tests.reference.helpers import noise
from tests.runtime.gpu import (
    ByDLPack,
    ByInterface,
    ByOldDLPack,
    LikePyAV,
    Program,
    consumed,
    counters,
    cupy_on_a_gpu,
    torch_on_a_gpu,
)
from tests.runtime.helpers import assert_same, expected, run_cuda_on_the_host, small

IMAGE = noise(30, 20)
DEVICE_OF = driver.device_of


@pytest.fixture
def kernel(kernel, monkeypatch):
    """No stream does its work until something waits for it."""
    run_cuda_on_the_host(monkeypatch)
    monkeypatch.setenv("CUDA_STUB_DEFER_DEFAULT", "1")
    monkeypatch.setattr(driver, "library", lambda: kernel.cuda.binary.handle)
    monkeypatch.setattr(driver, "device_of", DEVICE_OF)
    return kernel


@pytest.fixture
def program(kernel):
    return Program(kernel.cuda.binary)


@pytest.fixture
def unrun(monkeypatch):
    """For tests that wait for nothing. Work that was left queued would outlive their arrays."""
    monkeypatch.setenv("CUDA_STUB_SKIP_KERNELS", "1")


def finished(kernel, out, stream=1):
    kernel.cuda.binary.synchronize(stream)
    return out.array


@pytest.fixture
def queued(kernel, monkeypatch):
    """What the kernel asks of the streams, in order."""
    library, log = kernel.cuda.binary, []
    run, order = library.launch, library.order

    def logged_run(*arguments):
        if not (status := run(*arguments)):
            log.append(("run", OPTIONS.unpack(arguments[-1])[-2]))
        return status

    monkeypatch.setattr(library, "launch", logged_run)
    monkeypatch.setattr(library, "order", lambda *pair: log.append(pair) or order(*pair))
    return log


@pytest.mark.parametrize("wrap", [ByInterface, ByDLPack, ByOldDLPack, LikePyAV])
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
    kernel.cuda.binary.synchronize(1)
    assert_same(array, expected(kernel, IMAGE))
    assert array.ctypes.data not in [other.memory.address for other in others]


@pytest.mark.parametrize("stream", [None, SimpleNamespace(ptr=64)])
def test_results_on_one_stream_are_freed_with_no_wait(kernel, unrun, monkeypatch, stream):
    library, freed = kernel.cuda.binary, []
    kernel(ByDLPack(IMAGE), stream=stream)
    count, free = counters(library), library.free
    monkeypatch.setattr(library, "free", lambda *block: freed.append(free(*block)))
    for _ in range(100):
        consumed(kernel(ByDLPack(IMAGE), stream=stream), stream=stream and 64)
    assert (len(freed) >= 100, count.waits) == (True, 0)


def test_a_handle_that_comes_back_is_another_stream(kernel, program):
    library, seen, images = kernel.cuda.binary, [], [IMAGE, 255 - IMAGE]
    for image in images:
        stream = program.new_stream()
        result = kernel(ByDLPack(image), stream=stream)
        seen.append((stream, result.memory.address, np.zeros(result.shape, result.dtype)))
        library.copy(seen[-1][2].ctypes.data, result.memory.address, seen[-1][2].nbytes, stream)
        del result
        if image is not IMAGE:
            library.synchronize(stream)
        program.destroy_stream(stream)
    program.wait_for_device()
    (handle, address, first), (same_handle, other_address, second) = seen
    assert handle == same_handle and address != other_address
    assert_same(np.stack([first, second]), kernel.batch(images))


def test_a_consumer_may_outlive_the_stream(kernel, program):
    stream = program.new_stream()
    array = consumed(kernel(ByDLPack(IMAGE), stream=stream), stream)
    program.destroy_stream(stream)
    del array
    assert_same(kernel(ByDLPack(IMAGE)).numpy(), expected(kernel, IMAGE))
    program.wait_for_device()


def test_a_result_is_not_reused_while_another_stream_may_use_it(kernel):
    library, other, seen = kernel.cuda.binary, 255 - IMAGE, []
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
    assert 0 < count.waits - 151 < 10  # besides those of the downloads


def test_a_result_keeps_its_stream(kernel, unrun):
    class Stream:
        cuda_stream = 64

    stream = Stream()
    result, alive = kernel(ByDLPack(IMAGE), stream=stream), weakref.ref(stream)
    del stream
    assert alive()
    del result
    for _ in range(70):  # Later calls free it.
        kernel(ByDLPack(IMAGE), stream=96)
    assert not alive()


@pytest.mark.parametrize("wrap", [lambda image: ByDLPack(image, device=1), ByInterface])
@pytest.mark.parametrize("has_context", [False, True])
def test_a_call_on_another_device_leaves_the_thread_as_it_was(kernel, has_context, wrap):
    library, image = kernel.cuda.binary, IMAGE.copy()

    def call():
        if has_context:
            library.synchronize(1)
        before, count = driver.current_context().value, counters(library)
        for _ in range(2):
            result = kernel(wrap(image))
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
    finally:
        place(image.ctypes.data, 0, 1)


@pytest.mark.parametrize("library", [torch_on_a_gpu, cupy_on_a_gpu])
@pytest.mark.parametrize("stream", [None, 64])
def test_a_library_gets_its_own_array_on_its_current_stream(
    kernel, queued, monkeypatch, library, stream
):
    planar = np.ascontiguousarray(IMAGE.transpose(2, 0, 1))
    image = library(monkeypatch, 32)(planar.transpose(1, 2, 0)[2:])
    result = kernel(image, stream=stream)
    assert type(result) is type(image)
    assert queued[-3:] == ([(32, 64), ("run", 64), (64, 32)] if stream else [("run", 32)])
    kernel.cuda.binary.synchronize(32)
    assert_same(result.numpy(), expected(kernel, IMAGE[2:]))
    assert kernel.batch([image], boxes=[]).numpy().shape == (0, 3, 0, 0)


def test_a_tensor_that_needs_a_gradient_is_no_out(kernel, monkeypatch):
    on_gpu = torch_on_a_gpu(monkeypatch, 32)
    with pytest.raises(InputError, match="writable"):
        kernel(on_gpu(IMAGE), out=on_gpu(kernel(IMAGE)).requires_grad_())


def test_a_plane_that_takes_no_stream_is_on_the_default_one(kernel, queued, unrun):
    kernel(LikePyAV(IMAGE), stream=64)
    assert queued == [(1, 64), ("run", 64), (64, 1)]


def test_a_pageable_frame_has_been_read_when_the_call_returns(kernel):
    frame, out = IMAGE.copy(), ByDLPack(np.zeros_like(kernel(IMAGE)))
    kernel(frame, out=out, stream=64)
    frame.fill(0)
    assert_same(finished(kernel, out, 64), kernel(IMAGE))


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
    count = counters(kernel.cuda.binary)
    for frame, out in zip(frames, outs, strict=True):
        assert kernel.batch([frame], boxes=boxes, out=out, stream=64) is out
    assert (count.launches, count.bytes_uploaded) == (2 * launches, 2 * moved)
    assert_same(np.stack([finished(kernel, out, 64) for out in outs]), np.stack(wanted))


def test_an_empty_array_has_no_address_in_its_interface(kernel):
    empty = DeviceArray(kernel.cuda.binary, (0, 4), np.dtype("float32"), 64)
    assert empty.__cuda_array_interface__["data"] == (0, False)


def test_the_result_has_the_array_interface(kernel):
    result = kernel(ByDLPack(IMAGE), stream=64)
    interface = result.__cuda_array_interface__
    assert interface["stream"] == 64
    kernel.cuda.binary.synchronize(64)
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

    assert len(kernel.cuda.binary.time_graph(enqueue, 3, 5)) == 5
    assert len(queued) == 1 + 3
    assert_same(out, expected(kernel, IMAGE))


def captured(kernel, program, image, stream):
    """Return a graph of one call, and its `out`."""
    out = np.zeros_like(kernel(image))
    kernel(ByDLPack(image), out=ByDLPack(out), stream=stream)
    program.wait_for_device()
    out.fill(0)
    with program.capture(stream) as graph:
        kernel(ByDLPack(image), out=ByDLPack(out), stream=stream)
    return graph, out


def test_graphs_from_one_stream_may_run_at_once(kernel, program):
    images = IMAGE, noise(33, 22)
    graphs = [captured(kernel, program, image, 64) for image in images]
    for (graph, _), stream in zip(graphs, (96, 128), strict=True):
        program.replay(graph, stream)
    program.wait_for_device()
    for (_, out), image in zip(graphs, images, strict=True):
        assert_same(out, kernel(image))


def test_a_graph_outlives_the_thread_that_captured_it(kernel, program):
    with ThreadPoolExecutor(1) as pool:
        graph, out = pool.submit(captured, kernel, program, IMAGE, 64).result()
    gc.collect()
    # Make any memory that was given up serve again, for arrays of a workspace's sizes.
    library, size = kernel.cuda.binary, ctypes.c_size_t()
    library.workspace(
        library.numbers, packed(host_image(IMAGE, None), None), 1, None, None, ctypes.byref(size)
    )
    others = [DeviceArray.upload(library, np.ones(1)) for _ in range(70)]
    others.clear()
    others += (DeviceArray.upload(library, np.ones(n * size.value, np.uint8)) for n in (2, 2, 2, 1))
    program.replay(graph, 96)
    program.wait_for_device()
    assert_same(out, kernel(IMAGE))
    assert all((other.numpy() == 1).all() for other in others)


@pytest.mark.parametrize("producer", ["interface", "dlpack", "ours", "torch", "pyav"])
def test_a_capture_waits_for_no_stream_outside_it(kernel, program, monkeypatch, producer):
    library = kernel.cuda.binary

    class Ordering(ByDLPack):
        def __dlpack__(self, stream, max_version=None):
            if stream != -1:
                library.order(32, stream)
            return super().__dlpack__(stream, max_version)

    def ours(array):
        uploaded = DeviceArray.upload(library, array)
        uploaded.stream = 32
        return uploaded

    wraps = {"interface": lambda array: ByInterface(array, 32), "dlpack": Ordering, "ours": ours}
    wrap = torch_on_a_gpu(monkeypatch, 32) if producer == "torch" else wraps.get(producer, LikePyAV)
    image, out = wrap(IMAGE), np.zeros_like(kernel(IMAGE))
    kernel(ByDLPack(IMAGE), stream=64).numpy()
    with program.capture(64) as graph:
        kernel(image, out=ByDLPack(out), stream=64)
    program.replay(graph, 64)
    program.wait_for_device()
    assert_same(out, kernel(IMAGE))


@pytest.mark.parametrize("stream", [None, 96])
def test_a_capture_on_torchs_stream_may_allocate_and_fork(kernel, program, monkeypatch, stream):
    image = torch_on_a_gpu(monkeypatch, 64)(IMAGE)
    with program.capture(64) as graph:
        result = kernel(image)
        kernel(image, out=(out := result.new_empty(result.shape)), stream=stream)
    program.replay(graph, 64)
    program.wait_for_device()
    assert_same(np.stack([result.numpy(), out.numpy()]), kernel.batch([IMAGE] * 2))


@pytest.mark.parametrize("image", [ByDLPack(IMAGE), IMAGE], ids=["no out", "a host frame"])
def test_a_graph_refuses_what_it_could_not_replay(kernel, unrun, image):
    out = ByDLPack(np.zeros(kernel.shape(30, 20), np.float32)) if image is IMAGE else None
    with pytest.raises(InputError, match="a graph"):
        kernel.cuda.binary.time_graph(lambda stream: kernel(image, out=out, stream=stream), 1, 1)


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


def test_a_gpu_that_is_too_old_for_nvcc_is_refused(monkeypatch):
    require("nvcc")
    monkeypatch.setattr(driver, "architectures", lambda: [20])
    with pytest.raises(ToolError, match="no longer compiles for sm_20"):
        load_for_gpus("")


def test_a_gpu_that_is_too_new_for_nvcc_gets_ptx(tmp_path):
    def compile(flags):
        run_compiler([require("nvcc"), *flags, "--dryrun", "-c", tmp_path / "empty.cu"])
        return flags

    (flag,) = driver.compile_for([20, 990], compile)
    assert re.fullmatch(r"-gencode=arch=compute_(\d+),code=\[sm_\1,compute_\1\]", flag)


def test_nvcc_compiles_the_library_with_no_warning(tmp_path):
    source, library = tmp_path / "kernel.cu", tmp_path / "kernel.so"
    source.write_text(source_for(lower_program(small())))
    flags = "-std=c++17 -shared -Werror all-warnings -Xcompiler -fPIC,-Wall,-Wextra,-Werror"
    run_compiler([require("nvcc"), *flags.split(), "-I", INCLUDE_DIR, source, "-o", library])
    assert ctypes.CDLL(str(library)).fusegen_kernel_time_graph
