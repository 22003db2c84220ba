test_pipeline = [
    dict(type="LoadImageFromFile", color_type="grayscale"),
    dict(type="RescaleToHeight", height=32, min_width=32, max_width=None, width_divisor=16),
    dict(type="LoadOCRAnnotations", with_text=True),
    dict(
        type="PackTextRecogInputs", meta_keys=("img_path", "ori_shape", "img_shape", "valid_ratio")
    ),
]
