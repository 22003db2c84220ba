# As torchvision evaluates ResNet-50: Pillow's bilinear filter, which antialiases.
_base_ = "resnet50.py"

test_pipeline = _base_.test_pipeline
test_pipeline[1].backend = "pillow"
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
