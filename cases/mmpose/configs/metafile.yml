Models:
  - Name: rtmpose-m
    Config: configs/rtmpose-m.py
    Results:
      - Task: Body 2D Keypoint
