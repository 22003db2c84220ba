# Caffe's weights take BGR, so nothing swaps the channels.
_base_ = "_base_/coco.py"

model = dict(type="RetinaNet", bbox_head=dict(type="RetinaHead"))
