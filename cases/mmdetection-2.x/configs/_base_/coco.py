steps = [
    dict(type="Resize", keep_ratio=True),
    dict(type="RandomFlip"),
    dict(type="Normalize", mean=[103.53, 116.28, 123.675], std=[1.0, 1.0, 1.0], to_rgb=False),
    dict(type="Pad", size_divisor=32),
    dict(type="ImageToTensor", keys=["img"]),
    dict(type="Collect", keys=["img"]),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="MultiScaleFlipAug", img_scale=(1333, 800), flip=False, transforms=steps),
]
data = dict(test=dict(type="CocoDataset", pipeline=test_pipeline))
