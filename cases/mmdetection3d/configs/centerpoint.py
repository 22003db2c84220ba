default_scope = "mmdet3d"

all_around = [-54, -54, -5, 54, 54, 3]
model = dict(
    type="CenterPoint",
    data_preprocessor=dict(
        type="Det3DDataPreprocessor",
        voxel=True,
        voxel_layer=dict(
            point_cloud_range=all_around,
            voxel_size=[0.075, 0.075, 0.2],
            max_num_points=10,
            max_voxels=(90000, 120000),
        ),
    ),
    pts_voxel_encoder=dict(type="HardSimpleVFE", num_features=5),
    pts_middle_encoder=dict(
        type="SparseEncoder",
        in_channels=5,
        sparse_shape=[41, 1440, 1440],
        block_type="basicblock",
        encoder_channels=((16, 16, 32), (32, 32, 64), (64, 64, 128), (128, 128)),
        encoder_paddings=((0, 0, 1), (0, 0, 1), (0, 0, (0, 1, 1)), (0, 0)),
    ),
)
test_pipeline = [
    dict(type="LoadPointsFromFile", coord_type="LIDAR", load_dim=5, use_dim=5),
    dict(
        type="LoadPointsFromMultiSweeps",
        sweeps_num=9,
        use_dim=[0, 1, 2, 3, 4],
        remove_close=True,
        pad_empty_sweeps=True,
    ),
    dict(type="PointsRangeFilter", point_cloud_range=all_around),
    dict(type="Pack3DDetInputs", keys=["points"]),
]
test_dataloader = dict(batch_size=1, dataset=dict(type="NuScenesDataset", pipeline=test_pipeline))
