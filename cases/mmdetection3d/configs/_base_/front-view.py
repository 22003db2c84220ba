# One scan of x, y, z and reflectance, cut to what lies ahead of the car.
default_scope = "mmdet3d"

point_cloud_range = [0, -40, -3, 70.4, 40, 1]
test_pipeline = [
    dict(type="LoadPointsFromFile", coord_type="LIDAR", load_dim=4, use_dim=4),
    dict(type="PointsRangeFilter", point_cloud_range=point_cloud_range),
    dict(type="Pack3DDetInputs", keys=["points"]),
]
test_dataloader = dict(batch_size=1, dataset=dict(type="KittiDataset", pipeline=test_pipeline))
