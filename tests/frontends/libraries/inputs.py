"""The models and images over which scripts/record_loading.py compares with the libraries."""

import hashlib
import io

import cv2
import numpy as np
from PIL import Image

CLIP = {"image_processor_type": "CLIPImageProcessor", "size": 24, "crop_size": 24}
VIT = {"image_processor_type": "ViTImageProcessor", "size": 24}
GRAY_VIT = VIT | {"image_mean": [0.9], "image_std": [0.15]}
YOLO = {"task": "detect", "stride": 32, "imgsz": [32, 32]}
TIMM = {"input_size": [3, 24, 24]}
# Each is a library, its values and the options.
MODELS = {
    **{
        f"{name} on {backend}": ("TRANSFORMERS", values, {"backend": backend})
        for name, values in {"CLIP": CLIP, "ViT": VIT, "gray ViT": GRAY_VIT}.items()
        for backend in ("torchvision", "pillow")
    },
    "timm": ("TIMM", {"pretrained_cfg": TIMM}, {}),
    "gray timm": (
        "TIMM",
        {"pretrained_cfg": {"input_size": [1, 24, 24], "mean": [0.4], "std": [0.2]}},
        {},
    ),
    "YOLO": ("ULTRALYTICS", YOLO, {}),
    "gray YOLO": ("ULTRALYTICS", YOLO | {"channels": 1}, {}),
}


def noise(*shape, dtype="u1"):
    count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(hashlib.shake_128(b"loading").digest(count), dtype).reshape(shape).copy()


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def tensor_digest(tensor):
    """Adding 0 turns -0.0 into 0.0."""
    return digest(repr(tensor.shape).encode() + (tensor + 0).tobytes())


def arrays():
    shapes = {"colour": (37, 53, 3), "alpha": (37, 53, 4), "gray": (37, 53), "plane": (37, 53, 1)}
    found = {name: noise(*shape) for name, shape in shapes.items()}
    return found | {f"16-bit {name}": noise(*shapes[name], dtype="<u2") for name in shapes}


def files():
    """Return each file's content, by a name that ends in its suffix."""
    pixels, found = noise(37, 53, 4), {}
    pixels[:9, :, :3] = 200
    rgba = Image.fromarray(pixels)
    rgb = rgba.convert("RGB")

    def save(name, image, **options):
        format = Image.registered_extensions()[name[name.rindex(".") :]]
        image.save(file := io.BytesIO(), format, **options)
        found[name] = file.getvalue()

    for suffix, modes in {
        "jpg": "RGB L CMYK",
        "png": "RGB RGBA L LA P 1",
        "tif": "RGB RGBA L P CMYK",
        "webp": "RGB RGBA",
        "bmp": "RGB L",
        "gif": "P",
        "avif": "RGB RGBA",
    }.items():
        for mode in modes.split():
            save(f"{mode}.{suffix}", (rgba if "A" in mode else rgb).convert(mode))
        for code in range(2, 9) if suffix == "jpg" else [6] * (suffix not in ("bmp", "gif")):
            exif = Image.Exif()
            exif[0x0112] = code
            save(f"turned {code}.{suffix}", rgb, exif=exif)
    save("turned by XMP.jpg", rgb, xmp=b'<x tiff:Orientation="6"/>')
    save("progressive.jpg", rgb, progressive=True)
    save("stored as RGB.jpg", rgb, keep_rgb=True)
    for sampling in "411", "422", "440", "444":
        factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
        options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor]
        found[f"{sampling}.jpg"] = cv2.imencode(".jpg", pixels[..., :3], options)[1].tobytes()
    save("transparent RGB.png", rgb, transparency=(200, 200, 200))
    save("transparent L.png", rgb.convert("L"), transparency=200)
    palette = rgb.convert("P")
    for suffix in "png", "gif":
        save(f"transparent P.{suffix}", palette, transparency=palette.getpixel((0, 0)))
    for name in "colour", "alpha", "gray":
        for suffix in ".png", ".tif":
            content = cv2.imencode(suffix, arrays()[f"16-bit {name}"])[1]
            found[f"16-bit {name}{suffix}"] = content.tobytes()
    return found


def inputs(library):
    """Yield each input's name, a digest of it, the input, and its format."""
    order = "BGR" if library == "ULTRALYTICS" else "RGB"
    for name, array in arrays().items():
        format = {(3,): order, (4,): f"{order}A"}.get(array.shape[2:])
        yield f"array {name}", digest(array.tobytes()), array, format
    for name, content in files().items():
        yield f"file {name}", digest(content), content, None
        yield f"opened {name}", digest(content), Image.open(io.BytesIO(content)), None
