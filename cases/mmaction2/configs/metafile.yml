Models:
  - Name: tsm-r50
    Config: configs/tsm-r50.py
    Results:
      - Task: Action Recognition
