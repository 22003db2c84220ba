"""mmrotate, which borrows mmdetection's transforms."""

from fusegen.frontends.evaluation import mmcv, mmdet
from fusegen.frontends.evaluation.draft import Transform, bystanders

V2: dict[str, Transform] = {**mmdet.V2, **bystanders("ConvertBoxType ConvertMask2BoxType")}
V1: dict[str, Transform] = {
    **mmdet.V1,
    "RResize": mmcv.legacy_resize,
    "RRandomFlip": mmcv.V1["RandomFlip"],
}
PREPROCESSORS = mmdet.PREPROCESSORS
