"""Point clouds: voxelization, submanifold convolution and RoI-aware pooling."""
