_base_ = "second.py"

pool = dict(type="RoIAwarePool3d", out_size=14, max_pts_per_voxel=128)
model = dict(
    type="PartA2",
    middle_encoder=dict(type="SparseUNet"),
    roi_head=dict(
        seg_roi_extractor=dict(roi_layer=dict(pool, mode="max")),
        bbox_roi_extractor=dict(roi_layer=dict(pool, mode="avg")),
    ),
)
