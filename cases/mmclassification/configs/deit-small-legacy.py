_base_ = "_base_/imagenet-statistics.py"

model = dict(type="ImageClassifier", backbone=dict(type="VisionTransformer", arch="deit-small"))
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", size=(256, -1), backend="pillow", interpolation="bicubic"),
    dict(type="CenterCrop", crop_size=224),
    {{_base_.normalize}},
    dict(type="ImageToTensor", keys=["img"]),
    dict(type="Collect", keys=["img"]),
]
data = dict(test=dict(type="ImageNet", pipeline=test_pipeline))
