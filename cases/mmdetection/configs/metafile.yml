Models:
  - Name: atss-r50
    Config: configs/atss-r50.py
    Results:
      - Task: Object Detection
  - Name: rtmdet-s
    Config: configs/rtmdet-s.py
    Results:
      - Task: Object Detection
  - Name: ssd300
    Config: configs/ssd300.py
    Results:
      - Task: Object Detection
