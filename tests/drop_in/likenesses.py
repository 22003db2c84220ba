"""Small likenesses of the libraries' classes, for machines without them. They share one kernel."""

import json
import sys
import types
from collections import UserDict
from collections.abc import Mapping

import numpy as np
from PIL import Image

from tests.prerequisites import require_module
from tests.reference.helpers import noise

PIXELS = noise(60, 40)
PHOTO = Image.fromarray(PIXELS)


def of(module):
    """fusegen knows a library's class by its module."""
    return lambda cls: setattr(cls, "__module__", module) or cls


def importable(monkeypatch):
    """Let pickle find the classes."""
    monkeypatch.setitem(sys.modules, "transformers.likeness", sys.modules[__name__])
    monkeypatch.setitem(sys.modules, "transformers", types.ModuleType("transformers"))


def assert_same(found, wanted):
    """The same types, keys, order of channels in memory, and bits."""
    assert type(found) is type(wanted)
    if isinstance(wanted, Mapping):
        assert list(found) == list(wanted)
        assert_same(list(found.values()), list(wanted.values()))
    elif isinstance(wanted, list | tuple):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair)
    elif hasattr(wanted, "dtype"):
        a, b = np.asarray(found), np.asarray(wanted)
        np.testing.assert_array_equal(a, b, strict=True)
        if a.ndim > 2 and a.shape[-3] == 3:
            assert (a.strides[-3] == a.itemsize) == (b.strides[-3] == b.itemsize)
    else:
        assert found == wanted


class BatchFeature(UserDict):
    pass


@of("transformers.likeness")
class BaseImageProcessor:
    def __call__(self, images, *args, **keywords):
        return self.preprocess(images, *args, **keywords)

    def to_dict(self):
        return json.loads(json.dumps(vars(self))) | {"image_processor_type": type(self).__name__}


@of("transformers.likeness")
class ViTImageProcessorPil(BaseImageProcessor):
    backend = "pil"

    def __init__(self, **settings):
        self.size, self.resample = {"height": 16, "width": 24}, 2
        self.image_mean, self.image_std = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]
        vars(self).update(settings)

    def fetch_images(self, given):
        if isinstance(given, list):
            return list(map(self.fetch_images, given))
        return Image.open(given).convert("RGB") if isinstance(given, str) else given

    def process_image(self, image, **_):
        array = np.asarray(image.convert("RGB") if isinstance(image, Image.Image) else image)
        return array if array.shape[0] == 3 else array.transpose(2, 0, 1)

    def resize(self, planes, size):
        image = Image.fromarray(planes.transpose(1, 2, 0).astype(np.uint8))
        return np.asarray(image.resize((size["width"], size["height"]), self.resample))

    def preprocess(self, images, masks=None, return_tensors=None, **keywords):
        settings, images = vars(self) | keywords, self.fetch_images(images)
        images = list(images) if isinstance(images, list) or np.ndim(images) == 4 else [images]
        mean, std = (np.float32(settings[key]) for key in ("image_mean", "image_std"))
        values = []
        for image in (each for one in images for each in (one if type(one) is list else [one])):
            unit = np.float32(self.resize(self.process_image(image), settings["size"]) / 255)
            # The attribute does nothing, so only a probe of the call shows this.
            unit = unit[::-1] if keywords.get("upside_down") else unit
            values.append(((unit - mean) / std).transpose(2, 0, 1).copy())
        if return_tensors:
            values = np.stack(values)
        if return_tensors == "pt":
            values = require_module("torch").from_numpy(values)
        return BatchFeature({"pixel_values": values} | ({"labels": masks} if masks else {}))


@of("transformers.likeness")
class ProcessorMixin:
    def __init__(self, **parts):
        vars(self).update(parts)


@of("transformers.likeness")
class BaseVideoProcessor(BaseImageProcessor):
    backend = "torchvision"

    def preprocess(self, videos, return_tensors=None, **keywords):
        settings = vars(self) | keywords
        step = settings["fps"] if settings["do_sample_frames"] else 1
        clips = self._decode_and_sample_videos(videos, step)
        clips = self._prepare_input_videos(videos=clips, input_data_format=None)
        return self._preprocess(videos=clips, **settings)

    def _decode_and_sample_videos(self, videos, step):
        return [(np.stack(each) if type(each) is list else each)[::step] for each in videos]

    def _prepare_input_videos(self, videos, input_data_format):
        clips = list(map(require_module("torch").as_tensor, videos))
        is_last = input_data_format is None and clips[0].shape[3] == 3
        return [each.permute(0, 3, 1, 2).contiguous() if is_last else each for each in clips]


@of("transformers.likeness")
class VideoLlavaVideoProcessor(BaseVideoProcessor):
    def __init__(self):
        self.do_resize = self.do_center_crop = self.do_normalize = self.do_convert_rgb = False
        self.do_sample_frames, self.fps, self.rescale_factor = False, None, 1 / 255

    def _preprocess(self, videos, rescale_factor, **_):
        assert all(each.is_contiguous() for each in videos)
        stacked = require_module("torch").stack(videos)
        return BatchFeature(pixel_values_videos=stacked * rescale_factor)


@of("torchvision.transforms.transforms")
class Compose:
    def __init__(self, *transforms):
        self.transforms = list(transforms)

    def __call__(self, img):
        for each in self.transforms:
            img = each(img)
        return img


@of("torchvision.transforms.transforms")
class Resize:
    def __init__(self, size):
        self.size, self.interpolation = size, "bilinear"

    def __call__(self, image):
        return image.resize(self.size[::-1], Image.Resampling.BILINEAR)


@of("torchvision.transforms.transforms")
class RandomCrop(Resize):
    pass


@of("torchvision.transforms.transforms")
class ToTensor:
    def __init__(self, is_planar=True):
        self._is_planar = is_planar

    def __call__(self, image):
        tensor = require_module("torch").from_numpy(np.array(image)).permute(2, 0, 1)
        return (tensor.contiguous() if self._is_planar else tensor) / 255


@of("torchvision.transforms.transforms")
class Normalize:
    def __init__(self, mean, std):
        self.mean, self.std = map(require_module("torch").tensor, (mean, std))

    def __call__(self, tensor):
        return (tensor - self.mean[:, None, None]) / self.std[:, None, None]
