_base_ = "_base_/front-view.py"

model = dict(
    type="VoxelNet",
    data_preprocessor=dict(
        type="Det3DDataPreprocessor",
        voxel=True,
        voxel_layer=dict(
            point_cloud_range=_base_.point_cloud_range,
            voxel_size=[0.05, 0.05, 0.1],
            max_num_points=5,
            max_voxels=(16000, 40000),
        ),
    ),
    voxel_encoder=dict(type="HardSimpleVFE"),
    middle_encoder=dict(type="SparseEncoder", in_channels=4, sparse_shape=[41, 1600, 1408]),
)
