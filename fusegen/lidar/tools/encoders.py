"""The convolutions of mmdetection3d's sparse encoders, from their configs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fusegen.errors import UnsupportedError
from fusegen.frontends.settings import Settings, is_integer
from fusegen.lidar.tools.sites import Sides, Window

# SA-SSD's extra branch runs only in training.
_ENCODERS = ("SparseEncoder", "SparseEncoderSASSD", "SparseUNet")
_CHANNELS = [[16], [32, 32, 32], [64, 64, 64], [64, 64, 64]]
_PADDINGS = [[1], [1, 1, 1], [1, 1, 1], [[0, 1, 1], 1, 1]]
_DECODER_CHANNELS = [[64, 64, 64], [64, 64, 32], [32, 32, 16], [16, 16, 16]]
_WITHOUT_COST = ("order", "norm_cfg", "init_cfg", "return_middle_feats", "decoder_paddings")
_CUBE, _ONES = (3, 3, 3), (1, 1, 1)
_SUBMANIFOLD = Window.centred(_CUBE, _ONES)
_LAST = Window((3, 1, 1), (2, 1, 1), (0, 0, 0), _ONES)
_MOST = (1 << 31) - 1


@dataclass(frozen=True)
class Convolution:
    name: str
    level: int
    """How many strided layers lie above its input."""
    in_channels: int
    out_channels: int
    type: Literal["submanifold", "strided", "inverse"] = "submanifold"
    window: Window = _SUBMANIFOLD


@dataclass(frozen=True)
class Encoder:
    name: str
    shape: Sides
    layers: tuple[Convolution, ...]


def read_encoder(values: Mapping[str, Any]) -> Encoder:
    settings = Settings(values, str(values.get("type", "middle_encoder")))
    name = settings.name.removeprefix("mmdet3d.")
    if name not in _ENCODERS:
        raise UnsupportedError(
            f"the layers of {name} are unknown: fusegen follows {', '.join(_ENCODERS)}; "
            "count the built model with fusegen.model_cost"
        )
    shape = settings.require("sparse_shape")
    if not _are_whole(shape) or len(shape) != 3:
        raise settings.invalid("sparse_shape", "three whole numbers, 1 or more")
    layers = list(_down(settings))
    if name == "SparseUNet":
        layers += _up(settings, layers[-1].level, layers[-1].in_channels)
    settings.refuse_unread(_WITHOUT_COST)
    return Encoder(name, tuple(shape), tuple(layers))


def _down(settings: Settings) -> Iterator[Convolution]:
    stages = _stages(settings, "encoder_channels", _CHANNELS)
    has_blocks = settings.choice(
        "block_type", {"conv_module": False, "basicblock": True}, "conv_module"
    )
    level, channels = 0, settings.integer("base_channels", 16)
    yield Convolution("conv_input", level, settings.integer("in_channels"), channels)
    for i, stage in enumerate(stages):
        for j, out in enumerate(stage):
            name = f"encoder_layer{i + 1}.{j}"
            if (j == len(stage) - 1 and i < len(stages) - 1) if has_blocks else (i > 0 and j == 0):
                window = Window(_CUBE, (2, 2, 2), _padding(settings, i, j), _ONES)
                yield Convolution(name, level, channels, out, "strided", window)
                level += 1
            elif has_blocks:
                if out != channels:
                    raise settings.invalid("encoder_channels", "unchanged across a residual block")
                yield from _block(name, level, channels, out)
            else:
                yield Convolution(name, level, channels, out)
            channels = out
    out = settings.integer("output_channels", 128)
    yield Convolution("conv_out", level, channels, out, "strided", _LAST)


def _up(settings: Settings, deepest: int, channels: int) -> Iterator[Convolution]:
    stages = _stages(settings, "decoder_channels", _DECODER_CHANNELS)
    if [len(stage) for stage in stages] != [3] * (deepest + 1):
        raise settings.invalid("decoder_channels", "three numbers for each of the encoder's stages")
    for level, (lateral, merged, out) in zip(range(deepest, -1, -1), stages, strict=True):
        yield from _block(f"lateral_layer{level + 1}", level, channels, lateral)
        yield Convolution(f"merge_layer{level + 1}", level, 2 * channels, merged)
        name = f"upsample_layer{level + 1}"
        yield Convolution(name, level, channels, out, "inverse" if level else "submanifold")
        channels = out


def _block(name: str, level: int, channels: int, out: int) -> Iterator[Convolution]:
    yield Convolution(f"{name}.conv1", level, channels, out)
    yield Convolution(f"{name}.conv2", level, out, out)


def _stages(settings: Settings, key: str, default: list[list[int]]) -> list[list[int]]:
    stages = settings.get(key, default)
    if not isinstance(stages, list) or not stages or not all(map(_are_whole, stages)):
        raise settings.invalid(key, "a list of channel counts for each stage")
    return stages


def _padding(settings: Settings, stage: int, entry: int) -> Sides:
    try:
        value = settings.get("encoder_paddings", _PADDINGS)[stage][entry]
    except (LookupError, TypeError):
        value = None
    sides = value if isinstance(value, list) else [value] * 3
    if not _are_whole(sides, least=0) or len(sides) != 3:
        raise settings.invalid("encoder_paddings", "one number or three for each encoder layer")
    return tuple(sides)


def _are_whole(values: object, least: int = 1) -> bool:
    return (
        isinstance(values, list)
        and bool(values)
        and all(is_integer(value) and least <= value <= _MOST for value in values)
    )
