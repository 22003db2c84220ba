"""torch's tensors, streams and graphs on a real GPU. These skip without one, in CI too."""

from types import SimpleNamespace

import numpy as np
import pytest

import fusegen
from benchmarks.workloads import GPU_ITEM_WORKLOADS
from fusegen.lidar.sparse import NeighbourMap, SubmanifoldConv
from tests.lidar.helpers import CONFIGS, STREET
from tests.reference.helpers import noise
from tests.runtime.helpers import DETECTOR, assert_same, small

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU")
IMAGE = noise(1920, 1080)


@pytest.fixture(params=["bilinear", "pillow"])
def kernel(request):
    return (
        fusegen.load(DETECTOR) if request.param == "bilinear" else fusegen.Kernel(small((320, 200)))
    )


def on_host(array):
    return torch.from_dlpack(array).cpu().numpy()


def test_each_gpu_and_no_change_of_device(kernel):
    for index in range(torch.cuda.device_count()):
        result = kernel(torch.from_numpy(IMAGE).to(f"cuda:{index}"))
        assert (result.device.index, torch.cuda.current_device()) == (index, 0)
        assert_same(result.cpu().numpy(), kernel(IMAGE))


def test_a_side_stream_waits_for_the_producer(kernel):
    pixels, side = torch.from_numpy(IMAGE).cuda(), torch.cuda.Stream()
    for level in range(8):
        torch.cuda._sleep(1_000_000)
        assert_same(on_host(kernel(pixels + level, stream=side)), kernel(IMAGE + np.uint8(level)))


def test_a_graph_replays_a_stacked_batch_with_boxes(kernel):
    stack, boxes = np.stack([IMAGE, 255 - IMAGE]), np.array([(1, 3, 901, 700), (9, 9, 333, 222)])
    wanted = kernel.batch(stack, boxes=boxes)
    images, out = torch.from_numpy(stack).cuda(), torch.zeros(wanted.shape, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    kernel.batch(images, boxes=boxes, out=out, stream=stream)
    with torch.cuda.graph(graph, stream=stream):
        kernel.batch(images, boxes=boxes, out=out)
    out.zero_()
    graph.replay()
    assert_same(on_host(out), wanted)


def test_graphs_from_one_stream_run_at_once(kernel):
    images, graphs = [IMAGE, noise(1280, 720)], [torch.cuda.CUDAGraph() for _ in range(2)]
    on_gpu, results = [torch.from_numpy(image).cuda() for image in images], []
    kernel(on_gpu[0])
    for graph, image in zip(graphs, on_gpu, strict=True):
        with torch.cuda.graph(graph):
            results.append(kernel(image))
    streams = [torch.cuda.Stream() for _ in graphs]
    for graph, stream in [*zip(graphs, streams, strict=True)] * 50:
        with torch.cuda.stream(stream):
            graph.replay()
    torch.cuda.synchronize()
    for result, image in zip(results, images, strict=True):
        assert_same(on_host(result), kernel(image))


def test_other_arrays_get_memory_from_cuda(kernel):
    pixels, wanted = torch.from_numpy(IMAGE).cuda(), kernel(IMAGE)
    other = SimpleNamespace(__cuda_array_interface__=pixels.__cuda_array_interface__)
    for stream in [None, torch.cuda.Stream(), torch.cuda.Stream().cuda_stream] * 70:
        assert_same(on_host(kernel(other, stream=stream)), wanted)


def test_cupy_gets_its_own_array(kernel):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        assert_same(kernel(cupy.asarray(IMAGE)).get(), kernel(IMAGE))


def test_host_frames(kernel):
    for image in IMAGE, IMAGE[:, ::-1], IMAGE[:90, :120]:
        wanted = kernel(image)
        assert_same(on_host(kernel(image, out=torch.zeros(wanted.shape, device="cuda"))), wanted)


@pytest.mark.parametrize("load", GPU_ITEM_WORKLOADS, ids=lambda load: load.name)
def test_all_model_inputs_are_the_cpus_and_a_graph_replays_the_pixels(load):
    kernel = fusegen.load(load.path, modality=load.modality, format="RGB", dtype="bfloat16")
    pixels = np.stack([IMAGE, 255 - IMAGE, IMAGE]) if load.modality == "video" else IMAGE
    wanted, on_gpu = kernel.model_inputs([pixels]), torch.from_numpy(pixels).cuda()
    for key, found in kernel.model_inputs([on_gpu]).items():
        assert torch.equal(torch.as_tensor(found).cpu(), torch.as_tensor(wanted[key])), key
    graph = torch.cuda.CUDAGraph()
    kernel(on_gpu)
    with torch.cuda.graph(graph):
        result = kernel(on_gpu)
    result.zero_()
    graph.replay()
    assert torch.equal(result.cpu(), kernel(pixels))


def test_voxels_and_a_convolution():
    voxelizer = fusegen.load(CONFIGS / "second.py", output="mean")
    points = np.fromfile(STREET, np.float32).reshape(-1, 4)
    layer = SubmanifoldConv(np.random.default_rng(0).normal(size=(16, 3, 3, 3, 4)))
    wanted, found = (
        layer(voxels.voxels, NeighbourMap(voxels.coors, voxelizer.grid_shape))
        for voxels in map(voxelizer, (points, torch.from_numpy(points).cuda()))
    )
    assert_same(on_host(found), wanted)
