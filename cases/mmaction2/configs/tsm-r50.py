default_scope = "mmaction"

model = dict(
    type="Recognizer2D",
    data_preprocessor=dict(
        type="ActionDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        format_shape="NCHW",
    ),
    cls_head=dict(type="TSMHead", num_classes=400),
)

# One frame from each eighth of the video, and three squares from each frame.
test_pipeline = [
    dict(type="DecordInit"),
    dict(type="SampleFrames", clip_len=1, num_clips=8, test_mode=True),
    dict(type="DecordDecode"),
    dict(type="Resize", scale=(-1, 256)),
    dict(type="ThreeCrop", crop_size=256),
    dict(type="FormatShape", input_format="NCHW"),
    dict(type="PackActionInputs"),
]
test_dataloader = dict(batch_size=1, dataset=dict(type="VideoDataset", pipeline=test_pipeline))
