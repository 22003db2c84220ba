Models:
  - Name: deit-small-legacy
    Config: configs/deit-small-legacy.py
    Results:
      - Task: Image Classification
