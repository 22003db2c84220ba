"""Items, views, clips, parameters and bfloat16, from Python."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import fusegen
from fusegen import InputError, Kernel
from fusegen.ir import sizes
from fusegen.ir.encoding import encode
from fusegen.ir.formats import PixelFormat
from fusegen.ir.formula import FRAMES, HEIGHT, ITEM, WIDTH, Parameter, formula, minimum, round_down
from fusegen.ir.pipeline import (
    Color,
    Crop,
    Filter,
    Measure,
    Normalize,
    Pipeline,
    Point,
    Requirement,
    Resize,
    SizeRule,
)
from fusegen.ir.views import view
from fusegen.reference import OPERATIONS
from fusegen.reference.encoding import store_units
from fusegen.reference.walker import walk_items
from tests.cli.helpers import CASES
from tests.prerequisites import require_module
from tests.reference.helpers import noise
from tests.runtime.gpu import ByInterface
from tests.runtime.helpers import assert_same, run_cuda_on_the_host

NORMALIZE = Normalize((10.0, 20.0, 30.0), (2.0, 4.0, 8.0))
COUNT = minimum(round_down(WIDTH / HEIGHT), Parameter(4, "max_tiles"))
# A row of square tiles, each 8 pixels a side.
TILES = Pipeline(
    Color.BGR,
    (
        Resize(SizeRule(COUNT * 8, formula(8), "whole tiles"), Filter.BILINEAR),
        Crop(sizes.fixed(8, 8), Point(ITEM * 8, formula(0))),
        NORMALIZE,
    ),
    view=view("item channel y x", (3, 8, 8), stacks=True),
    count=COUNT,
    requirements=(Requirement(HEIGHT, WIDTH, "it must not be upright"),),
    measures=(Measure("tokens", COUNT * 16),),
)
CLIPS = Pipeline(
    Color.BGR,
    (Resize(sizes.fixed(8, 4), Filter.BILINEAR), NORMALIZE),
    view=view("group patch_x channel frame y x", (96,), takes_clips=True, frame=2, x=4),
    requirements=(Requirement(FRAMES, formula(9), "it takes at most 9 frames"),),
)
WIDE, SQUARE, CLIP = noise(65, 20), noise(30, 30), np.stack([noise(20, 10) + i for i in range(3)])


@pytest.fixture(scope="module")
def tiles():
    return Kernel(encode(TILES))


@pytest.fixture(scope="module")
def clips():
    return Kernel(encode(CLIPS), threads=2)


def expected(kernel, *units):
    def items(frame, count):
        return walk_items(
            OPERATIONS, kernel.program.pipeline, frame, PixelFormat.BGR, None, frames=count
        )

    return store_units(kernel.program, [[items(f, len(unit)) for f in unit] for unit in units])


def test_one_image_and_a_padded_batch(tiles):
    assert tiles.shape(65, 20) == (3, 3, 8, 8)
    assert_same(tiles(WIDE), expected(tiles, [WIDE])[0])
    batch = expected(tiles, [SQUARE], [WIDE])
    assert batch.shape == (2, 3, 3, 8, 8) and not batch[0, 1:].any()
    assert_same(tiles.batch([SQUARE, WIDE], out=np.ones_like(batch)), batch)
    assert_same(tiles.model_inputs([SQUARE, WIDE])["inputs"], batch)


def test_counts_and_maps_follow_from_a_size(tiles):
    assert tiles.measures(65, 20) == {"items": 3, "tokens": 48}
    assert tiles.input_shapes(65, 20) == {"inputs": (1, 3, 3, 8, 8)}
    corners = tiles.geometry(60, 20, item=2).boxes_to_source([0, 0, 8, 8])
    np.testing.assert_allclose(corners, [40, 0, 60, 20])
    seen = tiles.geometry(60, 20, item=1).mask_to_source(np.ones((8, 8), int))
    assert seen[0].tolist() == [0] * 20 + [1] * 20 + [0] * 20
    with pytest.raises(InputError, match="items 0 to 2, not 3"):
        tiles.geometry(60, 20, item=3)


def test_a_refused_size_is_named(tiles):
    for call in lambda: tiles(noise(20, 30)), lambda: tiles.shape(20, 30):
        with pytest.raises(InputError, match="refuses a 20x30 image: it must not be upright"):
            call()


def test_a_flat_buffer_serves_any_size(tiles):
    flat = np.ones(2000, np.float32)
    for image in WIDE, SQUARE:
        result = tiles.model_inputs([image], out={"inputs": flat})["inputs"]
        assert np.shares_memory(result, flat)
        assert_same(result, expected(tiles, [image]))
    with pytest.raises(InputError, match="at least 576 values"):
        tiles.model_inputs([WIDE], out={"inputs": flat[:500]})


def test_a_parameter_changes_without_compiling(tiles, tmp_path, monkeypatch):
    tiles.save(tmp_path / "tiles.fusegen")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("FUSEGEN_NO_COMPILE", "1")
    saved = fusegen.load(tmp_path / "tiles.fusegen")
    assert saved.parameters == {"max_tiles": 4}
    two = pickle.loads(pickle.dumps(saved.with_parameters(max_tiles=2)))
    assert two.shape(65, 20) == (2, 3, 8, 8)
    assert_same(saved.model_inputs([WIDE], max_tiles=2)["inputs"], expected(two, [WIDE]))
    assert_same(saved(WIDE), tiles(WIDE))
    with pytest.raises(InputError, match="no parameter 'max_pixels'; it has max_tiles"):
        saved.with_parameters(max_pixels=1)


def test_clips_are_arrays_or_lists_and_repeat_their_last_frame(clips):
    want = expected(clips, CLIP)
    assert want.shape == clips.shape(20, 10, frames=3) == (4, 96)
    assert_same(want, expected(clips, CLIP[[0, 1, 2, 2]]))
    assert_same(clips(CLIP), want)
    assert_same(clips(list(CLIP)), want)
    assert_same(clips.model_inputs([CLIP, [WIDE]])["inputs"], expected(clips, CLIP, [WIDE]))


@pytest.mark.parametrize(
    ("clip", "words"),
    [
        (WIDE, "takes clips"),
        ([WIDE, SQUARE], "one size, not 30x30 and 65x20"),
        ([WIDE] * 10, "10 frames of 65x20: it takes at most 9"),
    ],
)
def test_a_bad_clip_is_named(clips, clip, words):
    with pytest.raises(InputError, match=words):
        clips.model_inputs([clip])


def test_on_a_gpu(tiles, monkeypatch):
    run_cuda_on_the_host(monkeypatch)
    want = expected(tiles, [SQUARE], [WIDE])
    assert_same(tiles.batch([ByInterface(SQUARE), ByInterface(WIDE)]).numpy(), want)
    result = tiles(ByInterface(SQUARE[::-1].copy()))
    assert_same(tiles(SQUARE, out=result).numpy(), want[0, :1])


def test_bfloat16_is_torchs(kernel):
    torch = require_module("torch")
    half = Kernel(replace(kernel.program, dtype="bfloat16"))
    want = torch.from_numpy(kernel(WIDE)).bfloat16()
    assert half.dtype is torch.bfloat16
    for got in half(WIDE), half.batch([WIDE])[0], half(WIDE, out=torch.empty_like(want)):
        assert got.dtype is torch.bfloat16 and torch.equal(got, want)
    for out in np.empty(want.shape, np.uint16), want.half():
        with pytest.raises(InputError, match="out must be bfloat16"):
            half(WIDE, out=out)


def test_a_mixed_batch_of_bytes_is_filled_with_the_pixel_that_normalises_to_its_fill():
    kernel = Kernel(encode(Pipeline(Color.BGR, (NORMALIZE,), batch_fill=1.0), "uint8"))
    assert kernel.batch([SQUARE, WIDE])[0, :, 0, -1].tolist() == [12, 24, 38]
    kernel = Kernel(encode(Pipeline(Color.BGR, (NORMALIZE,), batch_fill=0.1), "uint8"))
    assert_same(kernel.batch([WIDE] * 2)[1], WIDE.transpose(2, 0, 1))
    with pytest.raises(InputError, match="no pixel normalises"):
        kernel.batch([SQUARE, WIDE])


def test_mmaction2_samples_its_frames_and_needs_their_format():
    kernel = fusegen.load(CASES / "mmaction2/configs/tsm-r50.py")
    assert kernel.frame_indices(80) == list(range(5, 80, 10))
    assert kernel.input_shapes(20, 10) == {"inputs": (1, 24, 3, 256, 256)}
    assert kernel.metainfo(20, 10)["img_shape"] == (256, 256)
    clip = CLIP[[0, 1, 2, 2, 1, 0, 0, 2]]
    assert_same(kernel.model_inputs([clip], "BGR")["inputs"], expected(kernel, clip))
    with pytest.raises(InputError, match="arrays of mmaction are RGB"):
        kernel.model_inputs([clip])
    with pytest.raises(InputError, match="7 frames of 20x10: it takes 8 frames"):
        kernel.model_inputs([clip[1:]], "BGR")
