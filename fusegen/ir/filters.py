"""The table of resampling filters. templates/include/fusegen/filter.h has the same one in C++."""

from enum import Enum, auto


class Resampler(Enum):
    """Whose arithmetic a filter has."""

    OPENCV = auto()
    PILLOW = auto()
    TORCH = auto()
    TORCH_FLOAT = auto()  # rounds an 8-bit image only at the end


class Filter(Enum):
    _value_: str
    resampler: Resampler
    radius: float
    """In source pixels, before it is stretched. 0 if it picks one pixel."""

    def __new__(cls, name: str, resampler: Resampler, radius: float) -> "Filter":
        member = object.__new__(cls)
        member._value_, member.resampler, member.radius = name, resampler, radius
        return member

    NEAREST = "nearest", Resampler.OPENCV, 0
    BILINEAR = "bilinear", Resampler.OPENCV, 1
    BICUBIC = "bicubic", Resampler.OPENCV, 2
    AREA = "area", Resampler.OPENCV, 1
    LANCZOS = "lanczos", Resampler.OPENCV, 4
    AREA_OR_BILINEAR = "area or bilinear", Resampler.OPENCV, 1  # bilinear if a side grows
    PILLOW_NEAREST = "Pillow nearest", Resampler.PILLOW, 0
    PILLOW_BOX = "Pillow box", Resampler.PILLOW, 0.5
    PILLOW_BILINEAR = "Pillow bilinear", Resampler.PILLOW, 1
    PILLOW_HAMMING = "Pillow hamming", Resampler.PILLOW, 1
    PILLOW_BICUBIC = "Pillow bicubic", Resampler.PILLOW, 2
    PILLOW_LANCZOS = "Pillow lanczos", Resampler.PILLOW, 3
    TORCH_NEAREST = "torch nearest", Resampler.TORCH, 0  # its "nearest-exact"
    TORCH_BILINEAR = "torch bilinear", Resampler.TORCH, 1
    TORCH_BICUBIC = "torch bicubic", Resampler.TORCH, 2
    TORCH_LANCZOS = "torch lanczos", Resampler.TORCH, 3
    TORCH_FLOAT_BILINEAR = "torch float bilinear", Resampler.TORCH_FLOAT, 1
    TORCH_FLOAT_BICUBIC = "torch float bicubic", Resampler.TORCH_FLOAT, 2
    # torch with `antialias=False`. The first two are torchvision v2's for an 8-bit tensor.
    TORCH_ALIASED_BILINEAR = "torch aliased bilinear", Resampler.TORCH, 1
    TORCH_ALIASED_BICUBIC = "torch aliased bicubic", Resampler.TORCH, 2
    # For a float tensor, and in v1 for an 8-bit one too. The bilinear one is that of several
    # threads: with `torch.get_num_threads() == 1`, as in a DataLoader's workers, torch takes the
    # serial one, which differs in the last bits of a result with three channels.
    TORCH_FLOAT_ALIASED_BILINEAR = "torch float aliased bilinear", Resampler.TORCH_FLOAT, 1
    TORCH_FLOAT_ALIASED_BICUBIC = "torch float aliased bicubic", Resampler.TORCH_FLOAT, 2
    TORCH_SERIAL_ALIASED_BILINEAR = "torch serial aliased bilinear", Resampler.TORCH_FLOAT, 1

    @property
    def is_pillow(self) -> bool:
        return self.resampler is Resampler.PILLOW

    @property
    def is_torch(self) -> bool:
        return self.resampler in (Resampler.TORCH, Resampler.TORCH_FLOAT)

    @property
    def is_opencv(self) -> bool:
        return self.resampler is Resampler.OPENCV

    @property
    def stretches(self) -> bool:
        """Whether it widens as it shrinks, which antialiases, and drops taps outside the image."""
        return not self.is_opencv and "aliased" not in self.value

    @property
    def takes_floats(self) -> bool:
        return self.resampler in (Resampler.OPENCV, Resampler.TORCH_FLOAT)

    @property
    def words(self) -> str:
        if self is Filter.AREA_OR_BILINEAR:
            return "OpenCV's area (bilinear to enlarge)"
        if self.is_opencv:
            return f"OpenCV's {self.value}"
        library, _, name = self.value.partition(" ")
        if not self.stretches:
            return f"{library}'s {name.replace('aliased ', '')} without antialiasing"
        return f"{library}'s {'antialiased ' * bool(self.radius)}{name}"
