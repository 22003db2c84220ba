"""Every back end against OpenCV and Pillow, through the C interface."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from fusegen.ir.formats import DEPTHS, PixelFormat
from fusegen.ir.pipeline import Layout
from fusegen.reference import OPERATIONS
from fusegen.reference.encoding import store_batch, store_units
from fusegen.reference.walker import walk_items
from fusegen.runtime.native import Status
from fusegen.tools.cases import formats_of
from tests.effort import examples
from tests.kernels.backends import THREAD_SANITIZED, each_backend
from tests.kernels.inputs import CODINGS, assert_same_bits, noise, oracle, resizes, seeds, sides
from tests.kernels.library import Item, Library, Strides
from tests.kernels.programs import PROGRAMS
from tests.kernels.views import VIEWED, Case, cases

BGR = PixelFormat.BGR


@pytest.fixture(scope="module", params=each_backend("library"))
def library(request, tmp_path_factory):
    library = Library(
        request.param,
        tmp_path_factory.mktemp("library"),
        others={name: make(Case()) for name, make in VIEWED.items()},
    )
    yield library
    assert library.driver.close() == (0, "")


def expected(program, items):
    with np.errstate(invalid="ignore", over="ignore"):
        pipeline = program.pipeline
        results = [oracle(pipeline, each.pixels, each.format, each.box, each.yuv) for each in items]
        return store_batch(program, results)


strides = st.sampled_from([0, 0, 5, -3, 200]).map(Strides) | st.builds(
    Strides,
    st.sampled_from([0, 5, -3]),
    st.sampled_from([0, 0, 1, 2, 3, 6]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([(0, 1, 2), (0, 1, 2), (2, 0, 1), (0, 2, 1), (1, 0, 2)]),
)


@st.composite
def items(draw, pipeline, size):
    format = draw(st.sampled_from(formats_of(pipeline)))
    is_deep = pipeline.keeps_depth and not format.is_yuv and format.bands <= pipeline.channels
    depth = draw(st.sampled_from(DEPTHS if is_deep else DEPTHS[:1]))
    if pipeline.uses_box:
        corner = st.floats(-60, 200, width=32) | st.integers(-20, 60)
        x, y, width, height = draw(st.tuples(corner, corner, sides, sides))
    else:  # It may reach over any edge.
        x, y = (draw(st.integers(-8, 4 * side - 1)) / 4 for side in size)
        width, height = draw(sides) - min(x, 0), draw(sides) - min(y, 0)
    box = draw(st.none() | st.just((x, y, x + width * 1.01, y + height)))
    yuv = draw(st.sampled_from(CODINGS if format.is_yuv else CODINGS[:1]))
    return Item(noise(size, format, draw(seeds), depth), format, box, draw(strides), yuv)


@pytest.mark.parametrize("name", PROGRAMS)
@settings(max_examples=examples(12))
@given(data=st.data())
def test_equals_the_libraries(library, name, data):
    source, target = data.draw(resizes())
    program = PROGRAMS[name](target, data.draw(st.integers(0, 45)))
    sizes = [source, *data.draw(st.lists(st.just(source) | st.tuples(sides, sides), max_size=2))]
    batch = [data.draw(items(program.pipeline, size)) for size in sizes]
    threads, offset = data.draw(st.tuples(st.integers(1, 3), st.integers(0, 8)))
    workspace = library.device == "cuda" or data.draw(st.booleans())
    options = {"skew": offset // 2 % 4, "uploads": threads == 3, "keeps_tables": offset % 3 > 0}
    run = partial(library.run, name, program, batch, threads, workspace, offset, **options)
    assert_same_bits(run(), wanted := expected(program, batch))
    if library.backend.name == "native":  # where the compiler may fuse the portable code's sums
        assert_same_bits(run(portable=True), wanted)


@pytest.mark.parametrize("name", VIEWED)
@settings(max_examples=examples(30))
@given(case=cases(), data=st.data())
def test_items_go_where_the_view_says(library, name, case, data):
    program = VIEWED[name](case)
    pipeline, size = program.pipeline, st.tuples(st.integers(8, 90), st.integers(2, 40))
    sizes = data.draw(st.lists(size, min_size=1, max_size=3))
    format = data.draw(st.sampled_from([BGR, PixelFormat.RGBA, PixelFormat.NV12]))
    sizes = sizes[:1] * len(sizes) if pipeline.takes_clips else sizes
    batch = [Item(noise(each, format, seed), format) for seed, each in enumerate(sizes)]
    frames = len(batch) if pipeline.takes_clips else 1
    walked = [walk_items(OPERATIONS, pipeline, *each[:3], frames=frames) for each in batch]
    units = [walked] if pipeline.takes_clips else [[items] for items in walked]

    threads, offset = data.draw(st.tuples(st.integers(1, 3), st.integers(0, 3)))
    workspace = library.device == "cuda" or offset < 2
    got = library.run(name, program, batch, threads, workspace, offset, uploads=threads == 3)
    assert_same_bits(got, store_units(program, units))
    assert library.items == sum(len(unit[0]) for unit in units)


def test_patches_too_many_for_the_cache(library):
    if library.device == "cuda":
        pytest.skip("only the CPU streams its stores")
    program = VIEWED["patches"](Case(patch=(14, 14), block=(2, 2), cells=(30, 30), group=3))
    image = Item(noise((40, 30), BGR, 0))
    wanted = store_units(program, [[walk_items(OPERATIONS, program.pipeline, *image[:3])]])
    assert wanted.nbytes > 24 << 20
    for offset in 0, 1, 4:
        assert_same_bits(library.run("patches", program, [image], 2, offset=offset), wanted)


def test_a_clip_has_frames_of_one_size(library):
    batch = [Item(noise(size, BGR, 0)) for size in ((20, 10), (20, 11))]
    assert library.run("clip", VIEWED["clip"](Case()), batch) is Status.BAD_IMAGE


STRIDES = [
    Strides(),
    Strides(gap=-3),
    *(Strides(spacing=n, mirrored=m) for n in (0, 1, 2, 3) for m in (False, True)),
    *(Strides(5, 0, mirrored, True, (2, 0, 1)) for mirrored in (False, True)),
    Strides(axes=(1, 0, 2)),
]


@pytest.mark.parametrize("format", PixelFormat, ids=lambda format: format.name)
def test_each_format_with_each_kind_of_stride(library, format):
    """Rows of over two vectors, whole and from odd offsets up to the buffer's last byte."""
    image = noise((134, 4), format, 1)
    batch = [Item(image, format, box, each) for each in STRIDES for box in (None, (1, 1, 134, 4))]
    for name in "pillow_nearest", "gray_quantized", "twice_normalized":
        program = PROGRAMS[name]((99, 4), 20 * (name != "twice_normalized"))
        assert_same_bits(library.run(name, program, batch), expected(program, batch))


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_format_with_each_filter(library, name):
    program = PROGRAMS[name]((37, 11), 8)
    batch = [
        Item(noise((96, 26), format, 2), format, box, Strides(gap=gap))
        for format in formats_of(program.pipeline)
        for box, gap in [(None, 0), ((3, 5, 95.5, 99), 7)]
    ]
    assert_same_bits(library.run(name, program, batch), expected(program, batch))


def test_packed_yuv_with_reversed_channels_is_not_uploaded_as_it_lies(library):
    image, strides = noise((6, 2), PixelFormat.YUYV, 1), Strides(channels_reversed=True)
    batch, program = (
        [Item(image, PixelFormat.YUYV, None, strides)],
        PROGRAMS["scipy_warp"]((9, 5), 0),
    )
    got = library.run("scipy_warp", program, batch, uploads=True)
    assert_same_bits(got, expected(program, batch))


@pytest.mark.parametrize("name", PROGRAMS)
def test_kept_tables_serve_only_their_own_sizes(library, name):
    """Each differs from the one before in one thing, and then they come again."""
    if library.device == "cuda":
        pytest.skip("only the CPU keeps tables")
    first = formats_of(PROGRAMS[name]((9, 5), 0).pipeline)[0]
    batch = [
        Item(noise(size, first, 4), first, box, each)
        for size, box, each in [
            ((120, 9), None, Strides()),
            ((120, 9), None, Strides(spacing=1)),
            ((120, 9), None, Strides(spacing=0, mirrored=True)),
            ((120, 18), None, Strides()),
            ((120, 2), None, Strides()),
            ((120, 9), (1, 0, 120, 9), Strides()),
        ]
    ]
    for target, n in ((40, 3), 5), ((40, 3), 4), ((39, 3), 4), ((40, 3), 5):
        program = PROGRAMS[name](target, n)
        assert_same_bits(library.run(name, program, batch), expected(program, batch))


@pytest.mark.parametrize(
    ("name", "size", "box"),
    [
        *(("letterbox", (37 * n, 35 * n), None) for n in (2, 3, 4)),
        *(("reframed", size, None) for size in [(53, 51), (111, 105), (222, 70)]),
        *(("box_warp", (90, 90), box) for box in [(8, 9, 70, 80), (-20, -9, 99, 120)]),
    ],
)
def test_shrinking_straight_from_the_callers_pixels(library, name, size, box):
    """Several bands of rows, each wider than a vector. The last ones have no slack after them."""
    formats = BGR, PixelFormat.RGBA
    batch = [Item(noise(size, f, 5), f, box, Strides(gap=g)) for f in formats for g in (0, -3)]
    for n in 0, 3:
        program = PROGRAMS[name]((37, 35), n if name != "reframed" else 10 + n)
        assert_same_bits(library.run(name, program, batch), expected(program, batch))


@pytest.mark.parametrize("name", ["pillow_bilinear", "pillow_lanczos", "torch_bicubic"])
@pytest.mark.parametrize(
    ("size", "target"), [((701, 53), (333, 21)), ((701, 35), (70, 9)), ((640, 35), (3, 40))]
)
def test_long_filters_over_bands_of_rows(library, name, size, target):
    """Whole bands and a part of one, in rows that outrun the buffer of transposed pixels."""
    formats, spaced = (BGR, PixelFormat.RGBA), Strides(spacing=1, mirrored=True)
    batch = [
        Item(noise(size, format, 7), format, box, each)
        for format in formats
        for box, each in [(None, Strides()), ((1, 2, 639, 35), Strides(gap=-3)), (None, spaced)]
    ]
    program = PROGRAMS[name](target, 20)
    assert_same_bits(library.run(name, program, batch, threads=2), expected(program, batch))


@pytest.mark.parametrize("name", ["nearest", "quantized"])
def test_only_the_picked_pixels_of_yuv_are_converted(library, name):
    program = PROGRAMS[name]((70, 4), 10)
    batch = [
        Item(noise((212, 14), format, 6), format, (x, x, 210 + x, 12 + x), each)
        for format in PixelFormat
        for x, each in [(0, Strides()), (1, Strides(gap=5)), (2, Strides(spacing=1))]
        if format.is_yuv
    ]
    assert_same_bits(library.run(name, program, batch), expected(program, batch))


@pytest.mark.parametrize("yuv", CODINGS, ids=str)
def test_each_yuv_matrix(library, yuv):
    batch = [Item(noise((250, 40), PixelFormat.YUYV, 0), PixelFormat.YUYV, yuv=yuv)]
    program = PROGRAMS["twice_normalized"]((1, 1), 0)
    assert_same_bits(library.run("twice_normalized", program, batch), expected(program, batch))


@pytest.mark.parametrize(
    ("name", "item", "status"),
    [
        ("quantized", Item(noise((8, 8), BGR, 0), box=(8, 0, 20, 8)), Status.BAD_BOX),
        ("quantized", Item(noise((8, 8), BGR, 0), box=(-9, -9, 4, 0)), Status.BAD_BOX),
        ("quantized", Item(noise((8, 8), BGR, 0), box=(0, np.nan, 4, 4)), Status.BAD_BOX),
        ("quantized", Item(noise((8, 8), BGR, 0, "uint16")), Status.BAD_IMAGE),
        ("quantized", Item(noise((8, 8), BGR, 0), yuv=CODINGS[1]), Status.BAD_IMAGE),
        ("deep", Item(np.zeros((8, 8, 2), "u2"), PixelFormat.YUYV), Status.BAD_IMAGE),
        ("deep_gray", Item(noise((8, 8), BGR, 0, "float32")), Status.BAD_IMAGE),
        ("four_bands", Item(noise((8, 8), BGR, 0)), Status.BAD_IMAGE),
    ],
)
def test_what_a_kernel_does_not_take_is_refused(library, name, item, status):
    assert library.run(name, PROGRAMS[name]((9, 5), 0), [item]) is status


@pytest.mark.parametrize(
    ("name", "shape"),
    [("quantized", (0, 5, 9, 3)), ("box_warp", (0, 3, 5, 9)), ("halves", (0, 0, 0, 3))],
)
def test_an_empty_batch_keeps_the_sides_that_are_constant(library, name, shape):
    assert library.run(name, PROGRAMS[name]((9, 5), 0), []).shape == shape


@pytest.mark.parametrize("name", ["pillow_bicubic", "box_warp", "letterbox"])
def test_a_large_batch_of_mixed_sizes(library, name):
    program = PROGRAMS[name]((9, 5), 2)
    batch = [Item(noise((12 + i // 3, 7), BGR, i), box=(0, 0, 9 + i // 7, 8)) for i in range(160)]
    assert_same_bits(library.run(name, program, batch, threads=2), expected(program, batch))


@pytest.mark.parametrize(
    ("name", "count", "boxes", "launches"),
    [("quantized", 128, 1, 1), ("box_warp", 24, 24, 1), ("pillow_bilinear", 128, 1, 2)],
)
def test_a_batch_is_one_launch_and_pillow_adds_one(library, name, count, boxes, launches):
    program = PROGRAMS[name]((9, 5), 2)
    batch = [Item(noise((12, 7), BGR, i), box=(0, 0, 9 + i % boxes, 8)) for i in range(count)]
    assert_same_bits(library.run(name, program, batch), expected(program, batch))
    assert len(library.kernels) == (launches if library.device == "cuda" else 0)


def _frame(size, format=BGR, **others):
    return Item(noise(size, format, 3), format, **others)


NV21, I420 = PixelFormat.NV21, PixelFormat.I420
_MIXED = [_frame((96, 40), each) for each in (BGR, NV21, PixelFormat.RGBA, I420, PixelFormat.RGB)]
_READERS = "words", "bytes", "yuv"
_BILINEAR = [f"Bilinear {reader}" for reader in (*_READERS, "pairs")]


@pytest.mark.parametrize(
    ("name", "target", "n", "batch", "kernels"),
    [
        ("quantized", (70, 21), 0, _MIXED, _BILINEAR),
        ("reframed", (131, 35), 36, _MIXED, ["Sampler"]),  # a pad before the resize
        ("reframed", (131, 35), 37, _MIXED, _BILINEAR),
        ("letterbox", (96, 40), 3, _MIXED, _BILINEAR),
        ("letterbox", (16, 8), 3, _MIXED, [f"BlockMean {reader}" for reader in _READERS]),
        ("letterbox", (11, 19), 3, _MIXED, [f"Area {reader}" for reader in _READERS]),
        ("box_warp", (40, 19), 5, _MIXED, [f"AffineWarp {reader}" for reader in _READERS]),
        ("pillow_lanczos", (40, 19), 9, _MIXED, ["Table", *(f"Pillow {r}" for r in _READERS)]),
        # A word at the buffer's end would leave it, but not one at a region's.
        ("quantized", (70, 21), 0, [_frame((33, 9))], ["Bilinear bytes"]),
        ("quantized", (70, 21), 0, [_frame((33, 9), box=(1, 0, 32, 9))], ["Bilinear words"]),
        # Tall tiles; tiles cut down to fit shared memory; a row's taps that cannot fit.
        ("pillow_box", (3, 70), 20, [_frame((4, 90))] * 180, ["Table", "Pillow words"]),
        ("pillow_bicubic", (3, 9), 9, [_frame((4, 600))], ["Table", "Pillow words"]),
        ("pillow_bicubic", (3, 6), 9, [_frame((4, 600))], ["Table", "Sampler"]),
        # One column; two resizes; a division that multiplying does not match.
        ("quantized", (70, 21), 0, [_frame((1, 9))], ["Sampler"]),
        ("letterbox", (16, 8), 4, _MIXED, ["Sampler"]),
        ("reframed", (31, 35), 45, _MIXED, ["Sampler"]),
    ],
)
def test_each_cuda_kernel_takes_what_it_can(library, name, target, n, batch, kernels):
    program = PROGRAMS[name](target, n)
    assert_same_bits(library.run(name, program, batch), expected(program, batch))
    assert library.kernels == (kernels if library.device == "cuda" else [])


@pytest.mark.parametrize("name", ["quantized", "pillow_lanczos", "box_warp", "letterbox", "turned"])
def test_an_upload_brings_all_that_counts_of_each_format(library, name):
    program = PROGRAMS[name]((24, 10), 2)
    boxes = None, (7, 5, 55, 35), (3, 1, 90, 41)  # whole ratios of 6, 3 and 4 down
    batch = [
        _frame((96, 60), format, box=box, strides=Strides(gap=gap))
        for format in PixelFormat
        for box, gap in zip(boxes, (0, 5, 2), strict=True)
    ]
    assert_same_bits(library.run(name, program, batch, uploads=True), expected(program, batch))


@pytest.mark.parametrize(
    ("name", "target", "item", "moved"),
    [
        ("quantized", (64, 36), _frame((192, 108)), 192 * 36 * 3),
        ("quantized", (48, 27), _frame((192, 108)), 192 * 54 * 3),
        ("quantized", (64, 36), _frame((192, 108), NV21), 192 * (36 + 54)),
        ("quantized", (9, 9), _frame((192, 108), box=(50, 40, 70, 56)), 20 * 16 * 3),
        ("box_warp", (10, 8), _frame((192, 108), box=(50.5, 40.5, 70.5, 56.5)), 25 * 21 * 3),
    ],
)
def test_an_upload_leaves_out_what_has_no_weight(library, name, target, item, moved):
    program = PROGRAMS[name](target, 0)
    assert_same_bits(library.run(name, program, [item], uploads=True), expected(program, [item]))
    assert library.bytes_uploaded == (moved if library.device == "cuda" else 0)


def test_every_half_and_byte_is_rounded_as_numpy_rounds_it(library):
    levels = Item(np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(1, 256, 3))
    for n in range(46):
        for name in ("halves", "quantized"):
            program = PROGRAMS[name]((256, 1), n)
            assert program.pipeline.layout is Layout.HWC
            assert_same_bits(library.run(name, program, [levels]), expected(program, [levels]))


@pytest.mark.parametrize(
    ("box", "status"),
    [
        ((3, 3, 3, 9), Status.BAD_BOX),
        ((9, 3, 3, 9), Status.BAD_BOX),
        ((0, 0, np.nan, 9), Status.BAD_BOX),
        ((0, 0, np.inf, 9), Status.BAD_BOX),
        ((0, 0, 1e30, 1e30), Status.BAD_GEOMETRY),
        ((0, 0, 1e300, 1e300), Status.BAD_GEOMETRY),
        ((5, 5, 5 + 1e-12, 9), Status.BAD_GEOMETRY),
    ],
)
def test_a_bad_box_is_refused(library, box, status):
    program = PROGRAMS["box_warp"]((9, 5), 0)
    assert library.run("box_warp", program, [Item(noise((8, 8), BGR, 0), box=box)]) is status


@pytest.mark.parametrize("target", [(0, 5), (5, 2**20 + 1), (2**32 + 4, 4)])
def test_a_bad_size_is_refused(library, target):
    for name in ("letterbox", "pillow_lanczos", "turned"):
        got = library.run(name, PROGRAMS[name](target, 0), [Item(noise((8, 8), BGR, 0))])
        assert got is Status.BAD_GEOMETRY


@pytest.mark.parametrize(("threads", "count"), [(2, 1), (5, 1), (3, 4), (2, 19)])
@pytest.mark.parametrize("name", ["letterbox", "pillow_bicubic", "box_warp"])
def test_the_callers_pool_may_run_its_tasks_in_any_order(library, name, threads, count):
    program = PROGRAMS[name]((40, 30), 4)
    batch = [Item(noise((50 + i, 37), BGR, i)) for i in range(count)]
    got = library.run(name, program, batch, threads, own_pool=True)
    assert_same_bits(got, expected(program, batch))
    assert library.pool_tasks == (threads if library.device == "cpu" else 0)


def test_threads_do_not_race(tmp_path):
    library = Library(THREAD_SANITIZED, tmp_path, ("letterbox",))
    program = PROGRAMS["letterbox"]((70, 50), 4)
    for threads, count in [(2, 1), (4, 1), (3, 2), (2, 6), (8, 3)] * 4:
        batch = [Item(noise((90, 60), BGR, i)) for i in range(count)]
        got = library.run("letterbox", program, batch, threads, workspace=count > 1)
        assert_same_bits(got, expected(program, batch))
    assert library.driver.close() == (0, "")
