load = dict(type="LoadImageFromFile")
annotations = dict(type="LoadAnnotations", with_bbox=True)
pack = dict(
    type="PackDetInputs", meta_keys=("img_id", "img_path", "ori_shape", "img_shape", "scale_factor")
)

test_pipeline = [load, dict(type="Resize", scale=(1333, 800), keep_ratio=True), annotations, pack]
test_dataloader = dict(dataset=dict(type="CocoDataset", pipeline=test_pipeline))
