"""What a model's own code does before and after its pipeline. No generated code depends on it."""

from dataclasses import dataclass
from typing import Literal

from fusegen.ir.formula import Formula
from fusegen.ir.inputs import ModelInputs


@dataclass(frozen=True)
class Origin:
    """The facts that decoding a file and `Kernel.metainfo` need, besides the steps."""

    codebase: str | None = None
    """Whose post-processing follows, such as "mmdet". None if that is not known."""
    is_legacy: bool = False

    # The arguments of mmcv.imfrombytes.
    decoder: str = "cv2"
    color_type: str = "color"

    pads_batch: bool = False
    """A last pad on the right and below is the data preprocessor's, not a transform's."""
    slides: bool = False
    """The model runs on sliding windows of the tensor."""
    letterbox: bool = False
    half_pad_param: bool = False
    uniform_scale_factor: bool = False
    """`scale_factor` is the factor that was aimed at, not the ratio of the rounded sizes."""
    center_and_scale: tuple[Formula, ...] = ()
    """A pose model's x, y, width and height, in the units of its codebase."""
    extra_inputs: tuple[str, ...] = ()
    """What a transformers model takes besides its pixels, such as "pixel_mask"."""
    converts_to_rgb: bool = False
    """transformers' `do_convert_rgb`."""
    keeps_alpha: bool = False
    """That conversion keeps a Pillow image's transparency, for the kernel to blend."""
    backend: Literal["torchvision", "pillow"] | None = None
    """transformers' backend. With `codebase`, it picks the row of runtime/loading/rules.py."""
    keeps_gray: bool = False
    """Nothing fixes the number of channels, so the library gives a gray image one plane."""
    inputs: ModelInputs | None = None
    """What `Kernel.model_inputs` gives, where that is more than the pixels under the usual key."""
