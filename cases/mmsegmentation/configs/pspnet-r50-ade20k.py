_base_ = ["_base_/ade20k.py", "_base_/default_runtime.py"]

# `size` and the pad values apply to training only.
data_preprocessor = dict(
    type="SegDataPreProcessor",
    mean=[123.675, 116.28, 103.53],
    std=[58.395, 57.12, 57.375],
    bgr_to_rgb=True,
    size=(512, 512),
    pad_val=0,
    seg_pad_val=255,
)
model = dict(
    type="EncoderDecoder",
    data_preprocessor=data_preprocessor,
    decode_head=dict(type="PSPHead"),
    test_cfg=dict(mode="whole"),
)
