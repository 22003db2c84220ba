"""mmdetection3d's camera-based models."""

from fusegen.frontends.evaluation import mmcv, mmdet
from fusegen.frontends.evaluation.builder import Transform, no_ops, unsupported
from fusegen.frontends.evaluation.preprocessors import image_preprocessor

V1: dict[str, Transform] = {
    **unsupported("LoadPointsFromFile", "the model takes a point cloud"),
    **unsupported("LoadMultiViewImageFromFiles", "the model takes several cameras' views"),
    **unsupported("AffineResize", "it stores its solved matrix as float32, which no kernel does"),
}
V2: dict[str, Transform] = {
    **mmdet.V2,
    **V1,
    "LoadImageFromFileMono3D": mmcv.load,
    "Resize3D": mmcv.resize,
    **no_ops("LoadAnnotations3D Pack3DDetInputs"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "Det3DDataPreprocessor": image_preprocessor(mmdet.FOR_TRAINING),
}
