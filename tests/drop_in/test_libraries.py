"""`fuse` on the real libraries, where they are installed."""

import pickle

import numpy as np
import pytest

from fusegen import fuse, fusion_report
from tests.drop_in.likenesses import PHOTO, PIXELS, assert_same

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
transformers = pytest.importorskip("transformers", minversion="5")
TURNED, CLIP = PHOTO.rotate(90, expand=True), np.stack([PIXELS, PIXELS + 1, PIXELS + 2])
PLANES = torch.from_numpy(PIXELS).permute(2, 0, 1).contiguous()


def assert_fused(original, inputs, **keywords):
    fused = pickle.loads(pickle.dumps(fuse(original)))
    for each in inputs:
        assert_same(fused(each, **keywords), original(each, **keywords))
    report = fusion_report(fused)
    assert (report.fused, report.handed_on) == (len(inputs), {})


@pytest.mark.parametrize("name", ["CLIP", "Detr", "Sam", "Qwen2VL", "LlavaNext"])
@pytest.mark.parametrize("backend", ["", "Pil"])
def test_image_processors(name, backend):
    original = getattr(transformers, f"{name}ImageProcessor{backend}")(do_convert_rgb=True)
    inputs = PHOTO, PLANES, [PHOTO, TURNED], PHOTO.convert("LA")
    assert_fused(original, inputs, return_tensors="pt")
    assert_fused(original, [PIXELS], image_mean=[0.1, 0.2, 0.3])


@pytest.mark.filterwarnings("ignore:Passing `min_pixels`")
def test_a_keyword_that_stands_for_another_setting():
    assert_fused(transformers.Qwen2VLImageProcessor(), [PHOTO.resize((300, 200))], max_pixels=9000)


@pytest.mark.parametrize("name", ["Qwen3VL", "VideoMAE"])
def test_video_processors(name):
    original = getattr(transformers, f"{name}VideoProcessor")()
    inputs = CLIP, [CLIP, CLIP + 9], [PHOTO, PHOTO.rotate(180)] * 2, [[PHOTO] * 2] * 2
    assert_fused(original, inputs, return_tensors="pt", do_sample_frames=False)


def test_a_whole_processor_is_saved_as_the_original(tmp_path):
    tokenizer = transformers.CLIPTokenizer()
    original = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer)
    assert_fused(original, [PHOTO], text="a", return_tensors="pt")
    folders = {tmp_path / "ours": fuse(original), tmp_path / "theirs": original}
    for folder, each in folders.items():
        each.save_pretrained(folder)
    ours, theirs = ({file.name: file.read_bytes() for file in each.iterdir()} for each in folders)
    assert ours == theirs


def test_in_a_pipeline():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.ViTConfig(num_hidden_layers=1, **sizes)
    model = transformers.ViTForImageClassification(config).eval()
    fused = fuse(original := transformers.ViTImageProcessor())
    ours, theirs = (
        transformers.pipeline("image-classification", model, image_processor=each, device="cpu")
        for each in (fused, original)
    )
    assert ours([PHOTO, TURNED]) == theirs([PHOTO, TURNED])
    assert fusion_report(fused).fused == 2


def test_torchvision():
    v2 = pytest.importorskip("torchvision.transforms.v2")
    steps = v2.Resize(32), v2.CenterCrop(28), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)
    tensors = PLANES, torchvision.tv_tensors.Image(PLANES), torch.stack([PLANES] * 3)
    assert_fused(v2.Compose(steps), [PHOTO, PHOTO.convert("L"), *tensors])
    assert_fused(torchvision.models.ResNet50_Weights.DEFAULT.transforms(), [PHOTO, *tensors])


def test_a_float_resize_to_one_column_is_the_librarys():
    v1 = torchvision.transforms
    fused = fuse(original := v1.Compose([v1.ToTensor(), v1.Resize(30, max_size=40)]))
    for image in PHOTO, PHOTO.resize((5, 150)):
        assert_same(fused(image), original(image))
    assert "width of 1" in "".join(fusion_report(fused).handed_on)


def test_timm():
    assert_fused(pytest.importorskip("timm.data").create_transform(64), [PHOTO, TURNED])
