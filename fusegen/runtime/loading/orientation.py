"""Turn and mirror an image by its strides."""

from typing import Any, NamedTuple

EXIF_TAG = 0x0112


class Orientation(NamedTuple):
    """What makes stored pixels upright: first exchange the axes, then reverse some."""

    transposes: bool = False
    flips_x: bool = False
    flips_y: bool = False

    def apply(self, pixels: Any) -> Any:
        if not any(self):
            return pixels
        pixels = pixels.swapaxes(0, 1) if self.transposes else pixels
        return pixels[:: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1]


UPRIGHT = Orientation()
_BY_EXIF: dict[object, Orientation] = {
    2: Orientation(flips_x=True),
    3: Orientation(flips_x=True, flips_y=True),
    4: Orientation(flips_y=True),
    5: Orientation(transposes=True),
    6: Orientation(transposes=True, flips_x=True),
    7: Orientation(transposes=True, flips_x=True, flips_y=True),
    8: Orientation(transposes=True, flips_y=True),
}


def by_exif(tags: Any) -> Orientation:
    return _BY_EXIF.get(tags.get(EXIF_TAG), UPRIGHT)
