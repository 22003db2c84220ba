"""mmrotate, which reuses mmdetection's transforms."""

from fusegen.frontends.evaluation import legacy_resize, mmcv, mmdet
from fusegen.frontends.evaluation.builder import Transform, no_ops

V2: dict[str, Transform] = {**mmdet.V2, **no_ops("ConvertBoxType ConvertMask2BoxType")}
V1: dict[str, Transform] = {
    **mmdet.V1,
    "RResize": legacy_resize.mmdet_resize,
    "RRandomFlip": mmcv.random_flip,
}
PREPROCESSORS = mmdet.PREPROCESSORS
