Models:
  - Name: retinanet-caffe-legacy
    Config: configs/retinanet-caffe-legacy.py
    Results:
      - Task: Object Detection
