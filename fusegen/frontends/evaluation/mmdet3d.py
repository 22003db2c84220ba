"""mmdetection3d's models that look at a camera's image."""

from fusegen.frontends.evaluation import mmcv, mmdet
from fusegen.frontends.evaluation.draft import Transform, bystanders, refusals
from fusegen.frontends.evaluation.preprocessors import image_preprocessor

V2: dict[str, Transform] = {
    **mmdet.V2,
    "LoadImageFromFileMono3D": mmcv.load,
    "Resize3D": mmcv.resize,
    **bystanders("LoadAnnotations3D Pack3DDetInputs"),
    **refusals("LoadPointsFromFile", "the model takes a point cloud"),
    **refusals("LoadMultiViewImageFromFiles", "the model takes several cameras' views"),
    **refusals("AffineResize", "it stores its solved matrix as float32, which no kernel does"),
}
PREPROCESSORS: dict[str, Transform] = {
    **mmdet.PREPROCESSORS,
    "Det3DDataPreprocessor": image_preprocessor(mmdet.FOR_TRAINING),
}
