_base_ = ["_base_/imagenet.py", "_base_/default_runtime.py"]

model = dict(type="ImageClassifier", backbone=dict(type="SwinTransformer", arch="tiny"))
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(backend="pillow", interpolation="bicubic")
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
