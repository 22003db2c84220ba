_base_ = ["_base_/coco.py", "_base_/default_runtime.py"]

model = dict(
    type="SingleStageDetector",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[123.675, 116.28, 103.53], std=[1, 1, 1], bgr_to_rgb=True
    ),
)
test_pipeline = [_base_.load, dict(type="Resize", scale=(300, 300), keep_ratio=False), _base_.pack]
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
