default_scope = "mmdet3d"

grid = dict(point_cloud_range=[0, -39.68, -3, 69.12, 39.68, 1], voxel_size=[0.16, 0.16, 4])
model = dict(
    type="VoxelNet",
    data_preprocessor=dict(
        type="Det3DDataPreprocessor",
        voxel=True,
        voxel_layer=dict(grid, max_num_points=32, max_voxels=(16000, 40000)),
    ),
    voxel_encoder=dict(grid, type="PillarFeatureNet", in_channels=4),
    middle_encoder=dict(type="PointPillarsScatter"),
)
test_pipeline = [
    dict(type="LoadPointsFromFile", coord_type="LIDAR", load_dim=4, use_dim=4),
    dict(
        type="MultiScaleFlipAug3D",
        flip=False,
        transforms=[
            dict(type="GlobalRotScaleTrans", rot_range=[0, 0], scale_ratio_range=[1, 1]),
            dict(type="RandomFlip3D"),
            dict(type="PointsRangeFilter", point_cloud_range=grid["point_cloud_range"]),
        ],
    ),
    dict(type="Pack3DDetInputs", keys=["points"]),
]
test_dataloader = dict(batch_size=1, dataset=dict(type="KittiDataset", pipeline=test_pipeline))
