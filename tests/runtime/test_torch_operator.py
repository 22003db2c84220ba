"""Kernels inside the graphs of torch.compile, jit.trace and torch.export."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import fusegen
from tests.drop_in.likenesses import VideoLlavaVideoProcessor
from tests.prerequisites import require_module
from tests.reference.helpers import noise
from tests.runtime.helpers import assert_same, expected, small

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:Converting a tensor")
FIRST, SECOND, OTHER_SIZE = noise(60, 40), noise(60, 40, seed=1), noise(31, 77)


@pytest.fixture
def torch():
    return require_module("torch")


def module_of(torch, function):
    return type("Model", (torch.nn.Module,), {"forward": lambda _, image: function(image)})()


def test_images_batches_and_boxes(torch, kernel):
    operator, images = kernel.torch, torch.from_numpy(np.stack([FIRST, SECOND]))
    boxes = torch.tensor([[3.0, 4, 30, 20], [10, 0, 20, 40]])
    for arguments, wanted in [
        ((images[0], None, None), expected(kernel, FIRST)),
        ((images[0], "RGB", None), expected(kernel, FIRST, "RGB")),
        ((images[0, ..., 0], None, None), kernel(FIRST[..., 0])),
        ((images, None, None), kernel.batch([FIRST, SECOND])),
        ((images[0], None, boxes[0]), kernel(FIRST, box=boxes[0].tolist())),
        ((images[0], None, boxes), kernel.batch([FIRST], boxes=boxes)),
        ((images, None, boxes), kernel.batch([FIRST, SECOND], boxes=boxes)),
    ]:
        assert_same(operator(*arguments).numpy(), wanted)
        image, format, box = arguments
        given = image, box, format or "", operator.args[0]
        torch.library.opcheck(torch.ops.fusegen.run.default, given, test_utils="test_faketensor")
    with pytest.raises(fusegen.InputError, match="as tensors"):
        operator(FIRST)


def test_a_compiled_function_runs_the_kernel_that_it_is_given(torch):
    def both(one, other, image):
        return one.torch(image) - 2 * other.torch(image)

    compiled = torch.compile(both, fullgraph=True, backend="aot_eager")
    a, b = (fusegen.Kernel(small(mean=(mean,) * 3)) for mean in (1.0, 9.0))
    for one, other, image in (a, b, FIRST), (b, a, SECOND), (b, a, OTHER_SIZE), (b, a, FIRST):
        wanted = expected(one, image) - 2 * expected(other, image)
        assert_same(compiled(one, other, torch.from_numpy(image)).numpy(), wanted)


def test_a_clips_length_and_size_stay_open(torch):
    kernel, free = fusegen.load(VideoLlavaVideoProcessor(), format="RGB"), torch.export.Dim.DYNAMIC
    example, clip = (np.stack(frames) for frames in ([FIRST, SECOND], [OTHER_SIZE] * 3))
    model = module_of(torch, lambda frames: kernel.torch(frames).flatten(1))
    shapes = [dict.fromkeys(range(3), free)]
    exported = torch.export.export(model, (torch.from_numpy(example),), dynamic_shapes=shapes)
    assert_same(exported.module()(torch.from_numpy(clip)).numpy(), kernel(clip).reshape(3, -1))


def test_a_stored_graph_runs_its_kernel_in_another_process(torch, tmp_path):
    kernel, example = fusegen.Kernel(small(mean=(7.0, 8.0, 9.0))), torch.from_numpy(FIRST)
    model, wanted = module_of(torch, kernel.torch), expected(kernel, OTHER_SIZE)
    traced, free = torch.jit.trace(model, example), torch.export.Dim.DYNAMIC
    exported = torch.export.export(model, (example,), dynamic_shapes=[{0: free, 1: free}])
    del kernel, model
    gc.collect()
    for graph in traced, exported.module():
        assert_same(graph(torch.from_numpy(OTHER_SIZE)).numpy(), wanted)

    traced.save(tmp_path / "traced.pt")
    np.save(tmp_path / "image.npy", OTHER_SIZE)
    script = f"""
import sys; sys.path[:] = {sys.path!r}
import numpy, torch, fusegen.runtime.torch_operator
image = torch.from_numpy(numpy.load("image.npy"))
numpy.save("result.npy", torch.jit.load("traced.pt")(image).numpy())
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_same(np.load(tmp_path / "result.npy"), wanted)


@pytest.mark.parametrize("tracer", ["trace", "export", "strict export", "make_fx"])
def test_a_plain_kernel_is_not_frozen_into_a_graph(torch, kernel, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    record = {
        "trace": torch.jit.trace,
        "export": lambda model, image: torch.export.export(model, (image,), strict=False),
        "strict export": lambda model, image: torch.export.export(model, (image,), strict=True),
        "make_fx": lambda model, image: make_fx(model)(image),
    }[tracer]
    example = torch.from_numpy(FIRST)
    for call in kernel, lambda image: kernel.batch([image]):
        model = module_of(torch, lambda image, call=call: torch.as_tensor(call(image)))
        with pytest.raises(Exception, match=r"kernel\.torch\(tensor\)"):
            record(model, example)
    assert_same(kernel(example), expected(kernel, FIRST))


def test_a_traced_size_is_not_frozen_and_a_constant_one_may_be(torch, kernel):
    example = torch.from_numpy(FIRST)
    traced = torch.jit.trace(lambda image: image + kernel.shape(60, 40)[0], example)
    assert_same(traced(torch.from_numpy(SECOND)).numpy(), SECOND + 3)
    with pytest.raises(fusegen.UnsupportedError, match="outside the graph"):
        torch.jit.trace(lambda image: image + kernel.shape(*image.shape[1::-1])[1], example)
