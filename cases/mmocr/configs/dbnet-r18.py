_base_ = "_base_/default_runtime.py"

model = dict(
    type="DBNet",
    data_preprocessor=dict(
        type="TextDetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
)
test_pipeline = [
    dict(type="LoadImageFromFile", color_type="color_ignore_orientation"),
    dict(type="Resize", scale=(1333, 736), keep_ratio=True),
    dict(type="PackTextDetInputs", meta_keys=("img_path", "ori_shape", "scale_factor")),
]
test_dataloader = dict(dataset=dict(type="OCRDataset", pipeline=test_pipeline))
