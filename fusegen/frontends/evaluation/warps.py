"""The affine maps of pose models' crops, with mmpose's roundings to float32."""

from fusegen.ir.formula import Formula, Operand, float32, formula
from fusegen.ir.pipeline import Matrix, Point, SizeRule, Triangles


def centre_to_centre(
    centre: Point, width: Operand, output: SizeRule, *, vertical: bool
) -> Triangles:
    """Map `centre` to the output's middle, and `width` source pixels to its width.

    The second point of each triangle is left of the first, or above it with `vertical`.
    The two are equal in exact arithmetic, but round differently.
    """
    middle = Point(output.width * 0.5, output.height * 0.5)
    return Triangles(_triangle(centre, width, vertical), _triangle(middle, output.width, vertical))


def _triangle(centre: Point, width: Operand, vertical: bool) -> tuple[Point, Point, Point]:
    first = Point(float32(centre.x), float32(centre.y))
    if vertical:
        second = Point(first.x, float32(centre.y - width * 0.5))
    else:
        second = Point(float32(centre.x - width * 0.5), first.y)
    dx, dy = float32(first.x - second.x), float32(first.y - second.y)
    return first, second, Point(float32(second.x - dy), float32(second.y + dx))


def unbiased(centre: Point, region: tuple[Formula, Formula], output: SizeRule) -> Matrix:
    """UDP: the region's corners go to the centres of the output's corner pixels."""
    kx, ky = (output.width - 1) / region[0], (output.height - 1) / region[1]
    x, y = kx * (region[0] * 0.5 - centre.x), ky * (region[1] * 0.5 - centre.y)
    return scale_and_shift(kx, ky, x, y)


def scale_and_shift(kx: Operand, ky: Operand, x: Operand, y: Operand) -> Matrix:
    """A matrix that is stored as float32."""
    return Matrix((float32(kx), formula(0), float32(x), formula(0), float32(ky), float32(y)))
