Models:
  - Name: yolov8-s
    Config: configs/yolov8-s.py
    Results:
      - Task: Object Detection
