# It pads bytes, before normalising, so MMDeploy gives it no tag.
_base_ = ["_base_/coco.py", "_base_/default_runtime.py"]

model = dict(
    type="RTMDet",
    data_preprocessor=dict(
        type="DetDataPreprocessor",
        mean=[103.53, 116.28, 123.675],
        std=[57.375, 57.12, 58.395],
        bgr_to_rgb=False,
    ),
)
test_pipeline = [
    _base_.load,
    dict(type="Resize", scale=(640, 640), keep_ratio=True),
    dict(type="Pad", size=(640, 640), pad_val=dict(img=(114, 114, 114))),
    _base_.annotations,
    _base_.pack,
]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
