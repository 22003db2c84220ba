"""A view: where the values of an image's items lie in the result. view.h has an example."""

from dataclasses import dataclass
from enum import Enum

from fusegen.ir.formula import Formula, Operand, formula

MAX_ROW_RANK = 6


class Dim(Enum):
    """The axes that a result is some order of. A coordinate is split from coarse to fine."""

    ITEM = "item"
    GROUP = "group"  # of frames
    FRAME = "frame"
    BLOCK_Y = "block_y"  # of patches
    PATCH_Y = "patch_y"
    Y = "y"
    BLOCK_X = "block_x"
    PATCH_X = "patch_x"
    X = "x"
    CHANNEL = "channel"


# For an item's index, a frame's, a row, a column and a channel: the axes that it is split over.
COORDINATES = (
    (Dim.ITEM,),
    (Dim.GROUP, Dim.FRAME),
    (Dim.BLOCK_Y, Dim.PATCH_Y, Dim.Y),
    (Dim.BLOCK_X, Dim.PATCH_X, Dim.X),
    (Dim.CHANNEL,),
)


@dataclass(frozen=True)
class Axis:
    dim: Dim
    length: int = 0
    """0 takes what the other axes of its coordinate leave."""


@dataclass(frozen=True)
class View:
    """The values are dense in the order of `axes`, and are then cut into rows of `row_shape`.

    A group that lacks frames repeats the last one. Zeros fill a `room`, the last row, `min_rows`,
    and what a stacked image has less than the others.
    """

    axes: tuple[Axis, ...]
    row_shape: tuple[Formula, ...]
    """The result's shape after its first axis. WIDTH and HEIGHT are an item's."""
    stacks: bool = False
    """Each image, or the clip, has its place on a new first axis. If not, their rows are joined."""
    takes_clips: bool = False
    """The images of a call are the frames of one clip."""
    room: Formula | None = None
    """How many values each item of each frame has room for. Only then may their sizes differ."""
    min_rows: Formula | None = None

    def __post_init__(self) -> None:
        dims, lengths = [axis.dim for axis in self.axes], self.lengths
        is_split_once = len(dims) == len(lengths) == len(Dim) and all(
            _is_split([lengths[dim] for dim in coordinate]) for coordinate in COORDINATES
        )
        if not is_split_once or len(self.row_shape) > MAX_ROW_RANK:
            raise ValueError("a view must have each axis once, and one free one for a coordinate")
        if self.room and set(dims[:3]) != {Dim.ITEM, Dim.GROUP, Dim.FRAME}:
            raise ValueError("with a room, the axes of items and frames must come first")

    @property
    def lengths(self) -> dict[Dim, int]:
        return {axis.dim: axis.length for axis in self.axes}

    @property
    def multiple(self) -> tuple[int, int]:
        """What an item's width and height must be multiples of."""
        n = {dim: length or 1 for dim, length in self.lengths.items()}
        return n[Dim.X] * n[Dim.PATCH_X], n[Dim.Y] * n[Dim.PATCH_Y]

    @property
    def pads_items(self) -> bool:
        """Whether smaller items are padded right and below, as the images of a batch are."""
        return not (self.room or self.lengths[Dim.X] or self.lengths[Dim.Y])

    @property
    def patch(self) -> tuple[int, int] | None:
        """The width and height of the patches, if each is one run of planes or of pixels."""
        dims, lengths = [axis.dim for axis in self.axes], self.lengths
        is_run = dims[-2:] == [Dim.Y, Dim.X] or dims[-3:] == [Dim.Y, Dim.X, Dim.CHANNEL]
        size = lengths[Dim.X], lengths[Dim.Y]
        return size if is_run and all(size) else None


def _is_split(lengths: list[int]) -> bool:
    """Axes of length 1, then the free one, then given lengths."""
    free = lengths.index(0) if lengths.count(0) == 1 else None
    return free is not None and set(lengths[:free]) <= {1} and min(lengths) >= 0


def view(
    order: str,
    row_shape: tuple[Operand, ...],
    *,
    stacks: bool = False,
    takes_clips: bool = False,
    room: Operand | None = None,
    min_rows: Operand | None = None,
    **lengths: int,
) -> View:
    """Return a view such as view("patch_y patch_x y x channel", (768,), y=16, x=16).

    Axes that the order leaves out come first. Each axis that it names after a coarser one of the
    same coordinate needs a length.
    """
    named = list(map(Dim, order.split()))
    free = {min(set(dims) & set(named) or {dims[-1]}, key=dims.index) for dims in COORDINATES}
    left_out = [dim for dim in Dim if dim not in named]
    axes = (
        Axis(dim, 0 if dim in free else lengths[dim.value] if dim in named else 1)
        for dim in (*left_out, *named)
    )
    limits = (None if each is None else formula(each) for each in (room, min_rows))
    return View(tuple(axes), tuple(map(formula, row_shape)), stacks, takes_clips, *limits)
