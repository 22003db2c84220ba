"""mmrotate, which reuses mmdetection's transforms."""

from fusegen.frontends.evaluation import mmcv, mmdet
from fusegen.frontends.evaluation.builder import Transform, no_ops

V2: dict[str, Transform] = {**mmdet.V2, **no_ops("ConvertBoxType ConvertMask2BoxType")}
V1: dict[str, Transform] = {
    **mmdet.V1,
    "RResize": mmcv.legacy_resize,
    "RRandomFlip": mmcv.V1["RandomFlip"],
}
PREPROCESSORS = mmdet.PREPROCESSORS
