"""The front end for point clouds: from an mmdetection3d config to its test pipeline's IR."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fusegen.discover.configs.model import ModelConfig
from fusegen.discover.identity import Generation, identify
from fusegen.discover.nesting import inner_steps
from fusegen.errors import SourceError, UnsupportedError, blaming
from fusegen.frontends import datasets, wrappers
from fusegen.frontends.datasets import section, type_of
from fusegen.frontends.settings import Settings, is_integer
from fusegen.lidar.ir import (
    MAX_COLUMNS,
    MAX_ROWS,
    Caps,
    Grid,
    Mean,
    Pillars,
    PointPipeline,
    Range,
    Rows,
    Sweeps,
    Triple,
    to_float32,
)

_LOAD, _SWEEPS, _FILTER = "LoadPointsFromFile", "LoadPointsFromMultiSweeps", "PointsRangeFilter"
# These touch only labels, or a camera's image.
_NO_OP_TRANSFORMS = {
    *("Pack3DDetInputs", "LoadAnnotations3D", "PointSegClassMapping"),
    *("DefaultFormatBundle3D", "Collect3D", "LoadImageFromFile", "Resize", "Normalize", "Pad"),
}
_STORAGE_KEYS = ("backend_args", "file_client_args")
_PREPROCESSOR = "Det3DDataPreprocessor"
_TIME = 4
_MAX_SWEEPS = 1000


def lower(config: ModelConfig) -> PointPipeline:
    with blaming(config.path):
        generation = identify(config.values).generation
        unwrapped = wrappers.unwrap(config)
        model, preprocessor = unwrapped.values, unwrapped.preprocessor or {}
        transforms = datasets.find(config.values, generation)[0].transforms
        grid, caps = _voxel_layer(model, preprocessor)
        _refuse_own_classes(config, [preprocessor, *transforms])
        key, sweeps, keep = _points(transforms)
        encoder = _encoder(_part(model, "voxel_encoder"), len(key.columns), generation)
        middle = _part(model, "middle_encoder")
        extractors = (section(part, "roi_layer") for part in section(model, "roi_head").values())
        return PointPipeline(
            key,
            grid,
            caps,
            sweeps,
            keep,
            encoder,
            sparse_encoder=middle if "sparse_shape" in middle else None,
            pools_rois="RoIAwarePool3d" in map(type_of, extractors),
        )


def _part(model: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return section(model, name) or section(model, f"pts_{name}")


def _refuse_own_classes(config: ModelConfig, parts: object) -> None:
    for part in parts if isinstance(parts, list) else ():
        if own := config.registered.get(name := type_of(part)):
            raise UnsupportedError(
                f"{name} is the project's own class, from {own.file}. If it treats the points "
                f"exactly as the stock one does, pass --alias {name}={name}"
            )
        _refuse_own_classes(config, section(part).get("transforms"))


def _voxel_layer(
    model: Mapping[str, Any], preprocessor: Mapping[str, Any]
) -> tuple[Grid, Caps | None]:
    if "voxelize_cfg" in preprocessor:
        raise UnsupportedError("BEVFusion's own voxelizer, voxelize_cfg, is not supported")
    if (name := type_of(preprocessor)) not in ("", _PREPROCESSOR):
        raise UnsupportedError(
            f"{name} is not a data preprocessor that fusegen knows for point clouds. If it "
            f"voxelizes exactly as the stock one does, pass --alias {name}={_PREPROCESSOR}"
        )
    kind = preprocessor.get("voxel_type", "hard")
    if kind not in ("hard", "dynamic"):
        raise UnsupportedError(
            f"the {kind} voxelizer is not supported: fusegen knows hard and dynamic"
        )
    values = preprocessor.get("voxel") and preprocessor.get("voxel_layer")
    if not (values := values or _part(model, "voxel_layer")):
        raise UnsupportedError(
            f"{type_of(model) or 'the model'} takes raw points: it has no voxel layer to generate"
        )
    layer = Settings(values, "voxel_layer")
    grid = Grid(_range(layer), _triple(layer, "voxel_size"))
    caps = _cap(layer, "max_num_points", None), _cap(layer, "max_voxels", 20000)
    # deterministic=False allows any order, so the deterministic one is valid too.
    layer.refuse_unread(["deterministic"])
    if preprocessor.get("voxel") and (kind == "dynamic") != (-1 in caps):
        raise SourceError(
            f"voxel_type is {kind}, but max_num_points and max_voxels are {caps[0]} and {caps[1]}; "
            "-1 is for dynamic voxelization, and it needs one"
        )
    return grid, None if -1 in caps else Caps(*caps)


def _cap(layer: Settings, key: str, default: int | None) -> int:
    value = layer.require(key, default)
    if key == "max_voxels" and isinstance(value, list) and len(value) == 2:
        value = value[1]  # The first is for training.
    if not is_integer(value) or not (value == -1 or 0 < value <= MAX_ROWS):
        raise layer.invalid(key, f"a whole number from 1 to {MAX_ROWS:,}, or -1")
    return int(value)


def _floats(
    settings: Settings, key: str, count: int, default: tuple[float, ...] | None
) -> tuple[float, ...]:
    values = settings.numbers(key, default)
    if len(values) != count or any(abs(to_float32(value)) > 1e30 for value in values):
        raise settings.invalid(key, f"{count} numbers of metres")
    return values


def _triple(settings: Settings, key: str, default: Triple | None = None) -> Triple:
    x, y, z = _floats(settings, key, 3, default)
    return x, y, z


def _range(settings: Settings, default: tuple[float, ...] | None = None) -> Range:
    x0, y0, z0, x1, y1, z1 = _floats(settings, "point_cloud_range", 6, default)
    if x0 >= x1 or y0 >= y1 or z0 >= z1:
        raise settings.invalid("point_cloud_range", "the minimum x, y and z, then the maximum")
    return Range((x0, y0, z0), (x1, y1, z1))


def _points(transforms: Sequence[Any]) -> tuple[Rows, Sweeps | None, Range | None]:
    steps = list(_steps(transforms, wrapper=""))
    names = [step.name for step in steps]
    if names != [name for name in (_LOAD, _SWEEPS, _FILTER) if name in (_LOAD, *names)]:
        raise UnsupportedError(
            f"the points go through {', '.join(names) or 'nothing'}; fusegen needs {_LOAD}, "
            f"then {_SWEEPS} and {_FILTER} at most once each, in that order"
        )
    by_name = dict(zip(names, steps, strict=True))
    key, sweeps = _load(by_name[_LOAD]), None
    if _SWEEPS in by_name:
        key, sweeps = _sweeps(by_name[_SWEEPS], key)
    keep = _range(by_name[_FILTER]) if _FILTER in by_name else None
    for step in steps:
        step.refuse_unread((*_STORAGE_KEYS, "coord_type", "use_color", "test_mode"))
    return key, sweeps, keep


def _steps(transforms: object, wrapper: str) -> Iterator[Settings]:
    """Yield the steps that change the points, and refuse augmentations that are switched on.

    `wrapper` is the position of the step that holds them, such as "3.", if there is one.
    """
    if not isinstance(transforms, list):
        raise SourceError(f"transforms must be a list, not {transforms!r}")
    for number, transform in enumerate(transforms, 1):
        step = Settings(transform, type_of(transform) or None)
        if step.name in (_LOAD, _SWEEPS, _FILTER):
            yield step
        elif step.name == "MultiScaleFlipAug3D":
            _require_disabled(step, "flip", False, False)
            _require_disabled(step, "pts_scale_ratio", 1, 1)
            yield from _steps(step.require("transforms"), f"{wrapper}{number}.")
        elif step.name == "GlobalRotScaleTrans":
            _require_disabled(step, "rot_range", 0, None)
            _require_disabled(step, "translation_std", 0, 0)
            if not wrapper:  # The wrapper fixes the scale, and the flips.
                _require_disabled(step, "scale_ratio_range", 1, None)
        elif step.name == "RandomFlip3D":
            for direction in () if wrapper else ("horizontal", "vertical"):
                _require_disabled(step, f"flip_ratio_bev_{direction}", 0, 0)
        elif step.name not in _NO_OP_TRANSFORMS:
            advice = f"If it never changes the points, pass --alias {step.name}="
            if inner_steps(transform):
                advice = "It wraps other steps; give the plain ones with --cfg-options"
            raise UnsupportedError(
                f"step {wrapper}{number} of the test pipeline: {step.name} is not supported in a "
                f"point cloud's pipeline. {advice}"
            )


def _require_disabled(step: Settings, key: str, neutral: float, default: float | None) -> None:
    value = step.get(key, default)
    if value not in (neutral, *([neutral] * count for count in (1, 2, 3))):
        raise step.unsupported(key, f"it augments the points; set it to {neutral}")


def _rows(step: Settings, width: int, columns: list[int]) -> Rows:
    width, used = step.integer("load_dim", width, least=3), step.get("use_dim", columns)
    if is_integer(used) and used <= MAX_COLUMNS:
        used = list(range(used))
    if (
        not isinstance(used, list)
        or not 3 <= len(used) <= MAX_COLUMNS
        or not all(is_integer(column) and 0 <= column < width for column in used)
    ):
        raise step.invalid("use_dim", f"3 to {MAX_COLUMNS} of the {width} columns")
    if width > MAX_ROWS:
        raise step.invalid("load_dim", "the number of floats in a point")
    return Rows(width, tuple(used))


def _load(step: Settings) -> Rows:
    if step.flag("shift_height", False):
        raise step.unsupported("shift_height", "it needs a percentile of the whole cloud")
    for key in "norm_intensity", "norm_elongation":
        if step.flag(key, False):
            raise step.unsupported(key, "NumPy's tanh gives other bits on other processors")
    return _rows(step, 6, [0, 1, 2])


def _sweeps(step: Settings, key: Rows) -> tuple[Rows, Sweeps]:
    """Return the key frame's columns after this step's `use_dim`, and the sweeps."""
    rows = _rows(step, 5, [0, 1, 2, _TIME])
    if rows.width != len(key.columns) or rows.width <= _TIME:
        raise SourceError(
            f"{_SWEEPS} joins sweeps of {rows.width} columns to a key frame of {len(key.columns)}; "
            "both need the same number, 5 or more"
        )
    if rows.columns[:3] != (0, 1, 2) or len(set(rows.columns)) < len(rows.columns):
        raise step.unsupported("use_dim", "it must start with 0, 1, 2 and repeat no column")
    count = step.integer("sweeps_num", 10, least=0)
    if count > _MAX_SWEEPS:
        raise step.invalid("sweeps_num", f"at most {_MAX_SWEEPS}")
    sweeps = Sweeps(
        count,
        rows,
        rows.columns.index(_TIME) if _TIME in rows.columns else None,
        step.flag("remove_close", False),
        step.flag("pad_empty_sweeps", False),
    )
    return Rows(key.width, tuple(key.columns[column] for column in rows.columns)), sweeps


def _encoder(
    values: Mapping[str, Any], columns: int, generation: Generation
) -> Mean | Pillars | None:
    name = type_of(values)
    if name == "HardSimpleVFE":
        return Mean(min(Settings(values).integer("num_features", 4), columns))
    # A legacy config does not say which of two decorations its release has.
    if name not in ("PillarFeatureNet", "HardVFE") or generation is Generation.V1:
        return None
    encoder, is_pillar_net = Settings(values), name == "PillarFeatureNet"
    return Pillars(
        _triple(encoder, "voxel_size", (0.2, 0.2, 4)),
        _range(encoder, (0, -40, -3, 70.4, 40, 1)).low,
        encoder.flag("with_cluster_center", is_pillar_net),
        encoder.flag("with_voxel_center", is_pillar_net),
        encoder.flag("with_distance", False),
        is_pillar_net and encoder.flag("legacy", True),
    )
