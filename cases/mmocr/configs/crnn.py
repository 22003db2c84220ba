_base_ = ["_base_/gray-lines.py", "_base_/default_runtime.py"]

model = dict(
    type="CRNN", data_preprocessor=dict(type="TextRecogDataPreprocessor", mean=[127], std=[127])
)
test_dataloader = dict(dataset=dict(type="ConcatDataset", pipeline=_base_.test_pipeline))
