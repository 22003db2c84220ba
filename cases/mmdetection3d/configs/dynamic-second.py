_base_ = "second.py"

model = dict(
    type="DynamicVoxelNet",
    data_preprocessor=dict(
        voxel_type="dynamic", voxel_layer=dict(max_num_points=-1, max_voxels=(-1, -1))
    ),
    voxel_encoder=dict(type="DynamicSimpleVFE"),
)
