# As the published ResNet-50: OpenCV's bilinear filter.
_base_ = ["_base_/imagenet.py", "_base_/default_runtime.py"]

model = dict(type="ImageClassifier", backbone=dict(type="ResNet", depth=50))
