"""`fuse` on likenesses of the libraries' classes. test_libraries.py has the real ones."""

import copy
import inspect
import logging
import pickle

import numpy as np
import pytest
from PIL import Image

from fusegen import FusionReport, InputError, UnsupportedError, fuse, fusion_report
from fusegen.drop_in import fusion
from tests.drop_in import likenesses as library
from tests.drop_in.likenesses import PHOTO, PIXELS, assert_same
from tests.prerequisites import require_module
from tests.reference.helpers import noise

TURNED = PHOTO.rotate(90, expand=True)


@pytest.fixture
def original():
    return library.ViTImageProcessorPil()


def agree(fused, original, *args, **keywords):
    """Return why the call was handed on, or None if a kernel ran it."""
    before = fusion_report(fused)
    assert_same(fused(*args, **keywords), original(*args, **keywords))
    after = fusion_report(fused)
    reasons = [why for why, count in after.handed_on.items() if count != before.handed_on.get(why)]
    assert after.fused - before.fused + len(reasons) == 1
    return reasons[0] if reasons else None


def compose(*first, is_planar=True):
    normalize = library.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.4])
    steps = library.Resize((16, 24)), library.ToTensor(is_planar), normalize
    return library.Compose(*first, *steps)


@pytest.mark.parametrize("return_tensors", [None, "np", "pt"])
def test_each_form_of_images_runs_a_kernel(original, return_tensors, tmp_path):
    PHOTO.save(path := str(tmp_path / "photo.png"))
    fused, planes = fuse(original), PIXELS.transpose(2, 0, 1).copy()
    for images in [
        *(PHOTO, TURNED, PIXELS, planes, path, PHOTO.convert("P"), np.stack([PIXELS] * 3)),
        *([PHOTO], [PHOTO, TURNED, PHOTO], [path, planes, PHOTO.convert("L"), PIXELS]),
        *([[PHOTO]], [[PHOTO], [TURNED, PIXELS]]),
    ]:
        assert agree(fused, original, images, return_tensors=return_tensors) is None
    assert agree(fused, original, images=PHOTO) is None


def test_a_known_form_runs_none_of_the_librarys_code(original, monkeypatch):
    fused, wanted = fuse(original), original(TURNED)
    fused(PHOTO)
    monkeypatch.delattr(library.ViTImageProcessorPil, "resize")
    assert_same(fused(TURNED), wanted)


def test_what_no_kernel_does_is_handed_on_with_its_reason(original, caplog):
    fused = fuse(original)
    caplog.set_level(logging.INFO, "fusegen")
    for args, keywords, words in [
        ((PIXELS / 2,), {}, "float64"),
        ((PIXELS / 3,), {}, "float64"),
        ((PHOTO, [1]), {}, "more than images"),
        ((PHOTO,), {"masks": [1]}, "`masks`"),
        ((noise(3, 3),), {}, "which axis"),
        ((PHOTO.convert("I"),), {}, "mode I"),
        (([],), {}, "empty"),
    ]:
        assert words in agree(fused, original, *args, **keywords)
    assert caplog.text.count("float64") == 1
    with pytest.raises(FileNotFoundError):
        fused("no such file.png")
    with pytest.raises(InputError, match="not fused"):
        fusion_report(original)


def test_a_probe_finds_a_keyword_that_the_kernel_misses():
    original = library.ViTImageProcessorPil(upside_down=False)
    fused, flat = fuse(original), Image.new("RGB", (24, 16))
    for image in flat, PHOTO:
        assert "not the kernel's" in agree(fused, original, image, upside_down=True)
    assert agree(fused, original, PHOTO) is None


def test_settings_are_followed_and_the_original_is_left_alone(original):
    fused, changed = fuse(original), copy.deepcopy(original)
    assert agree(fused, original, PHOTO, size={"height": 9, "width": 7}) is None
    assert agree(fused, original, PHOTO) is None
    for each in fused, changed:
        each.image_mean[1] = 0.1
        each.size["width"] = 11
    assert agree(fused, changed, PHOTO) is None
    assert vars(original) == vars(library.ViTImageProcessorPil())
    fused.resize = changed.resize = lambda planes, size: planes.transpose(1, 2, 0)
    assert "lambda" in agree(fused, changed, PHOTO)


def test_settings_that_never_recur_stop_making_kernels(original, monkeypatch):
    monkeypatch.setattr(fusion, "_MOST_REMEMBERED", 4)
    fused = fuse(original)
    assert agree(fused, original, PHOTO) is None
    whys = [agree(fused, original, PHOTO, size={"height": n, "width": 9}) for n in (5, 6)]
    assert whys[0] is None and "too many" in whys[1]
    assert agree(fused, original, PHOTO) is None


def test_it_passes_for_the_original(original, monkeypatch):
    library.importable(monkeypatch)
    fused = fuse(original, threads=2)
    assert isinstance(fused, type(original)) and fused.to_dict() == original.to_dict()
    assert inspect.signature(fused.preprocess) == inspect.signature(original.preprocess)
    copies = pickle.loads(pickle.dumps(fused)), copy.deepcopy(fused), fuse(fused), type(fused)()
    for each in copies:
        assert agree(each, original, PHOTO) is None


def test_a_subclass_is_fused_unless_it_has_its_own_code():
    class Small(library.ViTImageProcessorPil):
        def __init__(self):
            super().__init__(size={"height": 5, "width": 6})

        def describe(self):
            return "small"

    class Dark(Small):
        def resize(self, planes, size):
            return super().resize(planes, size) // 2

    fused = fuse(Small())
    assert agree(fused, Small(), PHOTO) is None and fused.describe() == "small"
    with pytest.raises(UnsupportedError, match="Dark has its own `resize`"):
        fuse(Dark())


def test_a_whole_processor_fuses_the_parts_that_it_can(original):
    unknown = library.ViTImageProcessorPil(do_sharpen=True)
    whole = library.ProcessorMixin(image_processor=original, other=unknown, tokenizer=object())
    fused = fuse(whole)
    assert type(fused) is type(whole) and whole.image_processor is original
    assert fused.tokenizer is whole.tokenizer
    assert agree(fused.image_processor, original, PHOTO) is None
    why = agree(fused.other, unknown, PHOTO)
    assert "do_sharpen" in why and fusion_report(fused) == FusionReport(1, {why: 1})
    with pytest.raises(UnsupportedError, match="do_sharpen"):
        fuse(library.ProcessorMixin(image_processor=unknown))


def test_videos():
    torch, original = require_module("torch"), library.VideoLlavaVideoProcessor()
    fused, clip = fuse(original), np.stack([noise(12, 10, seed=n) for n in range(7)])
    planar = torch.from_numpy(clip).permute(0, 3, 1, 2).contiguous()
    frames = list(map(Image.fromarray, clip))
    for videos in [clip], [clip[:1]], [clip, clip + 1], [planar], [frames, frames[::-1]]:
        assert agree(fused, original, videos) is None
    assert agree(fused, original, [clip], do_sample_frames=True, fps=3) is None
    assert agree(fused, original, [clip], rescale_factor=0.5) is None
    # With a whole number, the library's result stays bytes.
    assert agree(fused, original, [clip], rescale_factor=1.0) is None
    assert "not the kernel's" in agree(fused, original, [clip], rescale_factor=1)
    assert "float64" in agree(fused, original, [clip / 2])


@pytest.mark.parametrize("is_planar", [True, False])
def test_a_transform(is_planar):
    original = compose(is_planar=is_planar)
    fused = fuse(original)
    assert agree(fused, original, PHOTO) is None
    assert "other arguments" in agree(fused, original, img=PHOTO)
    for each in fused, original:
        each.transforms[2].mean[0] = 0.75
    assert agree(fused, original, TURNED) is None
    for each in fused, original:
        each.transforms.append(abs)
    assert "abs" in agree(fused, original, PHOTO)


def test_torchs_default_type_is_followed():
    torch, original = require_module("torch"), compose()
    fused = fuse(original)
    assert agree(fused, original, PHOTO) is None
    torch.set_default_dtype(torch.float64)
    try:
        assert agree(fused, original, PHOTO)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning", "ignore:This DataLoader")
def test_in_a_dataloaders_worker():
    torch, original = require_module("torch"), compose()
    fused = fuse(original)

    def collate(images):
        return torch.stack(list(map(fused, images))), fusion_report(fused).fused

    loader = torch.utils.data.DataLoader(
        [PHOTO, TURNED], 2, num_workers=1, collate_fn=collate, multiprocessing_context="fork"
    )
    assert_same(list(*loader), [torch.stack([original(PHOTO), original(TURNED)]), 2])


def test_what_can_never_be_fused_is_refused():
    for thing, words in [
        (compose(library.RandomCrop((8, 8))), "RandomCrop is not supported"),
        (compose(lambda image: image), "lambda"),
        ("a/folder", "use `load`"),
        (require_module("torch").nn.Linear(1, 1), "fuse takes"),
    ]:
        with pytest.raises(UnsupportedError, match=words):
            fuse(thing)
    with pytest.raises(InputError, match="threads"):
        fuse(compose(), threads=0)
